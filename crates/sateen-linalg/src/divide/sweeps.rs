//! The spectra of short bands, by sweeps of rotations with Wilkinson's shift: the implicit QR algorithm.
//!
//! The elements are at most about 1. The rows of each basis follow the rotations.

use crate::matrix::Part;
use crate::number::scale_within;

/// What counts as 0 whatever its neighbours are. A product of two greater numbers is normal.
const TINY: f64 = 1e-150;
/// The most sweeps for each value. It takes about 2, and is known to converge.
const MAX_SWEEPS: usize = 60;

/// The cosine and sine that rotate `(a, b)` to `(r, 0)`, and `r`, which has the sign of `a`.
#[inline]
pub fn rotation(a: f64, b: f64) -> ([f64; 2], f64) {
    let square = a * a + b * b;
    if square > TINY * TINY {
        let r = square.sqrt().copysign(a);
        return ([a / r, b / r], r);
    }
    let scale = scale_within(a.abs().max(b.abs()), 300);
    let (x, y) = (a * scale, b * scale);
    let r = (x * x + y * y).sqrt().copysign(a);
    if r == 0.0 { ([1.0, 0.0], 0.0) } else { ([x / r, y / r], r / scale) }
}

/// Makes `cos × a + sin × b` of row `a`, and `cos × b − sin × a` of row `b`.
#[inline]
pub fn rotate(basis: &mut Part<'_, f64>, rows: [usize; 2], [cos, sin]: [f64; 2]) {
    let [a, b] = basis.two_rows(rows);
    a.iter_mut().zip(b).for_each(|(x, y)| (*x, *y) = (cos * *x + sin * *y, cos * *y - sin * *x));
}

/// The tangent of the lesser rotation that makes `[[a, b], [b, c]]` diagonal, with `c + tangent × b` last.
fn tangent(a: f64, b: f64, c: f64) -> f64 {
    let cotangent = (c - a) / (2.0 * b);
    if b == 0.0 { 0.0 } else { 1.0 / (cotangent + (1.0 + cotangent * cotangent).sqrt().copysign(cotangent)) }
}

/// Calls `sweep` with the first and last rows of the last block that has not come apart, until there is none.
fn until_diagonal(d: &mut [f64], e: &mut [f64], mut sweep: impl FnMut(&mut [f64], &mut [f64], usize, usize)) {
    let (mut last, mut sweeps) = (d.len().saturating_sub(1), 0);
    while last > 0 {
        let is_negligible = |&i: &usize| e[i - 1].abs() <= TINY.max(f64::EPSILON / 2.0 * (d[i - 1].abs() + d[i].abs()));
        let first = (1..=last).rfind(is_negligible).inspect(|&first| e[first - 1] = 0.0).unwrap_or(0);
        if first == last || sweeps == MAX_SWEEPS {
            (last, sweeps) = (last - 1, 0);
        } else {
            sweep(d, e, first, last);
            sweeps += 1;
        }
    }
}

/// Replaces the diagonal `d` of a symmetric tridiagonal matrix by its eigenvalues.
pub fn tridiagonal(d: &mut [f64], e: &mut [f64], mut basis: Part<'_, f64>) {
    until_diagonal(d, e, |d, e, first, last| {
        let tangent = tangent(d[last - 1], e[last - 1], d[last]);
        let shift = d[last] + tangent * e[last - 1];
        if first + 1 == last {
            let cos = 1.0 / (1.0 + tangent * tangent).sqrt();
            (d[first], d[last], e[first]) = (d[first] - tangent * e[first], shift, 0.0);
            return rotate(&mut basis, [first, last], [cos, -tangent * cos]);
        }
        // A bulge that starts beside far greater elements underflows, so those that it cannot affect are dropped.
        let size = d[first..=last].iter().chain(&e[first..last]).fold(0.0, |size, x| x.abs().max(size));
        if let Some(small) = e[first..last].iter_mut().find(|e| e.abs() <= f64::EPSILON / 2.0 * size) {
            return *small = 0.0;
        }
        let (mut x, mut bulge) = (d[first] - shift, e[first]);
        for k in first..last {
            let ([cos, sin], r) = rotation(x, bulge);
            if k > first {
                e[k - 1] = r;
            }
            let mixed = sin * (d[k + 1] - d[k]) + 2.0 * cos * e[k];
            (d[k], d[k + 1], e[k]) = (d[k] + sin * mixed, d[k + 1] - sin * mixed, cos * mixed - e[k]);
            if k + 1 < last {
                (x, bulge, e[k + 1]) = (e[k], sin * e[k + 1], cos * e[k + 1]);
            }
            rotate(&mut basis, [k, k + 1], [cos, sin]);
        }
    })
}

