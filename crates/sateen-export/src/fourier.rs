//! Fourier transforms, a row at a time. `sateen_plan::fourier` says what each pass and step means.
//!
//! The task has one more pointer: to two rows, which take turns as a step's `x` and `y`, and then its workspace.

use std::cell::RefCell;
use std::ops::{Add, Sub};

use sateen_math::{Complex, DType, Op, Pointwise, Scalar};
use sateen_plan::fourier::{Array, Factors, Pass, Point, Stage, Step, butterfly};

use crate::Data;
use crate::syntax::Type;
use crate::writer::{Value, Writer, position};

const SCRATCH: usize = 2;

/// The factors that a step reads. A stage's are `[group, k - 1]`.
fn factors(step: &Step) -> Vec<Complex<f64>> {
    match step {
        Step::Stage(stage) if stage.groups > 1 => {
            (0..stage.groups).flat_map(|group| (1..stage.radix).map(move |k| stage.factor(group, k))).collect()
        }
        Step::Multiply(factors, _) | Step::Split(factors) | Step::Merge(factors) => factors.values.clone(),
        _ => Vec::new(),
    }
}

/// The factors of each step that has any, as arrays of `part`.
pub fn tables(passes: &[Pass], part: DType) -> Vec<Data> {
    let table = |factors: Vec<Complex<f64>>| {
        let parts = factors.iter().flat_map(|factor| [factor.re, factor.im]);
        let bytes = parts.flat_map(|value| Scalar::new(value).cast(part).to_bytes().into_iter().take(part.size()));
        Data { dtype: part, shape: [factors.len(), 2][..].into(), bytes: bytes.collect() }
    };
    passes.iter().flat_map(|pass| &pass.steps).map(factors).filter(|factors| !factors.is_empty()).map(table).collect()
}

/// `tables` has the address of each of [`tables`].
pub fn write(writer: &mut Writer<'_>, passes: &[Pass], part: DType, tables: &[String]) {
    let (longest, mut tables) = (passes.iter().map(Pass::longest).max().unwrap_or(0), tables.iter());
    for pass in passes {
        writer.within(&Vec::from_iter(pass.axes.iter().map(|axis| axis.extent)), |writer, indices| {
            let picked = pass.axes.iter().position(|axis| axis.picks_factors).map_or("0", |axis| &indices[axis]);
            let (writer, parts) = (RefCell::new(writer), RefCell::default());
            let (row, mut starts) = (Row { writer: &writer, parts: &parts, part }, [0, longest]);
            // The pointer, and the position of each part of element `j`.
            let places = |side: usize, j: &str| {
                let (own, strides) = (pass.sides[side], pass.axes.iter().map(|axis| axis.strides[side]));
                let (pointer, first) = match own.array {
                    Array::Source => (0, own.offset),
                    Array::Destination => (1, own.offset),
                    Array::Workspace => (SCRATCH, own.offset + 4 * longest as isize),
                };
                let terms = || indices.iter().map(String::as_str).zip(strides.clone()).chain([(j, own.stride)]);
                (pointer, [Some(0), own.imaginary].map(|apart| apart.map(|apart| position(first + apart, terms()))))
            };

            row.each(pass.sides[0].count, |j| {
                let (pointer, places) = places(0, j);
                let load = |at: Option<String>| {
                    at.map_or(row.constant(0.0), |at| writer.borrow_mut().load(pointer, part, &at))
                };
                let [re, im] = places.map(load);
                row.number(if pass.sides[0].swapped { [im, re] } else { [re, im] }).store(0, j);
            });
            for step in &pass.steps {
                let table = if factors(step).is_empty() { None } else { tables.next() };
                let table = table.map(|address| {
                    let (mut writer, kind) = (writer.borrow_mut(), Type::Pointer(part));
                    let pointer = writer.syntax.cast(address, kind);
                    writer.define("factors", kind, &pointer, false)
                });
                row.step(step, starts, &table.unwrap_or_default(), picked);
                if !matches!(step, Step::MakeReal(_)) {
                    starts.reverse();
                }
            }
            row.each(pass.sides[1].count, |j| {
                let (pointer, places) = places(1, j);
                for (n, at) in places.iter().flatten().enumerate() {
                    let from = part_of(starts[0], j, n ^ usize::from(pass.sides[1].swapped));
                    let y = writer.borrow_mut().load(SCRATCH, part, &from);
                    let y =
                        if pass.scale == 1.0 { y } else { row.apply(Op::Multiply, &[&y, &row.constant(pass.scale)]) };
                    writer.borrow_mut().store(pointer, part, at, &y);
                }
            });
        });
    }
}

/// Writes the work on one row.
#[derive(Clone, Copy)]
struct Row<'r, 'w, 'a> {
    writer: &'r RefCell<&'w mut Writer<'a>>,
    /// The two parts of each [`Number`].
    parts: &'r RefCell<Vec<[Value; 2]>>,
    part: DType,
}

/// A complex value in the code.
#[derive(Clone, Copy)]
struct Number<'r, 'w, 'a>(Row<'r, 'w, 'a>, usize);

