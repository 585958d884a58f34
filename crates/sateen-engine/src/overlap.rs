//! Tells whether strided views may share an element.

use std::ops::Range;

use sateen_math::DType;
use sateen_plan::Layout;
use smallvec::SmallVec;

/// The bytes that a view touches.
#[derive(Clone, Copy, PartialEq)]
pub struct Footprint<'a> {
    /// That of the first element, from any origin that is the same for the views which are compared.
    pub address: usize,
    pub dtype: DType,
    pub layout: &'a Layout,
}

impl Footprint<'_> {
    /// The addresses between its lowest and its highest byte.
    #[inline]
    pub fn span(self) -> Range<usize> {
        let (reach, size) = (self.layout.reach(), self.dtype.size() as isize);
        self.address.wrapping_add_signed(reach.start * size)..self.address.wrapping_add_signed(reach.end * size)
    }

    /// Whether the two may share an element. Interleaved views, such as two columns, do not.
    pub fn meets(self, other: Footprint<'_>) -> bool {
        let (a, b) = (self.span(), other.span());
        if !intersect(&a, &b) {
            return false;
        }
        let byte_loops = |view: Footprint<'_>| -> SmallVec<[(usize, usize); 4]> {
            let loops = view.layout.shape().iter().zip(view.layout.strides()).filter(|&(&extent, _)| extent > 1);
            loops.map(|(extent, stride)| (extent - 1, stride.unsigned_abs() * view.dtype.size())).collect()
        };
        // Modulo a period, each view lies within one window: that of the loops whose strides it does not divide.
        let loops = [byte_loops(self), byte_loops(other)];
        !loops.iter().flatten().map(|&(_, stride)| stride).filter(|&period| period > 0).any(|period| {
            let width = |loops: &[(usize, usize)]| {
                let within = loops.iter().filter(|(_, stride)| stride % period != 0);
                within.map(|(steps, stride)| steps * stride).sum::<usize>()
            };
            let gap = (b.start % period + period - a.start % period) % period;
            width(&loops[0]) + self.dtype.size() <= gap && gap + width(&loops[1]) + other.dtype.size() <= period
        })
    }
}

#[inline]
pub fn intersect(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// Numbered ranges of addresses, sorted so that those which meet another are found without trying each.
pub struct Spans(Vec<Span>);

struct Span {
    range: Range<usize>,
    number: usize,
    /// The greatest end of this range and those that start before it.
    furthest: usize,
}

impl Spans {
    pub fn new(ranges: impl Iterator<Item = Range<usize>>) -> Spans {
        let mut spans: Vec<Span> = ranges.zip(0..).map(|(range, number)| Span { range, number, furthest: 0 }).collect();
        spans.sort_unstable_by_key(|span| span.range.start);
        let mut furthest = 0;
        for span in &mut spans {
            furthest = span.range.end.max(furthest);
            span.furthest = furthest;
        }
        Spans(spans)
    }

    /// The numbers, in rising order, of those that intersect `range`.
    pub fn meeting(&self, range: Range<usize>) -> SmallVec<[usize; 4]> {
        let earlier = self.0[..self.0.partition_point(|span| span.range.start < range.end)].iter().rev();
        let near = earlier.take_while(|span| span.furthest > range.start);
        let mut numbers: SmallVec<_> =
            near.filter(|span| intersect(&span.range, &range)).map(|span| span.number).collect();
        numbers.sort_unstable();
        numbers
    }
}
