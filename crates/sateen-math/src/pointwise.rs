//! What a kernel can apply to its values, and how a back end gets at the formula for it.

use core::marker::PhantomData;

use crate::formulas::{complex, narrow, random, real};
use crate::hardware::{Portable, Unit};
use crate::lane::{Lane, Lanes, Pair, Plain, Value, Word};
use crate::{Complex, DType, Op, Scalar, bf16, f16};

/// A formula at fixed compute types. One of fewer than three operands ignores the last ones.
pub trait Formula: 'static {
    /// The number of operands.
    const ARITY: usize;
    /// Its row of the table, if it has one.
    const OP: Option<Op> = None;
    /// The type of the first operand.
    type A: Value;
    /// The type of the second and third operands.
    type B: Value;
    /// The type of the result.
    type R: Value;

    /// Runs the formula on `M`.
    fn apply<M: Lanes>(a: On<M, Self::A>, b: On<M, Self::B>, c: On<M, Self::B>) -> On<M, Self::R>;
}

pub(crate) type On<M, V> = <V as Value>::On<M>;

/// What a back end does with a formula: compile a loop around it, print it, or run it.
pub trait Visitor {
    /// What the visit gives.
    type Output;
    /// Visits the formula `F`.
    fn visit<F: Formula>(self) -> Self::Output;
}

/// What a random draw gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    /// 64 random bits.
    Bits,
    /// An `f32` in [0, 1), a multiple of 2^−24.
    UniformF32,
    /// An `f64` in [0, 1), a multiple of 2^−53.
    UniformF64,
    /// A standard normal `f32`.
    NormalF32,
    /// A standard normal `f64`.
    NormalF64,
}

/// A function of values of the compute dtypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointwise {
    /// A row of the table.
    Op(Op),
    /// Casts to any dtype with one rounding, and gives the result in that dtype's compute dtype.
    Cast(DType),
    /// `(mask, a, b)`: `a` where the mask holds, else `b`.
    Select,
    /// The complex number with a real and an imaginary part.
    Compose,
    /// The product of two floats, but +0 if either is 0, even where the other is infinite or NaN. Derivatives are
    /// chained with it, so that a branch that is not taken cannot spoil them.
    StrongProduct,
    /// Of two real floats: 1 where the first is greater, 0 where it is less, and otherwise ½. It is the slope of `maximum`.
    Above,
    /// The upper half of the product of two `u64`.
    MultiplyHigh,
    /// `fma` in `f32` rounded to odd, so that a cast to 16 bits completes a single rounding.
    FmaOdd,
    /// `nextafter` among the values of `f16` or `bf16`.
    NextAfter(DType),
    /// `(index, draw, seed)`, each a `u64`: the random value at that position.
    Draw(Distribution),
}

/// Declares a formula type from a signature and an expression.
macro_rules! formula {
    ($name:ident $(<$generic:ident: $bound:path>)? for $type:ty,
     $arity:literal ($a:tt: $A:ty, $b:tt, $c:tt: $B:ty) -> $R:ty, $body:expr) => {
        impl $(<$generic: $bound>)? Formula for $name<$type> {
            const ARITY: usize = $arity;
            type A = $A;
            type B = $B;
            type R = $R;
            #[inline(always)]
            fn apply<M: Lanes>($a: On<M, $A>, $b: On<M, $B>, $c: On<M, $B>) -> On<M, $R> {
                $body
            }
        }
    };
}

struct Select<V>(PhantomData<V>);
struct Compose<T>(PhantomData<T>);
struct StrongProduct<T>(PhantomData<T>);
struct Above<T>(PhantomData<T>);
struct MultiplyHigh<T>(PhantomData<T>);
struct FmaOdd<T>(PhantomData<T>);
struct NextAfter<T>(PhantomData<T>);
struct Uniform<T>(PhantomData<T>);
struct Normal<T>(PhantomData<T>);

