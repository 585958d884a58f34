//! Forward substitution and Cholesky's factorization, in blocks, with the bits of their plain loops.

use crate::matrix::{Matrix, Part, View};
use crate::number::{Number, Real, scale};
use crate::product::{Effect, multiply};
use crate::team::Team;

/// The most rows that are eliminated one by one. Larger problems are halved at a multiple of it, which suits any tile.
const LEAF: usize = 24;
/// The rows of a Cholesky factor that are found before the rest of the matrix is updated.
const PANEL: usize = 96;

/// What a row is made of its diagonal element.
#[derive(Clone, Copy, PartialEq)]
pub enum Diagonal {
    Unit,
    Divides,
    /// It is multiplied by the reciprocal of the real part.
    Root,
}

/// Replaces `b` by `x`, where `L x = b` and `L` is the lower triangle of `l`.
#[inline(never)]
pub fn substitute<T: Number>(team: Team<'_>, l: View<'_, T>, diagonal: Diagonal, mut b: Part<'_, T>) {
    let (n, columns) = (b.rows(), b.columns());
    let threads = team.for_work(n * n * columns).threads();
    if columns > 256 || (threads > 1 && columns >= 4 * T::LINE) {
        let width = columns.div_ceil(columns.div_ceil(128).next_multiple_of(threads)).next_multiple_of(2 * T::LINE);
        return team.each(b.tiles([n, width]), |team, _, (_, b)| substitute(team, l, diagonal, b));
    }
    if n > LEAF {
        let half = (n / 2).next_multiple_of(LEAF);
        let [mut top, mut bottom] = b.split_rows(half);
        substitute(team, l.part(..half, ..half), diagonal, top.part(.., ..));
        multiply(team, bottom.part(.., ..), Effect::Subtract, l.part(half.., ..half), top.view());
        return substitute(team, l.part(half.., half..), diagonal, bottom);
    }
    let mut weights = [T::ZERO; LEAF];
    for i in 0..n {
        (0..i).for_each(|k| weights[k] = -l.get(i, k));
        let [known, mut rest] = b.part(.., ..).split_rows(i);
        let row = rest.row(0);
        team.add_rows(row, &weights[..i], known.view());
        match diagonal {
            Diagonal::Unit => {}
            Diagonal::Root => scale(row, T::Real::ONE / l.get(i, i).re()),
            Diagonal::Divides => {
                let divide = l.get(i, i).divider();
                row.iter_mut().for_each(|x| *x = divide(*x));
            }
        }
    }
}

/// Replaces the upper triangle of `a` by `U`, where `a = UᴴU`. If there is none, its diagonal is not all positive.
#[inline(never)]
pub fn cholesky<T: Number>(team: Team<'_>, mut a: Part<'_, T>) {
    while a.rows() > LEAF {
        let width = if a.rows() > PANEL { PANEL } else { LEAF };
        let [top, bottom] = a.split_rows(width);
        let [mut corner, mut panel] = top.split_columns(width);
        cholesky(team.alone(), corner.part(.., ..));
        substitute(team, Matrix::copy_of(team, corner.view().adjoint()).view(), Diagonal::Root, panel.part(.., ..));
        a = bottom.into_part(.., width..);
        // Each band of the update would otherwise transpose its own part of the panel.
        let left = Matrix::copy_of(team, panel.view().adjoint());
        multiply(team, a.part(.., ..), Effect::SubtractAbove, left.view(), panel.view());
    }
    let mut weights = [T::ZERO; LEAF];
    for i in 0..a.rows() {
        (0..i).for_each(|k| weights[k] = -a[[k, i]].conj());
        let [known, mut rest] = a.part(.., i..).split_rows(i);
        let row = rest.row(0);
        team.add_rows(row, &weights[..i], known.view());
        let root = row[0].re().sqrt();
        scale(row, T::Real::ONE / root);
        row[0] = T::real(root);
    }
}
