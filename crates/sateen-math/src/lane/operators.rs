//! The notation that formulas are written in: operators and methods on a lane.

use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use super::{Binary, Ieee, Int, Lanes, Logic, Number, Rounding, Unary, Word};

/// One value of type `T`, as `M` represents it.
#[derive(Clone, Copy)]
pub struct Lane<M: Lanes, T: Word>(pub M::Of<T>);

/// The result of a comparison.
pub type Mask<M> = Lane<M, bool>;

/// A lane, or a literal that stands for one: `f64` for a float, rounded to `T`; `i64` for an integer, wrapped.
pub trait Operand<M: Lanes, T: Word>: Copy {
    /// The operand as a lane.
    fn lane(self) -> Lane<M, T>;
}

impl<M: Lanes, T: Word> Operand<M, T> for Lane<M, T> {
    #[inline(always)]
    fn lane(self) -> Self {
        self
    }
}

impl<M: Lanes, T: Ieee> Operand<M, T> for f64 {
    #[inline(always)]
    fn lane(self) -> Lane<M, T> {
        Lane::constant(T::of_f64(self))
    }
}

impl<M: Lanes, T: Int> Operand<M, T> for i64 {
    #[inline(always)]
    fn lane(self) -> Lane<M, T> {
        Lane::constant(T::of_i64(self))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident, $class:ident, $name:ident, $compute:expr;)*) => {$(
        impl<M: Lanes, T: $class, R: Operand<M, T>> $trait<R> for Lane<M, T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: R) -> Self {
                Lane(M::binary::<T, T>(Binary::$name, $compute, self.0, other.lane().0))
            }
        }
    )*};
}

operators! {
    Add add, Number, Add, T::add;
    Sub sub, Number, Subtract, T::subtract;
    Mul mul, Number, Multiply, T::multiply;
    Div div, Number, Divide, T::divide;
    BitAnd bitand, Logic, And, T::bitand;
    BitOr bitor, Logic, Or, T::bitor;
    BitXor bitxor, Logic, Xor, T::bitxor;
    Shl shl, Int, ShiftLeft, T::shift_left;
    Shr shr, Int, ShiftRight, T::shift_right;
}

impl<M: Lanes, T: Number> Neg for Lane<M, T> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Lane(M::unary::<T, T>(Unary::Negate, T::negate, self.0))
    }
}

impl<M: Lanes, T: Logic> Not for Lane<M, T> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Lane(M::unary::<T, T>(Unary::Not, T::not, self.0))
    }
}