/// Rotates away `e[last]`, which is all that column `last + 1` has, in the block of rows from `first` to `last`.
fn clear_column(d: &mut [f64], e: &mut [f64], [first, last]: [usize; 2], right: &mut Part<'_, f64>) {
    let mut bulge = std::mem::take(&mut e[last]);
    for k in (first..=last).rev() {
        let ([cos, sin], r) = rotation(d[k], bulge);
        d[k] = r;
        if k > first {
            (bulge, e[k - 1]) = (-sin * e[k - 1], cos * e[k - 1]);
        }
        rotate(right, [k, last + 1], [cos, sin]);
    }
}

/// Replaces the diagonal `d` of an upper bidiagonal matrix by its singular values. If `e` is as long, the matrix has one more
/// column, and the last row of `right` comes to span its null space.
pub fn bidiagonal(d: &mut [f64], e: &mut [f64], [mut left, mut right]: [Part<'_, f64>; 2]) {
    if e.len() == d.len() {
        clear_column(d, e, [0, d.len() - 1], &mut right);
    }
    until_diagonal(d, e, |d, e, first, last| {
        let size = d[first..=last].iter().chain(&e[first..last]).fold(0.0, |size, x| x.abs().max(size));
        let is_small = |x: f64| x.abs() <= f64::EPSILON / 2.0 * size;
        if let Some(small) = e[first..last].iter_mut().find(|e| is_small(**e)) {
            return *small = 0.0;
        }
        // A zero on the diagonal would stop the bulge. Rotations clear its row or its column instead.
        match (first..=last).rfind(|&k| is_small(d[k])).inspect(|&k| d[k] = 0.0) {
            Some(zero) if zero == last => return clear_column(d, e, [first, last - 1], &mut right),
            Some(zero) => {
                let mut bulge = std::mem::take(&mut e[zero]);
                for k in zero + 1..=last {
                    let ([cos, sin], r) = rotation(d[k], bulge);
                    d[k] = r;
                    if k < last {
                        (bulge, e[k]) = (-sin * e[k], cos * e[k]);
                    }
                    rotate(&mut left, [k, zero], [cos, sin]);
                }
                return;
            }
            None => {}
        }
        // The shift comes of the last two rows and columns of `BᵀB`.
        let unit = 1.0 / size;
        let [p, q, r, s] =
            [d[last - 1], e[last - 1], d[last], if last > first + 1 { e[last - 2] } else { 0.0 }].map(|x| x * unit);
        let shift = r * r + q * q + tangent(p * p + s * s, p * q, r * r + q * q) * p * q;
        let (mut x, mut bulge) = (d[first] * unit * d[first] * unit - shift, d[first] * unit * e[first] * unit);
        for k in first..last {
            let ([cos, sin], r) = rotation(x, bulge);
            if k > first {
                e[k - 1] = r;
            }
            let (corner, beside, below, next) =
                (cos * d[k] + sin * e[k], cos * e[k] - sin * d[k], sin * d[k + 1], cos * d[k + 1]);
            rotate(&mut right, [k, k + 1], [cos, sin]);
            let ([cos, sin], r) = rotation(corner, below);
            (d[k], e[k], d[k + 1]) = (r, cos * beside + sin * next, cos * next - sin * beside);
            if k + 1 < last {
                (x, bulge, e[k + 1]) = (e[k], sin * e[k + 1], cos * e[k + 1]);
            }
            rotate(&mut left, [k, k + 1], [cos, sin]);
        }
    });
    for (k, value) in d.iter_mut().enumerate().filter(|(_, value)| value.is_sign_negative()) {
        *value = -*value;
        left.row(k).iter_mut().for_each(|x| *x = -*x);
    }
}
