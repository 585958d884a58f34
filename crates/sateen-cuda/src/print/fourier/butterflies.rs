//! Prints the butterfly of a radix, by running it on the names of variables.

use std::cell::RefCell;
use std::ops::{Add, Sub};

use sateen_math::{DType, Scalar};
use sateen_plan::fourier::{Point, Stage, butterfly};

use crate::print::text::{Text, literal, put, type_of};

/// The variable `v{number}`, whose definition is that line of `lines`.
#[derive(Clone, Copy)]
struct Name<'a> {
    lines: &'a RefCell<Vec<String>>,
    number: usize,
}

impl<'a> Name<'a> {
    fn define(lines: &'a RefCell<Vec<String>>, expression: String) -> Name<'a> {
        lines.borrow_mut().push(expression);
        Name { lines, number: lines.borrow().len() - 1 }
    }

    fn then(self, rest: String) -> Name<'a> {
        Name::define(self.lines, format!("v{}{rest}", self.number))
    }
}

impl Add for Name<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.then(format!(" + v{}", other.number))
    }
}

impl Sub for Name<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.then(format!(" - v{}", other.number))
    }
}

impl Point for Name<'_> {
    type Real = Scalar;

    fn turned(self) -> Self {
        self.then(".turned()".into())
    }

    fn scaled(self, factor: Scalar) -> Self {
        self.then(format!(".scaled({})", literal(factor)))
    }

    fn scaled_add(self, factor: Scalar, addend: Self) -> Self {
        self.then(format!(".scaled_add({}, v{})", literal(factor), addend.number))
    }
}

/// Defines `butterfly` for an array of the stage's radix, which it transforms in place.
pub fn print(text: &mut Text, stage: &Stage, part: DType) {
    let lines = RefCell::default();
    let mut points = Vec::from_iter((0..stage.radix).map(|j| Name::define(&lines, format!("x[{j}]"))));
    let roots = Vec::from_iter(stage.roots().into_iter().map(|root| root.map(|value| Scalar::new(value).cast(part))));
    let mut outputs = points.clone();
    butterfly(&mut points, &mut outputs, &roots);
    put!(text, "INLINE void butterfly(Point<{}> (&x)[{}]) {{", type_of(part), stage.radix);
    lines.borrow().iter().enumerate().for_each(|(number, line)| put!(text, "const auto v{number} = {line};"));
    outputs.iter().enumerate().for_each(|(k, output)| put!(text, "x[{k}] = v{};", output.number));
    text.line("}");
}
