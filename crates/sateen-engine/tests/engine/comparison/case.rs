//! Builds a random expression twice over: as terms on each device, and as naive values.

use fastrand::Rng;
use sateen_engine::{Array, Device, IndexMode, Over, Result, Term, Views};
use sateen_math::{DType, Distribution, Op, Pointwise, Scalar};

use super::data::{self, View, choose, signed};
use super::naive::{self, Naive, apply};

/// What most formulae are made of, and the CPU joins into one step.
const CHEAP: &[Op] = &[Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Maximum, Op::Square, Op::Abs];

/// A value, with its term on each device.
#[derive(Clone)]
pub struct Both {
    pub naive: Naive,
    pub terms: Vec<Term>,
}

/// An array on each device, with the views through which the case uses it.
#[derive(Clone)]
pub struct Stored {
    pub naive: Naive,
    pub arrays: Vec<Array>,
    pub views: Vec<View>,
}

pub struct Case<'a> {
    pub rng: Rng,
    pub devices: &'a [Device],
    /// The most elements of any value.
    pub most: usize,
    pub wild: bool,
    /// If set, the case is mostly reductions and arithmetic, on arrays that have some axes of this shape each. That
    /// nests reductions within each other's rows, as softmax and distances do.
    pub frame: Option<Vec<usize>>,
    /// Whether the case is mostly products, each followed by some arithmetic, as the layers of a network are.
    pub is_layered: bool,
    pub values: Vec<Both>,
    pub stored: Vec<Stored>,
    pub story: Vec<String>,
}

impl Both {
    pub fn map(&self, naive: Naive, term: impl Fn(&Term, usize) -> Result<Term>) -> Both {
        Both { naive, terms: self.terms.iter().enumerate().map(|(device, own)| term(own, device).unwrap()).collect() }
    }

    pub fn view(&self, view: &View) -> Both {
        self.map(view.on_naive(&self.naive), |term, _| Ok(view.on(term)))
    }

    pub fn cast(&self, dtype: DType) -> Both {
        let lossy = self.naive.dtype.is_complex() && !dtype.is_complex() && dtype != DType::Bool;
        let naive = Naive::from_fn(&self.naive.shape, dtype, |index| self.naive.at(index));
        self.map(naive, |term, _| if lossy { term.unary(Op::Real)?.cast(dtype) } else { term.cast(dtype) })
    }
}

/// The shape that all broadcast to, if there is one.
fn common(shapes: &[&[usize]]) -> Option<Vec<usize>> {
    let rank = shapes.iter().map(|shape| shape.len()).max()?;
    let extent = |back: usize| {
        let mut extents = shapes.iter().filter_map(|shape| shape.iter().rev().nth(back)).filter(|&&extent| extent != 1);
        let first = extents.next().copied().unwrap_or(1);
        extents.all(|&extent| extent == first).then_some(first)
    };
    (0..rank).rev().map(extent).collect()
}

