//! What a trace assumes of a call's arguments.

use std::ops::Range;

use sateen_math::{DType, Scalar};
use smallvec::SmallVec;

use crate::evaluate::alignment;
use crate::{Array, record};

/// Which argument lies over which captured array or earlier argument, and how many bytes (modulo 2^n) past its start.
type Overlap = (usize, usize, usize);

pub struct Signature {
    /// Each gives a dtype, layout, alignment and device, and whether it can be written to.
    stand_ins: Vec<Array>,
    numbers: Vec<DType>,
    recording: bool,
    /// If the function writes to memory that it did not make: the arrays that it captured, and all overlaps.
    aliasing: Option<(Vec<Array>, Vec<Overlap>)>,
}

fn overlaps(captured: &[Array], arguments: &[&Array]) -> Vec<Overlap> {
    let mut spans: SmallVec<[(Range<usize>, usize); 8]> = SmallVec::new();
    let mut found = Vec::new();
    for array in captured.iter().chain(arguments.iter().copied()) {
        let span = array.span();
        if let Some(argument) = spans.len().checked_sub(captured.len()) {
            let over =
                spans.iter().enumerate().filter(|(_, (other, _))| span.start < other.end && other.start < span.end);
            found.extend(over.map(|(earlier, (_, start))| (argument, earlier, array.address.wrapping_sub(*start))));
        }
        spans.push((span, array.address));
    }
    found
}

impl Signature {
    /// `captured` is `None` if the function only reads, so that overlap cannot matter.
    pub fn new(stand_ins: Vec<Array>, numbers: Vec<DType>, captured: Option<Vec<Array>>) -> Signature {
        let with_overlaps = |captured: Vec<Array>| {
            let overlaps = overlaps(&captured, &stand_ins.iter().collect::<Vec<_>>());
            (captured, overlaps)
        };
        Signature { aliasing: captured.map(with_overlaps), stand_ins, numbers, recording: record::is_active() }
    }

    #[inline]
    pub fn takes_arrays(&self, arrays: &[&Array]) -> bool {
        let alike = |(old, new): (&Array, &&Array)| {
            (old.dtype, old.writable, alignment(old.address)) == (new.dtype, new.writable, alignment(new.address))
                && old.shape_and_strides().eq(new.shape_and_strides())
                && std::ptr::eq(old.device.plans(), new.device.plans())
                && !new.is_traced()
        };
        arrays.len() == self.stand_ins.len()
            && self.stand_ins.iter().zip(arrays).all(alike)
            && self.recording == record::is_active()
            && self.aliasing.as_ref().is_none_or(|(captured, old)| overlaps(captured, arrays) == *old)
    }

    #[inline]
    pub fn takes_numbers(&self, numbers: &[Scalar]) -> bool {
        numbers.iter().map(|number| number.dtype()).eq(self.numbers.iter().copied())
    }
}

impl Array {
    /// Compared one by one, a few of these cost less than two calls of `memcmp`.
    #[inline]
    fn shape_and_strides(&self) -> impl Iterator<Item = (&usize, &isize)> {
        self.layout.shape().iter().zip(self.layout.strides())
    }
}
