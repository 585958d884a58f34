//! Eigenvalues of a tridiagonal matrix and singular values of a bidiagonal one, by divide and conquer, always in `f64`.
//!
//! In the bases of its two halves, the matrix is diagonal but for one vector `z`. Values whose `z` is negligible, or can be
//! rotated into a close neighbour's, are *deflated*: they stay as they are. The others are the poles of a [`secular`]
//! equation, whose vectors mix theirs in a [`basis`] (Cuppen, 1981; Gu and Eisenstat, 1995). A few rows are solved by [`sweeps`].

mod basis;
mod secular;
mod sweeps;

use std::ops::Range;
use std::sync::Mutex;

use basis::Basis;
use secular::Secular;
use sweeps::rotation;

use crate::matrix::Matrix;
use crate::number::{largest_part, scale, scale_within};
use crate::team::Team;

/// What may be neglected beside 1.
const NEGLIGIBLE: f64 = 2.0 * f64::EPSILON;
/// The most rows that are not halved.
const LEAF: usize = 24;
/// The fewest rows of a half that is one thread's job.
const MIN_JOB: usize = 32;

/// A symmetric tridiagonal matrix, or an upper bidiagonal one.
pub struct Band {
    pub diagonal: Vec<f64>,
    pub off: Vec<f64>,
    pub is_symmetric: bool,
}

/// The values of some rows of a band in no order, and their vectors as rows in that order.
pub struct Spectrum {
    pub values: Vec<f64>,
    /// The eigenvectors or right singular vectors, or only their first and last elements. Rows of a bidiagonal matrix that
    /// are not its last have one column more, and then the last vector spans their null space.
    pub right: Matrix<f64>,
    /// The left singular vectors, if they are wanted.
    pub left: Option<Matrix<f64>>,
}

impl Band {
    /// The values, with or without the vectors. They have the same bits either way.
    pub fn solve(&self, team: Team<'_>, with_vectors: bool) -> Spectrum {
        let (all, mut jobs) = (0..self.diagonal.len(), Vec::new());
        let most = MIN_JOB.max(all.len().div_ceil(team.threads().next_power_of_two()));
        if all.len() <= most {
            return self.conquer(team, all, with_vectors, &mut |_| None);
        }
        let mut waiting = vec![all.clone()];
        while let Some(rows) = waiting.pop() {
            if rows.len() > most { waiting.extend(self.halves(&rows)) } else { jobs.push((rows, Mutex::new(None))) }
        }
        team.numbered(jobs.len(), &|team, job| {
            let spectrum = self.conquer(team, jobs[job].0.clone(), with_vectors, &mut |_| None);
            *jobs[job].1.lock().expect("only this job locks it") = Some(spectrum);
        });
        self.conquer(team, all, with_vectors, &mut |rows| {
            jobs.iter_mut().find(|job| job.0 == *rows)?.1.get_mut().ok()?.take()
        })
    }

    /// Between the halves of a bidiagonal matrix lies one row, which becomes `z`.
    fn halves(&self, rows: &Range<usize>) -> [Range<usize>; 2] {
        let middle = rows.start + rows.len() / 2;
        [rows.start..middle, middle + usize::from(!self.is_symmetric)..rows.end]
    }

    /// The spectrum of some rows. `known` gives those that have been found already.
    fn conquer(
        &self,
        team: Team<'_>,
        rows: Range<usize>,
        with_vectors: bool,
        known: &mut dyn FnMut(&Range<usize>) -> Option<Spectrum>,
    ) -> Spectrum {
        if let Some(spectrum) =
            known(&rows).or_else(|| (rows.len() <= LEAF).then(|| self.leaf(team, rows.clone(), with_vectors)))
        {
            return spectrum;
        }
        let middle = self.halves(&rows)[0].end;
        let [first, second] = self.halves(&rows).map(|half| self.conquer(team, half, with_vectors, known));
        let (upper, lower) = (first.right.view(), second.right.view());
        let factors = match self.is_symmetric {
            true => [1.0, self.off[middle - 1].signum()],
            false => [self.diagonal[middle], self.off[middle]],
        };
        let above = (0..upper.rows()).map(|row| factors[0] * upper.get(row, upper.columns() - 1));
        let z = above.chain((0..lower.rows()).map(|row| factors[1] * lower.get(row, 0))).collect();
        let ends = [upper.part(.., ..1), lower.part(.., lower.columns() - 1..)];
        let right = Basis::join(team, if with_vectors { [upper, lower] } else { ends }, false);
        let left =
            first.left.zip(second.left).map(|(upper, lower)| Basis::join(team, [upper.view(), lower.view()], true));
        let between: &[f64] = if self.is_symmetric { &[] } else { &[0.0] };
        let values = [&first.values, between, &second.values].concat();
        let merge = Merge { values, z, right, left, poles: Vec::new(), deflated: Vec::new() };
        match self.is_symmetric {
            true => merge.symmetric(team, self.off[middle - 1].abs()),
            false => merge.bidiagonal(team, middle - rows.start),
        }
    }

