//! The decompositions that go by reflections: QR and the singular values, and what `eigh` shares with them.
//!
//! Each works on a copy that is scaled by a power of two if it is near overflow or underflow, and gives `None` for a matrix
//! with a NaN or an infinity.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::condense::bidiagonal;
use crate::householder::{Action, Reflections};
use crate::matrix::{Matrix, Part, View};
use crate::number::{Number, Real, largest_part, scale, scale_within};
use crate::team::Team;

/// Scales `a` to between 2 to the powers `-limit` and `limit + 1`, and gives the factor that undoes that.
#[inline(never)]
pub fn normalise<T: Number>(team: Team<'_>, mut a: Part<'_, T>, limit: i32) -> Option<T::Real> {
    // The bits of numbers that are not negative are in their order.
    let largest = AtomicU64::new(0);
    a.each_row(team, &|_, row| {
        let bits = largest_part(row).widen().to_bits();
        if bits > largest.load(Ordering::Relaxed) {
            largest.fetch_max(bits, Ordering::Relaxed);
        }
    });
    let largest = T::Real::narrow(f64::from_bits(largest.into_inner()));
    let factor = (largest < T::Real::INFINITY).then(|| scale_within(largest, limit))?;
    (0..a.rows()).filter(|_| factor != T::Real::ONE).for_each(|row| scale(a.row(row), factor));
    Some(T::Real::ONE / factor)
}

/// Writes `Rᵀ`, and as many columns of `Q` as `q` has rows.
pub fn qr<T: Number>(team: Team<'_>, a: View<'_, T>, mut r: Part<'_, T>, q: Part<'_, T>) -> Option<()> {
    let mut columns = Matrix::copy_of(team, a.transpose());
    let factor = normalise(team, columns.all(), T::Real::SAFE_EXPONENT)?;
    let reflections = Reflections::qr(team, columns, r.part(.., ..));
    (0..r.rows()).for_each(|row| scale(r.row(row), factor));
    if q.rows() > 0 {
        reflections.apply(team, Action::Form, q);
    }
    Some(())
}

/// Writes the values in rising order, or in falling order, and gives that order.
#[inline(never)]
pub fn sorted(values: &[f64], is_falling: bool, write: &mut dyn FnMut(usize, f64)) -> Vec<usize> {
    let (mut order, sign) = (Vec::from_iter(0..values.len()), if is_falling { -1.0 } else { 1.0 });
    order.sort_by(|&a, &b| (sign * values[a]).total_cmp(&(sign * values[b])));
    order.iter().enumerate().for_each(|(place, &row)| write(place, values[row]));
    order
}

/// Writes a band's vectors in this `order`.
#[inline(never)]
pub fn write_vectors<T: Number>(team: Team<'_>, mut to: Part<'_, T>, from: &Matrix<f64>, order: &[usize]) {
    to.each_row(team, &|place, to| {
        to.iter_mut().zip(from.view().row(order[place])).for_each(|(to, &from)| *to = T::real(T::Real::narrow(from)))
    });
}

/// Writes the singular values of a matrix that is not wide, and as many left and right vectors as there is room for.
pub fn svd<T: Number>(
    team: Team<'_>,
    a: View<'_, T>,
    values: &mut [T],
    [mut left, right]: [Part<'_, T>; 2],
) -> Option<()> {
    let (n, is_tall) = (a.columns(), a.rows() > a.columns());
    let mut square = Matrix::copy_of(team, if is_tall { a.transpose() } else { a });
    let (factor, mut q) = (normalise(team, square.all(), T::Real::SAFE_EXPONENT)?.widen(), None);
    if is_tall {
        let mut r = Matrix::zeros(team, n, n);
        q = Some(Reflections::qr(team, square, r.all()));
        square = Matrix::copy_of(team, r.view().transpose());
    }
    let (band, [from_left, from_right]) = bidiagonal(team, square);
    let spectrum = band.solve(team, right.rows() > 0);
    let order = sorted(&spectrum.values, true, &mut |at, value| values[at] = T::real(T::Real::narrow(value * factor)));
    if let Some(vectors) = &spectrum.left {
        left.set_identity(team);
        for (mut to, vectors, reflections) in
            [(left.part(..n, ..n), vectors, from_left), (right, &spectrum.right, from_right)]
        {
            write_vectors(team, to.part(.., ..), vectors, &order);
            reflections.apply(team, Action::Forward, to);
        }
        q.inspect(|q| q.apply(team, Action::Forward, left));
    }
    Some(())
}
