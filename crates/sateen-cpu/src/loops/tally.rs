//! Sums rows of `bool`s or narrower integers as 64-bit ones, without writing those out.

use std::marker::PhantomData;
use std::ops::Add;

use sateen_math::DType;

use super::BLOCK;
use super::fold::Groups;
use crate::isa::{Compiled, Isa, Loop, Target};

/// The elements that are summed as `Part` at a time: too few to overflow it.
const PIECE: usize = 16 * BLOCK;

struct Tally<T, Part>(PhantomData<(T, Part)>);

impl<T: Copy, Part: From<T> + Into<i64> + Add<Output = Part> + Default> Loop for Tally<T, Part> {
    type Arguments = Groups;

    #[inline(always)]
    unsafe fn run<S: Target>(&Groups { from, to, count, length, mut ahead, .. }: &Groups) {
        for group in 0..count {
            let mut total = 0i64;
            // SAFETY: `Groups` promises the elements, and room for the results.
            unsafe {
                for first in (0..length).step_by(PIECE) {
                    let (piece, mut part) = (PIECE.min(length - first), Part::default());
                    for lane in first..first + piece {
                        part = part + (from as *const T).add(group * length + lane).read_unaligned().into();
                    }
                    total += part.into();
                    ahead.prefetch(piece);
                }
                (to[0] as *mut i64).add(group).write(total);
            }
        }
    }
}

/// A `bool` as it lies in memory.
#[derive(Clone, Copy)]
struct Flag(u8);

impl From<Flag> for u16 {
    #[inline(always)]
    fn from(flag: Flag) -> u16 {
        flag.0.min(1).into()
    }
}

/// The loop that sums each group of `dtype` to one 64-bit integer, if there is one.
pub fn function(dtype: DType, isa: Isa) -> Option<Compiled<Groups>> {
    Some(match dtype {
        DType::Bool => isa.compile_narrow::<Tally<Flag, u16>>(),
        DType::U8 => isa.compile_narrow::<Tally<u8, u32>>(),
        DType::I8 => isa.compile_narrow::<Tally<i8, i32>>(),
        DType::U16 => isa.compile_narrow::<Tally<u16, u32>>(),
        DType::I16 => isa.compile_narrow::<Tally<i16, i32>>(),
        DType::U32 => isa.compile_narrow::<Tally<u32, i64>>(),
        DType::I32 => isa.compile_narrow::<Tally<i32, i64>>(),
        _ => return None,
    })
}