impl<'r, 'w, 'a> Row<'r, 'w, 'a> {
    fn number(self, parts: [Value; 2]) -> Number<'r, 'w, 'a> {
        self.parts.borrow_mut().push(parts);
        Number(self, self.parts.borrow().len() - 1)
    }

    fn constant(self, value: f64) -> Value {
        Value::constant(self.writer.borrow().syntax, Scalar::new(value).cast(self.part))
    }

    fn apply(self, op: Op, operands: &[&Value]) -> Value {
        self.writer.borrow_mut().apply(Pointwise::Op(op), operands)
    }

    /// A loop, whose body gets its index.
    fn each(self, count: usize, body: impl FnOnce(&str)) {
        let syntax = self.writer.borrow().syntax;
        let index = self.writer.borrow_mut().name("i");
        self.writer.borrow_mut().text.line(syntax.counting(&index, &count.to_string()));
        body(&index);
        self.writer.borrow_mut().text.line("}");
    }

    /// An element of the row that begins at `start` in the scratch memory.
    fn load(self, start: usize, at: &str) -> Number<'r, 'w, 'a> {
        self.number([0, 1].map(|n| self.writer.borrow_mut().load(SCRATCH, self.part, &part_of(start, at, n))))
    }

    fn step(self, step: &Step, [x, y]: [usize; 2], table: &str, picked: &str) {
        let factor = |at: &str| {
            let syntax = self.writer.borrow().syntax;
            [0, 1].map(|n| Value::real(self.part, syntax.element(table, &part_of(0, at, n))))
        };
        let fold = |first: &str, second: &str, k: &str| {
            let (a, b) = (self.load(x, first), self.load(x, second).conjugate());
            (a + b + (a - b).times(factor(k))).store(y, k)
        };
        match *step {
            Step::Stage(stage @ Stage { radix, groups, stride }) => self.each(groups, |p| {
                self.each(stride, |q| {
                    let at = |first: usize, step: usize| position(first as isize, [(p, step as isize), (q, 1)]);
                    let mut points = Vec::from_iter((0..radix).map(|j| self.load(x, &at(j * groups * stride, stride))));
                    let mut outputs = points.clone();
                    butterfly(&mut points, &mut outputs, &stage.roots());
                    for (k, output) in outputs.into_iter().enumerate() {
                        let own = || factor(&position(k as isize - 1, [(p, radix as isize - 1)]));
                        if k > 0 && groups > 1 { output.times(own()) } else { output }
                            .store(y, &at(k * stride, radix * stride));
                    }
                })
            }),
            Step::Multiply(Factors { rows, count, period, .. }, length) => {
                let row = if rows > 1 { format!("{picked} / {period} % {rows} * {count} + ") } else { String::new() };
                self.each(count, |k| self.load(x, k).times(factor(&format!("{row}{k}"))).store(y, k));
                if length > count {
                    self.each(length - count, |k| {
                        self.number([0.0; 2].map(|it| self.constant(it))).store(y + count, k)
                    });
                }
            }
            Step::Split(Factors { count, .. }) => {
                let half = count - 1;
                self.each(count, |k| fold(&format!("{k} % {half}"), &format!("({half} - {k}) % {half}"), k))
            }
            Step::Merge(Factors { count, .. }) => self.each(count, |k| fold(&format!("{count} - {k}"), k, k)),
            Step::Mirror(length) => {
                let (given, rest) = (length / 2 + 1, (length - 1) / 2);
                self.each(given, |k| self.load(x, k).conjugate().store(y, k));
                if rest > 0 {
                    self.each(rest, |k| self.load(x, &format!("{rest} - {k}")).store(y + given, k));
                }
            }
            Step::MakeReal(k) => {
                let zero = self.constant(0.0);
                self.writer.borrow_mut().store(SCRATCH, self.part, &(2 * (x + k) + 1).to_string(), &zero)
            }
        }
    }
}

/// The position of one part of a complex element.
fn part_of(start: usize, at: &str, part: usize) -> String {
    position((2 * start + part) as isize, [(format!("({at})").as_str(), 2)])
}

impl Number<'_, '_, '_> {
    fn parts(self) -> [Value; 2] {
        self.0.parts.borrow()[self.1].clone()
    }

    fn store(self, start: usize, at: &str) {
        for (n, value) in self.parts().iter().enumerate() {
            self.0.writer.borrow_mut().store(SCRATCH, self.0.part, &part_of(start, at, n), value);
        }
    }

    /// `op` of each part, the `factor` if there is one, and the same part of the `other` if there is one.
    fn by_parts(self, op: Op, factor: Option<f64>, other: Option<Self>) -> Self {
        let (own, factor, other) = (self.parts(), factor.map(|it| self.0.constant(it)), other.map(Number::parts));
        let operands = |n: usize| [Some(&own[n]), factor.as_ref(), other.as_ref().map(|other| &other[n])];
        self.0.number([0, 1].map(|n| self.0.apply(op, &Vec::from_iter(operands(n).into_iter().flatten()))))
    }

    fn conjugate(self) -> Self {
        let [re, im] = self.parts();
        self.0.number([re, self.0.apply(Op::Negative, &[&im])])
    }

    fn times(self, [c, d]: [Value; 2]) -> Self {
        let (row, [a, b]) = (self.0, self.parts());
        let crossed =
            [row.apply(Op::Negative, &[&row.apply(Op::Multiply, &[&b, &d])]), row.apply(Op::Multiply, &[&a, &d])];
        row.number([row.apply(Op::Fma, &[&a, &c, &crossed[0]]), row.apply(Op::Fma, &[&b, &c, &crossed[1]])])
    }
}

impl Add for Number<'_, '_, '_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.by_parts(Op::Add, None, Some(other))
    }
}

impl Sub for Number<'_, '_, '_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.by_parts(Op::Subtract, None, Some(other))
    }
}

impl Point for Number<'_, '_, '_> {
    type Real = f64;

    fn turned(self) -> Self {
        let [re, im] = self.parts();
        self.0.number([im, re]).conjugate()
    }

    fn scaled(self, factor: f64) -> Self {
        self.by_parts(Op::Multiply, Some(factor), None)
    }

    fn scaled_add(self, factor: f64, addend: Self) -> Self {
        self.by_parts(Op::Fma, Some(factor), Some(addend))
    }
}
