//! Runs the nodes of a term that a [survey](super::survey) has admitted, one after another.

use std::borrow::Cow;

use sateen_cpu::{Immediate, Input, Strided};
use sateen_math::{DType, Pointwise, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::{Layout, View, shape};
use smallvec::SmallVec;

use super::read;
use super::survey::{dot_factors, is_plain, reduced, uncast};
use crate::buffer::Memory;
use crate::node::{Array, Source, Term};
use crate::views::Views;

/// Elements of one of the term's arrays, of its destination or of a temporary. They last as long as the interpreter.
#[derive(Clone)]
struct Place<'t> {
    address: usize,
    dtype: DType,
    layout: Cow<'t, Layout>,
}

enum Value<'t> {
    /// The same number for every element.
    Uniform(Scalar),
    Stored(Place<'t>),
}

impl<'t> Place<'t> {
    #[inline(always)]
    fn of(array: &'t Array) -> Place<'t> {
        Place { address: array.address(), dtype: array.dtype, layout: Cow::Borrowed(&array.layout) }
    }

    /// Other elements among its own.
    #[inline(always)]
    fn within(&self, (layout, offset): (Layout, isize)) -> Place<'t> {
        let address = self.address.wrapping_add_signed(offset * self.dtype.size() as isize);
        Place { address, dtype: self.dtype, layout: Cow::Owned(layout) }
    }

    #[inline(always)]
    fn strided(&self, writable: bool) -> Strided<'_> {
        // SAFETY: see `Interpreter::new`. Only the destination and temporaries are written.
        unsafe { Strided::new(self.address, self.dtype, &self.layout, writable) }
    }
}

impl Value<'_> {
    #[inline(always)]
    fn input(&self) -> Input<'_> {
        match self {
            Value::Uniform(value) => Input::Number(*value),
            Value::Stored(place) => Input::Elements(place.strided(false)),
        }
    }
}

/// The one element that `write` gives to an output with no axes.
#[inline(always)]
pub(super) fn written(dtype: DType, write: impl FnOnce(Strided<'_>)) -> Scalar {
    let (mut element, layout) = (0u128, Layout::dense(&[]));
    let address = (&raw mut element) as usize;
    // SAFETY: the local holds any element.
    unsafe {
        write(Strided::new(address, dtype, &layout, true));
        read(address, dtype)
    }
}

pub(super) struct Interpreter<'a> {
    loops: &'a Immediate,
    temporaries: SmallVec<[Vec<u128>; 2]>,
}

