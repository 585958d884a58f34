//! What a buffer will hold once the work that was deferred has run.

use std::ops::Range;
use std::sync::Arc;

use sateen_math::{DType, Scalar};
use sateen_plan::function::{Operation, Role};
use sateen_plan::order::Combine;
use sateen_plan::{Layout, shape};

use super::window::{self, Starts};
use crate::buffer::Buffer;
use crate::device::Device;
use crate::marks::Marks;
use crate::node::{Array, Elements, Source, Term};
use crate::overlap::{Footprint, intersect};
use crate::term::{Assignment, Destination};
use crate::views::Views;

/// The most writes to parts of one buffer that wait side by side. Each new access is compared with all of them.
const MAX_WRITES: usize = 16;

/// A write that has not happened yet. It holds no array, so that a buffer's count tells whether its user still has it.
struct Write {
    /// The view that is written, with addresses from the start of the buffer.
    offset: usize,
    dtype: DType,
    layout: Layout,
    span: Range<usize>,
    value: Term,
    positions: Option<(Term, Combine)>,
}

impl Write {
    fn view(&self) -> Footprint<'_> {
        Footprint { address: self.offset, dtype: self.dtype, layout: &self.layout }
    }
}

/// Writes to one buffer, no two of which overlap.
#[derive(Default)]
pub struct Writes(Vec<Write>);

/// How a view lies over some [`Writes`].
pub enum Found {
    Untouched,
    /// One write gives all its values, which are these.
    Written(Term),
    Partly,
}

impl Writes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn over<'w>(&'w self, view: Footprint<'w>) -> impl Iterator<Item = &'w Write> {
        let span = view.span();
        self.0
            .iter()
            .filter(move |write| intersect(&write.span, &span) && (write.view() == view || write.view().meets(view)))
    }

    #[inline]
    pub fn find(&self, array: &Array, starts: Starts) -> Found {
        if self.is_empty() { Found::Untouched } else { self.search(array.footprint(array.offset), starts) }
    }

    fn search(&self, view: Footprint<'_>, starts: Starts) -> Found {
        let Some(write) = self.over(view).next() else { return Found::Untouched };
        let span = view.span();
        let is_inside = write.layout.is_dense() && write.span.start <= span.start && span.end <= write.span.end;
        match &write.positions {
            None if write.view() == view => Found::Written(write.value.clone()),
            None if is_inside && [write.dtype, write.dtype.real()].contains(&view.dtype) => {
                let view = Footprint { address: view.address - write.offset, ..view };
                Found::Written(window::read(&write.value, view, starts))
            }
            _ => Found::Partly,
        }
    }

    /// Whether a write to this destination can join them: it replaces one, or touches none.
    pub fn admit(&self, destination: &Destination) -> bool {
        let Some(array) = destination.array().filter(|_| !self.is_empty()) else { return true };
        let view = array.footprint(array.offset);
        match self.over(view).next() {
            Some(write) => write.view() == view && matches!(destination, Destination::Existing(_)),
            None => self.0.len() < MAX_WRITES,
        }
    }

    /// Adds a write that they [admit](Writes::admit).
    pub fn add(&mut self, array: &Array, value: Term, positions: Option<(Term, Combine)>) {
        let view = array.footprint(array.offset);
        match self.0.iter_mut().find(|write| write.view() == view) {
            Some(write) => (write.value, write.positions) = (value, positions),
            None => {
                let (offset, dtype, layout) = (array.offset, array.dtype, array.layout.clone());
                self.0.push(Write { offset, dtype, layout, span: view.span(), value, positions });
            }
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The assignments to `buffer` that they stand for.
    pub fn assignments(&self, buffer: &Arc<Buffer>, device: &Device) -> impl Iterator<Item = Assignment> {
        self.0.iter().map(move |&Write { offset, dtype, ref layout, ref value, ref positions, .. }| {
            let (buffer, layout, device) = (buffer.clone(), layout.clone(), device.clone());
            let array = Elements { buffer, offset, dtype, layout, writable: true, device }.into();
            let destination = match positions {
                Some((positions, combine)) => Destination::Scatter(array, positions.clone(), *combine),
                None => Destination::Existing(array),
            };
            Assignment { value: value.clone(), destination }
        })
    }
}

/// The term that a dense buffer holds. Writes to the buffer give it a new term.
pub struct Contents {
    /// All its elements, before the `writes`.
    value: Term,
    writes: Writes,
    /// Whether another term reads `value`.
    is_read: bool,
}

/// An array that has no memory, and the term that it stands for.
pub struct Variable {
    pub buffer: Arc<Buffer>,
    pub contents: Contents,
}

impl Variable {
    /// The variable with this number among its list's, and the array that views all of it. `value` has elements.
    #[inline(always)]
    pub fn new(value: Term, number: usize, device: &Device, marks: Marks) -> (Variable, Array) {
        let buffer = Buffer::promised(device, value.size() * value.dtype().size(), number, marks);
        let array = Array::filling(buffer.clone(), value.shape(), value.dtype(), device);
        (Variable { buffer, contents: Contents::new(value) }, array)
    }

    /// Makes a variable that [is free](Variable::is_free) stand for another value, which is quicker than making a new one.
    #[inline]
    pub fn reuse(&mut self, value: Term, device: &Device) -> Array {
        self.buffer.promise_again(value.size() * value.dtype().size());
        let array = Array::filling(self.buffer.clone(), value.shape(), value.dtype(), device);
        (self.contents.value, self.contents.is_read) = (value, false);
        self.contents.writes.clear();
        array
    }

    /// The contents of the one among `variables` that `array` views.
    #[inline]
    pub fn among<'v>(variables: &'v mut [Variable], array: &Array) -> Option<&'v mut Contents> {
        let variable = variables.get_mut(array.buffer.number())?;
        Arc::ptr_eq(&variable.buffer, &array.buffer).then_some(&mut variable.contents)
    }

    /// Whether some array still views it.
    #[inline]
    pub fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.buffer) > 1
    }

    /// Whether nothing knows its buffer: no array, and no tape.
    #[inline]
    pub fn is_free(&self) -> bool {
        !self.is_in_use() && Arc::weak_count(&self.buffer) == 0
    }
}

