//! Fourier transforms against the same graph built from terms, bit for bit, on every device.

use std::cell::RefCell;
use std::ops::{Add, Sub};

use sateen_engine::{Array, Device, FourierOptions, IndexMode, Norm, Signal, Term, Views};
use sateen_math::{Complex, DType, Op, Scalar};
use sateen_plan::fourier::{Factors, Form, Point, Stage, Step, Transform, butterfly, sections};

use crate::{cpus, gpu, noise};

fn apply(op: Op, operands: &[&Term]) -> Term {
    Term::apply(op, operands).unwrap()
}

fn parts(x: &Term) -> [Term; 2] {
    [Op::Real, Op::Imag].map(|op| apply(op, &[x]))
}

fn complex([re, im]: [Term; 2]) -> Term {
    Term::complex(&re, &im).unwrap()
}

fn stored(x: Term) -> Term {
    x.eval().unwrap().term()
}

fn shaped(x: &Term, shape: &[usize]) -> Term {
    x.reshape(&Vec::from_iter(shape.iter().map(|&extent| extent as isize))).unwrap()
}

fn constant(value: f64, like: &Term) -> Term {
    Term::scalar(Scalar::new(value).cast(like.dtype().real()))
}

/// The product with factors that broadcast from `shape`.
fn times(x: &Term, factors: &[Complex<f64>], shape: &[usize]) -> Term {
    let factors = Array::from_slice(factors, shape, &Device::cpu()).unwrap().term().cast(x.dtype()).unwrap();
    let ([a, b], [c, d]) = (parts(x), parts(&factors));
    let crossed = [apply(Op::Negative, &[&apply(Op::Multiply, &[&b, &d])]), apply(Op::Multiply, &[&a, &d])];
    complex([apply(Op::Fma, &[&a, &c, &crossed[0]]), apply(Op::Fma, &[&b, &c, &crossed[1]])])
}

/// These elements of each row.
fn picked(x: &Term, positions: impl Iterator<Item = usize>) -> Term {
    let positions = Vec::from_iter(positions.map(|at| at as i64));
    let positions = Array::from_slice(&positions, &[positions.len()], &Device::cpu()).unwrap().term();
    x.take(&positions, -1, IndexMode::Clip).unwrap()
}

/// The two parts of one point of all butterflies, by their place in a list.
#[derive(Clone, Copy)]
struct Points<'a>(&'a RefCell<Vec<[Term; 2]>>, usize);

impl<'a> Points<'a> {
    fn new(list: &'a RefCell<Vec<[Term; 2]>>, parts: [Term; 2]) -> Points<'a> {
        list.borrow_mut().push(parts);
        Points(list, list.borrow().len() - 1)
    }

    fn part(self, part: usize) -> Term {
        self.0.borrow()[self.1][part].clone()
    }

    fn each(self, part: impl Fn(usize) -> Term) -> Points<'a> {
        Points::new(self.0, [0, 1].map(part))
    }
}

impl Add for Points<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.each(|n| apply(Op::Add, &[&self.part(n), &other.part(n)]))
    }
}

impl Sub for Points<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.each(|n| apply(Op::Subtract, &[&self.part(n), &other.part(n)]))
    }
}

impl Point for Points<'_> {
    type Real = f64;

    fn turned(self) -> Self {
        Points::new(self.0, [self.part(1), apply(Op::Negative, &[&self.part(0)])])
    }

    fn scaled(self, factor: f64) -> Self {
        self.each(|n| apply(Op::Multiply, &[&self.part(n), &constant(factor, &self.part(n))]))
    }

    fn scaled_add(self, factor: f64, addend: Self) -> Self {
        self.each(|n| apply(Op::Fma, &[&self.part(n), &constant(factor, &self.part(n)), &addend.part(n)]))
    }
}

fn stage(x: &Term, stage @ Stage { radix, groups, stride }: Stage) -> Term {
    let (list, points) = (RefCell::default(), shaped(x, &[x.size() / stage.length(), radix, groups, stride]));
    let point = |j| Points::new(&list, parts(&points.slice_axis(1, sateen_engine::Index::At(j as isize)).unwrap()));
    let mut points = Vec::from_iter((0..radix).map(point));
    let mut outputs = points.clone();
    butterfly(&mut points, &mut outputs, &stage.roots());
    let outputs = Vec::from_iter(outputs.iter().enumerate().map(|(k, output)| {
        let (y, factors) = (complex([0, 1].map(|n| output.part(n))), (0..groups).map(|group| stage.factor(group, k)));
        stored(if k == 0 || groups == 1 { y } else { times(&y, &Vec::from_iter(factors), &[groups, 1]) })
    }));
    shaped(&Term::stack(&Vec::from_iter(&outputs), 2).unwrap(), x.shape())
}

