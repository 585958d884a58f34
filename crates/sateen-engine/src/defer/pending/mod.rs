//! The work that one thread has deferred.
//!
//! A new array is a [`Variable`]: a term with no memory. A write to memory waits in its buffer's list, and a later read of
//! the same elements takes the written term. So all the terms read memory as it was before any of this work, and they
//! run as one evaluation. [`limits`] says when there is too much of it, and [`run`] runs it.

mod limits;
mod run;

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use sateen_math::Op;
use sateen_plan::function::Operation;
use sateen_plan::linalg::Check;
use sateen_plan::{Error, Result, shape};
use smallvec::SmallVec;

use run::Settings;

use super::contents::{Found, Variable, Writes};
use super::window::Starts;
use crate::buffer::Buffer;
use crate::device::Device;
use crate::evaluate::direct::{Plain, plain_number};
use crate::evaluate::{Arrays, are_apart};
use crate::marks::{Access, Marks, SHARED_MARKS};
use crate::node::{Array, Source, Term};
use crate::overlap::intersect;
use crate::term::{Assignment, Destination, Rewritten};
use crate::views::Views;

/// Smaller buffers are left out of the count of the memory that only deferred work keeps alive.
const LARGE: usize = 8 << 10;
/// How many of the latest variables are looked at for one that can be used again.
const RECENT: usize = 8;
/// Up to this many buffers, a search is quicker than a map.
const FEW: usize = 8;

thread_local! {
    /// When this thread's outermost fused call started, by the buffers' clock.
    pub static STARTED_AT: Cell<u64> = const { Cell::new(0) };
}

/// Why an operation was not deferred. Nothing has changed, but that some reads may be noted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// The work so far must run first.
    Earlier,
    /// Another thread's work may have to run first.
    OtherThread,
    /// Its indices must be checked now, so that an error comes from the right line.
    Check,
    /// It reads memory that was shared within the call, which another library may change at any time.
    Shared,
    /// It must run now, if only to give its error.
    Urgent,
}

/// A buffer with memory that the work reads or writes.
struct Noted {
    buffer: Arc<Buffer>,
    writes: Writes,
    /// What this work has added to the buffer's marks.
    marks: u64,
    /// If it is large, the views of it that the terms read. Being this work's own, they tell when it alone has the buffer.
    views: Vec<Array>,
}

#[derive(Default)]
pub struct Pending {
    /// An error of its work that its own thread has not been told of.
    pub failure: Option<Error>,
    /// Whether it has been put off once, when Ctrl-C stopped it.
    is_postponed: bool,
    /// The queue that all of it goes to, once there is some.
    device: Option<Device>,
    settings: Settings,
    variables: Vec<Variable>,
    noted: Vec<Noted>,
    /// The positions in `noted` after the first [`FEW`], by the address of the `Buffer`.
    positions: FxHashMap<usize, usize>,
    /// The addresses and positions of those that another library knows, and so may overlap.
    shared: Vec<(Range<usize>, usize)>,
    nodes: usize,
    /// The count of nodes before which its size needs no new look, and the bytes that have been noted since the last.
    next_review: usize,
    new_bytes: usize,
}

impl Pending {
    /// Defers the assignments, and gives their new arrays. With `others_ran`, other threads' marks are passed over.
    pub fn add(&mut self, assignments: &[Assignment], others_ran: bool) -> Result<Arrays, Obstacle> {
        self.review()?;
        let mut device = assignments.iter().find_map(|each| each.destination.array()).map(|array| array.device.clone());
        let mut resolved = SmallVec::<[(Term, Option<Term>); 1]>::new();
        let mut copies = Rewritten::default();
        for (Assignment { value, destination }, count) in assignments.iter().zip(1..) {
            let mut resolve = |term: &Term| {
                let root = term.0.id();
                term.rewritten_with(&mut copies, count == assignments.len(), |term| {
                    self.nodes += usize::from(term.operation().is_some() && term.0.id() != root);
                    self.resolve(term, &mut device, others_ran)
                })
            };
            let value = resolve(value)?;
            let positions = match destination {
                Destination::Scatter(_, positions, _) => Some(resolve(positions)?),
                _ => None,
            };
            resolved.push((value, positions));
        }
        let device = device.unwrap_or_default();
        for Assignment { destination, .. } in assignments {
            self.check_write(destination, &device, others_ran)?;
        }
        if assignments.len() > 1 && !are_apart(assignments) {
            return Err(Obstacle::Urgent);
        }
        self.enter(&device)?;
        self.nodes += assignments.len();
        let mut fresh = Arrays::new();
        for (Assignment { destination, .. }, (value, positions)) in assignments.iter().zip(resolved) {
            match destination {
                Destination::Fresh => fresh.push(self.variable(value, &device).ok_or(Obstacle::Urgent)?),
                _ => self.write(destination, value, positions),
            }
        }
        Ok(fresh)
    }

