//! Runs a small term on the CPU node by node, with no plan. The bits are those of its plan.
//!
//! That suits what is too small to gain by a plan, and shapes that do not come again, as in a loop over `x[:i]`.
//! [`survey`] decides whether a term is such a case, and [`interpret`] runs it.

mod interpret;
mod survey;

use sateen_cpu::{DefaultMode, Immediate, Input, Strided};
use sateen_math::{DType, Op, Pointwise, Scalar, with_element};
use sateen_plan::function::Operation;
use sateen_plan::{Layout, Result, shape};

use super::direct::{Plain, plain_number};
use super::{is_settled, watch};
use crate::buffer::{Claim, Memory};
use crate::device::{Counter, Device};
use crate::node::{Array, Source, Term};
use crate::term::{Assignment, Destination};
use crate::views::Views;
use interpret::Interpreter;
use survey::{COPY_CYCLES, Survey};

/// Work of up to this many cycles takes longer to find the plan for than it could gain by one.
const TINY_CYCLES: usize = 600;
/// From this many cycles on, about 15 µs, a plan is worth making even for one use, as it can take several threads.
const MAX_CYCLES: usize = 50_000;
/// More assignments than this gain too much from the work that they share in a plan.
const MAX_IN_TURN: usize = 4;

/// What a term comes to.
pub enum Computed {
    /// The value of a term with no axes, which has been given no memory.
    Number(Scalar),
    /// A new array.
    Array(Array),
}

/// Which terms are to run without a plan.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Choice {
    /// Those that a plan would not make quicker.
    NoSlower,
    /// Those that take less time than to make a plan.
    AnySmall,
}

/// Whether this thread may run work that no plan describes, with temporaries that no device counts.
#[inline(always)]
pub(crate) fn is_allowed() -> bool {
    !watch::is_watched() && !Device::forbids_allocation()
}

/// A rough count of the cycles of an elementwise function, with its loads and its store.
#[inline(always)]
fn cycles(function: Pointwise, dtype: DType, size: usize) -> usize {
    size.saturating_mul((function.cost() as usize + 14) * dtype.size().max(4)) / 64
}

/// The element at an address.
///
/// # Safety
/// An element of that dtype lies there, and no other thread writes it.
#[inline(always)]
pub(crate) unsafe fn read(address: usize, dtype: DType) -> Scalar {
    // SAFETY: the caller's promise. Apart from `bool`, any bits are an element.
    unsafe {
        if dtype == DType::Bool {
            return Scalar::new((address as *const u8).read() != 0);
        }
        with_element!(dtype, T => Scalar::new((address as *const T).read_unaligned()))
    }
}

impl Array {
    /// Its elements, for the loops.
    ///
    /// # Safety
    /// It lies on the CPU, and while the result is used it is new or claimed, if `writable` for writing.
    #[inline(always)]
    pub(crate) unsafe fn strided(&self, writable: bool) -> Strided<'_> {
        // SAFETY: every position of an array is valid, and the caller keeps other threads off.
        unsafe { Strided::new(self.address(), self.dtype, &self.layout, writable) }
    }

    /// The same, or one `row` of all its elements.
    ///
    /// # Safety
    /// As for [`Array::strided`]. With a `row`, it is dense and has that size.
    #[inline(always)]
    unsafe fn elements_as<'a>(&'a self, row: Option<&'a usize>, writable: bool) -> Strided<'a> {
        // SAFETY: the caller's promises.
        unsafe {
            match row {
                Some(size) => Strided::row(self.address(), self.dtype, size, writable),
                None => self.strided(writable),
            }
        }
    }
}

/// Computes a term into a new array, or with no axes and `as_number` into a number. Gives `None`, having done nothing,
/// if it is not a case for that.
pub(crate) fn compute(term: &Term, choice: Choice, as_number: bool) -> Option<Result<Computed>> {
    let device = Device::cpu();
    let (loops, mut survey) = (device.immediate()?, Survey::new(None, false));
    survey.admit(term, if term.rank() == 0 && as_number { Choice::AnySmall } else { choice })?;
    let mut run = || {
        let array = (term.rank() > 0 || !as_number).then(|| Array::unwritten(term.shape(), term.dtype(), &device));
        let (array, _claim, _mode) =
            (array.transpose()?, Claim::new(&device, &mut survey.buffers)?, DefaultMode::enter());
        device.count(Counter::Launches, 1);
        // SAFETY: the term's arrays lie on the CPU and are claimed, and the destination is new.
        unsafe {
            let mut interpreter = Interpreter::new(loops);
            Ok(match array {
                Some(array) => {
                    interpreter.assign(term, &array, false);
                    Computed::Array(array)
                }
                None => Computed::Number(interpreter.number(term)),
            })
        }
    };
    Some(run())
}

