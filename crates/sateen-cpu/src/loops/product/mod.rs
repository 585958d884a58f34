//! The loops of a matrix product. In a *micro-kernel*, a small *patch* of the result stays in registers while the terms
//! are added, with a chain of `fma` in each lane.

mod accumulator;
pub mod dots;
mod patches;

use sateen_math::{Complex, DType};

use crate::hardware::target::{Portable, compile};
use crate::hardware::vector::with_vector;
use crate::isa::Isa;
use accumulator::{Accumulator, Numbers, Pairs};
pub use patches::{GROUP, MicroKernel, PACKED_TERMS, Patches};
use patches::{patches, transposing};

/// How a micro-kernel finds its factors.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The left factor has rows of [`PACKED_TERMS`] real numbers, and the right one has dense rows.
    Packed,
    /// The left factor has any strides.
    Strided,
    /// The left factor is a dense, real vector, and the right one has dense columns, which are transposed in registers.
    Transposed,
}

/// The micro-kernels of one dtype and layout.
pub struct MicroKernels {
    pub columns: usize,
    /// By their number of rows, tallest first and down to 1.
    pub loops: Vec<(usize, MicroKernel)>,
}

impl MicroKernels {
    /// Patches of `WIDE` vectors: the `tallest`, if there are registers for more than 4 rows, and those for what is left.
    fn of<A: Accumulator, const WIDE: usize>(s: A::Target, tallest: Option<(usize, MicroKernel)>) -> MicroKernels {
        let short =
            [(4, compile!(on s, patches::<A, 4, WIDE, true>)), (1, compile!(on s, patches::<A, 1, WIDE, true>))];
        let columns = WIDE * A::COLUMNS;
        MicroKernels { columns, loops: tallest.into_iter().chain(short).collect() }
    }

    /// Patches that fill the registers: `THIN` rows if one vector holds all the `columns`, and else `ROWS` rows of
    /// `WIDE` vectors.
    fn filling<A: Accumulator, const THIN: usize, const ROWS: usize, const WIDE: usize>(
        s: A::Target,
        layout: Layout,
        columns: usize,
    ) -> MicroKernels {
        match (columns <= A::COLUMNS, layout) {
            (true, _) => Self::of::<A, 1>(s, Some((THIN, compile!(on s, patches::<A, THIN, 1, true>)))),
            (_, Layout::Packed) => {
                Self::of::<A, WIDE>(s, Some((ROWS, compile!(on s, patches::<A, ROWS, WIDE, false>))))
            }
            _ => Self::of::<A, WIDE>(s, Some((ROWS, compile!(on s, patches::<A, ROWS, WIDE, true>)))),
        }
    }

    /// For a result of so many `columns`, if `isa` has vectors of `dtype` or of its parts.
    pub fn of_vectors(dtype: DType, isa: Isa, layout: Layout, columns: usize) -> Option<MicroKernels> {
        with_vector!(isa, dtype.real(), s, V => {
            const ROWS: usize = if size_of::<V>() == 64 { 12 } else { 6 };
            const WIDE: usize = if size_of::<V>() == 16 { 4 } else { 2 };
            // The shuffles of 32-byte registers are quick only within each half.
            const SIDE: usize = if size_of::<V>() == 32 { V::LANES / 2 } else { V::LANES };
            // A second chain hides the delay of the first, but the processor prefetches along only so many columns.
            const CHAINS: usize = if V::LANES < 8 { 2 } else { 1 };
            Some(match layout {
                _ if dtype.is_complex() => Self::filling::<Pairs<V>, ROWS, ROWS, WIDE>(s, layout, columns),
                Layout::Transposed => MicroKernels {
                    columns: CHAINS * V::LANES,
                    loops: vec![(1, compile!(on s, transposing::<V, SIDE, CHAINS>))],
                },
                _ => Self::filling::<V, 12, ROWS, WIDE>(s, layout, columns),
            })
        })
    }

    /// Patches in [`Layout::Packed`], for any compute dtype.
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    pub fn of_numbers(dtype: DType, isa: Isa) -> MicroKernels {
        let short = dtype.size() == 4;
        #[cfg(target_arch = "x86_64")]
        {
            use crate::hardware::{target::Target, x86};
            match (x86::Avx2::within(isa), x86::Avx512::within(isa)) {
                (Some(s), _) if short => {
                    let tallest = compile!(on s, patches::<Numbers<_, u32, 8>, 6, 2, false>);
                    return Self::of::<Numbers<_, u32, 8>, 2>(s, Some((6, tallest)));
                }
                (_, Some(s)) if crate::isa::TUNED => return Self::of::<Numbers<_, u64, 8>, 2>(s, None),
                _ => {}
            }
        }
        match dtype {
            DType::F32 => Self::of::<Numbers<_, f32, 2>, 1>(Portable::TOKEN, None),
            DType::F64 => Self::of::<Numbers<_, f64, 2>, 1>(Portable::TOKEN, None),
            DType::Complex64 => Self::of::<Numbers<_, Complex<f32>, 1>, 1>(Portable::TOKEN, None),
            DType::Complex128 => Self::of::<Numbers<_, Complex<f64>, 1>, 1>(Portable::TOKEN, None),
            _ if short => Self::of::<Numbers<_, u32, 4>, 2>(Portable::TOKEN, None),
            _ => Self::of::<Numbers<_, u64, 2>, 1>(Portable::TOKEN, None),
        }
    }
}
