//! Runs a routine on each matrix of a batch. `sateen_plan::linalg` says what each one gives, and how that lies in memory.

use crate::matrix::{Part, View};
use crate::number::{Complex, Number, Real};
use crate::team::{Abandoned, Crew, Stop, Team};
use crate::triangular::Diagonal;
use crate::{exponential, hermitian, lu, schur, spectral, triangular};

/// What is computed. The length of a result tells how many vectors it has.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Routine {
    Cholesky,
    Lu,
    Substitute { unit: bool },
    Qr,
    Eigh,
    Tridiagonal,
    Band,
    Reflect,
    Svd,
    Eig,
    Expm,
}

/// The type of the operands' elements.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Element {
    F32,
    F64,
    Complex64,
    Complex128,
}

/// The matrices of one operand.
#[derive(Clone, Copy)]
pub struct Operand {
    /// The address of the first element.
    pub address: usize,
    /// The elements from matrix to matrix, from row to row and from column to column.
    pub strides: [isize; 3],
    /// Whether each element is conjugated as it is read.
    pub is_conjugated: bool,
}

/// A routine on some matrices in memory. No extent is 0.
pub struct Batch<'a> {
    /// What is computed.
    pub routine: Routine,
    /// The operands' type. `Eig` and `Expm` take only those of double precision.
    pub element: Element,
    /// The number of matrices.
    pub count: usize,
    /// The rows and the columns of the last operand. One before it is square, with as many rows.
    pub extents: [usize; 2],
    /// The operands.
    pub operands: &'a [Operand],
    /// The address of the dense results.
    pub results: usize,
    /// The elements of each result.
    pub length: usize,
}

