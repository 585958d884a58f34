//! The eigenvalues and eigenvectors of a Hermitian matrix: all at once, or in the three stages between which a GPU and the
//! host take turns. Each gives `None` for a matrix with a NaN or an infinity.

use crate::condense::tridiagonal;
use crate::divide::Band;
use crate::householder::{Action, Reflections};
use crate::matrix::{Matrix, Part, View};
use crate::number::{Number, Real};
use crate::spectral::{normalise, sorted, write_vectors};
use crate::team::Team;

/// The tridiagonal form of the matrix with this lower triangle, and the factor by which its eigenvalues are too small.
#[inline(never)]
fn condense<T: Number>(team: Team<'_>, a: View<'_, T>) -> Option<(Band, Reflections<T>, f64)> {
    let n = a.rows();
    let mut columns = Matrix::zeros(team, n, n.next_multiple_of(T::LINE));
    let mut copy = columns.all().into_part(.., ..n);
    copy.copy_from(team, a.transpose());
    copy.each_row(team, &|j, row| {
        row[..j].fill(T::ZERO);
        row[j] = T::real(row[j].re());
    });
    let factor = normalise(team, copy, T::Real::SAFE_EXPONENT)?.widen();
    let (band, reflections) = tridiagonal(team, columns);
    Some((band, reflections, factor))
}

/// Writes the band's eigenvalues times `factor`, and its eigenvectors unless there is no room.
#[inline(never)]
fn solve<T: Number>(team: Team<'_>, band: &Band, factor: f64, values: &mut [T], vectors: Part<'_, T>) {
    let spectrum = band.solve(team, vectors.rows() > 0);
    let order = sorted(&spectrum.values, false, &mut |at, value| values[at] = T::real(T::Real::narrow(value * factor)));
    if vectors.rows() > 0 {
        write_vectors(team, vectors, &spectrum.right, &order);
    }
}

/// Writes the eigenvalues of the matrix with this lower triangle, and the eigenvectors unless there is no room.
pub fn eigh<T: Number>(team: Team<'_>, a: View<'_, T>, values: &mut [T], mut vectors: Part<'_, T>) -> Option<()> {
    let (band, reflections, factor) = condense(team, a)?;
    solve(team, &band, factor, values, vectors.part(.., ..));
    if vectors.rows() > 0 {
        reflections.apply(team, Action::Forward, vectors);
    }
    Some(())
}

/// The first stage of [`eigh`]: writes the two rows of the tridiagonal matrix, and the reflections that lead to it.
pub fn to_band<T: Number>(team: Team<'_>, a: View<'_, T>, mut rows: Part<'_, T>, mut to: Part<'_, T>) -> Option<()> {
    let (Band { diagonal, mut off, .. }, Reflections { vectors, taus, .. }, factor) = condense(team, a)?;
    off.push(factor);
    for (row, from) in rows.two_rows([0, 1]).into_iter().zip([diagonal, off]) {
        row.iter_mut().zip(from).for_each(|(to, from)| *to = T::real(T::Real::narrow(from)));
    }
    to.copy_from(team, vectors.view().part(.., ..a.rows()));
    taus.into_iter().enumerate().for_each(|(row, tau)| to[[row, 0]] = tau);
    Some(())
}

/// The second stage: writes the eigenvalues that those two `rows` give, and the tridiagonal matrix's eigenvectors.
pub fn of_band<T: Number>(team: Team<'_>, rows: View<'_, T>, values: &mut [T], vectors: Part<'_, T>) -> Option<()> {
    let [diagonal, mut off] =
        [0, 1].map(|row| Vec::from_iter((0..values.len()).map(|j| rows.get(row, j).re().widen())));
    let factor = off.pop().filter(|factor| !factor.is_nan())?;
    solve(team, &Band { diagonal, off, is_symmetric: true }, factor, values, vectors);
    Some(())
}

/// The third stage: turns those eigenvectors into the first matrix's.
pub fn reflect<T: Number>(team: Team<'_>, reflections: View<'_, T>, vectors: Part<'_, T>) {
    let taus = (1..reflections.rows()).map(|next| reflections.get(next - 1, 0)).collect();
    Reflections { vectors: Matrix::copy_of(team, reflections), taus, shift: 1 }.apply(team, Action::Forward, vectors)
}
