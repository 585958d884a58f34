//! Eigenvalues and eigenvectors of any square matrix, by way of its Schur form.
//!
//! Reflections make it a Hessenberg matrix, and Francis's double shifts then leave blocks of one or two rows on its
//! diagonal. A real matrix stays real so far, so its eigenvalues are exactly real or exactly conjugate.

use crate::householder::{Action, Reflections, reflect, reflector};
use crate::matrix::{Matrix, Part, View};
use crate::number::{Complex, Number, largest_part, scale, scale_within};
use crate::product::{Effect, multiply};
use crate::spectral::normalise;
use crate::team::Team;

type Z = Complex<f64>;

/// The most sweeps for one block. It usually takes 3 or 4.
const MAX_SWEEPS: usize = 400;
/// From this many sweeps on, an element is negligible beside the whole matrix and not just beside its neighbours.
const PATIENCE: usize = 40;
/// What counts as 0 beside a matrix of size 1, and the reciprocal of what an eigenvector may grow to.
const TINY: f64 = 1e-140;

/// Writes the eigenvalues, and unless there is no room the unit eigenvectors, each with its largest element real and positive.
/// Gives `None` for a NaN or an infinity, or if the sweeps do not converge.
pub fn eig<T: Number<Real = f64>>(
    team: Team<'_>,
    a: View<'_, T>,
    values: &mut [Z],
    vectors: Part<'_, Z>,
) -> Option<()> {
    let (n, mut h, mut basis) = (a.rows(), Matrix::copy_of(team, a), Matrix::zeros(team, vectors.rows(), a.rows()));
    let factor = normalise(team, h.all(), 0)?;
    let reflections = hessenberg(team, h.all());
    if vectors.rows() > 0 {
        reflections.apply(team, Action::Form, basis.all());
    }
    iterate(team, h.all(), basis.all())?;
    let [mut h, mut basis] = [h, basis].map(|matrix| {
        let mut copy = Matrix::zeros(team, matrix.view().rows(), n);
        for row in 0..matrix.view().rows() {
            copy.all().row(row).iter_mut().zip(matrix.view().row(row)).for_each(|(z, x)| *z = Z::new(x.re(), x.im()));
        }
        copy
    });
    (1..n).for_each(|row| split_block(h.all(), basis.all(), row - 1, T::PARTS == 1));
    values.iter_mut().enumerate().for_each(|(i, value)| *value = h.view().get(i, i).times(factor));
    if vectors.rows() > 0 {
        eigenvectors(team, h.view(), basis.view(), vectors, T::PARTS == 1);
    }
    Some(())
}

/// Replaces `a` by the Hessenberg matrix `Qᴴ a Q`, and gives `Q`.
fn hessenberg<T: Number>(team: Team<'_>, mut a: Part<'_, T>) -> Reflections<T> {
    let n = a.rows();
    let (mut q, mut spare) =
        (Reflections { vectors: Matrix::zeros(team, n, n), taus: Vec::new(), shift: 1 }, Matrix::zeros(team, 2, n));
    for j in 0..n.saturating_sub(2) {
        team.poll();
        let (mut vectors, mut spare) = (q.vectors.all(), spare.all().into_part(.., j + 1..));
        let (v, [conjugate, sum]) = (&mut vectors.row(j)[j + 1..], spare.two_rows([0, 1]));
        v.iter_mut().zip(j + 1..).for_each(|(x, i)| *x = std::mem::replace(&mut a[[i, j]], T::ZERO));
        let (tau, beta) = reflector(team, v);
        a[[j + 1, j]] = T::real(beta);
        conjugate.iter_mut().zip(&*v).for_each(|(x, v)| *x = v.conj());
        sum.fill(T::ZERO);
        team.add_rows(sum, conjugate, a.view().part(j + 1.., j + 1..));
        v.iter().zip(j + 1..).for_each(|(&v, i)| team.add_multiple(&mut a.row(i)[j + 1..], -(tau.conj() * v), sum));
        reflect(team, a.part(.., j + 1..), conjugate, tau);
        q.taus.push(tau);
    }
    q
}

