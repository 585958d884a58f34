//! Indexes a small array on the CPU by arrays of integers and masks, from a list of the positions and with no plan. A
//! mask picks another number of elements at each call, so it would need a new plan each time.
//!
//! As in `small`, each function gives `None`, having done nothing, where its case is not at hand or is a mistake.

use sateen_cpu::Input;
use sateen_math::DType;
use sateen_plan::{Result, Shape, shape};
use smallvec::SmallVec;

use super::{Key, Split};
use crate::buffer::Claim;
use crate::device::Counter;
use crate::evaluate::is_settled;
use crate::small::is_unobserved;
use crate::{Array, Term, Views};

/// The most elements of an index, and the most that it picks, for which a list is as quick as a plan that is ready.
const MAX_SIZE: usize = 1 << 15;
/// The same for masks, whose plans are seldom ready, if the caller can wait for a millisecond or two.
const MAX_MASKED: usize = 1 << 19;

type Offsets = SmallVec<[i64; 16]>;

/// What an index picks from a view: a run of `length` consecutive elements from each of the `starts`.
struct Listed {
    view: Array,
    shape: Shape,
    starts: Offsets,
    length: usize,
}

/// Each of the `outer` offsets plus each of the `inner` ones, in row-major order.
fn sums(outer: &[i64], inner: impl ExactSizeIterator<Item = i64> + Clone) -> Offsets {
    let mut all = Offsets::from_elem(0, outer.len() * inner.len());
    for (row, start) in all.chunks_mut(inner.len().max(1)).zip(outer) {
        row.iter_mut().zip(inner.clone()).for_each(|(sum, offset)| *sum = start + offset);
    }
    all
}

/// Each of the `starts`, plus each position along these axes of extents and strides, in row-major order.
fn spread(starts: Offsets, axes: impl Iterator<Item = (usize, isize)>) -> Offsets {
    axes.fold(starts, |starts, (extent, stride)| sums(&starts, (0..extent).map(|step| step as i64 * stride as i64)))
}

fn is_at_hand(array: &Array) -> bool {
    array.device.immediate().is_some() && is_settled(&[array.memory()], &[])
}

/// The row-major positions at which a mask holds.
fn true_positions(mask: &Array) -> Option<Offsets> {
    let loops = mask.device.immediate()?;
    mask.with_bytes(|bytes| loops.true_positions(bytes, |count| Offsets::from_elem(0, count))).ok()
}

/// What one array of an index picks from the `axes` that it starts on: the shape, and each element's offset.
fn offsets(array: &Array, (extents, strides): (&[usize], &[isize])) -> Option<(Shape, Offsets)> {
    if array.dtype == DType::Bool {
        let mut positions = true_positions(array)?;
        let (extents, strides) = (&extents[..array.rank().max(1)], &strides[..array.rank().max(1)]);
        let step = strides[strides.len() - 1];
        if (1..extents.len()).all(|axis| strides[axis - 1] == strides[axis] * extents[axis] as isize) {
            positions.iter_mut().take_while(|_| step != 1).for_each(|position| *position *= step as i64);
        } else {
            let all = spread(Offsets::from_elem(0, 1), extents.iter().copied().zip(strides.iter().copied()));
            positions.iter_mut().for_each(|position| *position = all[*position as usize]);
        }
        return Some((shape::copy(&[positions.len()]), positions));
    }
    (array.dtype.is_integer() && array.dtype != DType::U64).then_some(())?;
    let (extent, stride) = (extents[0] as i64, strides[0] as i64);
    let list = |bytes: &[u8]| {
        let (mut all, mut is_outside) = (Offsets::from_elem(0, bytes.len() / 8), false);
        for (offset, bytes) in all.iter_mut().zip(bytes.as_chunks().0) {
            let index = i64::from_ne_bytes(*bytes);
            let position = if index < 0 { index + extent } else { index };
            is_outside |= position as u64 >= extent as u64;
            *offset = position.wrapping_mul(stride);
        }
        (!is_outside).then_some(all)
    };
    let wide = if array.dtype == DType::I64 { array } else { &array.0.cast(DType::I64).ok()?.eval().ok()? };
    Some((shape::copy(array.shape()), wide.with_bytes(list).ok()??))
}

/// The offsets of some shape, repeated to fill one that it broadcasts to.
fn broadcast((own, offsets): (Shape, Offsets), shape: &[usize]) -> Option<Offsets> {
    if shape::size(&own) == shape::size(shape) {
        return Some(offsets);
    }
    let (layout, _) = crate::Layout::dense(&own).view(&crate::View::broadcast("index", &own, shape).ok()?);
    let positions = spread(Offsets::from_elem(0, 1), shape.iter().copied().zip(layout.strides().iter().copied()));
    Some(positions.iter().map(|&position| offsets[position as usize]).collect())
}

