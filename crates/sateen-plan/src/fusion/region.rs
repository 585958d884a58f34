//! The part of a kernel's loops that one piece covers.
//!
//! A `Concat` reads each operand in a different range of an index. Where a loop crosses from one range to the next, it
//! is cut in two there, and each half is lowered on its own. `roll(x, 1) + x` over `0..n` becomes
//!
//! ```text
//! for i < 1: y[0] = x[n - 1] + x[0]        for i < n - 1: y[1 + i] = x[i] + x[1 + i]
//! ```

use std::ops::Range;

use super::nest::{Affine, Map, Nest};

/// Loops, and the index of each job's element in them.
#[derive(Clone, Default)]
pub struct Region {
    pub nest: Nest,
    pub maps: Vec<Map>,
}

impl Region {
    fn indices(&mut self, axis: usize) -> impl Iterator<Item = &mut Affine> {
        self.maps.iter_mut().flatten().filter(move |index| axis < index.coefficients.len())
    }

    /// Makes the loop `axis` two loops, the inner of extent `inner`.
    pub fn split(&mut self, axis: usize, inner: usize) {
        self.nest.split(axis, inner);
        self.indices(axis).for_each(|index| index.coefficients.insert(axis, index.coefficients[axis] * inner as isize));
    }

    /// The region with only some iterations of the loop `axis`. A loop of one iteration is dropped.
    pub fn part(&self, axis: usize, iterations: Range<usize>) -> Region {
        let mut part = self.clone();
        part.nest.axes[axis].extent = iterations.len();
        part.indices(axis).for_each(|index| index.offset += index.coefficients[axis] * iterations.start as isize);
        if iterations.len() == 1 {
            part.nest.axes.remove(axis);
            for index in part.indices(axis) {
                index.coefficients.remove(axis);
                index.trim();
            }
        }
        part
    }
}

/// Where an index lies among the operands of a `Concat`.
pub enum Located {
    /// Always in this operand, which starts at this position.
    Within { operand: usize, start: isize },
    /// In several. The first `at` iterations of the loop `axis` lie in one, or else `at` is 1.
    Across { axis: usize, at: usize },
}

/// Locates a known index among operands of these extents.
pub fn locate(nest: &Nest, index: &Affine, extents: &[usize]) -> Located {
    let holding = |position: isize| {
        let ranges = extents.iter().scan(0, |end, &extent| Some(std::mem::replace(end, *end + extent as isize)..*end));
        ranges.enumerate().find(|(_, range)| range.contains(&position)).expect("an index lies within its axis")
    };
    let (low, high) = nest.range(index);
    let (operand, lowest) = holding(low);
    if high < lowest.end {
        return Located::Within { operand, start: lowest.start };
    }
    let steps = index.coefficients.iter().copied().enumerate();
    let (axis, step) = steps.max_by_key(|(_, step)| step.abs()).expect("a range of indices needs a loop");
    // How far the other loops move the index within one iteration of this one.
    let width = high - low - step.abs() * (nest.axes[axis].extent as isize - 1);
    let room = if step > 0 { lowest.end - 1 - low } else { high - holding(high).1.start };
    Located::Across { axis, at: ((room - width).max(0) / step.abs()) as usize + 1 }
}
