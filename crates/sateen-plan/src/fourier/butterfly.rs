//! The transform of a few points, as straight-line arithmetic.

use std::ops::{Add, Sub};

use sateen_math::Complex;
use sateen_math::hardware::fma_f64;

/// A complex value in a butterfly: a number, a register of them, or the name of a variable in printed code.
pub trait Point: Copy + Add<Output = Self> + Sub<Output = Self> {
    /// A real constant.
    type Real: Copy;

    /// The value times −i, which is `(im, -re)`.
    fn turned(self) -> Self;
    /// Each part times `factor`.
    fn scaled(self, factor: Self::Real) -> Self;
    /// Each part times `factor`, plus that of `addend`, rounded once.
    fn scaled_add(self, factor: Self::Real, addend: Self) -> Self;
}

/// Puts the transform of `x` in `y`, and leaves `x` unspecified. Their length is 2, 4, 8 or odd, and `roots` has the two
/// parts of each [`root`](super::root) of that length.
#[inline(always)]
pub fn butterfly<P: Point>(x: &mut [P], y: &mut [P], roots: &[[P::Real; 2]]) {
    match *x {
        [a, b] => [y[0], y[1]] = [a + b, a - b],
        [a, b, c, d] => [y[0], y[1], y[2], y[3]] = four([a, b, c, d]),
        [a, b, c, d, e, f, g, h] => {
            [y[0], y[2], y[4], y[6]] = four([a + e, b + f, c + g, d + h]);
            // The odd outputs are the same of the differences times roots 0 to 3, with √½ taken out of roots 1 and 3.
            let (first, second, third, fourth) = (a - e, b - f, (c - g).turned(), (d - h).turned());
            let (sum, difference) = (second + fourth, second - fourth);
            let (sum, difference) = (sum + sum.turned(), difference.turned() - difference);
            let ([plus, minus], upper, lower) = (roots[1], first + third, first - third);
            [y[1], y[5]] = [sum.scaled_add(plus, upper), sum.scaled_add(minus, upper)];
            [y[3], y[7]] = [difference.scaled_add(plus, lower), difference.scaled_add(minus, lower)];
        }
        _ => odd(x, y, roots),
    }
}

#[inline(always)]
fn four<P: Point>([a, b, c, d]: [P; 4]) -> [P; 4] {
    let (even, odd, upper, lower) = (a + c, b + d, a - c, (b - d).turned());
    [even + odd, upper + lower, even - odd, upper - lower]
}

/// Points `j` and `radix - j` meet conjugate roots, so their sum takes the cosines and their difference the sines.
#[inline(always)]
fn odd<P: Point>(x: &mut [P], y: &mut [P], roots: &[[P::Real; 2]]) {
    let (radix, end) = (x.len(), x.len() / 2 + 1);
    y[0] = x[0];
    for j in 1..end {
        (x[j], x[radix - j]) = (x[j] + x[radix - j], (x[j] - x[radix - j]).turned());
        y[0] = y[0] + x[j];
    }
    for k in 1..end {
        let (mut cosines, mut sines, mut at) =
            (x[1].scaled_add(roots[k][0], x[0]), x[radix - 1].scaled(roots[k][1]), k);
        for j in 2..end {
            at = if at + k < radix { at + k } else { at + k - radix };
            (cosines, sines) = (x[j].scaled_add(roots[at][0], cosines), x[radix - j].scaled_add(roots[at][1], sines));
        }
        (y[k], y[radix - k]) = (cosines - sines, cosines + sines);
    }
}

impl Point for Complex<f64> {
    type Real = f64;

    fn turned(self) -> Self {
        Complex::new(self.im, -self.re)
    }

    fn scaled(self, factor: f64) -> Self {
        self * factor
    }

    fn scaled_add(self, factor: f64, addend: Self) -> Self {
        Complex::new(fma_f64(self.re, factor, addend.re), fma_f64(self.im, factor, addend.im))
    }
}
