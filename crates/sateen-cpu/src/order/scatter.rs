//! Combines values with their bins one by one, which is right for everything but a sum of floats.
//!
//! Among many bins, each thread owns some, and goes through all positions for those. Among few, each thread takes some
//! positions, into bins of its own that are merged afterwards.

use sateen_math::{DType, Scalar, bf16, f16};
use sateen_plan::Result;
use sateen_plan::order::{Combine, Scatter};

use super::partition::bin_of;
use super::ranks::with_word;
use super::stored::{Stored, Wide};
use super::team::{CHUNK, Team, zeros};
use crate::hardware::slices::{cast_slice, cast_slice_mut};
use crate::hardware::span::Plain;

/// Narrow bins of fewer bytes in all lie in the cache, where writing a value is as quick as passing over it.
const CACHED: usize = 1 << 20;

/// Combines values with some of a task's bins: `(task, the number of the first bin, those bins, positions, values)`. It
/// passes over the values of the others.
type Apply = fn(&Scatter, usize, &mut [u8], &[i64], &[u8]);

pub fn suits(task: &Scatter) -> bool {
    task.combine != Combine::Add || !task.dtype.is_float()
}

pub fn run(team: Team, task: &Scatter, destination: &mut [u8], positions: &[i64], values: &[u8]) -> Result<()> {
    let (bins, bin, wide) = (task.reach.len(), task.width * task.dtype.size(), task.combine.values(task.dtype));
    let (apply, row) = (function(task.combine, task.dtype), task.width * wide.size());
    if task.fresh {
        team.clear(destination)?;
    }
    let has_few_bins = bins * team.threads <= task.count / 16 && bins * row <= 8 * CACHED;
    if team.threads == 1 || task.combine == Combine::Replace || !has_few_bins {
        let owners = if bin >= 32 || (destination.len() > CACHED && team.threads > 2) { team.threads } else { 1 };
        let share = bins.div_ceil(owners);
        return team.each(destination.chunks_mut(share * bin).enumerate(), |(owner, own)| {
            walk(team, task, apply, owner * share, own, positions, values)
        });
    }
    let identity = match task.combine {
        Combine::Minimum => f64::INFINITY,
        Combine::Maximum if wide != DType::Bool => f64::NEG_INFINITY,
        _ => 0.0,
    };
    let untouched = Scalar::new(identity).cast(wide).to_bytes()[..wide.size()].repeat(task.width);
    let share = task.count.div_ceil(team.threads);
    let copies = team.map(positions.chunks(share).zip(values.chunks(share * row)), |(positions, values)| {
        let mut words = zeros::<u64>((bins * row).div_ceil(8))?;
        let own = &mut cast_slice_mut(&mut words)[..bins * row];
        own.chunks_mut(row).for_each(|bin| bin.copy_from_slice(&untouched));
        walk(team, task, function(task.combine, wide), 0, own, positions, values).map(|()| words)
    })?;
    let share = CHUNK.div_ceil(task.width);
    team.each(destination.chunks_mut(share * bin).enumerate(), |(job, own)| {
        for copy in &copies {
            let rows = cast_slice::<u64, u8>(copy)[job * share * row..].chunks(row).zip(own.chunks_mut(bin));
            for (row, bin) in rows.filter(|(row, _)| *row != untouched) {
                apply(task, 0, bin, &[task.reach.start as i64], row);
            }
        }
        Ok(())
    })
}

/// Calls `apply` on one chunk after another.
fn walk(
    team: Team,
    task: &Scatter,
    apply: Apply,
    first: usize,
    own: &mut [u8],
    at: &[i64],
    values: &[u8],
) -> Result<()> {
    let (chunk, row) = (CHUNK.div_ceil(task.width), values.len() / at.len());
    at.chunks(chunk).zip(values.chunks(chunk * row)).try_for_each(|(positions, values)| {
        apply(task, first, own, positions, values);
        team.check()
    })
}

#[inline(always)]
fn apply<E: Plain, V: Plain>(
    task: &Scatter,
    first: usize,
    own: &mut [u8],
    at: &[i64],
    values: &[u8],
    join: impl Fn(E, V) -> E,
) {
    let (own, values, width): (&mut [E], &[V], _) = (cast_slice_mut(own), cast_slice(values), task.width);
    let (bin_of, count) = (bin_of(task), own.len() / width);
    let bins = at.iter().map(|&position| bin_of(position).wrapping_sub(first));
    if width == 1 {
        return bins.zip(values).for_each(|(bin, &value)| _ = own.get_mut(bin).map(|old| *old = join(*old, value)));
    }
    for (bin, row) in bins.zip(values.chunks_exact(width)).filter(|&(bin, _)| bin < count) {
        own[bin * width..].iter_mut().zip(row).for_each(|(old, &value)| *old = join(*old, value));
    }
}

fn function(combine: Combine, dtype: DType) -> Apply {
    macro_rules! joining {
        ($function:path: $($dtype:pat => $type:ty),*) => {
            match dtype {
                $($dtype => |task, first, own, at, values| {
                    apply(task, first, own, at, values, |old, new| <$type>::narrow($function(<$type>::widen(old), new)))
                },)*
            }
        };
        ($function:path) => {
            joining!($function: Bool => bool, I8 => i8, I16 => i16, I32 => i32, I64 => i64, U8 => u8, U16 => u16,
                U32 => u32, U64 => u64, BF16 => bf16, F16 => f16, F32 => f32, _ => f64)
        };
    }
    use DType::*;
    match combine {
        Combine::Add => joining!(Wide::plus: I8 | U8 => u8, I16 | U16 => u16, I32 | U32 => u32, _ => u64),
        Combine::Minimum => joining!(Wide::least),
        Combine::Maximum => joining!(Wide::greatest),
        _ => {
            with_word!(dtype, W => |task, first, own, at, values| apply::<W, W>(task, first, own, at, values, |_, new| new))
        }
    }
}