    /// As [`Pending::add`], for a plain case whose first array is `first`. It builds only the node that it keeps. Gives the
    /// new array, or with `in_place` the first; or `None` at any obstacle.
    #[inline(always)]
    pub fn apply(&mut self, op: Op, operands: &[Plain<'_>], first: &Array, in_place: bool) -> Option<Array> {
        self.review().ok()?;
        let mut term = |operand: &Plain<'_>| self.operand(operand, first);
        let value = match operands {
            [a] => Term::apply_to(op, [term(a)?]),
            [a, b] => Term::apply_to(op, [term(a)?, term(b)?]),
            [a, b, c] => Term::apply_to(op, [term(a)?, term(b)?, term(c)?]),
            _ => return None,
        };
        let value = value.ok().filter(|value| !in_place || shape::same(value.shape(), first.shape()))?;
        self.nodes += 1;
        if !in_place {
            self.enter(&first.device).ok()?;
            return self.variable(value, &first.device);
        }
        let destination = Destination::Existing(first.clone());
        self.check_write(&destination, &first.device, false).and_then(|()| self.enter(&first.device)).ok()?;
        self.write(&destination, value, None);
        if let Destination::Existing(first) = destination { Some(first) } else { None }
    }

    /// As [`Pending::add`], for a new array of what `build` makes of one array. Built from what that array holds by now,
    /// the nodes need not be built again. Gives `None` at any obstacle or error.
    #[inline(always)]
    pub fn derive(&mut self, array: &Array, build: impl FnOnce(&Term) -> Result<Term>) -> Option<Array> {
        self.review().ok()?;
        let value = build(&self.read(array, false).ok()?).ok()?;
        self.enter(&array.device).ok()?;
        self.nodes += 2;
        self.variable(value, &array.device)
    }

    /// An operand of a plain case, if it is like the `first` array.
    #[inline(never)]
    fn operand(&mut self, operand: &Plain<'_>, first: &Array) -> Option<Term> {
        match operand {
            Plain::Number(value) => plain_number(*value, first.dtype).map(Term::scalar),
            Plain::Array(array) if array.dtype == first.dtype && array.device == first.device => {
                self.read(array, false).ok()
            }
            Plain::Array(_) => None,
        }
    }

    /// What the term holds by now, if it is an array. `device` becomes the term's, if it has none.
    #[inline]
    fn resolve(
        &mut self,
        term: &Term,
        device: &mut Option<Device>,
        others_ran: bool,
    ) -> Result<Option<Term>, Obstacle> {
        if term.0.device().is_some_and(|own| *device.get_or_insert_with(|| own.clone()) != *own) {
            return Err(Obstacle::Urgent);
        }
        match &term.0.source {
            // The check and the result come of the same work, so both run now.
            Source::Operation(Operation::Checked(Check::Matrix(_)), _) => Err(Obstacle::Urgent),
            Source::Operation(Operation::Checked(_), _) => Err(Obstacle::Check),
            Source::Operation(Operation::Call(callee), _) if callee.checks_values() => Err(Obstacle::Urgent),
            Source::Operation(Operation::Parameter(_), _) | Source::Placeholder(..) => Err(Obstacle::Urgent),
            _ => term.as_array().map(|array| self.read(array, others_ran)).transpose(),
        }
    }

    #[inline(always)]
    fn read(&mut self, array: &Array, others_ran: bool) -> Result<Term, Obstacle> {
        if let Some(variable) = Variable::among(&mut self.variables, array) {
            return Ok(variable.read(array, Starts::Moving));
        }
        let noted = self.note(&array.buffer, Access::Read, others_ran)?;
        match noted.writes.find(array, Starts::Moving) {
            Found::Written(value) => Ok(value),
            Found::Partly => Err(Obstacle::Earlier),
            Found::Untouched if array.buffer.bytes() < LARGE => Ok(array.term()),
            Found::Untouched => {
                if !noted.views.last().is_some_and(|view| view.is_same_view(array)) {
                    let view = Array::from(array.elements());
                    view.0.0.brief.store(array.0.0.brief.load(Ordering::Relaxed), Ordering::Relaxed);
                    noted.views.push(view);
                }
                Ok(noted.views[noted.views.len() - 1].term())
            }
        }
    }

    /// Where the buffer is in `noted`.
    #[inline]
    fn position(&self, buffer: &Arc<Buffer>) -> Option<usize> {
        let early = self.noted.iter().take(FEW).position(|noted| Arc::ptr_eq(&noted.buffer, buffer));
        early.or_else(|| self.positions.get(&(Arc::as_ptr(buffer) as usize)).copied())
    }

    /// The note on a buffer that is no variable of this work, if `access` to it can wait.
    #[inline(always)]
    fn note(&mut self, buffer: &Arc<Buffer>, access: Access, others_ran: bool) -> Result<&mut Noted, Obstacle> {
        let (known, shared_at) = (self.position(buffer), buffer.shared_at());
        let others_share = || shared_at > 0 && SHARED_MARKS.load(Ordering::Acquire) > self.shared.len();
        if !others_ran && (buffer.marks.bar(access, known.map_or(0, |known| self.noted[known].marks)) || others_share())
        {
            return Err(Obstacle::OtherThread);
        }
        if shared_at > 0 && shared_at > STARTED_AT.get() {
            return Err(if access == Access::Read { Obstacle::Shared } else { Obstacle::Urgent });
        }
        let is_new = known.is_none_or(|known| access == Access::Write && self.noted[known].writes.is_empty());
        if is_new && (!buffer.has_values() || buffer.is_borrowed() || self.overlaps_another(buffer, access)) {
            return Err(Obstacle::Urgent);
        }
        let position = known.unwrap_or_else(|| {
            let (position, marks) = (self.noted.len(), Access::Read.mark());
            buffer.marks.add(marks);
            if shared_at > 0 {
                SHARED_MARKS.fetch_add(1, Ordering::AcqRel);
                self.shared.push((buffer.span(), position));
            }
            self.new_bytes = self.new_bytes.saturating_add(buffer.bytes());
            if position >= FEW {
                self.positions.insert(Arc::as_ptr(buffer) as usize, position);
            }
            self.noted.push(Noted { buffer: buffer.clone(), writes: Writes::default(), marks, views: Vec::new() });
            position
        });
        Ok(&mut self.noted[position])
    }

    /// Whether `access` conflicts with what this work does to another buffer over the same memory.
    #[inline]
    fn overlaps_another(&self, buffer: &Arc<Buffer>, access: Access) -> bool {
        let conflicts = |noted: &Noted| !Arc::ptr_eq(&noted.buffer, buffer) && noted.bars(access);
        let span = buffer.span();
        buffer.shared_at() > 0
            && self.shared.iter().any(|(other, at)| intersect(other, &span) && conflicts(&self.noted[*at]))
    }

    /// Whether this work must run before `access` to the buffer.
    pub fn bars(&self, buffer: &Arc<Buffer>, access: Access) -> bool {
        self.variables.get(buffer.number()).is_some_and(|variable| Arc::ptr_eq(&variable.buffer, buffer))
            || self.position(buffer).is_some_and(|position| self.noted[position].bars(access))
            || self.overlaps_another(buffer, access)
    }

    fn check_write(&mut self, destination: &Destination, device: &Device, others_ran: bool) -> Result<(), Obstacle> {
        let Some(array) = destination.array() else { return Ok(()) };
        if array.device != *device {
            return Err(Obstacle::Urgent);
        }
        let can_wait = match Variable::among(&mut self.variables, array) {
            Some(variable) => !variable.would_copy(destination),
            None => self.note(&array.buffer, Access::Write, others_ran)?.writes.admit(destination),
        };
        if can_wait { Ok(()) } else { Err(Obstacle::Earlier) }
    }

    /// Adds a write that has been [checked](Pending::check_write).
    fn write(&mut self, destination: &Destination, value: Term, positions: Option<Term>) {
        let Some(array) = destination.array().filter(|_| value.size() > 0) else { return };
        if let Some(variable) = Variable::among(&mut self.variables, array) {
            return variable.write(destination, value, positions, Starts::Moving);
        }
        let position = self.position(&array.buffer).expect("checking a write notes its buffer");
        let noted = &mut self.noted[position];
        if noted.writes.is_empty() {
            noted.buffer.marks.add(Access::Write.mark());
            noted.marks += Access::Write.mark();
        }
        noted.writes.add(array, value, positions.zip(destination.combine()));
    }

    /// A new array that stands for `value`; `None` if the device is unusable.
    #[inline(always)]
    fn variable(&mut self, value: Term, device: &Device) -> Option<Array> {
        if value.size() == 0 {
            return Array::unwritten(value.shape(), value.dtype(), device).ok();
        }
        // Most arrays are temporaries that were dropped a few operations later.
        if let Some(unused) = self.variables.iter_mut().rev().take(RECENT).find(|variable| variable.is_free()) {
            return Some(unused.reuse(value, device));
        }
        let (variable, array) = Variable::new(value, self.variables.len(), device, Marks::written());
        self.variables.push(variable);
        Some(array)
    }

    /// Makes `device` the queue of the work, unless that has another.
    #[inline]
    fn enter(&mut self, device: &Device) -> Result<(), Obstacle> {
        match &self.device {
            Some(own) if !own.is_same_queue(device) => return Err(Obstacle::Earlier),
            Some(_) => {}
            None => (self.device, self.settings) = (Some(device.clone()), Settings::present()),
        }
        Ok(())
    }
}

impl Noted {
    /// Whether what is noted must happen before `access`.
    fn bars(&self, access: Access) -> bool {
        access == Access::Write || !self.writes.is_empty()
    }
}