/// One step on rows of shape `[batch, position, element]`, where the position picks the factors.
fn step(x: Term, step: &Step) -> Term {
    let &[batch, positions, length] = x.shape() else { unreachable!() };
    let zeros = |count| Term::full(&[batch, positions, count], Scalar::new(false).cast(x.dtype()), &Device::cpu());
    let joined = |pieces: &[&Term]| Term::concat(pieces, -1).unwrap();
    let fold = |a: Term, b: Term, factors: &Factors| {
        let b = apply(Op::Conj, &[&b]);
        let difference = times(&apply(Op::Subtract, &[&a, &b]), &factors.values, &[factors.count]);
        apply(Op::Add, &[&apply(Op::Add, &[&a, &b]), &difference])
    };
    stored(match step {
        &Step::Stage(it) => stage(&x, it),
        Step::Multiply(Factors { values, rows, count, period }, length) => {
            let factors = (0..positions).flat_map(|p| &values[p / period % rows * count..][..*count]).copied();
            let y = times(&picked(&x, 0..*count), &Vec::from_iter(factors), &[positions, *count]);
            joined(&[&y, &zeros(length - count).unwrap()])
        }
        Step::Split(factors) => {
            let each = || (0..=length).map(|k| k % length);
            fold(picked(&x, each()), picked(&x, each().rev()), factors)
        }
        Step::Merge(factors) => fold(picked(&x, (1..length).rev()), picked(&x, 0..length - 1), factors),
        Step::Mirror(all) => joined(&[&apply(Op::Conj, &[&x]), &picked(&x, (1..=all - length).rev())]),
        &Step::MakeReal(k) => {
            let real = apply(Op::Real, &[&x.narrow(-1, k, 1).unwrap()]);
            joined(&[&x.narrow(-1, 0, k).unwrap(), &real, &x.narrow(-1, k + 1, length - k - 1).unwrap()])
        }
    })
}

/// The forward transform of the rows of a complex matrix, whose length is the product of `sections`.
fn by_sections(x: &Term, sections: &[usize]) -> Term {
    let Some((&count, later)) = sections.split_first() else { return x.clone() };
    let (rows, rest) = (x.shape()[0], x.shape()[1] / count);
    let columns = stored(shaped(x, &[rows, count, rest]).swap_axes(1, 2).unwrap());
    let y = [Step::of_section(count), Step::between_sections(count, rest)].concat().iter().fold(columns, step);
    let y = by_sections(&shaped(&y.swap_axes(1, 2).unwrap(), &[rows * count, rest]), later);
    shaped(&shaped(&y, &[rows, count, rest]).swap_axes(1, 2).unwrap(), x.shape())
}

fn from_terms(x: &Term, transform: Transform) -> Term {
    let (rows, length, scale) = (x.shape()[0], transform.length, transform.scale.to::<f64>());
    let scaled = |y: Term, scale| apply(Op::Multiply, &[&y, &constant(scale, &y)]);
    let real = |x: Term| {
        let y = Step::of_real(&transform).iter().fold(stored(x.expand_dims(&[1]).unwrap()), step);
        y.squeeze(Some(&[1])).unwrap()
    };
    match (transform.form == Form::Real, transform.inverse, transform.complex_length() < length) {
        (false, inverse, _) => {
            let swapped =
                |x: &Term| if inverse { complex([Op::Imag, Op::Real].map(|op| apply(op, &[x]))) } else { x.clone() };
            scaled(
                swapped(&by_sections(&swapped(x), &sections(length, x.dtype().real()).unwrap_or(vec![length]))),
                scale,
            )
        }
        (_, false, true) => {
            scaled(real(complex([0, 1].map(|first| picked(x, (first..length).step_by(2))))), scale / 2.0)
        }
        (_, false, false) => scaled(picked(&real(complex([x.clone(), constant(0.0, x)])), 0..length / 2 + 1), scale),
        (_, true, true) => {
            let pairs = Term::stack(&parts(&real(x.clone())).each_ref(), -1).unwrap();
            scaled(shaped(&pairs, &[rows, length]), scale)
        }
        (_, true, false) => scaled(apply(Op::Real, &[&real(x.clone())]), scale),
    }
}

#[test]
fn every_device_runs_the_graph_that_terms_spell_out() {
    let devices = Vec::from_iter(cpus().into_iter().chain(gpu().map(|gpu| ("cuda".into(), gpu))));
    let complex_cases = [2, 37, 11 * 9 * 7, 4 * 5 * 3, 6144, 20480].map(|length| (false, length));
    let real_cases = [2, 15, 37, 74, 96].map(|length| (true, length));
    for (number, (real, length)) in complex_cases.into_iter().chain(real_cases).enumerate() {
        for (inverse, part) in [(number % 2 == 0, DType::F32), (number % 2 == 1, DType::F64)] {
            let scale = Scalar::new((1.0 / length as f64).sqrt());
            let form = if real { Form::Real } else { Form::Complex };
            let transform = Transform { axis: 1, length, inverse, form, scale };
            let shape = [if length > 1000 { 2 } else { 7 }, transform.extents()[0]];
            let [re, im] = [0, 1].map(|seed| noise(&shape, seed, &Device::cpu()).term().cast(part).unwrap());
            let x = if real && !inverse { re } else { complex([re, im]) }.eval().unwrap();
            let expected = from_terms(&x.term(), transform).eval().unwrap().digest().unwrap();
            let (signal, lengths) = (if real { Signal::Real } else { Signal::Complex }, Some(&[Some(length)][..]));
            let options = FourierOptions { name: "fft", signal, inverse, axes: None, lengths, norm: Norm::Ortho };
            for (name, device) in &devices {
                let got = x.to_device(device).unwrap().term().fourier(options).unwrap().eval().unwrap();
                assert_eq!(got.digest().unwrap(), expected, "{transform:?} of {part} on {name}");
            }
        }
    }
}
