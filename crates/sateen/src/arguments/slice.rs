//! The entries of a slice, and the macro that lists them.

use std::ops::{Bound, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use sateen_engine::Index;
use smallvec::SmallVec;

use super::Position;

/// Lists one entry for each leading axis, with NumPy's meaning.
///
/// | NumPy | Sateen |
/// |---|---|
/// | `x[2, -1]` | `s![2, -1]` |
/// | `x[:, 1:-1]` | `s![.., 1..-1]` |
/// | `x[::2, ::-1]` | `s![..;2, ..;-1]` |
/// | `x[5:1:-1]` | `s![5..1;-1]` |
/// | `x[..., None]` | `s![Slice::ELLIPSIS, Slice::NEW_AXIS]` |
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<i32>::arange(0, 12, 1, &Device::cpu())?.into_shape([3, 4])?;
/// assert_eq!(x.slice(s![-1, ..;-2])?.to_vec()?, [11, 9]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[macro_export]
macro_rules! s {
    (@entry $entry:expr) => { $crate::Slice::from($entry) };
    (@entry $entry:expr; $step:expr) => { $crate::Slice::stepped($entry, $step) };
    ($($entry:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(clippy::reversed_empty_ranges)]
        let entries: [$crate::Slice; _] = [$($crate::s!(@entry $entry $(; $step)?)),*];
        entries
    }};
}

/// One entry of [`s!`]: a position, which removes its axis, or a range, whose bounds are clamped to the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slice(Index);

impl Slice {
    /// A new axis of extent 1.
    pub const NEW_AXIS: Slice = Slice(Index::NewAxis);

    /// As many whole axes as the other entries leave.
    pub const ELLIPSIS: Slice = Slice(Index::Ellipsis);

    /// Every `step`th position of a range. A negative step runs backwards from the range's start.
    pub fn stepped(range: impl SliceRange, step: impl Position) -> Slice {
        let ((start, end), step) = (range.ends(), step.signed());
        let stop = match end {
            Bound::Excluded(stop) => Some(stop),
            // The position past the last, or before the first, has no number of its own.
            Bound::Included(last) if last != if step > 0 { -1 } else { 0 } => Some(last.saturating_add(step.signum())),
            _ => None,
        };
        Slice(Index::Range { start, stop, step })
    }

    pub(crate) fn index(self) -> Index {
        self.0
    }

    pub(crate) fn indices(entries: &[Slice]) -> SmallVec<[Index; 4]> {
        entries.iter().map(|entry| entry.0).collect()
    }
}

impl<P: Position> From<P> for Slice {
    fn from(position: P) -> Slice {
        Slice(Index::At(position.signed()))
    }
}

pub trait Sealed {
    fn ends(self) -> (Option<isize>, Bound<isize>);
}

/// Any of Rust's six ranges, of [`Position`]s.
pub trait SliceRange: Sealed {}

impl<R: Sealed> SliceRange for R {}

macro_rules! ranges {
    ($($range:ident $(<$P:ident>)?: |$this:pat_param| $ends:expr;)*) => {$(
        impl$(<$P: Position>)? Sealed for $range$(<$P>)? {
            fn ends(self) -> (Option<isize>, Bound<isize>) {
                let $this = self;
                $ends
            }
        }

        impl$(<$P: Position>)? From<$range$(<$P>)?> for Slice {
            fn from(range: $range$(<$P>)?) -> Slice {
                Slice::stepped(range, 1)
            }
        }
    )*};
}

ranges! {
    RangeFull: |_| (None, Bound::Unbounded);
    RangeFrom<P>: |range| (Some(range.start.signed()), Bound::Unbounded);
    RangeTo<P>: |range| (None, Bound::Excluded(range.end.signed()));
    RangeToInclusive<P>: |range| (None, Bound::Included(range.end.signed()));
    Range<P>: |range| (Some(range.start.signed()), Bound::Excluded(range.end.signed()));
    RangeInclusive<P>: |range| (Some(range.start().signed()), Bound::Included(range.end().signed()));
}