/// The same, into an existing array that has the term's shape and dtype.
pub(crate) fn assign(array: &Array, term: &Term, choice: Choice) -> Option<Result<()>> {
    let (loops, mut survey) = (array.device.immediate()?, Survey::new(Some(array), false));
    survey.admit(term, choice)?;
    Some(write(loops, term, &mut survey, None, &array.device))
}

/// The same for deferred work on `device` that is due, if it is one assignment, whose memory is the one output.
#[inline(always)]
pub(crate) fn run_due(work: &[Assignment], outputs: &[Memory<'_>], device: &Device) -> Option<Result<()>> {
    let ([assignment], &[output]) = (work, outputs) else { return None };
    let loops = device.immediate()?;
    if let Some(ran) = fill_packed(loops, assignment, output, device) {
        return Some(ran);
    }
    let mut survey = due(assignment)?;
    survey.admit(&assignment.value, Choice::NoSlower)?;
    Some(write(loops, &assignment.value, &mut survey, Some(output), device))
}

/// [`run_due`] for a new array that is one function of numbers, and of dense arrays of its shape. That needs no survey.
#[inline(always)]
fn fill_packed(loops: &Immediate, work: &Assignment, output: Memory<'_>, device: &Device) -> Option<Result<()>> {
    let Assignment { value, destination: Destination::Fresh } = work else { return None };
    let &Operation::Apply(function) = value.operation()? else { return None };
    let (operands, size) = (&value.0.operands[..], value.size());
    let is_computed = |term: &Term| term.dtype() == term.dtype().compute();
    let is_tiny = cycles(function, operands[operands.len() - 1].dtype(), size) <= TINY_CYCLES;
    (size > 1 && is_tiny && is_computed(value) && is_allowed()).then_some(())?;
    let (mut inputs, mut buffers, mut count) =
        ([(Input::Number(false.into()), DType::Bool); 3], [(&**output.buffer, false); 3], 0);
    for (input, operand) in inputs.iter_mut().zip(operands) {
        let dtype = is_computed(operand).then(|| operand.dtype())?;
        if let Source::Number(number) = &operand.0.source {
            *input = (Input::Number(number.value.cast(dtype)), dtype);
            continue;
        }
        let array = operand.as_array().filter(|array| shape::same(array.shape(), value.shape()))?;
        (array.layout.is_dense() && array.buffer.has_values() && array.device.is_same_queue(device)).then_some(())?;
        // SAFETY: it lies on the CPU, and is claimed before the loops run.
        *input = (Input::Elements(unsafe { Strided::row(array.address(), dtype, &size, false) }), dtype);
        (buffers[count].0, count) = (&*array.buffer, count + 1);
    }
    assert!(output.offset == 0 && output.buffer.bytes() == size * value.dtype().size());
    Some(Claim::new(device, &mut buffers[..count]).map(|_claim| {
        let _mode = DefaultMode::enter();
        device.count(Counter::Launches, 1);
        // SAFETY: the memory is new, and has that many elements.
        let output = unsafe { Strided::row(output.buffer.start(), value.dtype(), &size, true) };
        loops.map_packed(function, &inputs[..operands.len()], output, size)
    }))
}

/// As [`run_due`], for a few assignments that each take less time than to make a plan. They run in turn, and all must read
/// the old values, so only the last may write to an existing array.
pub(crate) fn run_due_in_turn(work: &[Assignment], outputs: &[Memory<'_>], device: &Device) -> Option<Result<()>> {
    let (loops, (_, earlier)) = (device.immediate()?, work.split_last()?);
    let are_new = earlier.iter().all(|assignment| assignment.destination.array().is_none());
    (work.len() <= MAX_IN_TURN && are_new).then_some(())?;
    let mut surveys = work.iter().map(due).collect::<Option<Vec<_>>>()?;
    surveys.iter_mut().zip(work).try_for_each(|(survey, each)| survey.admit(&each.value, Choice::AnySmall))?;
    let mut all = surveys.iter_mut().zip(work).zip(outputs);
    Some(all.try_for_each(|((survey, each), &output)| write(loops, &each.value, survey, Some(output), device)))
}

/// An empty survey for a deferred assignment, unless that needs a plan.
#[inline(always)]
fn due(Assignment { destination, .. }: &Assignment) -> Option<Survey<'_>> {
    (!matches!(destination, Destination::Scatter(..)) && is_allowed()).then(|| Survey::new(destination.array(), true))
}

/// Writes a term that the survey has admitted to its destination, or if it has none to `new` memory.
#[inline(always)]
fn write(
    loops: &Immediate,
    term: &Term,
    survey: &mut Survey<'_>,
    new: Option<Memory<'_>>,
    device: &Device,
) -> Result<()> {
    let is_elementwise = matches!(term.operation(), Some(Operation::Apply(_)));
    let is_indirect = survey.reads_others_of_destination || (survey.reads_destination && !is_elementwise);
    Claim::new(device, &mut survey.buffers).map(|_claim| {
        let _mode = DefaultMode::enter();
        device.count(Counter::Launches, 1);
        // SAFETY: the arrays lie on the CPU and are claimed, the destination for writing unless it is new.
        let mut interpreter = unsafe { Interpreter::new(loops) };
        match survey.destination {
            Some(array) => interpreter.assign(term, array, is_indirect),
            None => interpreter.fill(term, new.expect("the term goes somewhere")),
        }
    })
}

/// The same for a [plain case](super::direct::plain_case) of one operation, which needs no term. With the operands
/// come the dtypes of the first and of the others, which an array must have and a number takes.
#[inline(always)]
pub(crate) fn apply(
    op: Op,
    (operands, [dtype, others]): (&[Plain<'_>], [DType; 2]),
    first: &Array,
    in_place: bool,
    choice: Choice,
) -> Option<Result<Option<Array>>> {
    let (loops, device, mut is_packed) = (first.device.immediate()?, &first.device, dtype == dtype.compute());
    let (mut shape, mut is_flat, mut buffers, mut count) = (first.shape(), true, [(&*first.buffer, in_place); 3], 0);
    let mut widened: shape::Shape;
    for (number, operand) in operands.iter().enumerate() {
        let Plain::Array(array) = *operand else { continue };
        let dtype = if number == 0 { dtype } else { others };
        let is_overwritten = in_place && !array.is_same_view(first) && array.may_overlap(first);
        let written = &[array.memory()][..usize::from(in_place && count == 0)];
        if array.dtype != dtype
            || !array.device.is_same_queue(device)
            || is_overwritten
            || !is_settled(&[array.memory()], written)
        {
            return None;
        }
        if !shape::same(array.shape(), shape) {
            (is_flat, is_packed) = (false, false);
            widened = shape::broadcast("", shape, array.shape())
                .ok()
                .filter(|both| !in_place || both[..] == *first.shape())?;
            shape = &widened;
        }
        let is_dense = array.layout.is_dense();
        (is_flat, is_packed) = (is_flat && (is_dense || array.rank() <= 1), is_packed && is_dense);
        (buffers[count].0, buffers[count].1, count) = (&*array.buffer, in_place && count == 0, count + 1);
    }
    let (function, size) = (Pointwise::of(op, dtype), shape::size(shape));
    let most = if is_flat || choice == Choice::AnySmall { MAX_CYCLES } else { TINY_CYCLES };
    let costed = if op == Op::Pow && super::direct::is_square(operands) { Pointwise::Op(Op::Square) } else { function };
    if size == 0 || cycles(costed, dtype, size) > most || !is_allowed() {
        return None;
    }
    let (mut inputs, row) = ([(Input::Number(false.into()), dtype); 3], is_packed.then_some(&size));
    for (number, (input, operand)) in inputs.iter_mut().zip(operands).enumerate() {
        let dtype = if number == 0 { dtype } else { others };
        *input = match operand {
            Plain::Number(value) => (Input::Number(plain_number(*value, dtype)?), dtype),
            // SAFETY: it lies on the CPU, and is claimed before the loops run.
            Plain::Array(array) => (Input::Elements(unsafe { array.elements_as(row, false) }), dtype),
        };
    }
    let result = op.result(dtype)?;
    let mut run = |loops: &Immediate| {
        let fresh = if in_place { None } else { Some(Array::unwritten(shape, result, device)?) };
        let (_claim, _mode) = (Claim::new(device, &mut buffers[..count])?, DefaultMode::enter());
        device.count(Counter::Launches, 1);
        // SAFETY: the destination is new, or claimed for writing.
        let (inputs, output) =
            (&inputs[..operands.len()], unsafe { fresh.as_ref().unwrap_or(first).elements_as(row, true) });
        if is_packed {
            loops.map_packed(function, inputs, output, size)
        } else {
            loops.map(function, inputs, output)
        }
        Ok(fresh)
    };
    Some(run(loops))
}

/// The same for a new array with some axes and one value everywhere.
pub(crate) fn full(shape: &[usize], value: Scalar, device: &Device) -> Option<Result<Array>> {
    let (loops, size) = (device.immediate()?, shape::check("", shape).ok()?);
    (!shape.is_empty() && size > 0 && size.saturating_mul(value.dtype().size()) / 32 <= COPY_CYCLES).then_some(())?;
    Some(Array::unwritten(shape, value.dtype(), device).inspect(|array| {
        device.count(Counter::Launches, 1);
        let flat = Layout::dense(&[size]);
        // SAFETY: the array is new, and has so many dense elements.
        loops.copy(Input::Number(value), unsafe { Strided::new(array.address(), array.dtype, &flat, true) })
    }))
}

/// The same for the matrix product of two vectors or matrices of one compute dtype, where a plan would be no quicker.
pub(crate) fn product(left: &Array, right: &Array) -> Option<Result<Computed>> {
    let ([rows @ .., k], [inner, columns @ ..]) = (left.shape(), right.shape()) else { return None };
    let shape: shape::Shape = rows.iter().chain(columns).copied().collect();
    let is_plain = right.dtype == left.dtype && survey::has_products(left.dtype);
    let fits = is_plain && k == inner && rows.len() <= 1 && columns.len() <= 1;
    let work = shape.iter().fold(*k, |work, &extent| work.saturating_mul(extent));
    let most = if shape.is_empty() { MAX_CYCLES / 2 } else { TINY_CYCLES };
    (fits && (1..=most).contains(&work)).then_some(())?;
    of_factors([left, right], &shape, |loops, [left, right], output| loops.product(left, right, output))
}

/// The same for the sums of `conj(a) × b` along the last axis.
pub(crate) fn dots(a: &Array, b: &Array) -> Option<Result<Computed>> {
    let (_, shape) = a.shape().split_last()?;
    let most = if shape.is_empty() { MAX_CYCLES } else { TINY_CYCLES };
    (survey::has_dots(a, b) && survey::dot_cycles(a) <= most).then_some(())?;
    of_factors([a, b], shape, Immediate::dots)
}

/// What `write` makes of two arrays of one dtype: a number if `shape` has no axes, and else a new array.
#[inline(always)]
fn of_factors(
    [left, right]: [&Array; 2],
    shape: &[usize],
    write: impl Fn(&Immediate, [Strided<'_>; 2], Strided<'_>),
) -> Option<Result<Computed>> {
    let (loops, dtype, device) = (left.device.immediate()?, left.dtype, &left.device);
    (right.device.is_same_queue(device) && is_settled(&[left.memory(), right.memory()], &[])).then_some(())?;
    let run = || {
        let fresh = if shape.is_empty() { None } else { Some(Array::unwritten(shape, dtype, device)?) };
        let buffers = &mut [(&*left.buffer, false), (&*right.buffer, false)];
        let (_claim, _mode) = (Claim::new(device, buffers)?, DefaultMode::enter());
        device.count(Counter::Launches, 1);
        // SAFETY: the factors are claimed, and the destination is new.
        unsafe {
            let write = |output: Strided<'_>| write(loops, [left.strided(false), right.strided(false)], output);
            Ok(match fresh {
                Some(fresh) => {
                    write(fresh.strided(true));
                    Computed::Array(fresh)
                }
                None => Computed::Number(interpret::written(dtype, write)),
            })
        }
    };
    Some(run())
}
