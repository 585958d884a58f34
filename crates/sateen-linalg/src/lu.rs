//! Gaussian elimination with partial pivoting, in blocks, with the bits of its plain loop.

use std::sync::OnceLock;

use crate::matrix::{Matrix, Part};
use crate::number::Number;
use crate::product::{Effect, multiply};
use crate::team::Team;
use crate::triangular::{Diagonal, substitute};

/// The columns that are factored before the rest of the matrix is updated, and the most that are eliminated one by one.
const PANEL: usize = 96;
const LEAF: usize = 8;
/// The longest side of a matrix that is not worth cutting up.
const PLAIN: usize = 32;

/// Replaces `a` by its two factors, and gives the row that was exchanged with each of the first rows in turn.
///
/// Each job updates one panel's columns. The first goes on to factor its panel, while other threads update the rest.
#[inline(never)]
pub fn factor<T: Number>(team: Team<'_>, mut a: Part<'_, T>) -> Vec<usize> {
    let (m, steps) = (a.rows(), a.rows().min(a.columns()));
    if m.max(a.columns()) <= PLAIN {
        let mut pivots = vec![0; steps];
        team.vectorised(
            #[inline(always)]
            || eliminate_rows(a, &mut pivots),
        );
        return pivots;
    }
    let factored = |team: Team<'_>, mut columns: Part<'_, T>| {
        let mut columns = columns.part(.., ..columns.columns().min(columns.rows()).min(PANEL));
        let (mut panel, mut pivots) = (Matrix::copy_of(team, columns.view()), vec![0; columns.columns()]);
        factor_panel(team, panel.all(), &mut pivots);
        columns.copy_from(team, panel.view());
        (panel, pivots)
    };
    let (mut next, mut pivots) = (Some(factored(team, a.part(.., ..))), Vec::with_capacity(steps));
    while let Some((panel, exchanges)) = next.take() {
        let (start, width, ahead) = (pivots.len(), exchanges.len(), OnceLock::new());
        let (panel, rest) = (panel.view(), a.part(start.., start + width..));
        team.each(rest.tiles([m, PANEL]), |team, number, (_, mut columns)| {
            exchange(&mut columns, &exchanges, 0);
            let [mut top, mut bottom] = columns.split_rows(width);
            substitute(team, panel.part(..width, ..), Diagonal::Unit, top.part(.., ..));
            multiply(team, bottom.part(.., ..), Effect::Subtract, panel.part(width.., ..), top.view());
            if number == 0 && bottom.rows() > 0 {
                ahead.get_or_init(|| factored(team, bottom));
            }
        });
        pivots.extend(exchanges.iter().map(|row| start + row));
        // The last panel of a wide matrix may be narrower than its job, and the next round updates the rest.
        next = ahead.into_inner();
    }
    team.each(a.part(.., ..steps).tiles([m, PANEL]), |_, number, (_, mut columns)| {
        exchange(&mut columns, &pivots, (number + 1) * PANEL)
    });
    pivots
}

/// Exchanges each row from `first` on with its pivot's.
#[inline(never)]
pub fn exchange<T: Number>(a: &mut Part<'_, T>, pivots: &[usize], first: usize) {
    for (row, &pivot) in pivots.iter().enumerate().skip(first).filter(|&(row, &pivot)| row != pivot) {
        let [upper, lower] = a.two_rows([row, pivot]);
        upper.swap_with_slice(lower);
    }
}

/// Factors a matrix that is not wide, half of its columns at a time.
#[inline(never)]
fn factor_panel<T: Number>(team: Team<'_>, mut a: Part<'_, T>, pivots: &mut [usize]) {
    if a.columns() <= LEAF {
        let mut columns = Matrix::copy_of(team.alone(), a.view().transpose());
        team.vectorised(
            #[inline(always)]
            || eliminate(columns.all(), pivots),
        );
        return a.copy_from(team.alone(), columns.view().transpose());
    }
    let half = (a.columns() / 2).next_multiple_of(LEAF);
    let ([mut left, mut right], (first, second)) = (a.split_columns(half), pivots.split_at_mut(half));
    factor_panel(team, left.part(.., ..), first);
    exchange(&mut right, first, 0);
    let [mut top, mut bottom] = right.split_rows(half);
    substitute(team, left.view().part(..half, ..), Diagonal::Unit, top.part(.., ..));
    multiply(team, bottom.part(.., ..), Effect::Subtract, left.view().part(half.., ..), top.view());
    factor_panel(team, bottom, second);
    exchange(&mut left.part(half.., ..), second, 0);
    second.iter_mut().for_each(|pivot| *pivot += half);
}

/// The plain loop.
#[inline(always)]
fn eliminate_rows<T: Number>(mut a: Part<'_, T>, pivots: &mut [usize]) {
    for (k, pivot) in pivots.iter_mut().enumerate() {
        let mut greatest = -T::Real::ONE;
        *pivot = k;
        for row in k..a.rows() {
            (greatest, *pivot) =
                if a[[row, k]].size() > greatest { (a[[row, k]].size(), row) } else { (greatest, *pivot) };
        }
        if *pivot != k {
            let [upper, lower] = a.two_rows([k, *pivot]);
            upper.swap_with_slice(lower);
        }
        let (divide, is_zero) = (a[[k, k]].divider(), a[[k, k]] == T::ZERO);
        for i in k + 1..a.rows() {
            let [above, row] = a.two_rows([k, i]);
            let multiplier = if is_zero { row[k] } else { divide(row[k]) };
            row[k] = multiplier;
            for (x, above) in row[k + 1..].iter_mut().zip(&above[k + 1..]) {
                *x = x.plus_product(-multiplier, *above);
            }
        }
    }
}

/// The plain loop, on the transposed matrix.
#[inline(always)]
fn eliminate<T: Number>(mut columns: Part<'_, T>, pivots: &mut [usize]) {
    for (k, pivot) in pivots.iter_mut().enumerate() {
        let mut greatest = -T::Real::ONE;
        *pivot = k;
        for (row, x) in columns.row(k).iter().enumerate().skip(k) {
            if x.size() > greatest {
                // The barrier keeps this a branch, which is seldom taken and so waits for no earlier comparison.
                (greatest, *pivot) = (x.size(), std::hint::black_box(row));
            }
        }
        for j in 0..columns.rows() {
            columns.row(j).swap(k, *pivot);
        }
        if columns[[k, k]] != T::ZERO {
            let divide = columns[[k, k]].divider();
            for x in &mut columns.row(k)[k + 1..] {
                *x = divide(*x);
            }
        }
        for j in k + 1..columns.rows() {
            let [multipliers, column] = columns.two_rows([k, j]);
            let above = column[k];
            for (x, multiplier) in column[k + 1..].iter_mut().zip(&multipliers[k + 1..]) {
                *x = x.plus_product(-*multiplier, above);
            }
        }
    }
}