impl Case<'_> {
    pub fn store(&mut self, shape: &[usize], dtype: DType, repeats: bool) -> Stored {
        let (base, views) = View::onto(&mut self.rng, shape, repeats);
        let naive = Naive::from_fn(&base, dtype, |_| data::value(&mut self.rng, dtype, self.wild));
        let bytes: Vec<u8> =
            naive.values.iter().flat_map(|value| value.to_bytes().into_iter().take(dtype.size())).collect();
        let arrays =
            self.devices.iter().map(|device| Array::from_bytes(&bytes, &base, dtype, device).unwrap()).collect();
        self.story.push(format!("  array {dtype} {base:?} {views:?}"));
        self.stored.push(Stored { naive, arrays, views });
        self.stored[self.stored.len() - 1].clone()
    }

    pub fn leaf(&mut self, shape: &[usize], dtype: DType) -> Both {
        let Stored { naive, arrays, views } = self.store(shape, dtype, true);
        views.iter().fold(Both { naive, terms: arrays.iter().map(Array::term).collect() }, |both, view| both.view(view))
    }

    /// A shape that broadcasts with `shape`. It may bring axes of the frame that `shape` lacks.
    pub fn beside(&mut self, shape: &[usize]) -> Vec<usize> {
        let framed = self.frame.as_ref().and_then(|frame| common(&[shape, frame]));
        let all = framed.filter(|all| all.iter().product::<usize>() <= self.most).unwrap_or(shape.to_vec());
        let dropped = if self.rng.u8(..4) == 0 { self.rng.usize(..=all.len()) } else { 0 };
        let odds = if self.frame.is_some() { 3 } else { 6 };
        all[dropped..].iter().map(|&extent| if self.rng.u8(..odds) == 0 { 1 } else { extent }).collect()
    }

    /// A value of `dtype` that broadcasts with `shape`: an earlier one, a number, a draw or a new array.
    fn partner(&mut self, shape: &[usize], dtype: DType) -> Both {
        let fits = |both: &&Both| {
            common(&[shape, &both.naive.shape]).is_some_and(|all| all.iter().product::<usize>() <= self.most)
        };
        let earlier: Vec<&Both> = self.values.iter().rev().skip(1).filter(fits).collect();
        let each =
            |term: &dyn Fn(&Device) -> Result<Term>| self.devices.iter().map(|device| term(device).unwrap()).collect();
        match self.rng.u8(..16) {
            0..=7 if !earlier.is_empty() => choose(&mut self.rng, &earlier).cast(dtype),
            8..=9 => {
                let value = data::value(&mut self.rng, dtype, self.wild);
                Both { naive: Naive::from_fn(&[], dtype, |_| value), terms: each(&|_| Ok(Term::scalar(value))) }
            }
            10 => {
                let (seed, mut position) = (self.rng.u64(..), 0u64..);
                let draw =
                    |index| Pointwise::Draw(Distribution::NormalF32).evaluate(&[index, 0, seed].map(Scalar::new));
                let naive = Naive::from_fn(shape, DType::F32, |_| position.next().and_then(draw).unwrap());
                let (mean, deviation) = (Term::weak(-0.0), Term::weak(1.0));
                let terms =
                    each(&|device| sateen_engine::Rng::new(seed).normal(&mean, &deviation, shape, DType::F32, device));
                Both { naive, terms }.cast(dtype)
            }
            _ => {
                let shape = self.beside(shape);
                self.leaf(&shape, dtype)
            }
        }
    }

    /// Appends a value made from the last one, or now and then from an earlier one, which then has several uses.
    pub fn step(&mut self) {
        let from = if self.rng.u8(..5) == 0 { self.rng.usize(..self.values.len()) } else { self.values.len() - 1 };
        let x = self.values[from].clone();
        let (shape, size) = (&x.naive.shape, x.naive.values.len());
        let axis = self.rng.usize(..shape.len().max(1));
        let usual = self.frame.is_none() || self.rng.u8(..8) == 0;
        let can_multiply = !shape.is_empty() && x.naive.dtype != DType::Bool;
        let (what, next) = match self.rng.u8(..37) {
            _ if self.is_layered && can_multiply && self.values.len() % 4 == 1 => self.matmul(&x),
            _ if self.is_layered && self.rng.bool() => self.elementwise(&x, CHEAP),
            0..=9 if !usual && size > 1 => self.reduce(&x),
            _ if !usual => self.elementwise(&x, CHEAP),
            0..=1 => ("cast".into(), x.cast(data::dtype(&mut self.rng))),
            2..=5 => {
                let view = View::random(&mut self.rng, shape, self.most);
                (format!("{view:?}"), x.view(&view))
            }
            6..=7 if size > 0 => ("reshape".into(), self.reshape(&x)),
            8..=15 if !shape.is_empty() => self.reduce(&x),
            16 if !shape.is_empty() => self.scan(&x, axis),
            17 if !shape.is_empty() => (format!("concat on {axis}"), self.concat(&x, axis)),
            18 if !shape.is_empty() && size > 0 => self.take(&x, axis),
            19 if can_multiply => self.matmul(&x),
            20 => ("where".into(), self.select(&x)),
            32..=33 if !shape.is_empty() => self.sort(&x, axis),
            34 if !shape.is_empty() => self.segment_sum(&x),
            35 => self.search(&x),
            36 if !shape.is_empty() => ("mask".into(), self.mask(&x, axis)),
            21..=26 => self.elementwise(&x, CHEAP),
            _ => self.elementwise(&x, Op::ALL),
        };
        self.story.push(format!("{what} of value {from} -> {} {:?}", next.naive.dtype, next.naive.shape));
        self.values.push(next);
    }

    fn elementwise(&mut self, x: &Both, ops: &[Op]) -> (String, Both) {
        let op = choose(&mut self.rng, ops);
        let mut dtype = x.naive.dtype;
        while !op.takes(dtype) {
            dtype = data::dtype(&mut self.rng);
        }
        let (mut operands, mut shape) = (vec![x.cast(dtype)], x.naive.shape.clone());
        while operands.len() < op.arity() {
            operands.push(self.partner(&shape, dtype));
            shape = common(&[&shape, &operands[operands.len() - 1].naive.shape]).unwrap();
        }
        self.rng.shuffle(&mut operands);
        let naive = Naive::from_fn(&shape, op.result(dtype).unwrap(), |index| {
            let all = [0, 1, 2].map(|i| operands[i % operands.len()].naive.at(index));
            apply(op, &all[..operands.len()])
        });
        let term = |_: &Term, device: usize| {
            Term::apply(op, &operands.iter().map(|both| &both.terms[device]).collect::<Vec<_>>())
        };
        (op.name().into(), x.map(naive, term))
    }

    fn select(&mut self, x: &Both) -> Both {
        let mask = self.partner(&x.naive.shape, DType::Bool);
        let shape = common(&[&x.naive.shape, &mask.naive.shape]).unwrap();
        let other = self.partner(&shape, x.naive.dtype);
        let shape = common(&[&shape, &other.naive.shape]).unwrap();
        let naive = Naive::from_fn(&shape, x.naive.dtype, |index| {
            if mask.naive.at(index).to() { x } else { &other }.naive.at(index)
        });
        x.map(naive, |term, device| mask.terms[device].select(term, &other.terms[device]))
    }

    fn reshape(&mut self, x: &Both) -> Both {
        let (mut shape, mut left) = (Vec::new(), x.naive.values.len());
        for _ in 0..self.rng.u8(..3) {
            let divisors: Vec<usize> = (1..=left.min(64)).filter(|divisor| left % divisor == 0).collect();
            shape.push(choose(&mut self.rng, &divisors));
            left /= shape[shape.len() - 1];
        }
        shape.insert(self.rng.usize(..=shape.len()), left);
        x.map(Naive { shape: shape.clone(), ..x.naive.clone() }, |term, _| term.reshape(&signed(&shape)))
    }

    fn reduce(&mut self, x: &Both) -> (String, Both) {
        let (rank, dtype) = (x.naive.shape.len(), x.naive.dtype);
        let axes: Vec<usize> = match self.rng.u8(..4) {
            0 => (0..rank).filter(|_| self.rng.u8(..3) > 0).collect(),
            1 => vec![self.rng.usize(..rank)],
            _ => vec![choose(&mut self.rng, &[0, rank - 1, rank - 1])],
        };
        let (given, keepdims) = (signed(&axes), self.rng.u8(..3) > 0);
        let over = Over { axes: Some(&given), keepdims };
        let both = |result, naive: &dyn Fn(&[Scalar]) -> Scalar, term: &dyn Fn(&Term) -> Result<Term>| {
            x.map(x.naive.reduce(&axes, keepdims, result, naive), |own, _| term(own))
        };
        let ordered = !dtype.is_complex() && axes.iter().all(|&axis| x.naive.shape[axis] > 0);
        let (sum, real) = (dtype.sum(), if dtype.is_float() { dtype } else { DType::F64 });
        let pairwise = |op| move |values: &[Scalar]| naive::tree(values.to_vec(), |a, b| apply(op, &[a, b]));
        let variance = |values: &[Scalar], correction| naive::variance(values, correction, real.compute());
        let mean = |values: &[Scalar]| {
            let count = Scalar::new(values.len() as i64).cast(real.compute());
            apply(Op::Divide, &[naive::fold(Op::Add, values, real), count])
        };
        let truth = |values: &[Scalar]| values.iter().filter(|value| value.to()).count();
        let (name, result) = match self.rng.u8(..16) {
            0 if ordered => ("min", both(dtype, &pairwise(Op::Minimum), &|term| term.min(over))),
            1 if ordered => ("max", both(dtype, &pairwise(Op::Maximum), &|term| term.max(over))),
            2 if ordered => {
                ("argmin", both(DType::I64, &|values| naive::extreme(values, Op::Less), &|term| term.argmin(over)))
            }
            3 if ordered => {
                ("argmax", both(DType::I64, &|values| naive::extreme(values, Op::Greater), &|term| term.argmax(over)))
            }
            4 if !dtype.is_complex() => {
                ("var", both(real, &|values| variance(values, 1.0), &|term| term.var(over, 1.0)))
            }
            5 if !dtype.is_complex() => {
                ("std", both(real, &|values| apply(Op::Sqrt, &[variance(values, 0.0)]), &|term| term.std(over, 0.0)))
            }
            6..=7 if !dtype.is_complex() => ("mean", both(real, &mean, &|term| term.mean(over))),
            8 => ("prod", both(sum, &|values| naive::fold(Op::Multiply, values, sum), &|term| term.prod(over, None))),
            9 if self.rng.bool() => {
                ("any", both(DType::Bool, &|values| (truth(values) > 0).into(), &|term| term.any(over)))
            }
            9 => ("all", both(DType::Bool, &|values| (truth(values) == values.len()).into(), &|term| term.all(over))),
            // Subtraction is not associative, so it shows any departure from the tree; the second part is the last element.
            10 if ordered && dtype != DType::Bool => {
                let merge = |a: &[Term], b: &[Term]| Ok(vec![a[0].binary(Op::Subtract, &b[0])?, b[1].clone()]);
                let term = |term: &Term| {
                    let parts = Term::reduce(&[term, &term.cast(DType::F64)?], &[0.into(), 0.into()], over, merge)?;
                    parts[0].cast(DType::F64)?.binary(Op::Add, &parts[1])
                };
                let naive =
                    |all: &[Scalar]| (pairwise(Op::Subtract)(all).to::<f64>() + all[all.len() - 1].to::<f64>()).into();
                ("custom", both(DType::F64, &naive, &term))
            }
            _ => ("sum", both(sum, &|values| naive::fold(Op::Add, values, sum), &|term| term.sum(over, None))),
        };
        (format!("{name} over {axes:?}"), result)
    }

    fn scan(&mut self, x: &Both, axis: usize) -> (String, Both) {
        let (op, dtype) = (choose(&mut self.rng, &[Op::Add, Op::Add, Op::Multiply]), x.naive.dtype.sum());
        let inner: usize = x.naive.shape[axis + 1..].iter().product();
        // The tree of a prefix is its whole power-of-two blocks, joined from the smallest. Each line keeps its own.
        let (mut blocks, mut position) = (vec![Vec::<Scalar>::new(); inner], 0..);
        let naive = Naive::from_fn(&x.naive.shape, dtype, |index| {
            let blocks = &mut blocks[position.next().unwrap() % inner];
            blocks.truncate(index[axis].count_ones() as usize);
            let join = |later, earlier| apply(op, &[earlier, later]);
            let merged = blocks.split_off(blocks.len() - index[axis].trailing_ones() as usize);
            blocks.push(merged.into_iter().rev().fold(x.naive.at(index).cast(dtype).widen(), join));
            blocks.iter().copied().rev().reduce(join).unwrap()
        });
        let scan = if op == Op::Add { Term::cumulative_sum } else { Term::cumulative_prod };
        (format!("running {} on {axis}", op.name()), x.map(naive, |term, _| scan(term, axis as isize, None, false)))
    }

    fn concat(&mut self, x: &Both, axis: usize) -> Both {
        let (mut shape, first) = (x.naive.shape.clone(), x.naive.shape[axis]);
        shape[axis] = self.rng.usize(..=first.min(5));
        let other = self.leaf(&shape, x.naive.dtype);
        shape[axis] += first;
        let naive = Naive::from_fn(&shape, x.naive.dtype, |index| match index[axis].checked_sub(first) {
            None => x.naive.at(index),
            Some(rest) => other.naive.at(&[&index[..axis], &[rest], &index[axis + 1..]].concat()),
        });
        x.map(naive, |term, device| Term::concat(&[term, &other.terms[device]], axis as isize))
    }

    fn take(&mut self, x: &Both, axis: usize) -> (String, Both) {
        let (mut shape, extent) = (x.naive.shape.clone(), x.naive.shape[axis] as i64);
        shape[axis] = data::extent(&mut self.rng, self.most * shape[axis] / x.naive.values.len());
        let mode = choose(&mut self.rng, &[IndexMode::Check, IndexMode::Clip, IndexMode::Wrap]);
        let reach = if mode == IndexMode::Check { extent } else { 2 * extent };
        let indices: Vec<i64> = (0..shape[axis]).map(|_| self.rng.i64(-reach..reach)).collect();
        let place =
            |index: i64| if mode == IndexMode::Clip { index.clamp(0, extent - 1) } else { index.rem_euclid(extent) };
        let naive = x.naive.pick(&shape, |index| index[axis] = place(indices[index[axis]]) as usize);
        let on = |device: usize| Array::from_slice(&indices, &[indices.len()], &self.devices[device]).unwrap().term();
        (format!("take on {axis}, {mode:?}"), x.map(naive, |term, device| term.take(&on(device), axis as isize, mode)))
    }

    /// The product with a new matrix or vector, with a batch of matrices, or with the transpose of `x` itself.
    fn matmul(&mut self, x: &Both) -> (String, Both) {
        let (dtype, last) = (x.naive.dtype, x.naive.shape.len() - 1);
        let (k, rows) = (x.naive.shape[last], x.naive.shape[..last].iter().product::<usize>());
        let most = (self.most / rows.max(k).max(1)).min(8 * self.most / (rows * k).max(1));
        let n = data::extent(&mut self.rng, most);
        let batch = &x.naive.shape[..last.saturating_sub(1)];
        let (what, other) = match self.rng.u8(..8) {
            0 => ("a vector", self.leaf(&[k], dtype)),
            1 if last == 1 && rows <= most => {
                let naive = Naive::from_fn(&[k, rows], dtype, |index| x.naive.at(&[index[1], index[0]]));
                ("its transpose", x.map(naive, |term, _| term.transpose()))
            }
            2..=3 if batch.iter().product::<usize>() * k * n <= self.most => {
                ("a batch", self.leaf(&[batch, &[k, n]].concat(), dtype))
            }
            _ => ("a matrix", self.leaf(&[k, n], dtype)),
        };
        let columns = other.naive.shape[1..].last().copied();
        let shape: Vec<usize> = x.naive.shape[..last].iter().copied().chain(columns).collect();
        let (n, mut position) = (columns.unwrap_or(1), 0..);
        let naive = Naive::from_fn(&shape, dtype, |_| {
            let at = position.next().unwrap();
            let matrix = if other.naive.shape.len() > 2 { at / n / x.naive.shape[last - 1] } else { 0 };
            let (row, column) = (&x.naive.values[at / n * k..], &other.naive.values);
            let step =
                |sum, i: usize| apply(Op::Fma, &[row[i].widen(), column[(matrix * k + i) * n + at % n].widen(), sum]);
            let block = |start: usize| (start..k.min(start + 1024)).fold(Scalar::new(0).cast(dtype.compute()), step);
            naive::fold(Op::Add, &(0..k).step_by(1024).map(block).collect::<Vec<_>>(), dtype.compute())
        });
        // Only 16-bit floats must ask for the one order.
        let exact = matches!(dtype, DType::F16 | DType::BF16);
        (format!("product with {what}"), x.map(naive, |term, device| term.matmul(&other.terms[device], exact, None)))
    }
}
