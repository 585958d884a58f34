//! The matrix exponential: Padé's approximant of degree 13 for `A / 2ˢ`, squared `s` times (Al-Mohy and Higham, 2009).

use crate::lu;
use crate::matrix::{Matrix, Part, View};
use crate::number::{Number, exponent_of, power_of_two, scale};
use crate::product::{Effect, multiply};
use crate::spectral::normalise;
use crate::team::Team;
use crate::triangular::{Diagonal, substitute};

/// The greatest size of a matrix at which the approximant's backward error is below a rounding.
const REACH: f64 = 4.25;
/// The first term of that error is `A²⁷` times this, `13!² / (26! 27!)`.
const FIRST_ERROR: f64 = 8.829961602018678e-36;

/// The greatest sum of a column of `|a|` to this power.
fn norm_of_power<T: Number<Real = f64>>(a: View<'_, T>, power: usize) -> f64 {
    let (mut sums, mut next) = (vec![1.0; a.rows()], vec![0.0; a.rows()]);
    for _ in 0..power {
        next.fill(0.0);
        for (row, sum) in sums.iter().enumerate() {
            next.iter_mut().zip(a.row(row)).for_each(|(next, x)| *next += sum * x.size());
        }
        std::mem::swap(&mut sums, &mut next);
    }
    sums.into_iter().fold(0.0, f64::max)
}

/// The least `s`, 0 or more, for which `ratio` is below 2 to the power `s × degree`.
fn halvings(ratio: f64, degree: u32) -> i32 {
    ((exponent_of(ratio) + 1).max(0) as u32).div_ceil(degree) as i32
}

/// Writes `exp(a)`. Gives `None` for a NaN or an infinity.
pub fn expm<T: Number<Real = f64>>(team: Team<'_>, a: View<'_, T>, mut result: Part<'_, T>) -> Option<()> {
    let (n, mut a) = (a.rows(), Matrix::copy_of(team, a));
    let product = |left: &Matrix<T>, right: &Matrix<T>| {
        let mut product = Matrix::zeros(team, n, n);
        multiply(team, product.all(), Effect::Set, left.view(), right.view());
        product
    };
    let halve =
        |matrix: &mut Matrix<T>, times: i32| (0..n).for_each(|row| scale(matrix.all().row(row), power_of_two(-times)));

    // A huge matrix is halved first, so that its powers can be found. A tiny one is put back as it was.
    let first = exponent_of(normalise(team, a.all(), 100)?);
    halve(&mut a, -first.min(0));
    let second = product(&a, &a);
    let fourth = product(&second, &second);
    let sixth = product(&fourth, &second);
    // The powers of a matrix can be far smaller than those of its norm, and needless squaring loses digits.
    let [of_fourth, of_sixth] =
        [&fourth, &sixth].map(|power| norm_of_power(power.view(), 1) / (REACH * REACH * REACH * REACH));
    let mut more = halvings(of_fourth, 4).max(halvings(of_sixth / (REACH * REACH), 6));
    halve(&mut a, more);
    let norm = norm_of_power(a.view(), 1);
    if norm > REACH * 1.25 {
        // Where terms cancel, the error is that of `|A|`. For a smaller norm, that too is below a rounding.
        let extra = halvings(FIRST_ERROR * norm_of_power(a.view(), 27) / (norm * f64::EPSILON / 2.0), 26);
        halve(&mut a, extra);
        more += extra;
    }
    let mut powers = [second, fourth, sixth];
    powers.iter_mut().zip([2, 4, 6]).for_each(|(power, degree)| halve(power, degree * more));

    let mut coefficients = [1.0; 14];
    (1..14).for_each(|k| coefficients[k] = coefficients[k - 1] * (14 - k) as f64 / ((27 - k) * k) as f64);
    // Adds the three powers, times every other coefficient after `start`.
    let with_powers = |mut sum: Matrix<T>, start: usize| {
        for (power, k) in powers.iter().zip([2, 4, 6]).rev() {
            for row in 0..n {
                let add = |(sum, x): (&mut T, &T)| *sum = *sum + x.times(coefficients[start + k]);
                sum.all().row(row).iter_mut().zip(power.view().row(row)).for_each(add);
            }
        }
        sum
    };
    let [even, odd] = [0, 1].map(|start| {
        let mut sum = with_powers(product(&powers[2], &with_powers(Matrix::zeros(team, n, n), start + 6)), start);
        let mut all = sum.all();
        (0..n).for_each(|i| all[[i, i]] = all[[i, i]] + T::real(coefficients[start]));
        sum
    });
    let (mut denominator, mut numerator) = (even, product(&a, &odd));
    for row in 0..n {
        let (mut even, mut odd) = (denominator.all(), numerator.all());
        even.row(row).iter_mut().zip(odd.row(row)).for_each(|(even, odd)| (*even, *odd) = (*even - *odd, *even + *odd));
    }

    let pivots = lu::factor(team, denominator.all());
    lu::exchange(&mut numerator.all(), &pivots, 0);
    substitute(team, denominator.view(), Diagonal::Unit, numerator.all());
    // An upper triangle is a lower one with its rows and its columns reversed.
    result.copy_from(team, numerator.view().upside_down());
    let upper = denominator.view().upside_down().transpose().upside_down().transpose();
    substitute(team, upper, Diagonal::Divides, result.part(.., ..));
    let mut power = Matrix::copy_of(team, result.view().upside_down());
    (0..first.max(0) + more).for_each(|_| power = product(&power, &power));
    result.copy_from(team, power.view());
    Some(())
}
