//! What callers may write for an axis, an index or a slice.

mod axes;
mod key;
mod slice;

pub use axes::{Axes, KeepDims, keepdims};
pub use key::Key;
pub use slice::{Slice, SliceRange};
use smallvec::SmallVec;

type List = SmallVec<[isize; 4]>;

mod sealed {
    pub trait Position: Copy {
        fn signed(self) -> isize;
    }

    pub trait Indices {
        fn list(&self) -> super::List;
    }
}

/// An `i32`, `i64`, `isize` or `usize` that names an axis or a position. A negative one counts from the end.
pub trait Position: sealed::Position {}

/// One [`Position`], or an array, slice or `Vec` of them, owned or borrowed; or a tuple of 2 to 6, whose types may
/// differ, as in `x.reshape((rows, -1))` where `rows` is a `usize`.
pub trait Indices: sealed::Indices {}

impl<I: sealed::Indices> Indices for I {}

macro_rules! positions {
    ($($type:ty)*) => {$(
        impl Position for $type {}

        impl sealed::Position for $type {
            #[inline]
            fn signed(self) -> isize {
                // What does not fit is out of range for every tensor, and stays so.
                self.try_into().unwrap_or(if self > 0 { isize::MAX } else { isize::MIN })
            }
        }
    )*};
}

positions!(i32 i64 isize usize);

impl<P: Position> sealed::Indices for P {
    fn list(&self) -> List {
        [*self].list()
    }
}

impl<P: Position> sealed::Indices for &[P] {
    fn list(&self) -> List {
        self.iter().map(|position| position.signed()).collect()
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<P: Position, $($generics)*> sealed::Indices for $type {
            fn list(&self) -> List {
                self.as_slice().list()
            }
        }
    )*};
}

lists! {
    [const N: usize] [P; N];
    [const N: usize] &[P; N];
    [] Vec<P>;
    [] &Vec<P>;
}

macro_rules! tuples {
    ($($($P:ident $field:tt)+;)*) => {$(
        impl<$($P: Position),+> sealed::Indices for ($($P),+) {
            fn list(&self) -> List {
                [$(self.$field.signed()),+].list()
            }
        }
    )*};
}

tuples! {
    A 0 B 1;
    A 0 B 1 C 2;
    A 0 B 1 C 2 D 3;
    A 0 B 1 C 2 D 3 E 4;
    A 0 B 1 C 2 D 3 E 4 F 5;
}