impl Contents {
    #[inline]
    pub fn new(value: Term) -> Contents {
        Contents { value, writes: Writes::default(), is_read: false }
    }

    /// All its elements as they now are.
    #[inline]
    pub fn value(&mut self, starts: Starts) -> &Term {
        if !self.writes.is_empty() {
            let writes = self.writes.0.iter().map(|write| (write.view(), write.value.clone()));
            (self.value, self.is_read) = (window::update(&self.value, writes, starts), false);
            self.writes.clear();
        }
        &self.value
    }

    /// A clone of [`Contents::value`] for deferred work, which most often needs no atomic write.
    #[inline]
    pub fn copy(&mut self) -> Term {
        self.value(Starts::Moving);
        Term(self.value.0.duplicate())
    }

    /// Gives all its elements a role.
    pub fn relabel(&mut self, role: Role) {
        self.value = self.value(Starts::Fixed).identity(role);
    }

    /// The present elements of a view of it.
    #[inline]
    pub fn read(&mut self, array: &Array, starts: Starts) -> Term {
        let is_whole = array.dtype == self.value.dtype() && shape::same(array.shape(), self.value.shape());
        if is_whole && self.writes.is_empty() && array.layout.is_dense() {
            self.is_read = true;
            return Term(self.value.0.duplicate());
        }
        self.read_part(array, starts)
    }

    fn read_part(&mut self, array: &Array, starts: Starts) -> Term {
        if array.size() == 0 {
            return array
                .0
                .filled(array.shape(), Scalar::new(false).cast(array.dtype))
                .expect("it is an array's shape");
        }
        match self.writes.find(array, starts) {
            Found::Written(value) => return value,
            Found::Partly => drop(self.value(starts)),
            Found::Untouched => {}
        }
        self.is_read = true;
        window::read(&self.value, array.footprint(array.offset), starts)
    }

    /// Whether writing only a part would add to a chain of updates with a reader in the middle. The planner may have to
    /// copy the whole array at each such link.
    pub fn would_copy(&self, destination: &Destination) -> bool {
        let is_all =
            matches!(destination, Destination::Existing(array) if window::is_all(&self.value, array.footprint(0)));
        let is_update =
            matches!(self.value.0.source, Source::Operation(Operation::Update(_) | Operation::Scatter(_), _));
        self.is_read && is_update && !is_all
    }

    /// Writes to a destination that views it.
    #[inline]
    pub fn write(&mut self, destination: &Destination, value: Term, positions: Option<Term>, starts: Starts) {
        let array = destination.array().expect("a write has an array");
        let view = array.footprint(array.offset);
        if positions.is_none() && window::is_all(&self.value, view) {
            let is_alike = shape::same(value.shape(), self.value.shape());
            (self.value, self.is_read) =
                (if is_alike { value } else { value.reshaped(self.value.shape().into()) }, false);
            self.writes.clear();
        } else if positions.is_some() || array.dtype != self.value.dtype() {
            let positions = positions.zip(destination.combine());
            (self.value, self.is_read) = (window::write(self.value(starts), view, value, positions, starts), false);
        } else {
            if !self.writes.admit(destination) {
                self.value(starts);
            }
            self.writes.add(array, value, None);
        }
    }
}
