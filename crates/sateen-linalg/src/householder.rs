//! Householder reflections `H = I − τ v vᴴ`, and the QR decomposition. The vectors that they act on are rows.
//!
//! A block of them is applied as `I − V T Vᴴ` (Schreiber and Van Loan, 1989), which is three products. `reflect.cu` and
//! `qr.cu` in `sateen-cuda` take the same steps in the same order, so change the two together.

use std::ops::Range;
use std::sync::OnceLock;

use crate::matrix::{Matrix, Part, View};
use crate::number::{Number, Real, largest_part, power_of_two, scale, scale_within};
use crate::product::{Effect, multiply};
use crate::team::Team;

/// The reflections of a block, and the most that are found one by one.
const BLOCK: usize = 32;
const LEAF: usize = 16;
/// The lines of a vector whose dot product is found on its own, which gives a GPU's threads short chains.
const STRETCH: usize = 32;

/// The sums of `conj(row) × x` for at most 4 rows, each as the sum of its stretches in their order.
#[inline(never)]
pub fn long_dots<T: Number>(team: Team<'_>, rows: View<'_, T>, x: &[T]) -> [T; 4] {
    let (mut sums, mut dots) = ([T::ZERO; 4], [T::ZERO; 4]);
    for (x, start) in x.chunks(STRETCH * T::LINE).zip((0..).step_by(STRETCH * T::LINE)) {
        team.dots(&mut dots[..rows.rows()], rows.part(.., start..start + x.len()), x);
        sums.iter_mut().zip(dots).for_each(|(sum, dot)| *sum = *sum + dot);
    }
    sums
}

/// Replaces `x` by the `v` of the reflection for which `Hᴴ x = (β, 0, …)`, and gives `τ` and the real `β`.
/// `v` starts with 1, and `β` has the sign that LAPACK chooses.
#[inline(never)]
pub fn reflector<T: Number>(team: Team<'_>, x: &mut [T]) -> (T, T::Real) {
    let (zero, limit) = (T::Real::ZERO, T::Real::SAFE_EXPONENT);
    let squared_tail = |x: &[T]| long_dots(team, View::of_row(&x[1..]), &x[1..])[0].re();
    let (mut tail, mut factor) = (squared_tail(x), T::Real::ONE);
    if tail.widen() < power_of_two(-2 * limit) {
        if x[0].im() == zero && largest_part(&x[1..]) == zero {
            return (T::ZERO, std::mem::replace(&mut x[0], T::ONE).re());
        }
        factor = scale_within(largest_part(x), limit);
        scale(x, factor);
        tail = squared_tail(x);
    }
    let (first, norm) = (x[0], (x[0].squared_magnitude() + tail).sqrt());
    let beta = if first.re() < zero { norm } else { -norm };
    let reciprocal = (first - T::real(beta)).divider()(T::ONE);
    x.iter_mut().for_each(|x| *x = *x * reciprocal);
    x[0] = T::ONE;
    (T::new((beta - first.re()) / beta, -first.im() / beta), beta / factor)
}

/// Replaces each row `x` by `x − τ v (vᴴ x)`.
#[inline(never)]
pub fn reflect<T: Number>(team: Team<'_>, mut rows: Part<'_, T>, v: &[T], tau: T) {
    for top in (0..rows.rows()).step_by(4).filter(|_| tau != T::ZERO) {
        let end = rows.rows().min(top + 4);
        let dots = long_dots(team, rows.view().part(top..end, ..), v);
        (top..end).zip(dots).for_each(|(row, dot)| team.add_multiple(rows.row(row), -(tau * dot.conj()), v));
    }
}

/// The `Tᵀ` of a block.
#[inline(never)]
fn triangle<T: Number>(team: Team<'_>, vectors: View<'_, T>, taus: &[T]) -> Matrix<T> {
    let count = taus.len();
    let (mut overlaps, mut triangle) = (Matrix::zeros(team, count, count), Matrix::zeros(team, count, count));
    // The upper triangle of `−VᴴV`.
    multiply(team, overlaps.all(), Effect::SubtractAbove, vectors.conj(), vectors.transpose());
    for (j, &tau) in taus.iter().enumerate() {
        let mut weights = [T::ZERO; BLOCK];
        (0..j).for_each(|i| weights[i] = tau * overlaps.view().get(i, j));
        let [known, mut rest] = triangle.all().split_rows(j);
        team.add_rows(rest.row(0), &weights[..j], known.view());
        rest[[0, j]] = tau;
    }
    triangle
}