impl Batch<'_> {
    /// A rough count of the cycles that it takes on one thread.
    pub fn cycles(&self) -> usize {
        let ([m, n], is_complex) = (self.extents, matches!(self.element, Element::Complex64 | Element::Complex128));
        let (terms, weight) = match self.routine {
            Routine::Substitute { .. } => (m, 1),
            Routine::Cholesky | Routine::Lu => (m.min(n), 1),
            Routine::Qr | Routine::Reflect => (m.min(n), 4),
            Routine::Tridiagonal | Routine::Band => (n, 10),
            _ => (m.min(n), 24),
        };
        let elements = self.count.saturating_mul(self.length.max(m * n));
        elements.saturating_mul((terms + 64) * weight * if is_complex { 4 } else { 1 }) / 16
    }

    /// Computes the results as the leader of `crew`, with vectors of at most `vector_bits`.
    ///
    /// # Safety
    /// The operands' elements and the results are valid and aligned, no result overlaps an operand, and nothing else writes
    /// the one or touches the other meanwhile.
    pub unsafe fn run(&self, crew: &Crew, vector_bits: usize, stop: Stop<'_>) -> Result<(), Abandoned> {
        let one: unsafe fn(&Self, Team<'_>, usize) = match (self.element, self.routine) {
            (Element::F64, Routine::Eig | Routine::Expm) => Self::in_double::<f64>,
            (Element::Complex128, Routine::Eig | Routine::Expm) => Self::in_double::<Complex<f64>>,
            (Element::F32, _) => Self::one::<f32>,
            (Element::F64, _) => Self::one::<f64>,
            (Element::Complex64, _) => Self::one::<Complex<f32>>,
            (Element::Complex128, _) => Self::one::<Complex<f64>>,
        };
        crew.lead(vector_bits, stop, &|team| {
            // Threads share each of a few large matrices, or else take whole matrices.
            let rows = self.extents[usize::from(self.routine == Routine::Band)];
            let is_few = self.count < 2 * team.threads() && self.count != team.threads() && rows > 256;
            let each = self.count.div_ceil(if is_few { 1 } else { 16 * team.threads() });
            team.numbered(self.count.div_ceil(each), &|team, job| {
                for number in job * each..self.count.min((job + 1) * each) {
                    team.poll();
                    // SAFETY: the caller's promise, and each matrix belongs to one job.
                    unsafe { one(self, team, number) }
                }
            })
        })
    }

    /// The first and the last operand of one matrix, and its result.
    ///
    /// # Safety
    /// As for [`Batch::run`], and the types are those of the operands and the results.
    unsafe fn memory<'m, T: Number, U>(&self, number: usize) -> ([View<'m, T>; 2], &'m mut [U]) {
        let (last, [rows, _]) = (self.operands.len() - 1, self.extents);
        let view = |operand: usize| {
            let Operand { address, strides: [by_matrix, by_row, by_column], is_conjugated } = self.operands[operand];
            let extents = if operand == last { self.extents } else { [rows; 2] };
            // SAFETY: the caller's promise.
            let view = unsafe {
                View::new((address as *const T).offset(number as isize * by_matrix), extents, [by_row, by_column])
            };
            if is_conjugated { view.conj() } else { view }
        };
        // SAFETY: the caller's promise.
        let result =
            unsafe { std::slice::from_raw_parts_mut((self.results as *mut U).add(number * self.length), self.length) };
        ([view(0), view(last)], result)
    }

    /// # Safety
    /// As for [`Batch::memory`].
    unsafe fn one<T: Number>(&self, team: Team<'_>, number: usize) {
        // SAFETY: the caller's promise.
        let (([a, last], result), [m, n]) = (unsafe { self.memory::<T, T>(number) }, self.extents);
        let solved = match self.routine {
            Routine::Qr => {
                let (r, q) = result.split_at_mut(n * m.min(n));
                spectral::qr(team, a, rows_of(r, m.min(n)), rows_of(q, m))
            }
            Routine::Eigh => {
                let (values, vectors) = result.split_at_mut(n);
                hermitian::eigh(team, a, values, rows_of(vectors, n))
            }
            Routine::Tridiagonal => {
                let (band, reflections) = result.split_at_mut(2 * n);
                hermitian::to_band(team, a, rows_of(band, n), rows_of(reflections, n))
            }
            Routine::Band => {
                let (values, vectors) = result.split_at_mut(n);
                hermitian::of_band(team, a, values, rows_of(vectors, n))
            }
            Routine::Svd => {
                let (values, vectors) = result.split_at_mut(n);
                let (left, right) = vectors.split_at_mut(vectors.len().saturating_sub(n * n));
                spectral::svd(team, a, values, [rows_of(left, m), rows_of(right, n)])
            }
            routine => {
                let (matrix, rest) = result.split_at_mut(m * n);
                let mut matrix = rows_of(matrix, n);
                matrix.copy_from(team, last);
                return match routine {
                    Routine::Cholesky => triangular::cholesky(team, matrix),
                    Routine::Reflect => hermitian::reflect(team, a, matrix),
                    Routine::Lu => write_permutation(&lu::factor(team, matrix), rest),
                    Routine::Substitute { unit: true } => triangular::substitute(team, a, Diagonal::Unit, matrix),
                    Routine::Substitute { unit: false } => triangular::substitute(team, a, Diagonal::Divides, matrix),
                    _ => unreachable!("it takes only double precision"),
                };
            }
        };
        solved.unwrap_or_else(|| fill_with_nan(result))
    }

    /// # Safety
    /// As for [`Batch::memory`].
    unsafe fn in_double<T: Number<Real = f64>>(&self, team: Team<'_>, number: usize) {
        let n = self.extents[0];
        if self.routine == Routine::Eig {
            // SAFETY: the caller's promise.
            let ([a, _], result) = unsafe { self.memory::<T, Complex<f64>>(number) };
            let (values, vectors) = result.split_at_mut(n);
            return schur::eig(team, a, values, rows_of(vectors, n)).unwrap_or_else(|| fill_with_nan(result));
        }
        // SAFETY: the caller's promise.
        let ([a, _], result) = unsafe { self.memory::<T, T>(number) };
        exponential::expm(team, a, rows_of(result, n)).unwrap_or_else(|| fill_with_nan(result))
    }
}

fn rows_of<T: Number>(elements: &mut [T], length: usize) -> Part<'_, T> {
    Part::new(elements, [elements.len() / length, length])
}

fn fill_with_nan<T: Number>(result: &mut [T]) {
    result.fill(T::new(T::Real::narrow(f64::NAN), T::Real::narrow(f64::NAN)))
}

/// Writes the row that each row came from after these exchanges, and then the sign.
fn write_permutation<T: Number>(pivots: &[usize], result: &mut [T]) {
    let (sign, rows) = result.split_last_mut().expect("there is room for the sign");
    rows.iter_mut().enumerate().for_each(|(row, place)| *place = T::real(T::Real::narrow(row as f64)));
    pivots.iter().enumerate().for_each(|(row, &pivot)| rows.swap(row, pivot));
    let exchanges = pivots.iter().enumerate().filter(|&(row, &pivot)| row != pivot).count();
    *sign = T::real(if exchanges % 2 == 0 { T::Real::ONE } else { -T::Real::ONE });
}