impl Listed {
    fn new(array: &Array, keys: &[Key], can_wait: bool) -> Option<Listed> {
        let is_no_list = |key: &Key| !matches!(key, Key::Array(term) if term.dtype() != DType::Bool);
        let most = if can_wait && keys.iter().all(is_no_list) { MAX_MASKED } else { MAX_SIZE };
        let is_small = |key: &Key| match key {
            Key::Basic(_) => true,
            Key::Array(term) => term.as_array().is_some_and(|index| index.size() <= most && is_at_hand(index)),
        };
        // Another library's `bool` may be any byte, and must not be copied as it is.
        let is_plain = array.dtype != DType::Bool || array.buffer.is_ours();
        (is_plain && is_at_hand(array) && is_unobserved() && keys.iter().all(is_small)).then_some(())?;
        let split = Split::new(array.shape(), keys).ok()?;
        let view = array.slice(&split.view).ok().filter(|view| view.size() > 0)?;
        let (extents, strides) = (view.shape(), view.layout.strides());

        let (mut picked, mut is_indexed) = (None::<(Shape, Offsets)>, 0u64);
        for &(axis, term) in &split.arrays {
            let index = term.as_array()?;
            let axes = if index.dtype == DType::Bool { index.rank().max(1) } else { 1 };
            let next = offsets(index, (&extents[axis..], &strides[axis..]))?;
            is_indexed |= ((1 << axes) - 1) << axis;
            picked = Some(match picked {
                None => next,
                Some(earlier) => {
                    let both = shape::broadcast("index", &earlier.0, &next.0).ok()?;
                    (shape::size(&both) <= most).then_some(())?;
                    let (mut totals, others) = (broadcast(earlier, &both)?, broadcast(next, &both)?);
                    totals.iter_mut().zip(others).for_each(|(sum, other)| *sum += other);
                    (both, totals)
                }
            });
        }
        let (picked_shape, mut starts) = picked?;
        let kept =
            (0..view.rank()).filter(|axis| is_indexed >> axis & 1 == 0).map(|axis| (extents[axis], strides[axis]));
        let kept: SmallVec<[(usize, isize); 4]> = kept.collect();
        let (before, mut after) = kept.split_at(split.position);
        let extent = |&(extent, _): &(usize, isize)| extent;
        let shape: Shape = before.iter().map(extent).chain(picked_shape).chain(after.iter().map(extent)).collect();
        shape::check("index", &shape).ok().filter(|&size| size <= most)?;

        let mut length = 1;
        while let [outer @ .., (extent, stride)] = after
            && (*extent == 1 || *stride == length as isize)
        {
            (after, length) = (outer, length * extent);
        }
        if !before.is_empty() && !starts.is_empty() {
            let outer = spread(Offsets::from_elem(0, 1), before.iter().copied());
            starts = sums(&outer, starts.iter().copied());
        }
        Some(Listed { starts: spread(starts, after.iter().copied()), view, shape, length })
    }
}

impl Array {
    /// [`Term::index`], computed. Unless the caller `can_wait`, it takes microseconds.
    pub fn index_small(&self, keys: &[Key], can_wait: bool) -> Option<Result<Array>> {
        let (Listed { view, shape, starts, length }, loops) =
            (Listed::new(self, keys, can_wait)?, self.device.immediate()?);
        let read = |result: Array| {
            let buffers = &mut [(&*self.buffer, false)];
            let _claim = Claim::new(&self.device, buffers)?;
            self.device.count(Counter::Launches, 1);
            // SAFETY: the source is claimed, and the result is new.
            unsafe { loops.gather(view.strided(false), &starts, length, result.strided(true)) };
            Ok(result)
        };
        Some(Array::unwritten(&shape, self.dtype, &self.device).and_then(read))
    }

    /// [`Array::assign_at`], likewise.
    pub fn assign_at_small(&self, keys: &[Key], value: &Term, can_wait: bool) -> Option<Result<()>> {
        // One number under a long mask is a single pass of a vector loop.
        let can_wait = can_wait && value.rank() > 0;
        let is_ready = self.writable && is_settled(&[], &[self.memory()]);
        let is_here = value.as_number().is_some() || value.as_array().is_some_and(is_at_hand);
        let Listed { view, shape, starts, length } =
            (is_ready && is_here).then(|| Listed::new(self, keys, can_wait))??;
        let (value, loops) = (value.cast(self.dtype).ok()?, self.device.immediate()?);
        let is_usable = |array: &&Array| {
            let is_plain = array.dtype != DType::Bool || array.buffer.is_ours();
            is_plain && shape::same(array.shape(), &shape) && array.layout.is_dense() && !array.may_overlap(self)
        };
        let values = match (value.as_number(), value.as_array().filter(is_usable)) {
            (Some(_), _) => None,
            (_, Some(array)) => Some(array.clone()),
            _ => Some(value.clone().without_leading_units(shape.len()).stretched("assign", &shape).ok()?.eval().ok()?),
        };
        let buffers = &mut [(&*self.buffer, true), (&*values.as_ref().unwrap_or(self).buffer, false)];
        let input = match &values {
            // SAFETY: it lies on the CPU, and is claimed before the loop runs.
            Some(values) => Input::Elements(unsafe { values.strided(false) }),
            None => Input::Number(value.as_number()?),
        };
        Some(Claim::new(&self.device, buffers).map(|_claim| {
            self.device.count(Counter::Launches, 1);
            // SAFETY: the destination is claimed for writing.
            loops.scatter(input, &starts, length, unsafe { view.strided(true) })
        }))
    }

    /// [`Array::nonzero`].
    pub(crate) fn nonzero_small(&self) -> Option<Result<Vec<Array>>> {
        (self.rank() > 0 && (1..=MAX_SIZE).contains(&self.size()) && is_at_hand(self) && is_unobserved())
            .then_some(())?;
        let mask = if self.dtype == DType::Bool { self } else { &self.0.cast(DType::Bool).ok()?.eval().ok()? };
        let (positions, mut inner) = (true_positions(mask)?, self.size());
        let along = |&extent: &usize| {
            let outer = inner;
            inner /= extent;
            if extent == self.size() {
                return Array::from_slice(&positions, &[positions.len()], &self.device);
            }
            let on_axis = |&position: &i64| i64::from(position as u32 % outer as u32 / inner as u32);
            Array::from_slice(&Vec::from_iter(positions.iter().map(on_axis)), &[positions.len()], &self.device)
        };
        Some(self.shape().iter().map(along).collect())
    }
}