/// Applies a block to each row, given its `Tᵀ`; or given the adjoint of that, the block's adjoint.
#[inline(never)]
fn reflect_block<T: Number>(team: Team<'_>, rows: Part<'_, T>, vectors: View<'_, T>, triangle: View<'_, T>) {
    let [mut dots, mut weights] = [(); 2].map(|()| Matrix::zeros(team, rows.rows(), vectors.rows()));
    multiply(team, dots.all(), Effect::Set, rows.view(), vectors.adjoint());
    multiply(team, weights.all(), Effect::Set, dots.view(), triangle);
    multiply(team, rows, Effect::Subtract, weights.view(), vectors);
}

/// The product `Q = H₀ H₁ …`. Vector `j` is row `j`, with zeros before its element `j + shift`.
pub struct Reflections<T> {
    pub vectors: Matrix<T>,
    pub taus: Vec<T>,
    pub shift: usize,
}

/// What [`Reflections::apply`] makes of each row.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// `Q x`.
    Forward,
    /// `Qᴴ x`.
    Adjoint,
    /// The column of `Q` with the row's number.
    Form,
}

impl<T: Number> Reflections<T> {
    #[inline(never)]
    pub fn apply(&self, team: Team<'_>, action: Action, mut rows: Part<'_, T>) {
        let (count, length) = (self.taus.len(), rows.columns());
        if action == Action::Form {
            rows.set_identity(team);
        }
        let width = if length <= LEAF { 1 } else { BLOCK };
        let block = |number: usize| {
            let (start, end) = (number * width, count.min((number + 1) * width));
            (self.vectors.view().part(start..end, start + self.shift..length), &self.taus[start..end])
        };
        let (blocks, team) = (count.div_ceil(width), team.for_work(count * length * rows.rows()));
        let triangles = Vec::from_iter((0..if width > 1 { blocks } else { 0 }).map(|_| OnceLock::new()));
        team.numbered(triangles.len(), &|team, number| {
            let (vectors, taus) = block(number);
            triangles[number].get_or_init(|| triangle(team, vectors, taus));
        });
        // Later rows of the identity take more work, so there are more bands for the threads to even that out.
        let bands = if action == Action::Form && team.threads() > 1 { 2 * team.threads() } else { team.threads() };
        team.each(rows.bands(bands, 24), |team, _, ([top, _], mut band)| {
            let is_adjoint = action == Action::Adjoint;
            for number in (0..blocks).map(|number| if is_adjoint { number } else { blocks - 1 - number }) {
                let ((vectors, taus), first) = (block(number), number * width + self.shift);
                let unchanged = if action == Action::Form { first.saturating_sub(top).min(band.rows()) } else { 0 };
                let rows = band.part(unchanged.., first..);
                match triangles.get(number).and_then(OnceLock::get).map(Matrix::view) {
                    Some(it) => reflect_block(team, rows, vectors, if is_adjoint { it.adjoint() } else { it }),
                    None => reflect(team, rows, vectors.row(0), if is_adjoint { taus[0].conj() } else { taus[0] }),
                }
            }
        })
    }

    /// The `Q` of the matrix whose columns are the rows of `columns`. It writes `Rᵀ` to `r`.
    #[inline(never)]
    pub fn qr(team: Team<'_>, columns: Matrix<T>, mut r: Part<'_, T>) -> Reflections<T> {
        let (count, mut q) = (r.columns(), Reflections { vectors: columns, taus: Vec::new(), shift: 0 });
        r.fill(T::ZERO);
        q.factor(team, 0..count, &mut r);
        if r.rows() > count {
            r.part(count.., ..).copy_from(team, q.vectors.view().part(count.., ..));
            q.apply(team, Action::Adjoint, r.into_part(count.., ..));
        }
        q
    }

    /// Turns some columns, to which all earlier reflections have been applied, into their own reflections.
    #[inline(never)]
    fn factor(&mut self, team: Team<'_>, Range { mut start, end }: Range<usize>, r: &mut Part<'_, T>) {
        while end - start > LEAF {
            let width = ((end - start) / 2).next_multiple_of(LEAF).min(BLOCK);
            self.factor(team, start..start + width, r);
            let [block, rest] = self.vectors.all().into_part(start..end, start..).split_rows(width);
            reflect_block(team, rest, block.view(), triangle(team, block.view(), &self.taus[start..]).view().adjoint());
            start += width;
        }
        for j in start..end {
            let [mut column, rest] = self.vectors.all().into_part(j..end, ..).split_rows(1);
            let (above, v) = column.row(0).split_at_mut(j);
            let (tau, beta) = reflector(team, v);
            above.swap_with_slice(&mut r.row(j)[..j]);
            r[[j, j]] = T::real(beta);
            reflect(team, rest.into_part(.., j..), v, tau.conj());
            self.taus.push(tau);
        }
    }
}
