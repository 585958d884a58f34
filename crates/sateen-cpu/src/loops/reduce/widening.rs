//! Sums along rows of `bool`s and of narrow integers, as 64-bit integers, with no cast written out.

use std::ops::Add;

use sateen_math::DType;

use super::fold::{GroupLoop, Groups};
use crate::hardware::span::Plain;
use crate::hardware::target::compile;
use crate::isa::Isa;

/// The elements that are summed in a narrower type at a time. So few cannot overflow it.
const PIECE: usize = 1024;

/// The loop for rows of `dtype` as it lies in memory, where a `bool` may be any byte. It reads nothing past the rows.
pub fn widening_sums(dtype: DType, isa: Isa) -> Option<GroupLoop> {
    macro_rules! of {
        (|$x:ident: $type:ty| $widened:expr) => {
            compile!(narrow isa, |_, groups| along(groups, #[inline(always)] |$x: $type| $widened))
        };
    }
    Some::<GroupLoop>(match dtype {
        DType::Bool => of!(|x: u8| u16::from(x.min(1))),
        DType::U8 => of!(|x: u8| u32::from(x)),
        DType::I8 => of!(|x: i8| i32::from(x)),
        DType::U16 => of!(|x: u16| u32::from(x)),
        DType::I16 => of!(|x: i16| i32::from(x)),
        DType::U32 => of!(|x: u32| i64::from(x)),
        DType::I32 => of!(|x: i32| i64::from(x)),
        _ => return None,
    })
}

#[inline(always)]
fn along<T: Plain, Part: Add<Output = Part> + Default + Into<i64>>(groups: &Groups<'_>, widen: impl Fn(T) -> Part) {
    let Groups { from, to: [to, _], count, length, mut prefetcher, .. } = *groups;
    for row in 0..count {
        let mut total = 0i64;
        for first in (0..length).step_by(PIECE) {
            let (lanes, mut part) = (PIECE.min(length - first), Part::default());
            let piece = (from + (row * length + first) * size_of::<T>()).items(lanes);
            for lane in 0..lanes {
                part = part + widen(piece.get([lane]));
            }
            total = total.wrapping_add(part.into());
            prefetcher.prefetch(lanes);
        }
        (to + row * size_of::<i64>()).write(total);
    }
}