formula!(Select<V: Value> for V, 3 (mask: bool, a, b: V) -> V, {
    let (a, b) = (V::split::<M>(a), V::split::<M>(b));
    let first = M::select::<V::Part>(mask.0, a[0], b[0]);
    V::join::<M>([first, if V::PARTS == 2 { M::select::<V::Part>(mask.0, a[1], b[1]) } else { first }])
});
formula!(Compose for f32, 2 (re: f32, im, _: f32) -> Complex<f32>, Pair { re, im });
formula!(Compose for f64, 2 (re: f64, im, _: f64) -> Complex<f64>, Pair { re, im });
formula!(StrongProduct for f32, 2 (a: f32, b, _: f32) -> f32, real::strong_product(a, b));
formula!(StrongProduct for f64, 2 (a: f64, b, _: f64) -> f64, real::strong_product(a, b));
formula!(StrongProduct for Complex<f32>, 2 (a: Complex<f32>, b, _: Complex<f32>) -> Complex<f32>, complex::strong_product(a, b));
formula!(StrongProduct for Complex<f64>, 2 (a: Complex<f64>, b, _: Complex<f64>) -> Complex<f64>, complex::strong_product(a, b));
formula!(Above for f32, 2 (a: f32, b, _: f32) -> f32, real::above(a, b));
formula!(Above for f64, 2 (a: f64, b, _: f64) -> f64, real::above(a, b));
formula!(MultiplyHigh for u64, 2 (a: u64, b, _: u64) -> u64, Lane::multiply_high(a, b));
formula!(FmaOdd for f32, 3 (a: f32, b, c: f32) -> f32, narrow::fma_to_odd(a, b, c));
formula!(NextAfter for f16, 2 (a: f32, b, _: f32) -> f32, narrow::nextafter::<M, f16>(a, b));
formula!(NextAfter for bf16, 2 (a: f32, b, _: f32) -> f32, narrow::nextafter::<M, bf16>(a, b));
formula!(Uniform for u64, 3 (index: u64, draw, seed: u64) -> u64, random::bits(index, draw, seed));
formula!(Uniform for f32, 3 (index: u64, draw, seed: u64) -> f32, random::uniform_f32(index, draw, seed));
formula!(Uniform for f64, 3 (index: u64, draw, seed: u64) -> f64, random::uniform_f64(index, draw, seed));
formula!(Normal for f32, 3 (index: u64, draw, seed: u64) -> f32, random::normal(index, draw, seed));
formula!(Normal for f64, 3 (index: u64, draw, seed: u64) -> f64, random::normal(index, draw, seed));

/// Evaluates `$body` with `$V` naming the compute type `$dtype`, or gives `None` for any other dtype.
macro_rules! with_value {
    ($dtype:expr, $V:ident => $body:expr) => {
        with_value!(@arms $dtype, $V, $body, Bool bool, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64,
            Complex64 Complex<f32>, Complex128 Complex<f64>)
    };
    (@arms $dtype:expr, $V:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $(DType::$variant => { type $V = $type; Some($body) })*
            _ => None,
        }
    };
}
pub(crate) use with_value;

impl Pointwise {
    /// The function that computes `op` on values of `dtype`, before they are rounded to a narrow dtype.
    #[inline(always)]
    pub fn of(op: Op, dtype: DType) -> Pointwise {
        match (op, dtype) {
            (Op::Fma, DType::F16 | DType::BF16) => Pointwise::FmaOdd,
            (Op::NextAfter, DType::F16 | DType::BF16) => Pointwise::NextAfter(dtype),
            _ => Pointwise::Op(op),
        }
    }

    /// A rough count of the machine operations on one element.
    pub fn cost(self) -> u32 {
        match self {
            Pointwise::Op(op) => op.cost(),
            Pointwise::Draw(Distribution::NormalF32 | Distribution::NormalF64) => 100,
            Pointwise::Draw(_) => 60,
            Pointwise::FmaOdd | Pointwise::NextAfter(_) => 12,
            Pointwise::StrongProduct | Pointwise::Above => 2,
            _ => 1,
        }
    }

