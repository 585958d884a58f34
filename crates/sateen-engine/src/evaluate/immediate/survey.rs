//! Looks a term over: whether it can run without a plan, what that costs, and which buffers it uses.

use sateen_cpu::Immediate;
use sateen_math::{DType, Op, Pointwise};
use sateen_plan::function::Operation;
use sateen_plan::reducer::Reducer;
use smallvec::SmallVec;

use super::{Choice, MAX_CYCLES, TINY_CYCLES, cycles};
use crate::buffer::Buffer;
use crate::evaluate::is_settled;
use crate::node::{Array, Source, Term};
use crate::views::Views;

/// The most operations, apart from the pieces of a join. One that is shared counts each time, as it runs each time.
const MAX_OPERATIONS: usize = 24;
/// The most passes over elements. A longer expression is worth fusing, unless it is deferred work that may not come again.
const MAX_PASSES: usize = 2;
/// A plan launches each piece of a long join, which costs as much as copying a piece of about this many cycles.
const PIECE_CYCLES: usize = 100;
/// A copy of up to this many cycles, or 320 KB, would take one thread.
pub(super) const COPY_CYCLES: usize = 10_000;

pub(super) struct Survey<'t> {
    pub destination: Option<&'t Array>,
    /// Whether the term is deferred work that is now due. The marks on its buffers are then its own.
    is_due: bool,
    /// As a `Claim` takes them.
    pub buffers: SmallVec<[(&'t Buffer, bool); 4]>,
    /// Whether the term reads the destination's elements as they lie, and whether it reads them in any other way.
    pub reads_destination: bool,
    pub reads_others_of_destination: bool,
    operations: usize,
    passes: usize,
    cycles: usize,
    most_cycles: usize,
    most_passes: usize,
}

/// Whether the loops multiply matrices of this dtype.
pub(super) fn has_products(dtype: DType) -> bool {
    dtype == dtype.compute() && dtype != DType::Bool
}

/// Whether its bytes can be copied as they lie. Another library's `bool` may be any byte.
pub(super) fn is_plain(array: &Array) -> bool {
    array.dtype != DType::Bool && array.layout.is_dense()
}

/// Whether its bytes can be copied as they lie, a cache line or more at a time.
fn is_in_runs(array: &Array) -> bool {
    let row = array.shape().last().filter(|_| array.layout.strides().last() == Some(&1) && array.dtype != DType::Bool);
    is_plain(array) || row.is_some_and(|length| length * array.dtype.size() >= 64)
}

/// The operand of a cast that an elementwise pass can do as it loads, or else the term.
pub(super) fn uncast(term: &Term) -> &Term {
    match term.operation() {
        Some(Operation::Apply(Pointwise::Cast(_))) if term.rank() > 0 => &term.0.operands[0],
        _ => term,
    }
}

/// What a reduction's loop reads: its operand, or the operand of a cast that the loop can do itself.
pub(super) fn reduced(term: &Term) -> &Term {
    let (operand, before) = (&term.0.operands[0], uncast(&term.0.operands[0]));
    let is_sum = matches!(term.operation(), Some(Operation::Reduce { reducer: Reducer::Fold(Op::Add), .. }));
    if is_sum && Immediate::widens(before.dtype(), operand.dtype()) { before } else { operand }
}

/// Whether the loops can take these as they lie, for the sums of `conj(a) × b` along the last axis.
#[inline(always)]
pub(super) fn has_dots(a: &Array, b: &Array) -> bool {
    let are_alike = a.dtype == b.dtype && a.shape() == b.shape() && a.layout.is_dense() && b.layout.is_dense();
    let loops = b.device.immediate().and(a.device.immediate()).zip(a.shape().last());
    are_alike && a.size() > 0 && loops.is_some_and(|(loops, &length)| loops.has_dots(a.dtype, length))
}

/// A rough count of the cycles of those sums.
pub(super) fn dot_cycles(a: &Array) -> usize {
    a.size().saturating_mul(a.dtype.size()) / 16
}

/// The arrays `a` and `b`, if the term is their `vecdot` and the loops can take them as they lie.
pub(super) fn dot_factors<'t>(term: &'t Term) -> Option<[&'t Array; 2]> {
    let operands_of = |term: &'t Term, op| {
        matches!(term.operation(), Some(Operation::Apply(Pointwise::Op(own))) if *own == op)
            .then(|| &term.0.operands[..])
    };
    let Some(Operation::Reduce { reducer: Reducer::Fold(Op::Add), axes, .. }) = term.operation() else { return None };
    let [left, b] = operands_of(&term.0.operands[0], Op::Multiply)? else { return None };
    let a = if left.dtype().is_complex() { &operands_of(left, Op::Conj)?[0] } else { left };
    let (a, b) = (a.read()?, b.read()?);
    let is_last = (0..a.rank()).all(|axis| axes.contains(axis) == (axis + 1 == a.rank()));
    (is_last && has_dots(a, b)).then_some([a, b])
}