/// Sweeps until no two neighbours below the diagonal are both nonzero. The rows of `basis` follow. If it has none, only the
/// blocks on the diagonal are right in the end.
fn iterate<T: Number<Real = f64>>(team: Team<'_>, mut h: Part<'_, T>, mut basis: Part<'_, T>) -> Option<()> {
    let (mut end, mut sweeps) = (h.rows(), 0);
    while end > 2 {
        team.poll();
        let is_negligible = |&i: &usize| {
            let beside = if sweeps < PATIENCE { h[[i - 1, i - 1]].size() + h[[i, i]].size() } else { 1.0 };
            h[[i, i - 1]].size() <= TINY.max(f64::EPSILON * beside)
        };
        let start = (1..end).rfind(is_negligible).inspect(|&start| h[[start, start - 1]] = T::ZERO).unwrap_or(0);
        if end - start <= 2 {
            (end, sweeps) = (start, 0);
            continue;
        }
        sweeps = Some(sweeps + 1).filter(|&sweeps| sweeps <= MAX_SWEEPS)?;
        // The shifts are the eigenvalues of the last block. Now and then they are others, which breaks any cycle.
        let [mut a, mut b, mut c, mut d] = [[2, 2], [2, 1], [1, 2], [1, 1]].map(|[i, j]| h[[end - i, end - j]]);
        if sweeps % 10 == 0 {
            let size = c.size() + h[[end - 2, end - 3]].size();
            (a, b, c) = (d + T::real(0.75 * size), T::real(-0.4375 * size), T::real(size));
            d = a;
        }
        let at = |i: usize, j: usize| h[[start + i, start + j]];
        let (p, q) = (a - at(0, 0), d - at(0, 0));
        let unit = 1.0 / (p.size() + q.size() + b.size() + c.size() + at(1, 0).size());
        let below = at(1, 0).times(unit);
        let first = p.times(unit) * q - b.times(unit) * c + below * at(0, 1);
        let bulge = [first, below * (at(1, 1) - at(0, 0) - p - q), below * at(2, 1)];
        team.vectorised(
            #[inline(always)]
            || chase(team, &mut h, &mut basis, [start, end], bulge),
        );
    }
    Some(())
}

/// One sweep over the rows from `start` to `end`, whose first reflection is that of the vector `v`.
#[inline(always)]
fn chase<T: Number>(
    team: Team<'_>,
    h: &mut Part<'_, T>,
    basis: &mut Part<'_, T>,
    [start, end]: [usize; 2],
    mut v: [T; 3],
) {
    let (top, right) = if basis.rows() > 0 { (0, h.columns()) } else { (start, end) };
    for k in start..end - 1 {
        let count = 3.min(end - k);
        if k > start {
            v = [0, 1, 2].map(|i| if i < count { std::mem::replace(&mut h[[k + i, k - 1]], T::ZERO) } else { T::ZERO });
        }
        let (tau, beta) = reflector(team, &mut v);
        if k > start {
            h[[k, k - 1]] = T::real(beta);
        }
        // The reflection as it acts on three elements of a column, and on three of a row.
        let mix = |tau: T, [_, p, q]: [T; 3]| {
            move |x: &mut T, y: &mut T, z: &mut T| {
                let sum = tau * (*x + p.conj() * *y + q.conj() * *z);
                (*x, *y, *z) = (*x - sum, *y - sum * p, *z - sum * q);
            }
        };
        let (of_column, of_row) = (mix(tau.conj(), v), mix(tau, v.map(T::conj)));
        let mut all = [Some((h.part(k..k + count, k..right), of_column)), None];
        all[1] = (basis.rows() > 0).then(|| (basis.part(k..k + count, ..), of_row));
        for (rows, mix) in all.into_iter().flatten() {
            let [mut pair, mut third] = rows.split_rows(2);
            let [x, y] = pair.two_rows([0, 1]);
            let pairs = x.iter_mut().zip(y);
            if count == 3 {
                for ((x, y), z) in pairs.zip(third.row(0)) {
                    mix(x, y, z);
                }
            } else {
                pairs.for_each(|(x, y)| mix(x, y, &mut { T::ZERO }));
            }
        }
        for i in top..end.min(k + 4) {
            match &mut h.row(i)[k..k + count] {
                [x, y, z] => of_row(x, y, z),
                [x, y] => of_row(x, y, &mut { T::ZERO }),
                _ => unreachable!("a reflection has two or three elements"),
            }
        }
    }
}