impl<'a> Interpreter<'a> {
    /// # Safety
    /// While it lives, the arrays of the terms that it is given are claimed, and each destination is new or claimed for
    /// writing. All lie on the CPU.
    #[inline(always)]
    pub unsafe fn new(loops: &'a Immediate) -> Interpreter<'a> {
        Interpreter { loops, temporaries: SmallVec::new() }
    }

    /// Writes the term to an array of its shape and dtype: if `is_indirect`, only once all of it has been computed.
    pub fn assign(&mut self, term: &Term, array: &Array, is_indirect: bool) {
        if is_indirect {
            let computed = self.temporary(term);
            self.loops.copy(Value::Stored(computed).input(), Place::of(array).strided(true));
        } else {
            self.write(term, &Place::of(array));
        }
    }

    /// Writes the term densely to new memory of its size.
    #[inline(always)]
    pub fn fill(&mut self, term: &Term, Memory { buffer, offset }: Memory<'_>) {
        assert!(offset == 0 && buffer.bytes() == term.size() * term.dtype().size());
        let layout = Cow::Owned(Layout::dense(term.shape()));
        self.write(term, &Place { address: buffer.start(), dtype: term.dtype(), layout })
    }

    /// The value of a term with one element.
    pub fn number(&mut self, term: &Term) -> Scalar {
        match self.value(term) {
            Value::Uniform(value) => value,
            // SAFETY: see `new`.
            Value::Stored(place) => unsafe { read(place.address, place.dtype) },
        }
    }

    fn value<'t>(&mut self, term: &'t Term) -> Value<'t> {
        let operands = &term.0.operands;
        let operation = match (&term.0.source, term.read()) {
            (_, Some(array)) if array.rank() == 0 => {
                // SAFETY: see `new`.
                return Value::Uniform(unsafe { read(array.address(), array.dtype) });
            }
            (_, Some(array)) => return Value::Stored(Place::of(array)),
            (Source::Number(number), _) => return Value::Uniform(number.value),
            _ => term.operation().expect("it is no array and no number"),
        };
        match operation {
            Operation::Constant(value) => Value::Uniform(*value),
            Operation::Size(value) => Value::Uniform(Scalar::new(*value as i64)),
            Operation::View(view) => match self.value(&operands[0]) {
                Value::Stored(place) => Value::Stored(place.within(place.layout.view(view))),
                uniform => uniform,
            },
            &Operation::Slice { axis, unit } => {
                let (place, start) = (self.stored(&operands[0]), unit * self.number(&operands[1]).to::<i64>() as usize);
                let view = View::narrow(operands[0].shape(), axis, start..start + term.shape()[axis]);
                Value::Stored(place.within(place.layout.view(&view)))
            }
            Operation::Reshape => {
                let mut place = self.stored(&operands[0]);
                if place.layout.reshape(term.shape()).is_none() {
                    place = self.dense(term.dtype(), operands[0].shape(), Value::Stored(place));
                }
                Value::Stored(place.within((place.layout.reshape(term.shape()).expect("it is dense by now"), 0)))
            }
            Operation::Apply(function) if term.size() == 1 => {
                let mut numbers = [Scalar::new(false); 3];
                numbers.iter_mut().zip(operands).for_each(|(number, operand)| *number = self.number(operand).widen());
                let result = function.evaluate(&numbers[..operands.len()]).expect("a term is well typed");
                Value::Uniform(result.narrow(term.dtype()))
            }
            _ if term.size() == 1 => Value::Uniform(written(term.dtype(), |output| self.whole(term, output))),
            _ => Value::Stored(self.temporary(term)),
        }
    }

    fn allocate<'t>(&mut self, dtype: DType, shape: &[usize]) -> Place<'t> {
        let mut memory = Vec::<u128>::with_capacity((shape::size(shape) * dtype.size()).div_ceil(16));
        let address = memory.as_mut_ptr() as usize;
        self.temporaries.push(memory);
        Place { address, dtype, layout: Cow::Owned(Layout::dense(shape)) }
    }

    /// The term's values in a new temporary.
    fn temporary<'t>(&mut self, term: &Term) -> Place<'t> {
        let place = self.allocate(term.dtype(), term.shape());
        self.write(term, &place);
        place
    }

    /// A dense copy.
    fn dense<'t>(&mut self, dtype: DType, shape: &[usize], value: Value<'_>) -> Place<'t> {
        let place = self.allocate(dtype, shape);
        self.loops.copy(value.input(), place.strided(true));
        place
    }

    /// The term's values in memory.
    fn stored<'t>(&mut self, term: &'t Term) -> Place<'t> {
        match self.value(term) {
            Value::Stored(place) => place,
            uniform => self.dense(term.dtype(), term.shape(), uniform),
        }
    }

    /// Writes the term to a place of its shape and dtype, which overlaps only what an elementwise function reads as it lies.
    fn write(&mut self, term: &Term, to: &Place<'_>) {
        let operands = &term.0.operands;
        // SAFETY: see `new`. It is called only where as many dense elements of the place lie at the address.
        let copy_bytes = |array: &Array, address: usize| unsafe {
            std::ptr::copy(array.address() as *const u8, address as *mut u8, array.size() * array.dtype.size())
        };
        if let Some(array) = term.read().filter(|array| is_plain(array) && to.layout.is_dense()) {
            return copy_bytes(array, to.address);
        }
        match term.operation() {
            Some(Operation::Apply(function)) if term.size() > 1 => self.map(*function, operands, to),
            Some(Operation::Concat(axis)) => {
                let (strides, mut start) = (to.layout.strides(), 0);
                let is_dense = *axis == 0 && to.layout.is_dense();
                for piece in operands {
                    if let Some(array) = piece.as_array().filter(|array| is_dense && is_plain(array)) {
                        copy_bytes(array, to.address + start as usize * array.dtype.size());
                        start += array.size() as isize;
                        continue;
                    }
                    let layout = match is_dense {
                        true => Layout::dense(piece.shape()),
                        false => Layout::new("concat", piece.shape(), strides).expect("it is a part of a layout"),
                    };
                    let step =
                        if is_dense { piece.size() as isize } else { piece.shape()[*axis] as isize * strides[*axis] };
                    self.write(piece, &to.within((layout, start)));
                    start += step;
                }
            }
            Some(Operation::Iota | Operation::Reduce { .. } | Operation::Matmul { .. }) if to.layout.is_dense() => {
                self.whole(term, to.strided(true))
            }
            Some(Operation::Reshape) if to.layout.is_dense() => {
                self.write(&operands[0], &to.within((Layout::dense(operands[0].shape()), 0)))
            }
            Some(Operation::View(view))
                if to.layout.is_dense() && operands[0].rank() > 0 && view.keeps_order(operands[0].shape()) =>
            {
                self.write(&operands[0], &to.within((Layout::dense(operands[0].shape()), 0)))
            }
            _ => self.loops.copy(self.value(term).input(), to.strided(true)),
        }
    }

    fn map(&mut self, function: Pointwise, operands: &[Term], to: &Place<'_>) {
        let (mut places, mut inputs) = ([const { None }; 3], [(Input::Number(false.into()), DType::Bool); 3]);
        for ((place, input), operand) in places.iter_mut().zip(&mut inputs).zip(operands) {
            let (term, dtype) = (uncast(operand), operand.dtype());
            *input = match term.as_array().filter(|array| array.rank() > 0) {
                // SAFETY: see `new`.
                Some(array) => (Input::Elements(unsafe { array.strided(false) }), dtype),
                None => match self.value(term) {
                    Value::Uniform(number) => (Input::Number(number.cast(dtype)), dtype),
                    Value::Stored(stored) => (Input::Elements(place.insert(stored).strided(false)), dtype),
                },
            };
        }
        self.loops.map(function, &inputs[..operands.len()], to.strided(true));
    }

    /// Writes an operation that needs a dense output.
    fn whole(&mut self, term: &Term, output: Strided<'_>) {
        let (operands, loops) = (&term.0.operands, self.loops);
        if let Some(factors) = dot_factors(term) {
            // SAFETY: see `new`.
            return loops.dots(factors.map(|factor| unsafe { factor.strided(false) }), output);
        }
        match term.operation() {
            Some(Operation::Iota) => loops.count(output),
            Some(Operation::Reduce { reducer, axes, .. }) => {
                loops.reduce(reducer, self.stored(reduced(term)).strided(false), *axes, output)
            }
            Some(Operation::Matmul { .. }) => {
                let (left, right) = (self.stored(&operands[0]), self.stored(&operands[1]));
                loops.product(left.strided(false), right.strided(false), output)
            }
            _ => unreachable!("the survey admits no other operation, and a join has several elements"),
        }
    }
}
