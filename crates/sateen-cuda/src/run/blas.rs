//! Products of 16-bit floats through cuBLAS, where it is installed and the operands suit it. All others are our own.

use std::ffi::c_int;

use parking_lot::Mutex;
use sateen_math::DType;
use sateen_plan::backend::Arguments;
use sateen_plan::task::{Factor, Matmul};
use sateen_plan::{Result, ensure};

use super::library::{self, Handle, entry_points};

entry_points! {
    /// cuBLAS's API, as of CUDA 12.0.
    Functions {
        cublasCreate_v2(*mut Handle);
        cublasSetMathMode(Handle, c_int);
        cublasSetStream_v2(Handle, Handle);
        cublasSetWorkspace_v2(Handle, usize, usize);
        cublasGemmEx(
            Handle, c_int, c_int, c_int, c_int, c_int, *const f32, usize, c_int, c_int, usize, c_int, c_int,
            *const f32, usize, c_int, c_int, c_int, c_int
        );
        cublasGemmStridedBatchedEx(
            Handle, c_int, c_int, c_int, c_int, c_int, *const f32, usize, c_int, c_int, i64, usize, c_int, c_int, i64,
            *const f32, usize, c_int, c_int, i64, c_int, c_int, c_int
        );
    }
}

/// cuBLAS needs its workspace aligned to this many bytes.
const WORKSPACE_ALIGNMENT: usize = 256;
/// A call is worth its microseconds from this many multiplications on.
const LARGE: usize = 1 << 24;

/// cuBLAS on one GPU.
pub struct Blas {
    functions: Functions,
    handle: Mutex<Handle>,
}

impl Blas {
    /// The GPU's context must be current.
    pub fn open() -> Option<Blas> {
        /// Partial sums stay in `f32`.
        const FULL_PRECISION_REDUCTIONS: c_int = 16;
        let name =
            |major| if cfg!(windows) { format!("cublas64_{major}.dll") } else { format!("libcublas.so.{major}") };
        let library = library::open_toolkit(name, if cfg!(windows) { "cublasLt64" } else { "libcublasLt.so" })?;
        let (functions, mut handle) = (Functions::find(library).ok()?, Handle::default());
        // SAFETY: the pointer is to a local, and the handle is used only if it was made.
        let made = unsafe {
            (functions.cublasCreate_v2)(&mut handle) == 0
                && (functions.cublasSetMathMode)(handle, FULL_PRECISION_REDUCTIONS) == 0
        };
        made.then(|| Blas { functions, handle: Mutex::new(handle) })
    }

    /// # Safety
    /// As for `Backend::launch`. The GPU's context is current.
    pub unsafe fn run(&self, gemm: &Gemm, stream: Handle, arguments: Arguments<'_>) -> Result<()> {
        const COMPUTE_32F: c_int = 68;
        const DEFAULT_ALGORITHM: c_int = -1;
        let check = |status: c_int| {
            ensure!(status == 0, Device, "matmul: cuBLAS failed with status {status}");
            Ok(())
        };
        let Gemm { sizes: [m, n, k], count, operands: [left, right], kind, result_kind, .. } = *gemm;
        let (blas, handle, one, zero) = (&self.functions, self.handle.lock(), &1.0, &0.0);
        let workspace = arguments.workspace.next_multiple_of(WORKSPACE_ALIGNMENT);
        // SAFETY: the lock keeps the handle's settings ours, and the caller vouches for the memory. cuBLAS is
        // column-major, so it is asked for the transpose: right × left.
        unsafe {
            check((blas.cublasSetStream_v2)(*handle, stream))?;
            check((blas.cublasSetWorkspace_v2)(*handle, workspace, gemm.workspace() - WORKSPACE_ALIGNMENT))?;
            gemm.calls.iter().try_for_each(|offsets| {
                let [a, b, c] = [0, 1, 2].map(|i| arguments.pointers[i].wrapping_add_signed(offsets[i]));
                check(match count {
                    1 => (blas.cublasGemmEx)(
                        *handle,
                        right.form,
                        left.form,
                        n,
                        m,
                        k,
                        one,
                        b,
                        kind,
                        right.pitch,
                        a,
                        kind,
                        left.pitch,
                        zero,
                        c,
                        result_kind,
                        n,
                        COMPUTE_32F,
                        DEFAULT_ALGORITHM,
                    ),
                    _ => (blas.cublasGemmStridedBatchedEx)(
                        *handle,
                        right.form,
                        left.form,
                        n,
                        m,
                        k,
                        one,
                        b,
                        kind,
                        right.pitch,
                        right.step,
                        a,
                        kind,
                        left.pitch,
                        left.step,
                        zero,
                        c,
                        result_kind,
                        n,
                        i64::from(m) * i64::from(n),
                        count,
                        COMPUTE_32F,
                        DEFAULT_ALGORITHM,
                    ),
                })
            })
        }
    }
}

