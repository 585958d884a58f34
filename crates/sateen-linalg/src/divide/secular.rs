//! The secular equation `1 + Σ zᵢ² / (pᵢ − λ) = 0`, whose roots are the eigenvalues of `diag(p) + z zᵀ`.
//!
//! A root is kept as its distance from the nearer pole, so that every `pᵢ − λ` has all its digits. The eigenvectors then use
//! the `z` for which the computed roots are exact, which makes them orthogonal (Gu and Eisenstat, 1995).

use crate::matrix::Matrix;
use crate::number::scale;
use crate::team::Team;

/// Interpolation takes 3 or 4 steps. Later every other step bisects, and 64 of those leave no number in the bracket.
const INTERPOLATIONS: usize = 16;
const MAX_STEPS: usize = INTERPOLATIONS + 2 * 64;
/// The roots, or the weights, of one job.
const JOB: usize = 32;

/// The root `λ = p + offset`, where `p` is the pole that has the value `origin`.
#[derive(Clone, Copy, Default)]
struct Root {
    origin: f64,
    offset: f64,
}

/// A solved equation.
pub struct Secular {
    /// What the poles are made of, in strictly rising order: they are these values, or their squares.
    values: Vec<f64>,
    are_squared: bool,
    z: Vec<f64>,
    roots: Vec<Root>,
}

/// The pole of `value` less that of `origin`.
#[inline(always)]
fn gap(value: f64, origin: f64, are_squared: bool) -> f64 {
    if are_squared { (value - origin) * (value + origin) } else { value - origin }
}

/// The sums of `w / (gap − x)`, and of that term's derivative.
#[inline(always)]
fn sums(gaps: &[f64], weights: &[f64], x: f64) -> [f64; 2] {
    let ((gaps, last_gaps), (weights, last_weights)) = (gaps.as_chunks::<4>(), weights.as_chunks::<4>());
    let (mut values, mut slopes) = ([0.0; 4], [0.0; 4]);
    for (gaps, weights) in gaps.iter().zip(weights) {
        for lane in 0..4 {
            let reciprocal = 1.0 / (gaps[lane] - x);
            values[lane] += weights[lane] * reciprocal;
            slopes[lane] += weights[lane] * reciprocal * reciprocal;
        }
    }
    let [mut value, mut slope] = std::hint::black_box([values, slopes]).map(|[a, b, c, d]| (a + c) + (b + d));
    for (gap, weight) in last_gaps.iter().zip(last_weights) {
        let reciprocal = 1.0 / (gap - x);
        (value, slope) = (value + weight * reciprocal, slope + weight * reciprocal * reciprocal);
    }
    [value, slope]
}

/// The root above pole `j`, of at least two. `weights` are the squares of `z`.
///
/// Each step solves `c + s / (0 − x) + t / (g − x) = 0`, which has the function's value and slope, with poles at the origin
/// and at its neighbour `g`. Either `s` is the origin's own weight, or it stands for that whole side (Li, 1994).
#[inline(always)]
fn root(j: usize, values: &[f64], are_squared: bool, weights: &[f64], gaps: &mut [f64]) -> Root {
    let is_last = j + 1 == values.len();
    // The poles before `split` lie on one side of the model, and the rest on the other.
    let (split, mut origin) = (if is_last { j } else { j + 1 }, j);
    for (place, &value) in gaps.iter_mut().zip(values) {
        *place = gap(value, values[j], are_squared);
    }
    let mut x = if is_last { weights.iter().sum() } else { gaps[j + 1] / 2.0 };
    // The bracket of `|x|`.
    let (mut low, mut high, mut earlier, mut own_weight) = (1e-150, x * (1.0 + 1e-10), 0.0f64, true);
    for step in 0..MAX_STEPS {
        let [before, after] = [split - 1, split];
        let outer = [sums(&gaps[..before], &weights[..before], x), sums(&gaps[after + 1..], &weights[after + 1..], x)];
        let inner = [weights[before] / (gaps[before] - x), weights[after] / (gaps[after] - x)];
        let value = 1.0 + outer[0][0] + outer[1][0] + inner[0] + inner[1];
        let size = 1.0 + outer[0][0].abs() + outer[1][0].abs() + inner[0].abs() + inner[1].abs();
        if value.abs() <= 2.0 * f64::EPSILON * size {
            break;
        }
        if step == 0 && value < 0.0 && !is_last {
            (origin, x) = (j + 1, -x);
            for (place, &value) in gaps.iter_mut().zip(values) {
                *place = gap(value, values[origin], are_squared);
            }
        }
        *if (value > 0.0) == (x > 0.0) { &mut high } else { &mut low } = x.abs();
        own_weight ^= value * earlier > 0.0 && value.abs() > 0.1 * earlier.abs();
        earlier = value;

        let (near, other) = if origin == before { (0, after) } else { (1, before) };
        let (g, far_slope) = (gaps[other], outer[1 - near][1] + if own_weight { outer[near][1] } else { 0.0 });
        let near_slope = if own_weight { 0.0 } else { outer[near][1] };
        let (s, t) = (weights[origin] + near_slope * x * x, weights[other] + far_slope * (g - x) * (g - x));
        let c = 1.0 + outer[0][0] + outer[1][0] + near_slope * x - far_slope * (g - x);
        let (a, b) = (c * g + s + t, c * g - s + t);
        let radical = (b * b + 4.0 * s * t).sqrt() * if is_last { -1.0 } else { 1.0 };
        let mut next = if a * radical >= 0.0 { 2.0 * s * g / (a + radical) } else { (a - radical) / (2.0 * c) };
        if (next - x).abs() <= f64::EPSILON * x.abs() || high - low <= f64::EPSILON * high {
            break;
        }
        let is_within = (low..=high).contains(&(next * x.signum()));
        if !is_within || (step >= INTERPOLATIONS && step % 2 == 0) {
            next = (low * high).sqrt().copysign(x);
        }
        x = next;
    }
    Root { origin: values[origin], offset: x }
}

