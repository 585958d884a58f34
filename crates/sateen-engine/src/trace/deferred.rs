//! The variables, pending writes and finished stages of a trace.

use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use sateen_math::{DType, Op};
use sateen_plan::backend::ALIGNMENT;
use sateen_plan::graph::Operation;
use sateen_plan::{Layout, Result, error};

use super::{HostCall, Role, escaped};
use crate::array::Elements;
use crate::buffer::Buffer;
use crate::evaluate::{Arrays, Flat};
use crate::term::{Node, Source};
use crate::{Array, Assignment, Destination, Device, Term, Views};

/// Variables get addresses from here up, which no memory has, so that overlap is judged for them as for any array.
const FIRST_ADDRESS: usize = 1 << (usize::BITS - 1);

pub enum Stage {
    /// One evaluation: variables to compute, and writes to memory.
    Evaluate {
        variables: Vec<(usize, Term)>,
        writes: Vec<Assignment>,
    },
    Host {
        call: HostCall,
        operands: Vec<Array>,
        variable: usize,
    },
}

pub struct Variable {
    pub address: usize,
    pub device: Device,
    /// Tells whether the function can still use it.
    handle: Weak<Buffer>,
}

pub struct Deferred {
    trace: u64,
    pub variables: Vec<Variable>,
    /// The terms of the variables that have no memory yet.
    lazy: FxHashMap<usize, Term>,
    pending: Vec<Assignment>,
    next_address: usize,
    pub stages: Vec<Stage>,
    /// The arrays that the function used without being given them.
    pub captured: Vec<Array>,
}

/// Calls `visit` on each array under the terms, until it gives true.
fn any_array<'t>(terms: impl IntoIterator<Item = &'t Term>, mut visit: impl FnMut(&'t Array) -> bool) -> bool {
    let (mut stack, mut seen): (Vec<&Term>, _) = (terms.into_iter().collect(), FxHashSet::default());
    while let Some(term) = stack.pop() {
        match term.read() {
            Some(array) if visit(array) => return true,
            _ => stack.extend(term.0.operands.iter().filter(|operand| seen.insert(operand.0.id()))),
        }
    }
    false
}

impl Deferred {
    pub fn new(trace: u64) -> Deferred {
        let (variables, lazy, pending, stages, captured) = Default::default();
        Deferred { trace, variables, lazy, pending, next_address: FIRST_ADDRESS, stages, captured }
    }

    pub fn role(&self, array: &Array) -> Result<Option<Role>> {
        array.buffer.role().map(|(trace, role)| if trace == self.trace { Ok(role) } else { Err(escaped()) }).transpose()
    }

    /// Checks that the function may use `array`, and remembers it if it is captured.
    fn note(&mut self, array: &Array) -> Result<()> {
        if self.role(array)?.is_none() && !self.captured.iter().any(|known| known.is_same_view(array)) {
            self.captured.push(array.clone());
        }
        Ok(())
    }

    /// The variable that `array` views, if it has no memory yet.
    fn lazy_variable(&self, array: &Array) -> Option<usize> {
        match self.role(array) {
            Ok(Some(Role::Variable(variable))) if self.lazy.contains_key(&variable) => Some(variable),
            _ => None,
        }
    }

    fn new_variable(&mut self, shape: &[usize], dtype: DType, device: &Device) -> Result<Array> {
        let (address, layout) = (self.next_address, Layout::dense(shape));
        let room = (layout.size() * dtype.size() + 1).next_multiple_of(ALIGNMENT);
        self.next_address =
            address.checked_add(room).ok_or_else(|| error!(Memory, "fuse: the function's arrays are too large"))?;
        let buffer = Buffer::traced(device, self.trace, Role::Variable(self.variables.len()));
        self.variables.push(Variable { address, device: device.clone(), handle: Arc::downgrade(&buffer) });
        Ok(Elements { buffer, address, dtype, layout, writable: true, device: device.clone() }.into())
    }

    /// Does what `evaluate` does, later.
    pub fn assign(&mut self, assignments: &[Assignment]) -> Result<Arrays> {
        let mut flat = Flat::traced();
        flat.fill(assignments)?;
        let device = flat.device();
        flat.inputs.iter().copied().chain(flat.destinations().flatten()).try_for_each(|array| self.note(array))?;
        let partly_written = |array: &&Array| self.pending_over(array).any(|write| read_of(write, array).is_none());
        let (mut needs_memory, mut conflict) = (Vec::new(), flat.inputs.iter().any(partly_written));
        for assignment in assignments {
            let Some(array) = assignment.destination.array() else { continue };
            let plain = matches!(assignment.destination, Destination::Existing(_));
            let replaces = |write: &Assignment| {
                plain && matches!(&write.destination, Destination::Existing(old) if old.is_same_view(array))
            };
            conflict |= !self.pending_over(array).all(replaces);
            needs_memory.extend(self.lazy_variable(array).filter(|&variable| !(plain && self.covers(array, variable))));
        }
        if conflict || !needs_memory.is_empty() {
            self.end_stage(&needs_memory);
        }

        let resolved = assignments.iter().map(|assignment| {
            let destination = match &assignment.destination {
                Destination::Scatter(array, positions) => Destination::Scatter(array.clone(), self.resolve(positions)?),
                other => other.clone(),
            };
            Ok(Assignment { value: self.resolve(&assignment.value)?, destination })
        });
        let mut fresh = Arrays::new();
        for assignment in resolved.collect::<Result<Vec<_>>>()? {
            let Assignment { value, destination } = &assignment;
            match destination.array().map(|array| (array, self.lazy_variable(array))) {
                None => {
                    fresh.push(self.new_variable(value.shape(), value.dtype(), &device)?);
                    self.lazy.insert(self.variables.len() - 1, value.clone());
                }
                Some((_, Some(variable))) => {
                    let value = value.reshaped(self.lazy[&variable].shape().into());
                    self.lazy.insert(variable, value);
                }
                Some((array, None)) => {
                    self.pending.retain(|write| !write.destination.array().is_some_and(|old| old.is_same_view(array)));
                    self.pending.push(assignment);
                }
            }
        }
        Ok(fresh)
    }

