//! Copies, fills, and reads and writes at listed positions. No source overlaps its destination.

use std::ops::DerefMut;

use sateen_math::{DType, Pointwise};
use smallvec::SmallVec;

use super::{Immediate, Input, Strided};
use crate::hardware::slices::cast_slice_mut;
use crate::hardware::span::Span;
use crate::loops::copy::{Dim, with_size};
use crate::order::mask;

impl Immediate {
    /// Writes an input of the output's dtype.
    pub fn copy(&self, input: Input<'_>, output: Strided<'_>) {
        let (rank, copier, to) = (output.shape.len(), self.copier(output.dtype), output.pointer.writable());
        let bytes;
        let (from, array) = match &input {
            // Another library's `bool` may be any byte.
            Input::Elements(_) if output.dtype == DType::Bool => {
                return self.map(Pointwise::Cast(DType::Bool), &[(input, DType::Bool)], output);
            }
            Input::Elements(array) => (array.pointer.readable(), Some(array)),
            Input::Number(value) => {
                bytes = value.to_bytes();
                (Span::of(&bytes), None)
            }
        };
        let dim = |axis: usize| {
            Dim::new(output.shape[axis], array.map_or(0, |array| array.stride(axis, rank)), output.strides[axis])
        };
        match rank {
            1 => copier.copy_dim(from, to, dim(0)),
            _ => copier.copy(from, to, &mut (0..rank).map(dim).collect::<SmallVec<[Dim; 4]>>()),
        }
    }

    /// Writes each element's position in row-major order, as an `i64`, to a dense output.
    pub fn count(&self, output: Strided<'_>) {
        let size = output.shape.iter().product();
        let to = output.pointer.writable().items::<i64>(size);
        (0..size).for_each(|position| to.set([position], position as i64));
    }

    /// The positions of the bytes that are not 0, in the list of zeros that `make` gives for their number.
    pub fn true_positions<L: DerefMut<Target = [i64]>>(&self, bytes: &[u8], make: impl FnOnce(usize) -> L) -> L {
        let mut positions = make(mask::count_true(self.isa, bytes));
        mask::list(self.isa, bytes, true, 0, cast_slice_mut(&mut positions));
        positions
    }

    /// Fills a dense output with the runs of `length` consecutive elements that begin at these positions of the source.
    pub fn gather(&self, source: Strided<'_>, starts: &[i64], length: usize, output: Strided<'_>) {
        let (from, to, size) = (source.pointer.readable(), output.pointer.writable(), source.dtype.size());
        if length == 1 {
            return with_size!(size, E => {
                let to = to.items::<E>(starts.len());
                starts.iter().zip(0..).for_each(|(&start, i)| to.set([i], from.offset(start as isize, size_of::<E>()).read()))
            });
        }
        for (number, &start) in starts.iter().enumerate() {
            self.copier(source.dtype).copy_run(from.offset(start as isize, size), to + number * length * size, length);
        }
    }

    /// The reverse of [`Immediate::gather`], for a dense input or a number. Of two writes to one element, the later stays.
    pub fn scatter(&self, input: Input<'_>, starts: &[i64], length: usize, output: Strided<'_>) {
        let (to, size, bytes) = (output.pointer.writable(), output.dtype.size(), &mut [0; 16]);
        let (from, step) = match input {
            Input::Elements(array) => (array.pointer.readable(), 1),
            Input::Number(value) => {
                *bytes = value.to_bytes();
                (Span::of(&*bytes), 0)
            }
        };
        if length == 1 {
            return with_size!(size, E => {
                let from = from.grid::<E, 1>([(starts.len(), (step * size) as isize)]);
                starts.iter().zip(0..).for_each(|(&start, i)| to.offset(start as isize, size_of::<E>()).write(from.get([i])))
            });
        }
        for (number, &start) in starts.iter().enumerate() {
            let (from, run) = (from + number * step * length * size, Dim::new(length, step as isize, 1));
            self.copier(output.dtype).copy_dim(from, to.offset(start as isize, size), run);
        }
    }
}