    /// The spectrum of rows that are too few to halve.
    fn leaf(&self, team: Team<'_>, Range { start, end }: Range<usize>, with_vectors: bool) -> Spectrum {
        let (count, is_last) = (end - start, end == self.diagonal.len());
        let columns = count + usize::from(!self.is_symmetric && !is_last);
        let (mut values, off) = (self.diagonal[start..end].to_vec(), &mut [0.0; LEAF][..columns - 1]);
        off.copy_from_slice(&self.off[start..start + columns - 1]);
        if self.is_symmetric {
            // What couples two halves includes a part of the diagonal elements that meet there.
            let coupling = |before: usize| self.off.get(before).map_or(0.0, |off| off.abs());
            values[0] -= coupling(start.wrapping_sub(1));
            values[count - 1] -= coupling(end - 1);
        }
        let factor = scale_within(largest_part(&values).max(largest_part(off)), 0);
        scale(&mut values, factor);
        scale(off, factor);
        let has_left = with_vectors && !self.is_symmetric;
        let mut left = Matrix::zeros(team, count, if has_left { count } else { 0 });
        let mut right = Matrix::zeros(team, columns, if with_vectors { columns } else { 2 });
        left.all().set_identity(team);
        if with_vectors {
            right.all().set_identity(team);
        } else {
            [[0, 0], [columns - 1, 1]].into_iter().for_each(|end| right.all()[end] = 1.0);
        }
        match self.is_symmetric {
            true => sweeps::tridiagonal(&mut values, off, right.all()),
            false => sweeps::bidiagonal(&mut values, off, [left.all(), right.all()]),
        }
        scale(&mut values, 1.0 / factor);
        Spectrum { values, right, left: has_left.then_some(left) }
    }
}

/// A diagonal matrix and a `z`, in the bases of two halves.
struct Merge {
    values: Vec<f64>,
    z: Vec<f64>,
    right: Basis,
    left: Option<Basis>,
    /// The rows that go into the secular equation, in rising order, and those that do not.
    poles: Vec<usize>,
    deflated: Vec<usize>,
}

impl Merge {
    /// Scales the values so that the greatest of them and `other` is near 1. Gives that factor, and the rows in rising order.
    fn normalise(&mut self, other: f64) -> (f64, Vec<usize>) {
        let scale = scale_within(largest_part(&self.values).max(other), 0);
        self.values.iter_mut().for_each(|value| *value *= scale);
        let mut order = Vec::from_iter(0..self.values.len());
        order.sort_by(|&a, &b| self.values[a].total_cmp(&self.values[b]));
        (scale, order)
    }

    /// Rotates the right vectors so that row `to` has all the `z` of both, and deflates row `from`.
    fn absorb(&mut self, to: usize, from: usize) -> [f64; 2] {
        let (rotation, length) = rotation(self.z[to], self.z[from]);
        self.right.rotate([to, from], rotation);
        self.z[to] = length;
        self.deflated.push(from);
        rotation
    }

    /// The spectrum of `diag(values) + rho z zᵀ`.
    fn symmetric(mut self, team: Team<'_>, rho: f64) -> Spectrum {
        let (scale, order) = self.normalise(rho);
        let rho = rho * scale;
        for row in order {
            if rho * self.z[row].abs() <= NEGLIGIBLE {
                self.deflated.push(row);
                continue;
            }
            // The rotation leaves `gap × cos × sin` off the diagonal.
            let (value, z) = (self.values[row], self.z[row]);
            let is_close = |&mut other: &mut usize| {
                ((value - self.values[other]) * z * self.z[other]).abs()
                    <= NEGLIGIBLE * (z * z + self.z[other] * self.z[other])
            };
            if let Some(other) = self.poles.pop_if(is_close) {
                let [_, sin] = self.absorb(row, other);
                let shift = (value - self.values[other]) * sin * sin;
                (self.values[row], self.values[other]) = (value - shift, self.values[other] + shift);
            }
            self.poles.push(row);
        }
        self.z.iter_mut().for_each(|z| *z *= rho.sqrt());
        self.finish(team, false, scale)
    }

    /// The spectrum of `diag(values)` with `z` in the place of row `middle`, whose value is 0.
    fn bidiagonal(mut self, team: Team<'_>, middle: usize) -> Spectrum {
        let ((scale, order), count) = (self.normalise(largest_part(&self.z)), self.values.len());
        self.z.iter_mut().for_each(|z| *z *= scale);
        if self.z.len() > count {
            self.absorb(middle, count);
        }
        self.poles.push(middle);
        for row in order.into_iter().filter(|&row| row != middle) {
            let other = self.poles[self.poles.len() - 1];
            if self.z[row].abs() <= NEGLIGIBLE {
                self.deflated.push(row);
            } else if self.values[row] - self.values[other] > NEGLIGIBLE {
                self.poles.push(row);
            } else if other == middle {
                self.values[row] *= self.absorb(middle, row)[0];
            } else {
                let rotation = self.absorb(row, other);
                self.left.iter_mut().for_each(|left| left.rotate([row, other], rotation));
                self.poles.pop();
                self.poles.push(row);
            }
        }
        // The null vector stays last.
        self.deflated.rotate_left(self.z.len() - count);
        // The equation needs a weight at the pole 0, but any will do.
        let (exact, is_alone) = (self.z[middle], self.poles.len() == 1);
        self.z[middle] = exact.abs().max(NEGLIGIBLE * NEGLIGIBLE).copysign(exact);
        let mut spectrum = self.finish(team, true, scale);
        if is_alone {
            spectrum.values[0] = exact.abs() / scale;
        }
        spectrum
    }

    fn finish(self, team: Team<'_>, are_squared: bool, scale: f64) -> Spectrum {
        let Merge { values, z, right, left, poles, deflated } = self;
        let of_poles = |all: &[f64]| Vec::from_iter(poles.iter().map(|&row| all[row]));
        let secular = Secular::solve(team, of_poles(&values), are_squared, of_poles(&z));
        let with_values = &deflated[..values.len() - poles.len()];
        Spectrum {
            values: secular
                .roots()
                .chain(with_values.iter().map(|&row| values[row]))
                .map(|value| value / scale)
                .collect(),
            right: right.finish(team, &secular, false, &poles, &deflated),
            left: left.map(|left| left.finish(team, &secular, true, &poles, with_values)),
        }
    }
}