    /// Visits the formula for this function where its *last* operand has the compute dtype `dtype`.
    pub fn dispatch<V: Visitor>(self, dtype: DType, visitor: V) -> Option<V::Output> {
        Some(match (self, dtype) {
            (Pointwise::Op(op), _) => op.dispatch(dtype, visitor)?,
            (Pointwise::Cast(to), _) => crate::cast::dispatch(dtype, to, visitor)?,
            (Pointwise::Select, _) => with_value!(dtype, T => visitor.visit::<Select<T>>())?,
            (Pointwise::Compose, DType::F32) => visitor.visit::<Compose<f32>>(),
            (Pointwise::Compose, DType::F64) => visitor.visit::<Compose<f64>>(),
            (Pointwise::StrongProduct, DType::F32) => visitor.visit::<StrongProduct<f32>>(),
            (Pointwise::StrongProduct, DType::F64) => visitor.visit::<StrongProduct<f64>>(),
            (Pointwise::StrongProduct, DType::Complex64) => visitor.visit::<StrongProduct<Complex<f32>>>(),
            (Pointwise::StrongProduct, DType::Complex128) => visitor.visit::<StrongProduct<Complex<f64>>>(),
            (Pointwise::Above, DType::F32) => visitor.visit::<Above<f32>>(),
            (Pointwise::Above, DType::F64) => visitor.visit::<Above<f64>>(),
            (Pointwise::MultiplyHigh, DType::U64) => visitor.visit::<MultiplyHigh<u64>>(),
            (Pointwise::FmaOdd, DType::F32) => visitor.visit::<FmaOdd<f32>>(),
            (Pointwise::NextAfter(DType::F16), DType::F32) => visitor.visit::<NextAfter<f16>>(),
            (Pointwise::NextAfter(DType::BF16), DType::F32) => visitor.visit::<NextAfter<bf16>>(),
            (Pointwise::Draw(Distribution::Bits), DType::U64) => visitor.visit::<Uniform<u64>>(),
            (Pointwise::Draw(Distribution::UniformF32), DType::U64) => visitor.visit::<Uniform<f32>>(),
            (Pointwise::Draw(Distribution::UniformF64), DType::U64) => visitor.visit::<Uniform<f64>>(),
            (Pointwise::Draw(Distribution::NormalF32), DType::U64) => visitor.visit::<Normal<f32>>(),
            (Pointwise::Draw(Distribution::NormalF64), DType::U64) => visitor.visit::<Normal<f64>>(),
            _ => return None,
        })
    }

    /// The compute dtype of the result, where the last operand has `dtype`.
    pub fn result(self, dtype: DType) -> Option<DType> {
        struct ResultOf;
        impl Visitor for ResultOf {
            type Output = DType;
            fn visit<F: Formula>(self) -> DType {
                <F::R as crate::Element>::DTYPE
            }
        }
        self.dispatch(dtype, ResultOf)
    }

    /// Applies the function to one element of each operand, all of compute dtypes.
    pub fn evaluate(self, operands: &[Scalar]) -> Option<Scalar> {
        fn run<F: Formula>(operands: &[Scalar]) -> Scalar {
            Evaluate(operands).visit::<F>()
        }
        /// Keeps each formula a function of its own.
        struct Address;
        impl Visitor for Address {
            type Output = fn(&[Scalar]) -> Scalar;
            fn visit<F: Formula>(self) -> Self::Output {
                run::<F>
            }
        }
        Some(self.dispatch(operands.last()?.dtype(), Address)?(operands))
    }
}

/// Runs a formula on scalars.
pub(crate) struct Evaluate<'a>(pub &'a [Scalar]);

impl Visitor for Evaluate<'_> {
    type Output = Scalar;

    #[inline(always)]
    fn visit<F: Formula>(self) -> Scalar {
        EvaluateOn(self.0, Portable).visit::<F>()
    }
}

/// Runs a formula on scalars, with a unit's fused multiply-add.
pub(crate) struct EvaluateOn<'a, U>(pub &'a [Scalar], pub U);

impl<U: Unit> Visitor for EvaluateOn<'_, U> {
    type Output = Scalar;

    #[inline(always)]
    fn visit<F: Formula>(self) -> Scalar {
        let last = self.0.len() - 1;
        let (a, b, c) = (self.0[0], self.0[last.min(1)], self.0[last]);
        let result = F::apply::<Plain<U>>(lift::<U, F::A>(a), lift::<U, F::B>(b), lift::<U, F::B>(c));
        let [re, im] = F::R::split::<Plain<U>>(result);
        Scalar::new(<F::R as crate::element::sealed::Sealed>::from_parts([re.raw(), im.raw()]))
    }
}

#[inline(always)]
fn lift<U: Unit, V: Value>(scalar: Scalar) -> On<Plain<U>, V> {
    let [re, im] = scalar.read::<V>().to_parts();
    V::join::<Plain<U>>([V::Part::from_raw(re), V::Part::from_raw(im)])
}
