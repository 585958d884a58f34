//! Products whose order is free, run by the `gemm` library. The threads are ours, so that they survive a fork and
//! have the default floating-point mode: each hands the library a rectangle of one result.

use sateen_math::{Complex, DType};
use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::task::Matmul;

use crate::loops::offset;
use crate::workers::{self, Workers};
use crate::{Isa, Runnable};

/// The fewest multiplications in one matrix that repay a call of the library.
const LEAST: usize = 1 << 17;
/// Our own kernel is up to ten times quicker on real products whose result has rows of at most this many bytes, or whose
/// right factor is transposed and meets fewer rows than this: the library copies it element by element.
const NARROW: usize = 64;
const ROWS_FOR_TRANSPOSED: usize = 512;
/// With AVX-512 it is also as quick or up to a third quicker on real products with no extent below this.
const LARGE: usize = 256;
/// The rows of the library's patches, and the bytes of their columns.
const PATCH: [usize; 2] = [6, 256];

pub struct Tuned {
    matmul: Matmul,
    multiply: Multiply,
    /// The extents of a whole rectangle.
    rows: usize,
    columns: usize,
    threads: usize,
}

/// Takes the addresses of the left factor, the right one and the result, and the result's extents.
type Multiply = unsafe fn(&Matmul, [Address; 3], [usize; 2]);

/// # Safety
/// The addresses are those of a rectangle of `matmul`, whose elements are of type `T`.
unsafe fn multiply<T: Copy + From<f32> + 'static, E: From<T> + 'static>(
    Matmul { n, k, left, right, .. }: &Matmul,
    [a, b, result]: [Address; 3],
    [rows, columns]: [usize; 2],
) {
    let [zero, one] = [0.0, 1.0].map(|number| E::from(T::from(number)));
    #[rustfmt::skip]
    // SAFETY: the caller's promise.
    unsafe {
        gemm::gemm(
            rows, columns, *k,
            result as *mut E, 1, *n as isize, false,
            a as *const E, left.column, left.row,
            b as *const E, right.column, right.row,
            zero, one, false, left.conjugate, right.conjugate, gemm::Parallelism::None,
        )
    };
}

impl Tuned {
    /// `None` unless the library takes the product.
    pub fn new(matmul: &Matmul, isa: Isa, threads: usize) -> Option<Tuned> {
        let Matmul { dtype, exact, m, n, k, .. } = *matmul;
        let awkward = n * dtype.size() <= NARROW || (matmul.right.column != 1 && m < ROWS_FOR_TRANSPOSED);
        let large = isa == Isa::Avx512 && m.min(n).min(k) >= LARGE;
        let multiply: Multiply = match dtype {
            DType::F32 | DType::F64 if awkward || large => return None,
            _ if exact || (m * n).saturating_mul(k) < LEAST => return None,
            DType::F32 => multiply::<f32, f32>,
            DType::F64 => multiply::<f64, f64>,
            DType::Complex64 => multiply::<f32, Complex<f32>>,
            DType::Complex128 => multiply::<f64, Complex<f64>>,
            _ => return None,
        };
        let batch: usize = matmul.batch.iter().product();
        let bytes = dtype.size() * dtype.size() / dtype.real().size();
        let threads = workers::threads_for((batch * m * n).saturating_mul(k * bytes) / 128, threads);
        let [down, along] = super::cuts([m, n], [1, 1], batch, threads);
        let rows = m.div_ceil(down).next_multiple_of(PATCH[0]);
        let columns = n.div_ceil(along).next_multiple_of(PATCH[1] / dtype.size());
        Some(Tuned { matmul: matmul.clone(), multiply, rows, columns, threads })
    }
}

impl Runnable for Tuned {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        let Matmul { m, n, ref batch, dtype, .. } = self.matmul;
        let (down, along, size) = (m.div_ceil(self.rows), n.div_ceil(self.columns), dtype.size());
        workers.run(self.threads, batch.iter().product::<usize>() * down * along, 0, |_, jobs| {
            for job in jobs {
                let (matrix, row, column) =
                    (job / (down * along), job / along % down * self.rows, job % along * self.columns);
                let [a, b] = super::corner(&self.matmul, matrix, [row, column]);
                let positions = [a, b, ((matrix * m + row) * n + column) as isize];
                let addresses = [0, 1, 2].map(|pointer| offset(arguments.pointers[pointer], positions[pointer], size));
                // SAFETY: the caller's promise, and each rectangle belongs to one job.
                unsafe {
                    (self.multiply)(&self.matmul, addresses, [self.rows.min(m - row), self.columns.min(n - column)])
                };
            }
        })
    }

    fn strategy(&self) -> String {
        format!("gemm on rectangles of {} × {}, threads: {}", self.rows, self.columns, self.threads)
    }
}
