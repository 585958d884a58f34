//! Reflects a Hermitian matrix to a real tridiagonal one, and a square matrix to a real bidiagonal one.
//!
//! Each step needs a product of the whole trailing matrix and a vector. The steps of a *panel* leave that matrix as it was
//! and correct those products, and one matrix product then updates it (Dongarra, Hammarling and Sorensen, 1989).
//!
//! `tridiagonal.cu` in `sateen-cuda` takes the steps of [`tridiagonal`] in the same order, so change the two together.

use crate::divide::Band;
use crate::householder::{Reflections, long_dots, reflector};
use crate::matrix::{Matrix, Part, View};
use crate::number::{Number, Real};
use crate::product::{Effect, multiply};
use crate::team::Team;

/// The steps of a panel, each of which adds two vectors to it.
const PANEL: usize = 16;
const MAX_PIECES: usize = 16;

/// How many jobs share the product of a vector and a matrix with so many rows of `T`. This changes bits.
fn pieces<T: Number>(rows: usize) -> usize {
    1 << (rows * T::PARTS / 96).clamp(1, MAX_PIECES).ilog2()
}

/// Subtracts from `y` each of `rows` times the weight that `weight` gives for its number.
fn subtract_rows<T: Number>(team: Team<'_>, y: &mut [T], rows: View<'_, T>, weight: &dyn Fn(usize) -> T) {
    let weights = &mut [T::ZERO; 2 * PANEL][..rows.rows()];
    weights.iter_mut().enumerate().for_each(|(row, place)| *place = -weight(row));
    team.add_rows(y, weights, rows)
}

/// The dot products of a panel's rows with `x`.
fn dots_of_panel<T: Number>(team: Team<'_>, rows: View<'_, T>, x: &[T]) -> [T; 2 * PANEL] {
    let mut dots = [T::ZERO; 2 * PANEL];
    team.dots(&mut dots[..rows.rows()], rows, x);
    dots
}

