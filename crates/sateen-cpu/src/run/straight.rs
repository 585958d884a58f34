//! Runs a tiny kernel's fixed list of calls.

use crate::hardware::span::SpanMut;
use crate::launch::Launch;
use crate::loops::block::{Blocks, Output};
use crate::prepare::kernel::straight::{Call, Place, Straight};

#[inline]
pub fn run<'a>(kernel: &Straight, launch: &Launch<'a>, scratch: SpanMut<'a>) {
    let locate = |&Place { pointer, offset, stride }: &Place| Blocks {
        span: pointer.map_or(scratch.read_only(), |pointer| launch.readable(pointer)) + offset,
        stride,
    };
    for (call, place, copier) in &kernel.calls {
        let to = place.pointer.map_or(scratch, |pointer| launch.writable(pointer)) + place.offset;
        match call {
            Call::Scalar(number) => copier.splat_scalar(launch.scalars[*number], to),
            Call::Constant(value) => copier.splat_scalar(*value, to),
            Call::Splat(from) => copier.splat(locate(from).span, to),
            Call::Copy(from) => {
                copier.copy_run(locate(from).span, to, kernel.lanes);
                if place.pointer.is_none() {
                    copier.pad(to, kernel.lanes);
                }
            }
            Call::Map(work, operands) => {
                work.run(operands.iter().map(locate), Output::new(if place.stride == 0 { 1 } else { kernel.lanes }, to))
            }
        }
    }
}