/// A product as cuBLAS takes it.
#[derive(Clone)]
pub struct Gemm {
    /// m, n and k.
    sizes: [c_int; 3],
    /// The products in each call.
    count: c_int,
    operands: [Operand; 2],
    /// For each call, the bytes from each pointer.
    calls: Vec<[isize; 3]>,
    kind: c_int,
    result_kind: c_int,
}

#[derive(Clone, Copy)]
struct Operand {
    /// As it is (0), or transposed (1).
    form: c_int,
    pitch: c_int,
    /// The stride from one product of a call to the next.
    step: i64,
}

impl Operand {
    fn new(factor: &Factor, rows: usize, columns: usize, step: isize) -> Option<Operand> {
        // The stride of an extent of 1 means nothing.
        let pitch = |(lines, pitch): (usize, isize), (length, stride): (usize, isize)| {
            let pitch = if lines == 1 { length as isize } else { pitch };
            c_int::try_from(pitch).ok().filter(|_| (length == 1 || stride == 1) && pitch >= length as isize)
        };
        let (rows, columns, step) = ((rows, factor.row), (columns, factor.column), step as i64);
        let plain = pitch(rows, columns).map(|pitch| Operand { form: 0, pitch, step });
        plain.or(pitch(columns, rows).map(|pitch| Operand { form: 1, pitch, step }))
    }
}

/// cuBLAS's `cudaDataType`.
fn kind_of(dtype: DType) -> Option<c_int> {
    Some(match dtype {
        DType::F32 => 0,
        DType::F16 => 2,
        DType::BF16 => 14,
        _ => return None,
    })
}

impl Gemm {
    /// `None` where our own kernel must run the product.
    pub fn new(matmul: &Matmul, alignments: &[usize]) -> Option<Gemm> {
        let &Matmul { dtype, result, m, n, k, ref batch, ref left, ref right, .. } = matmul;
        if matmul.exact || alignments.iter().any(|&alignment| alignment < dtype.size()) {
            return None;
        }

        // One call takes the inner batch axes that merge into one stride. The others are looped over.
        let (mut outer, mut count, mut steps) = (batch.len(), 1, [0; 2]);
        while let Some(axis) = outer.checked_sub(1) {
            let strides = [left.batch[axis], right.batch[axis]];
            if count == 1 && strides.iter().all(|&stride| stride >= 0) {
                steps = strides;
            } else if batch[axis] > 1 && (count == 1 || strides != steps.map(|step| step * count as isize)) {
                break;
            }
            (outer, count) = (axis, count * batch[axis]);
        }
        let calls: usize = batch[..outer].iter().product();
        if calls > 4 && (count * m * n).saturating_mul(k) < LARGE {
            return None;
        }
        let calls = (0..calls).map(|call| {
            let (mut rest, mut offsets) = (call, [left.offset, right.offset]);
            for axis in (0..outer).rev() {
                let index = (rest % batch[axis]) as isize;
                offsets = [offsets[0] + index * left.batch[axis], offsets[1] + index * right.batch[axis]];
                rest /= batch[axis];
            }
            let [a, b] = offsets.map(|offset| offset * dtype.size() as isize);
            [a, b, (call * count * m * n * result.size()) as isize]
        });

        Some(Gemm {
            sizes: [m.try_into().ok()?, n.try_into().ok()?, k.try_into().ok()?],
            count: count.try_into().ok()?,
            operands: [Operand::new(left, m, k, steps[0])?, Operand::new(right, k, n, steps[1])?],
            kind: kind_of(dtype)?,
            result_kind: kind_of(result)?,
            calls: calls.collect(),
        })
    }

    /// cuBLAS is given its scratch memory, so that it allocates none. NVIDIA advises 32 MiB for the largest GPUs.
    pub fn workspace(&self) -> usize {
        let work = self.sizes.iter().fold(1usize, |work, &size| work.saturating_mul(size as usize));
        if work >= LARGE { 32 << 20 } else { 1 << 20 }
    }
}