/// Sets `y` to the sum of what `piece` adds to a row of zeros for each number below the count of the `spare` rows.
#[inline(never)]
fn add_pieces<T: Number>(
    team: Team<'_>,
    y: &mut [T],
    mut spare: Part<'_, T>,
    piece: &(dyn Fn(Team<'_>, usize, &mut [T]) + Sync),
) {
    y.fill(T::ZERO);
    if spare.rows() == 1 {
        return piece(team, 0, y);
    }
    team.each(spare.part(.., ..).tiles([1, y.len()]), |team, number, (_, mut sum)| {
        sum.fill(T::ZERO);
        piece(team, number, sum.row(0))
    });
    team.add_rows(y, &[T::ONE; MAX_PIECES][..spare.rows()], spare.view())
}

/// The `T` and `Q` for which `A = Q T Qᴴ`. Row `j` of `w` has column `j` of `A` from the diagonal down, and then zeros up
/// to a whole number of lines.
///
/// The diagonal is moved out of `w`, and zeros are kept before it within its line, so that every sweep takes whole lines.
#[inline(never)]
pub fn tridiagonal<T: Number>(team: Team<'_>, mut w: Matrix<T>) -> (Band, Reflections<T>) {
    let (n, padded) = (w.view().rows(), w.view().columns());
    let (mut diagonal, mut off, mut taus) = (vec![T::Real::ZERO; n], Vec::new(), Vec::new());
    // The pending update is the sum of `v wᴴ + w vᴴ`. The panel has each `v` and then its `w`.
    let (mut panel, mut spare) =
        (Matrix::zeros(team, 2 * PANEL.min(n), padded), Matrix::zeros(team, pieces::<T>(n), padded));
    for start in (0..n).step_by(PANEL) {
        team.poll();
        let (end, mut w) = (n.min(start + PANEL), w.all());
        for (j, diagonal) in diagonal.iter_mut().enumerate().skip(start) {
            *diagonal = *diagonal + w[[j, j]].re();
            w.row(j)[j - j % T::LINE..=j].fill(T::ZERO);
        }
        for j in start..end {
            let [earlier, new] = panel.all().split_rows(2 * (j - start));
            let (earlier, row, left) = (earlier.view(), w.row(j), (j + 1) - (j + 1) % T::LINE);
            subtract_rows(team, &mut row[j..], earlier.part(.., j..), &|other| earlier.get(other ^ 1, j).conj());
            diagonal[j] = diagonal[j] + row[j].re();
            row[..=j].fill(T::ZERO);
            if j + 1 == n {
                break;
            }
            let (tau, beta) = reflector(team, &mut row[j + 1..n]);
            off.push(beta.widen());
            taus.push(tau);
            let (mut new, earlier) = (new.into_part(..2, left..), earlier.part(.., left..));
            let [v, y] = new.two_rows([0, 1]);
            v.copy_from_slice(&row[left..]);
            let (v, rest, count) = (&*v, w.view().part(left.., left..), pieces::<T>(n - j));
            add_pieces(team, y, spare.all().into_part(..count, left..), &|team, piece, y| {
                // Each piece has about as many elements of the triangle.
                let bound = |piece: usize| {
                    let below = (count.saturating_sub(piece) as f64 / count as f64).sqrt() * rest.rows() as f64;
                    (rest.rows() - below as usize).next_multiple_of(T::LINE).min(rest.rows())
                };
                for first in (bound(piece)..bound(piece + 1)).step_by(T::LINE) {
                    let rows = first.max(j + 1 - left)..rest.rows().min(first + T::LINE);
                    let (dots, lines) = (&mut [T::ZERO; 16][..rows.len()], rest.part(rows.clone(), first..));
                    team.dots_and_add_rows(dots, &mut y[first..], &v[rows.clone()], lines, &v[first..]);
                    rows.zip(dots).for_each(|(i, dot)| y[i] = y[i] + *dot + v[i].times(diagonal[left + i]));
                }
            });
            let dots = dots_of_panel(team, earlier, v);
            subtract_rows(team, y, earlier, &|other| dots[other ^ 1]);
            y[..j + 1 - left].fill(T::ZERO);
            y.iter_mut().for_each(|y| *y = *y * tau);
            let weight = (tau * long_dots(team, View::of_row(y), v)[0]).times(T::Real::narrow(-0.5));
            team.add_multiple(y, weight, v);
        }
        if end < n {
            let (mut partners, panel) = (Matrix::zeros(team, n - end, 2 * PANEL), panel.view().part(.., end..n));
            partners.all().each_row(team, &|i, row| {
                row.iter_mut().enumerate().for_each(|(other, x)| *x = panel.get(other ^ 1, i).conj())
            });
            multiply(team, w.part(end.., end..n), Effect::SubtractAbove, partners.view(), panel);
        }
    }
    let band = Band { diagonal: diagonal.into_iter().map(Real::widen).collect(), off, is_symmetric: true };
    (band, Reflections { vectors: w, taus, shift: 1 })
}

/// The upper bidiagonal `B`, `Q` and `P` for which the square `a = Q B Pᴴ`.
#[inline(never)]
pub fn bidiagonal<T: Number>(team: Team<'_>, mut a: Matrix<T>) -> (Band, [Reflections<T>; 2]) {
    let n = a.view().rows();
    let mut band = Band { diagonal: Vec::new(), off: Vec::new(), is_symmetric: false };
    let (mut q, mut right_taus) =
        (Reflections { vectors: Matrix::zeros(team, n, n), taus: Vec::new(), shift: 0 }, Vec::new());
    // The pending update is the sum of each row of the one, as a column, times that row of the other.
    let [mut columns, mut rows] = [(); 2].map(|()| Matrix::zeros(team, 2 * PANEL.min(n), n));
    let (mut spare, mut weights) = (Matrix::zeros(team, pieces::<T>(n), n), vec![T::ZERO; n]);
    for start in (0..n).step_by(PANEL) {
        team.poll();
        let (end, mut a, mut columns, mut rows) = (n.min(start + PANEL), a.all(), columns.all(), rows.all());
        for j in start..end {
            let (done, count, mut u) = (2 * (j - start), pieces::<T>(n - j), q.vectors.all());
            let u = &mut u.row(j)[j..];
            u.iter_mut().zip(j..).for_each(|(x, i)| *x = a[[i, j]]);
            subtract_rows(team, u, columns.view().part(..done, j..), &|other| rows[[other, j]]);
            let (tau, beta) = reflector(team, u);
            band.diagonal.push(beta.widen());
            q.taus.push(tau);
            if j + 1 == n {
                break;
            }
            // The reflection from the left subtracts `u` times `conj(τ) uᴴ a`.
            columns.row(done)[j..].copy_from_slice(u);
            weights.iter_mut().zip(&*u).for_each(|(weight, &u)| *weight = (tau * u).conj());
            let ([earlier, mut new], rest) = (rows.part(.., j + 1..).split_rows(done), a.view().part(j.., j + 1..));
            add_pieces(team, new.row(0), spare.all().into_part(..count, j + 1..), &|team, piece, y| {
                let own = piece * rest.rows() / count..(piece + 1) * rest.rows() / count;
                team.add_rows(y, &weights[own.clone()], rest.part(own, ..))
            });
            let dots = dots_of_panel(team, columns.view().part(..done, j..), u);
            subtract_rows(team, new.row(0), earlier.view(), &|other| (tau * dots[other]).conj());

            // The one from the right subtracts `τ a v` times `vᴴ`.
            let (before, v) = a.row(j).split_at_mut(j + 1);
            before.fill(T::ZERO);
            subtract_rows(team, v, rows.view().part(..=done, j + 1..), &|other| columns[[other, j]]);
            v.iter_mut().for_each(|x| *x = x.conj());
            let (tau, beta) = reflector(team, v);
            band.off.push(beta.widen());
            right_taus.push(tau);
            rows.row(done + 1)[j + 1..].iter_mut().zip(v).for_each(|(x, v)| *x = v.conj());
            let (adjoint, rest) = (&rows.view().row(done + 1)[j + 1..], a.view().part(j + 1.., j + 1..));
            let [earlier, mut new] = columns.part(.., j + 1..).split_rows(done + 1);
            let height = rest.rows().div_ceil(count);
            team.each(new.row(0).chunks_mut(height).collect(), |team, piece, x: &mut [T]| {
                team.dots(x, rest.part(piece * height..piece * height + x.len(), ..), adjoint);
                x.iter_mut().for_each(|x| *x = tau * x.conj());
            });
            let dots = dots_of_panel(team, rows.view().part(..=done, j + 1..), adjoint);
            subtract_rows(team, new.row(0), earlier.view(), &|other| tau * dots[other].conj());
        }
        if end < n {
            let columns = Matrix::copy_of(team, columns.view().part(.., end..).transpose());
            multiply(team, a.part(end.., end..), Effect::Subtract, columns.view(), rows.view().part(.., end..));
        }
    }
    (band, [q, Reflections { vectors: a, taus: right_taus, shift: 1 }])
}
