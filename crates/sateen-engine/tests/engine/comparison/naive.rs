//! An evaluator that is short enough to be plainly right: every operation makes a whole new list, element by element.

use sateen_math::{DType, Op, Scalar};

/// Elements in row-major order.
#[derive(Clone, Debug)]
pub struct Naive {
    pub shape: Vec<usize>,
    pub dtype: DType,
    pub values: Vec<Scalar>,
}

pub fn apply(op: Op, operands: &[Scalar]) -> Scalar {
    Scalar::apply(op, operands).unwrap()
}

/// Combines neighbours, level by level. An odd one out moves up unchanged.
pub fn tree<S: Copy>(mut level: Vec<S>, merge: impl Fn(S, S) -> S) -> S {
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| pair.iter().copied().reduce(&merge).unwrap()).collect();
    }
    level[0]
}

/// The sum or product in the compute dtype.
pub fn fold(op: Op, values: &[Scalar], dtype: DType) -> Scalar {
    match values {
        [] => Scalar::new(op == Op::Multiply).cast(dtype.compute()),
        _ => tree(values.iter().map(|value| value.cast(dtype).widen()).collect(), |a, b| apply(op, &[a, b])),
    }
}

pub fn variance(values: &[Scalar], correction: f64, dtype: DType) -> Scalar {
    let number = |value: f64| Scalar::new(value).cast(dtype);
    let Some(first) = values.first() else { return number(f64::NAN) };
    let start = |value: &Scalar| (1.0, apply(Op::Subtract, &[value.cast(dtype), first.cast(dtype)]), number(0.0));
    let (count, mean, m2) = tree(values.iter().map(start).collect(), |a, b| {
        let (share, delta) = (apply(Op::Divide, &[number(b.0), number(a.0 + b.0)]), apply(Op::Subtract, &[b.1, a.1]));
        let (square, weight) = (apply(Op::Multiply, &[delta, delta]), apply(Op::Multiply, &[number(a.0), share]));
        (
            a.0 + b.0,
            apply(Op::Fma, &[delta, share, a.1]),
            apply(Op::Fma, &[square, weight, apply(Op::Add, &[a.2, b.2])]),
        )
    });
    let m2 = apply(Op::Add, &[m2, apply(Op::Subtract, &[mean, mean])]);
    apply(Op::Divide, &[m2, number((count - correction).max(0.0))])
}

/// The position of the first NaN, or else of the first value that no other `beats`.
pub fn extreme(values: &[Scalar], beats: Op) -> Scalar {
    let nan = values.iter().position(|&value| apply(Op::IsNan, &[value]).to());
    let best = (0..values.len()).reduce(|best, i| if apply(beats, &[values[i], values[best]]).to() { i } else { best });
    Scalar::new(nan.or(best).unwrap() as i64)
}

impl Naive {
    pub fn from_fn(shape: &[usize], dtype: DType, mut element: impl FnMut(&[usize]) -> Scalar) -> Naive {
        let (mut index, mut values) = (vec![0; shape.len()], Vec::new());
        for _ in 0..shape.iter().product() {
            values.push(element(&index).cast(dtype));
            for axis in (0..shape.len()).rev() {
                index[axis] = (index[axis] + 1) % shape[axis];
                if index[axis] != 0 {
                    break;
                }
            }
        }
        Naive { shape: shape.to_vec(), dtype, values }
    }

    /// The element at an index of a shape that this one broadcasts to.
    pub fn at(&self, index: &[usize]) -> Scalar {
        let index = &index[index.len() - self.shape.len()..];
        self.values[index.iter().zip(&self.shape).fold(0, |flat, (&i, &n)| flat * n + if n == 1 { 0 } else { i })]
    }

    /// The elements that `source` picks by editing each index of `shape`.
    pub fn pick(&self, shape: &[usize], source: impl Fn(&mut Vec<usize>)) -> Naive {
        let mut edited = Vec::new();
        Naive::from_fn(shape, self.dtype, |index| {
            index.clone_into(&mut edited);
            source(&mut edited);
            self.at(&edited)
        })
    }

    pub fn permute(&self, axes: &[usize]) -> Naive {
        let shape: Vec<usize> = axes.iter().map(|&axis| self.shape[axis]).collect();
        let inverse: Vec<usize> =
            (0..axes.len()).map(|old| axes.iter().position(|&axis| axis == old).unwrap()).collect();
        self.pick(&shape, |index| *index = inverse.iter().map(|&new| index[new]).collect())
    }

    /// Gives `reduce` the elements behind each result, in row-major order.
    pub fn reduce(&self, axes: &[usize], keepdims: bool, dtype: DType, reduce: impl Fn(&[Scalar]) -> Scalar) -> Naive {
        let (reduced, kept): (Vec<usize>, Vec<usize>) = (0..self.shape.len()).partition(|axis| axes.contains(axis));
        let [count, results] =
            [&reduced, &kept].map(|axes| axes.iter().map(|&axis| self.shape[axis]).product::<usize>());
        let rows = self.permute(&[kept, reduced].concat()).values;
        let extent = |axis| if axes.contains(&axis) { keepdims.then_some(1) } else { Some(self.shape[axis]) };
        let values = (0..results).map(|row| reduce(&rows[row * count..][..count]).cast(dtype)).collect();
        Naive { shape: (0..self.shape.len()).filter_map(extent).collect(), dtype, values }
    }
}

/// Whether two values have the same bits, with all NaNs alike.
pub fn same(a: Scalar, b: Scalar) -> bool {
    let nan = |value| apply(Op::IsNan, &[value]).to::<bool>();
    let part = |part| [a, b].map(|value| apply(part, &[value]));
    a == b
        || (a.dtype() == b.dtype() && [Op::Real, Op::Imag].map(part).iter().all(|&[a, b]| a == b || (nan(a) && nan(b))))
}