impl<M: Lanes, T: Word> Lane<M, T> {
    /// A constant of exactly this type.
    #[inline(always)]
    pub fn constant(value: T) -> Self {
        Lane(M::constant(value))
    }
    /// A literal as a lane.
    #[inline(always)]
    pub fn of(value: impl Operand<M, T>) -> Self {
        value.lane()
    }
    /// `table[index % N]`, for `N` a power of two.
    #[inline(always)]
    pub fn lookup<const N: usize>(table: &'static [T; N], index: Lane<M, i32>) -> Self {
        const { assert!(N.is_power_of_two()) };
        Lane(M::lookup(table, index.0))
    }
    /// `self < other`.
    #[inline(always)]
    pub fn lt(self, other: impl Operand<M, T>) -> Mask<M> {
        Lane(M::binary::<T, bool>(Binary::Less, |a, b| a < b, self.0, other.lane().0))
    }
    /// `self <= other`.
    #[inline(always)]
    pub fn le(self, other: impl Operand<M, T>) -> Mask<M> {
        Lane(M::binary::<T, bool>(Binary::LessEqual, |a, b| a <= b, self.0, other.lane().0))
    }
    /// `self > other`.
    #[inline(always)]
    pub fn gt(self, other: impl Operand<M, T>) -> Mask<M> {
        other.lane().lt(self)
    }
    /// `self >= other`.
    #[inline(always)]
    pub fn ge(self, other: impl Operand<M, T>) -> Mask<M> {
        other.lane().le(self)
    }
    /// `self == other`.
    #[inline(always)]
    pub fn eq(self, other: impl Operand<M, T>) -> Mask<M> {
        Lane(M::binary::<T, bool>(Binary::Equal, |a, b| a == b, self.0, other.lane().0))
    }
    /// `self != other`, which holds for NaN.
    #[inline(always)]
    pub fn ne(self, other: impl Operand<M, T>) -> Mask<M> {
        !self.eq(other)
    }
    /// The same bits as another type of the same size.
    #[inline(always)]
    pub fn reinterpret<R: Word>(self) -> Lane<M, R> {
        Lane(M::unary::<T, R>(Unary::Reinterpret, |a| R::from_raw(a.raw()), self.0))
    }
    /// Applies `step` to `state` while `going` holds: see [`Lanes::repeat`].
    #[inline(always)]
    pub fn repeat<const N: usize>(
        state: [Self; N],
        going: impl Fn([Self; N]) -> Mask<M>,
        step: impl Fn([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let last = M::repeat::<T, N>(
            state.map(|lane| lane.0),
            #[inline(always)]
            |state| going(state.map(Lane)).0,
            #[inline(always)]
            |state| step(state.map(Lane)).map(|lane| lane.0),
        );
        last.map(Lane)
    }
}

impl<M: Lanes> Mask<M> {
    /// `a` where the mask holds, else `b`.
    #[inline(always)]
    pub fn select<T: Word>(self, a: impl Operand<M, T>, b: impl Operand<M, T>) -> Lane<M, T> {
        Lane(M::select::<T>(self.0, a.lane().0, b.lane().0))
    }
    /// `rare()` where the mask holds, else `common`: see [`Lanes::rare`].
    #[inline(always)]
    pub fn rare<T: Word, const N: usize>(
        self,
        common: [Lane<M, T>; N],
        rare: impl FnOnce() -> [Lane<M, T>; N],
    ) -> [Lane<M, T>; N] {
        let chosen = M::rare::<T, N>(
            self.0,
            common.map(|lane| lane.0),
            #[inline(always)]
            || rare().map(|lane| lane.0),
        );
        chosen.map(Lane)
    }
}

impl<M: Lanes, T: Number> Lane<M, T> {
    /// The value as another type: see [`Unary::Convert`]. From a float to an integer it does not vectorise on x86,
    /// so a common path takes the integer from the float's bits instead.
    #[inline(always)]
    pub fn convert<R: Number>(self) -> Lane<M, R> {
        Lane(M::unary::<T, R>(Unary::Convert, T::convert, self.0))
    }
}

impl<M: Lanes, T: Int> Lane<M, T> {
    /// The upper half of the full product.
    #[inline(always)]
    pub fn multiply_high(self, other: impl Operand<M, T>) -> Self {
        Lane(M::binary::<T, T>(Binary::MultiplyHigh, T::multiply_high, self.0, other.lane().0))
    }
    /// The number of leading zero bits.
    #[inline(always)]
    pub fn leading_zeros(self) -> Self {
        Lane(M::unary::<T, T>(Unary::LeadingZeros, T::count_leading_zeros, self.0))
    }
}

impl<M: Lanes, T: Ieee> Lane<M, T> {
    /// The magnitude.
    #[inline(always)]
    pub fn abs(self) -> Self {
        Lane(M::unary::<T, T>(Unary::Abs, T::abs, self.0))
    }
    /// `self * b + c`, rounded once.
    #[inline(always)]
    pub fn fma(self, b: impl Operand<M, T>, c: impl Operand<M, T>) -> Self {
        Lane(M::fma::<T>(self.0, b.lane().0, c.lane().0))
    }
    /// `1 / self`, where both are normal or NaN.
    #[inline(always)]
    pub fn normal_reciprocal(self) -> Self {
        Lane(M::unary::<T, T>(Unary::Reciprocal, |a| T::of_f64(1.0).divide(a), self.0))
    }
    /// The square root.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Lane(M::sqrt::<T>(self.0))
    }
    /// A whole number near the value.
    #[inline(always)]
    pub fn round(self, rounding: Rounding) -> Self {
        Lane(M::round::<T>(rounding, self.0))
    }
    /// Whether the value is NaN.
    #[inline(always)]
    pub fn is_nan(self) -> Mask<M> {
        self.ne(self)
    }
    /// The bits, as a signed integer.
    #[inline(always)]
    pub fn to_bits(self) -> Lane<M, T::Bits> {
        self.reinterpret()
    }
    /// The float with these bits.
    #[inline(always)]
    pub fn from_bits(bits: Lane<M, T::Bits>) -> Self {
        bits.reinterpret()
    }
}
