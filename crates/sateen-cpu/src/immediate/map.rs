//! One elementwise function of operands with any dtypes and strides.
//!
//! Whole blocks of dense elements are used where they lie. Anything else goes through buffers, a *chunk* at a time.

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::shape;
use smallvec::SmallVec;

use super::{Immediate, Input, Strided, with_scratch};
use crate::hardware::span::{Span, SpanMut};
use crate::loops::BLOCK;
use crate::loops::block::{Blocks, Map, Operands};
use crate::loops::copy::Dim;
use crate::loops::map::{self, convert, narrow};

/// The most elements of a chunk in a buffer, and the bytes of a buffer for the widest dtype.
const CHUNK: usize = 256;
const BUFFER: usize = (CHUNK + BLOCK) * 16;
const WIDEST_BLOCK: usize = BLOCK * 16;
/// A row of up to this many elements is copied whole, rather than run as its blocks and then its tail.
const SHORT_ROW: usize = 4 * BLOCK;

/// An input, and the dtype that it is cast to.
type Typed<'a> = (Input<'a>, DType);

/// A number for each of three inputs, and then for the output.
type Positions = [isize; 4];
const OUTPUT: usize = 3;

#[derive(Clone, Copy)]
struct Axis {
    extent: usize,
    strides: Positions,
}

impl Axis {
    const UNIT: Axis = Axis { extent: 1, strides: [1; 4] };

    #[inline(always)]
    fn moved(&self, at: Positions, steps: usize) -> Positions {
        [0, 1, 2, 3].map(|operand| at[operand] + steps as isize * self.strides[operand])
    }
}

/// An input that is an array.
#[derive(Clone, Copy)]
struct Load<'a> {
    span: Span<'a>,
    dtype: DType,
    /// The loops that widen it and cast it, each with the size of what it gives.
    conversions: [Option<(Map, usize)>; 2],
}