    /// Whether `array` is all of a lazy variable, in order.
    fn covers(&self, array: &Array, variable: usize) -> bool {
        let value = &self.lazy[&variable];
        array.dtype == value.dtype() && array.size() == value.size() && array.layout.is_dense()
    }

    fn pending_over(&self, array: &Array) -> impl Iterator<Item = &Assignment> {
        self.pending.iter().filter(|write| write.destination.array().is_some_and(|written| written.may_overlap(array)))
    }

    /// The term with each array replaced by what it holds by now.
    fn resolve(&self, root: &Term) -> Result<Term> {
        let mut resolved: FxHashMap<*const Node, Term> = FxHashMap::default();
        let mut stack = vec![root];
        while let Some(&term) = stack.last() {
            let waiting = stack.len();
            stack.extend(term.0.operands.iter().filter(|operand| !resolved.contains_key(&operand.0.id())));
            if stack.len() > waiting {
                continue;
            }
            let new = match (term.read(), &term.0.source) {
                (Some(array), _) => match self.lazy_variable(array) {
                    Some(variable) => window(&self.lazy[&variable], self.variables[variable].address, array)?,
                    None => {
                        self.pending_over(array).find_map(|write| read_of(write, array)).unwrap_or_else(|| term.clone())
                    }
                },
                (_, Source::Operation(operation, _)) if !term.0.operands.is_empty() => {
                    let operands = term.0.operands.iter().map(|operand| resolved[&operand.0.id()].clone());
                    Term::node(operation.clone(), operands, term.dtype(), term.shape().into())
                }
                _ => term.clone(),
            };
            resolved.insert(term.0.id(), new);
            stack.pop();
        }
        Ok(resolved[&root.0.id()].clone())
    }

    /// Ends the stage. It runs the pending writes, and gives memory to the `wanted` variables and to any that is still
    /// in use and reads what is written.
    fn end_stage(&mut self, wanted: &[usize]) {
        self.lazy.retain(|&variable, _| self.variables[variable].handle.strong_count() > 0);
        let stale =
            |term| !self.pending.is_empty() && any_array([term], |array| self.pending_over(array).next().is_some());
        let mut chosen: Vec<usize> = self
            .lazy
            .iter()
            .filter(|(variable, term)| wanted.contains(variable) || stale(term))
            .map(|(&variable, _)| variable)
            .collect();
        chosen.sort_unstable();
        let variables = chosen.into_iter().filter_map(|variable| self.lazy.remove_entry(&variable)).collect();
        self.stages.push(Stage::Evaluate { variables, writes: std::mem::take(&mut self.pending) });
    }

    /// Ends the stage so that `arrays` have their elements in memory.
    pub fn settle<'a>(&mut self, arrays: impl Iterator<Item = &'a Array>) -> Result<()> {
        let variables =
            arrays.map(|array| self.note(array).map(|()| self.lazy_variable(array))).collect::<Result<Vec<_>>>()?;
        self.end_stage(&variables.into_iter().flatten().collect::<Vec<_>>());
        Ok(())
    }

    pub fn host_call(
        &mut self,
        operands: Vec<Array>,
        shape: &[usize],
        dtype: DType,
        device: &Device,
        call: HostCall,
    ) -> Result<Array> {
        if !operands.is_empty() {
            self.settle(operands.iter())?;
        }
        let result = self.new_variable(shape, dtype, device)?;
        self.stages.push(Stage::Host { call, operands, variable: self.variables.len() - 1 });
        Ok(result)
    }
}

/// The elements that `array` views, if `value` lay dense at `address`.
fn window(value: &Term, address: usize, array: &Array) -> Result<Term> {
    let (size, bytes) = (value.dtype().size(), array.address - address);
    if array.dtype != value.dtype() {
        let part = value.unary(if bytes % size == 0 { Op::Real } else { Op::Imag })?;
        let strides: Vec<isize> = array.layout.strides().iter().map(|stride| stride / 2).collect();
        let layout = Layout::new("view", array.shape(), &strides)?;
        return window(
            &part,
            0,
            &Elements { address: bytes / size * array.dtype.size(), layout, ..array.elements() }.into(),
        );
    }
    if array.size() == value.size() && array.layout.is_dense() {
        return Ok(value.reshaped(array.shape().into()));
    }
    let operation = Operation::Window(Box::new(array.layout.clone()), (bytes / size) as isize);
    Ok(Term::node(operation, [value.clone()], array.dtype, array.shape().into()))
}

/// The values that a pending write gives to `array`, if it gives them all.
fn read_of(write: &Assignment, array: &Array) -> Option<Term> {
    let Destination::Existing(written) = &write.destination else { return None };
    let (inner, outer) = (array.span(), written.span());
    let inside = written.layout.is_dense() && outer.start <= inner.start && inner.end <= outer.end;
    let in_step =
        written.dtype == array.dtype && array.address.abs_diff(written.address).is_multiple_of(array.dtype.size());
    match () {
        _ if written.is_same_view(array) => Some(write.value.clone()),
        _ if inside && in_step => window(&write.value, written.address, array).ok(),
        _ => None,
    }
}