impl Secular {
    /// Solves the equation, whose `values` are at most about 1 and whose `z` are not tiny.
    pub fn solve(team: Team<'_>, values: Vec<f64>, are_squared: bool, mut z: Vec<f64>) -> Secular {
        let (count, weights) = (values.len(), Vec::from_iter(z.iter().map(|z| z * z)));
        let (mut roots, team) = (vec![Root::default(); count], team.for_work(64 * count * count));
        if count == 1 {
            roots[0] = Root { origin: values[0], offset: weights[0] };
            return Secular { values, are_squared, z, roots };
        }
        team.each(roots.chunks_mut(JOB).collect(), |team, job, roots: &mut [Root]| {
            team.poll();
            let mut gaps = vec![0.0; count];
            for (place, j) in roots.iter_mut().zip(job * JOB..) {
                *place = team.vectorised(
                    #[inline(always)]
                    || root(j, &values, are_squared, &weights, &mut gaps),
                );
            }
        });
        // `zᵢ²` is the product of all `λ − pᵢ` over that of all other `p − pᵢ`. Neighbours pair up as ratios of at most 1.
        team.each(z.chunks_mut(JOB).collect(), |team, job, z: &mut [f64]| {
            let (own, products) = (&values[job * JOB..][..z.len()], &mut [1.0; JOB][..z.len()]);
            team.vectorised(
                #[inline(always)]
                || {
                    for (root, pair) in roots.iter().zip(values.windows(2)) {
                        for (product, &value) in products.iter_mut().zip(own) {
                            let other = if value > pair[0] { pair[0] } else { pair[1] };
                            *product *=
                                (root.offset - gap(value, root.origin, are_squared)) / gap(other, value, are_squared);
                        }
                    }
                },
            );
            let last = roots[count - 1];
            for ((z, product), &value) in z.iter_mut().zip(products).zip(own) {
                *z = (*product * (last.offset - gap(value, last.origin, are_squared))).abs().sqrt().copysign(*z);
            }
        });
        Secular { values, are_squared, z, roots }
    }

    /// The roots, or if the poles are squares their square roots.
    pub fn roots(&self) -> impl Iterator<Item = f64> {
        self.roots.iter().map(|&Root { origin, offset }| match self.are_squared {
            true => origin + offset / (origin + (origin * origin + offset).sqrt()),
            false => origin + offset,
        })
    }

    /// The unit eigenvector of each root as a row, with its elements in this `order`. With `are_left`, they are the left
    /// singular vectors of the matrix that has `z` as its first row and the other values on its diagonal.
    pub fn vectors(&self, team: Team<'_>, order: &[usize], are_left: bool) -> Matrix<f64> {
        let (count, are_squared) = (order.len(), self.are_squared);
        let pair = |&i: &usize| (self.values[i], if are_left { self.values[i] * self.z[i] } else { self.z[i] });
        let (values, numerators): (Vec<f64>, Vec<f64>) = order.iter().map(pair).unzip();
        let (mut vectors, first) = (Matrix::zeros(team, count, count), order.iter().position(|&i| i == 0 && are_left));
        team.for_work(16 * count * count).each(vectors.all().tiles([JOB, count]), |team, _, ([top, _], mut rows)| {
            for (row, root) in self.roots[top..][..rows.rows()].iter().enumerate() {
                let row = rows.row(row);
                team.vectorised(
                    #[inline(always)]
                    || {
                        for ((x, &value), numerator) in row.iter_mut().zip(&values).zip(&numerators) {
                            *x = numerator / (gap(value, root.origin, are_squared) - root.offset);
                        }
                    },
                );
                first.into_iter().for_each(|first| row[first] = -1.0);
                let norm = team.dot(row, row).sqrt();
                if count == 1 { row[0] = row[0].signum() } else { scale(row, 1.0 / norm) }
            }
        });
        vectors
    }
}