struct Work<'a> {
    loops: &'a Immediate,
    function: Map,
    loads: [Option<Load<'a>>; 3],
    /// One for each input, and a spare one. That of a number holds a block of it.
    buffers: [SpanMut<'a>; 4],
    to: SpanMut<'a>,
    dtype: DType,
    narrow: Option<Map>,
    outer: Axis,
    inner: Axis,
}

impl Immediate {
    /// Writes `function` of the inputs, each cast first to the dtype beside it, which a number already has. An input
    /// that overlaps the output is the same elements.
    #[inline(always)]
    pub fn map(&self, function: Pointwise, inputs: &[Typed<'_>], output: Strided<'_>) {
        let is_alike = |&(ref input, dtype): &Typed<'_>| match input {
            _ if dtype != dtype.compute() => false,
            Input::Number(_) => true,
            Input::Elements(array) => {
                let same_strides = || array.strides.iter().zip(output.strides).all(|(a, b)| a == b);
                array.dtype == dtype && shape::same(array.shape, output.shape) && same_strides()
            }
        };
        let count = shape::size(output.shape);
        let is_packed = output.dtype == output.dtype.compute() && output.ahead == count * output.dtype.size();
        if is_packed && output.strides.iter().all(|&stride| stride > 0) && inputs.iter().all(is_alike) {
            self.map_packed(function, inputs, output, count)
        } else {
            self.map_chunks(function, inputs, output)
        }
    }

    /// Whether [`Immediate::map`] can multiply or divide the parts of its first input, of this dtype, by a real second.
    pub fn scales(&self, op: Op, dtype: DType) -> bool {
        map::scaling(op, dtype, self.isa).is_some()
    }

    #[inline(always)]
    fn function(&self, function: Pointwise, inputs: &[Typed<'_>]) -> Map {
        match (function, inputs) {
            (Pointwise::Op(op), &[(_, first), (_, second)]) if first.is_complex() && !second.is_complex() => {
                map::scaling(op, first, self.isa).expect("it scales them")
            }
            _ => map::function(function, inputs[inputs.len() - 1].1.compute(), self.isa),
        }
    }

    /// The commonest case of [`Immediate::map`]: the `count` elements of each array lie in one order with no gaps, and
    /// need no conversion.
    #[inline(always)]
    pub fn map_packed(&self, function: Pointwise, inputs: &[Typed<'_>], output: Strided<'_>, count: usize) {
        let function = self.function(function, inputs);
        let (whole, rest, size) = (count / BLOCK * BLOCK, count % BLOCK, output.dtype.size());
        with_scratch(4 * WIDEST_BLOCK, |scratch| {
            let (mut blocks, to) = ([Blocks::default(); 3], output.pointer.writable());
            for (number, (blocks, (input, dtype))) in blocks.iter_mut().zip(inputs).enumerate() {
                *blocks = match input {
                    Input::Elements(array) => Blocks::dense(array.pointer.readable(), dtype.size()),
                    Input::Number(value) => {
                        self.copier(*dtype).splat_scalar(*value, scratch + number * WIDEST_BLOCK);
                        Blocks::dense(scratch + number * WIDEST_BLOCK, 0)
                    }
                };
            }
            if whole > 0 {
                function.run(&Operands::new(whole, to, &blocks));
            }
            if rest > 0 {
                for (number, (blocks, (_, dtype))) in blocks.iter_mut().zip(inputs).enumerate() {
                    if blocks.stride > 0 {
                        let (from, buffer) = (blocks.skip(whole as isize).span, scratch + number * WIDEST_BLOCK);
                        self.copier(*dtype).splat(from, buffer);
                        buffer.copy_from(from, rest * dtype.size());
                        blocks.span = buffer.read_only();
                    }
                }
                let last = scratch + OUTPUT * WIDEST_BLOCK;
                function.run(&Operands::new(rest, last, &blocks));
                (to + whole * size).copy_from(last.read_only(), rest * size);
            }
        })
    }

    #[inline(never)]
    fn map_chunks(&self, function: Pointwise, inputs: &[Typed<'_>], output: Strided<'_>) {
        let (as_stored, ordered) = self.at_own_width(function, inputs).unzip();
        let inputs = ordered.as_ref().map_or(inputs, |ordered| &ordered[..]);
        let (rank, mut axes, mut inner) = (output.shape.len(), SmallVec::<[Axis; 3]>::new(), Axis::UNIT);
        for (axis, &extent) in output.shape.iter().enumerate().filter(|&(_, &extent)| extent > 1) {
            let mut strides = [0, 0, 0, output.strides[axis]];
            for (stride, (input, _)) in strides.iter_mut().zip(inputs) {
                *stride = if let Input::Elements(array) = input { array.stride(axis, rank) } else { 0 };
            }
            if inner.extent > 1 && inner.strides != strides.map(|stride| stride * extent as isize) {
                axes.push(std::mem::replace(&mut inner, Axis::UNIT));
            }
            inner = Axis { extent: inner.extent * extent, strides };
        }
        with_scratch(4 * BUFFER, |scratch| {
            let mut work = Work {
                loops: self,
                function: as_stored.unwrap_or_else(|| self.function(function, inputs)),
                loads: [None; 3],
                buffers: [0, 1, 2, 3].map(|number| scratch + number * BUFFER),
                to: output.pointer.writable(),
                dtype: output.dtype,
                narrow: (output.dtype != output.dtype.compute() && as_stored.is_none())
                    .then(|| convert::narrow(output.dtype, self.isa))
                    .flatten(),
                outer: axes.pop().unwrap_or(Axis::UNIT),
                inner,
            };
            for (number, (input, dtype)) in inputs.iter().enumerate() {
                match input {
                    Input::Number(value) => {
                        let value = if as_stored.is_some() { *value } else { value.widen() };
                        self.copier(value.dtype()).splat_scalar(value, work.buffers[number])
                    }
                    Input::Elements(array) => work.loads[number] = Some(self.load(array, *dtype, as_stored.is_none())),
                }
            }
            work.planes(&axes, [0; 4]);
        })
    }

    /// The loop that takes two narrow integers of one dtype as they lie, if there is one, and those in its order.
    #[inline(always)]
    fn at_own_width<'a>(&self, function: Pointwise, inputs: &[Typed<'a>]) -> Option<(Map, [Typed<'a>; 2])> {
        let (Pointwise::Op(op), &[(_, dtype), _]) = (function, inputs) else { return None };
        let is_alike = |(input, cast): &Typed<'_>| *cast == dtype && input.dtype() == dtype;
        (dtype.is_integer() && dtype != dtype.compute() && inputs.iter().all(is_alike)).then_some(())?;
        let wrapping = || Some((narrow::wrapping(function, dtype.size(), self.isa)?, [0, 1]));
        let (map, sides) = narrow::comparing(op, dtype, self.isa).or_else(wrapping)?;
        Some((map, sides.map(|side| inputs[side])))
    }

    #[inline(always)]
    fn load<'a>(&self, array: &Strided<'a>, dtype: DType, widens: bool) -> Load<'a> {
        let (own, wide) = (array.dtype, array.dtype.compute());
        let widen =
            (widens && own != wide).then(|| convert::widen(own, self.isa)).flatten().map(|map| (map, wide.size()));
        let cast =
            (own != dtype).then(|| (map::function(Pointwise::Cast(dtype), wide, self.isa), dtype.compute().size()));
        Load { span: array.pointer.readable(), dtype: own, conversions: [widen, cast] }
    }
}

impl Work<'_> {
    /// Runs the two innermost axes at each index of the others.
    fn planes(&mut self, axes: &[Axis], at: Positions) {
        if let Some((axis, rest)) = axes.split_first() {
            return (0..axis.extent).for_each(|step| self.planes(rest, axis.moved(at, step)));
        }
        let (outer, inner) = (self.outer, self.inner);
        let is_plain = |(load, stride): (&Option<Load<'_>>, isize)| {
            load.as_ref().is_none_or(|load| stride == 1 && load.conversions.iter().all(Option::is_none))
        };
        let needs_no_buffer =
            inner.strides[OUTPUT] == 1 && self.narrow.is_none() && self.loads.iter().zip(inner.strides).all(is_plain);
        let mut row = 0;
        while row < outer.extent {
            let is_long = outer.extent == 1 || inner.extent > SHORT_ROW;
            let (rows, mut column) = (if is_long { 1 } else { (CHUNK / inner.extent).min(outer.extent - row) }, 0);
            while column < inner.extent {
                let left = inner.extent - column;
                let columns = if needs_no_buffer && left > SHORT_ROW { left / BLOCK * BLOCK } else { left.min(CHUNK) };
                self.chunk(inner.moved(outer.moved(at, row), column), rows, columns);
                column += columns;
            }
            row += rows;
        }
    }

    #[inline(always)]
    fn chunk(&mut self, at: Positions, rows: usize, columns: usize) {
        let (count, outer, inner) = (rows * columns, &self.outer, &self.inner);
        let is_in_place = |operand: usize| rows == 1 && inner.strides[operand] == 1 && count.is_multiple_of(BLOCK);
        let dims = |operand: usize| {
            [Dim::new(rows, outer.strides[operand], columns as isize), Dim::new(columns, inner.strides[operand], 1)]
        };
        let mut inputs = [0, 1, 2].map(|number| Blocks { span: self.buffers[number].read_only(), stride: 0 });
        for (number, load) in self.loads.iter().enumerate() {
            let Some(Load { span, dtype, conversions }) = load else { continue };
            let (copier, from) = (self.loops.copier(*dtype), span.offset(at[number], dtype.size()));
            inputs[number] = Blocks::dense(from, dtype.size());
            if !is_in_place(number) {
                let buffer = self.buffers[number];
                match rows {
                    1 => copier.copy_dim(from, buffer, dims(number)[1]),
                    _ => copier.copy(from, buffer, &mut dims(number)),
                }
                copier.pad(buffer, count);
                inputs[number].span = buffer.read_only();
            }
            for (conversion, size) in conversions.iter().flatten() {
                self.buffers.swap(number, OUTPUT);
                conversion.run(&Operands::new(count, self.buffers[number], &[inputs[number]]));
                inputs[number] = Blocks::dense(self.buffers[number], *size);
            }
        }
        let (to, spare) = (self.to.offset(at[OUTPUT], self.dtype.size()), self.buffers[OUTPUT]);
        let last = if is_in_place(OUTPUT) { to } else { spare };
        self.function.run(&Operands::new(count, if self.narrow.is_some() { spare } else { last }, &inputs));
        if let Some(narrow) = &self.narrow {
            narrow.run(&Operands::new(count, last, &[Blocks::dense(spare, self.dtype.compute().size())]));
        }
        if !is_in_place(OUTPUT) {
            let (copier, mut back) = (self.loops.copier(self.dtype), dims(OUTPUT));
            back.iter_mut().for_each(Dim::reverse);
            match rows {
                1 => copier.copy_dim(spare.read_only(), to, back[1]),
                _ => copier.copy(spare.read_only(), to, &mut back),
            }
        }
    }
}