impl<'t> Survey<'t> {
    #[inline(always)]
    pub fn new(destination: Option<&'t Array>, is_due: bool) -> Survey<'t> {
        Survey {
            destination,
            is_due,
            buffers: SmallVec::new(),
            reads_destination: false,
            reads_others_of_destination: false,
            operations: 0,
            passes: 0,
            cycles: 0,
            most_cycles: 0,
            most_passes: 0,
        }
    }

    /// Gives `None` unless the term is to run without a plan.
    #[inline]
    pub fn admit(&mut self, term: &'t Term, choice: Choice) -> Option<()> {
        self.most_cycles = if choice == Choice::AnySmall { MAX_CYCLES } else { TINY_CYCLES };
        self.most_passes = if choice == Choice::AnySmall && self.is_due { MAX_OPERATIONS } else { MAX_PASSES };
        if let Some(array) = self.destination {
            (array.buffer.has_values() && (self.is_due || is_settled(&[], &[array.memory()]))).then_some(())?;
            self.buffers.push((&array.buffer, true));
        }
        let inside = if let Some(Operation::Reshape) = term.operation() { &term.0.operands[0] } else { term };
        if let Some(Operation::Concat(_)) = inside.operation() {
            self.most_cycles += inside.0.operands.len() * PIECE_CYCLES;
        }
        // Only its threads make a plan copy dense elements, or long dense rows, more quickly.
        if term.read().is_some_and(is_in_runs) && self.destination.is_none_or(is_in_runs) {
            self.most_cycles = self.most_cycles.max(COPY_CYCLES);
        }
        self.spend(term.size().saturating_mul(term.dtype().size()) / 32)?;
        self.visit(term)
    }

    #[inline(always)]
    fn spend(&mut self, cycles: usize) -> Option<()> {
        self.cycles = self.cycles.saturating_add(cycles);
        (self.cycles <= self.most_cycles).then_some(())
    }

    fn visit(&mut self, term: &'t Term) -> Option<()> {
        let (node, size) = (&*term.0, term.size());
        (size > 0 && node.device().is_none_or(|device| device.immediate().is_some())).then_some(())?;
        let operation = match &node.source {
            Source::Number(_) => return Some(()),
            Source::Placeholder(_, lease) if lease.is_over() => return None,
            Source::Array(_) | Source::Placeholder(..) => return self.read(term.read()?),
            Source::Operation(operation, _) => operation,
        };
        if let Some([a, b]) = dot_factors(term) {
            (self.operations, self.passes) = (self.operations + 1, self.passes + 1);
            self.spend(dot_cycles(a))?;
            return self.read(a).and(self.read(b));
        }
        let operands = &node.operands[..];
        // Long rows have vector loops for complex sums and for the places of extremes too.
        let read = |long: usize, short: usize| {
            operands[0].size().saturating_mul(if operands[0].size() / size >= 64 { long } else { short })
        };
        let (is_pass, cycles) = match operation {
            Operation::Constant(_) | Operation::Size(_) | Operation::View(_) => (false, 0),
            Operation::Slice { .. } if matches!(operands[1].0.source, Source::Number(_)) => (false, 0),
            Operation::Iota | Operation::Reshape => (false, size / 2),
            Operation::Apply(function) => (size > 1, cycles(*function, operands[operands.len() - 1].dtype(), size)),
            Operation::Concat(_) => (true, size / 4),
            Operation::Reduce { .. } if reduced(term).dtype() != operands[0].dtype() => {
                (true, read(reduced(term).dtype().size(), 8) / 8)
            }
            Operation::Reduce { reducer: Reducer::Fold(_), .. } if !node.dtype.is_complex() => {
                (true, operands[0].size())
            }
            Operation::Reduce { reducer: Reducer::Fold(op), .. } => {
                (true, read(if *op == Op::Add { 2 } else { 16 }, 16))
            }
            Operation::Reduce { reducer: Reducer::ArgMin | Reducer::ArgMax, part: 1, .. } => (true, read(1, 4)),
            Operation::Matmul { .. } if term.rank() == 2 && has_products(operands[0].dtype()) => {
                (true, size.saturating_mul(operands[0].shape()[1]))
            }
            _ => return None,
        };
        (self.operations, self.passes) = (self.operations + 1, self.passes + usize::from(is_pass));
        (self.operations <= MAX_OPERATIONS && self.passes <= self.most_passes).then(|| self.spend(cycles))??;
        match operation {
            Operation::Apply(_) => operands.iter().try_for_each(|operand| self.visit(uncast(operand))),
            // Each piece is written where it belongs, so its cast is no further pass.
            Operation::Concat(_) => operands.iter().try_for_each(|piece| self.visit(uncast(piece))),
            Operation::Reduce { reducer: Reducer::Fold(_), .. } => self.visit(reduced(term)),
            // A view is read where it lies, so one of the destination reads elements other than the one being written.
            _ if operation.is_view() => {
                let earlier = std::mem::take(&mut self.reads_destination);
                self.visit(&operands[0])?;
                self.reads_others_of_destination |= std::mem::replace(&mut self.reads_destination, earlier);
                Some(())
            }
            _ => operands.iter().try_for_each(|operand| self.visit(operand)),
        }
    }

    #[inline(always)]
    fn read(&mut self, array: &'t Array) -> Option<()> {
        (array.buffer.has_values() && (self.is_due || is_settled(&[array.memory()], &[]))).then_some(())?;
        self.buffers.push((&array.buffer, false));
        match self.destination {
            Some(destination) if destination.is_same_view(array) => self.reads_destination = true,
            Some(destination) if destination.may_overlap(array) => self.reads_others_of_destination = true,
            _ => {}
        }
        Some(())
    }
}