fn square_root(z: Z) -> Z {
    let factor = scale_within(z.size(), 300);
    let larger = ((z.times(factor).squared_magnitude().sqrt() / factor + z.re.abs()) / 2.0).sqrt();
    let smaller = if larger == 0.0 { 0.0 } else { z.im / (2.0 * larger) };
    if z.re >= 0.0 { Z::new(larger, smaller) } else { Z::new(smaller, larger) }
}

/// If a block of two rows starts at row `k`, rotates it to triangular form.
fn split_block(mut h: Part<'_, Z>, mut basis: Part<'_, Z>, k: usize, is_real: bool) {
    let block = [h[[k, k]], h[[k, k + 1]], h[[k + 1, k]], h[[k + 1, k + 1]]];
    let factor = scale_within(largest_part(&block), 0);
    let [a, b, c, d] = block.map(|x| x.times(factor));
    if c.size() <= TINY {
        return;
    }
    // The eigenvalues are `d + p ± root`. The first is the farther from `d`, and has the eigenvector `(far, c)`.
    let p = (a - d).times(0.5);
    let root = square_root(p * p + b * c);
    let far = if (p.conj() * root).re < 0.0 { p - root } else { p + root };
    let second = match far == Z::ZERO {
        _ if is_real && root.im != 0.0 => (d + far).conj(),
        true => d,
        false => d - far.divider()(b * c),
    };
    if basis.rows() > 0 {
        let [cos, sin] = [far, c].map(|x| x.times(1.0 / (far.squared_magnitude() + c.squared_magnitude()).sqrt()));
        let turn = |[cos, sin]: [Z; 2], x: &mut Z, y: &mut Z| {
            (*x, *y) = (cos * *x + sin * *y, cos.conj() * *y - sin.conj() * *x)
        };
        for (rows, rotation) in
            [(h.two_rows([k, k + 1]), [cos.conj(), sin.conj()]), (basis.two_rows([k, k + 1]), [cos, sin])]
        {
            let [x, y] = rows;
            x.iter_mut().zip(y).for_each(|(x, y)| turn(rotation, x, y));
        }
        for i in 0..k + 2 {
            let (left, right) = h.row(i).split_at_mut(k + 1);
            turn([cos, sin], &mut left[k], &mut right[0]);
        }
    }
    (h[[k, k]], h[[k + 1, k]], h[[k + 1, k + 1]]) =
        ((d + far).times(1.0 / factor), Z::ZERO, second.times(1.0 / factor));
}

/// Finds the eigenvectors of the triangular `t` by back substitution, and writes them in terms of the `basis`.
fn eigenvectors(team: Team<'_>, t: View<'_, Z>, basis: View<'_, Z>, mut vectors: Part<'_, Z>, is_real: bool) {
    let n = t.rows();
    let mut conjugates = Matrix::zeros(team, n, n);
    team.for_work(n * n * n).each(conjugates.all().tiles([1, n]), |team, k, (_, mut row)| {
        team.poll();
        let (x, value) = (&mut row.row(0)[..=k], t.get(k, k));
        x[k] = Z::ONE;
        for i in (0..k).rev() {
            // Equal eigenvalues are taken to differ by a rounding.
            let (gap, least) = (value - t.get(i, i), TINY.max(f64::EPSILON * value.size()));
            let gap = if gap.size() < least { Z::real(least) } else { gap };
            x[i] = gap.conj().divider()(team.dot(&t.row(i)[i + 1..=k], &x[i + 1..]));
            if x[i].size() > 1.0 / TINY {
                scale(x, 1.0 / x[i].size());
            }
        }
    });
    multiply(team, vectors.part(.., ..), Effect::Set, conjugates.view().conj(), basis);
    for k in 0..n {
        if is_real && t.get(k, k).im < 0.0 {
            let [partner, vector] = vectors.two_rows([k - 1, k]);
            vector.iter_mut().zip(partner).for_each(|(x, partner)| *x = partner.conj());
            continue;
        }
        let vector = vectors.row(k);
        let larger = |best: usize, i: usize| {
            if vector[i].squared_magnitude() > vector[best].squared_magnitude() { i } else { best }
        };
        let largest = (0..n).fold(0, larger);
        let divide = vector[largest].divider();
        vector.iter_mut().for_each(|x| *x = divide(*x));
        vector[largest] = Z::ONE;
        vector.iter_mut().filter(|_| is_real && t.get(k, k).im == 0.0).for_each(|x| x.im = 0.0);
        scale(vector, 1.0 / team.dot(vector, vector).re.sqrt());
    }
}
