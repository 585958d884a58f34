//! Registers of real floats, for the loops that keep values in them from one operation to the next.

use std::ops::{Add, Div, Mul, Sub};

use super::span::{Plain, Span, SpanMut};
use super::target::Target;

/// The most lanes of any vector.
pub const MAX_LANES: usize = 16;

/// The operators of one number, or of a register of them.
pub trait Operators: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {}

impl<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>> Operators for T {}

/// A register of `f32` or `f64` lanes. Making one takes a token, so a vector proves that the processor has its
/// instructions. Each operation gives the bits of its formula.
pub trait Vector: Operators + 'static {
    type Target: Target;
    type Element: Plain + From<f32>;
    /// An array of the elements.
    type Lanes: Plain;
    /// As many `f16` as it has lanes. Only `f32` lanes are ever converted to those, or from them.
    type Halves: Plain + Default;
    /// The bytes of an element.
    const SIZE: usize = size_of::<Self::Element>();
    const LANES: usize = size_of::<Self>() / Self::SIZE;

    fn new(s: Self::Target, lanes: Self::Lanes) -> Self;
    fn splat(s: Self::Target, element: Self::Element) -> Self;
    fn lanes(self) -> Self::Lanes;
    /// `self * b + c`, rounded once.
    fn fma(self, b: Self, c: Self) -> Self;
    fn minimum(self, b: Self) -> Self;
    fn sqrt(self) -> Self;
    fn negative(self) -> Self;
    fn abs(self) -> Self;
    /// Each pair of lanes, as a complex number, times i: `[re, im]` becomes `[-im, re]`.
    fn times_i(self) -> Self;
    /// Each pair of lanes as `[re, re]`, and as `[im, im]`.
    fn real_parts(self) -> Self;
    fn imaginary_parts(self) -> Self;
    /// `a` where `self` is above zero, and elsewhere `b`.
    fn where_positive(self, a: Self, b: Self) -> Self;
    /// `self`, but +0 where `test` is zero.
    fn unless_zero(self, test: Self) -> Self;
    /// Whether all the lanes are finite.
    fn is_finite(self) -> bool;
    /// The even lanes of `self` and then `b`, and their odd lanes, both in an order that [`Vector::sorted`] undoes.
    fn unzip(self, b: Self) -> [Self; 2];
    /// If [`Vector::unzip`] keeps to each half of a register: the two halves of `self` side by side, and then those of
    /// `b`. A pair may come in either order.
    fn halves(self, b: Self) -> Option<[Self; 2]>;
    /// Replaces the first `count` lanes, or all if that is fewer, with elements from memory, and reads no others.
    fn with_first(self, count: usize, from: Span<'_>) -> Self;

    #[inline(always)]
    fn sorted(self) -> Self {
        self
    }

    /// The even lanes of `self` and then `b`, and their odd lanes, in an order that [`Vector::regrouped`] undoes. It is the
    /// quickest way to take complex numbers apart.
    #[inline(always)]
    fn evens(self, b: Self) -> Self {
        self.unzip(b)[0]
    }

    #[inline(always)]
    fn odds(self, b: Self) -> Self {
        self.unzip(b)[1]
    }

    /// This costs nothing before an [`unzip`](Vector::unzip) that is free to take any lanes.
    #[inline(always)]
    fn regrouped(self) -> Self {
        self.sorted()
    }

    #[inline(always)]
    fn maximum(self, b: Self) -> Self {
        self.negative().minimum(b.negative()).negative()
    }

    /// 1 where `self > b`, 0 where `self < b`, and otherwise ½. With subnormals, a difference has the sign of that order.
    #[inline(always)]
    fn above(self, s: Self::Target, b: Self) -> Self {
        let otherwise = (b - self).where_positive(Self::constant(s, 0.0), Self::constant(s, 0.5));
        (self - b).where_positive(Self::constant(s, 1.0), otherwise)
    }

    /// The nearest `f16` to each lane.
    #[inline(always)]
    fn narrowed(self) -> Self::Halves {
        Default::default()
    }

    /// Replaces all the lanes.
    #[inline(always)]
    fn with_halves(self, _: Self::Halves) -> Self {
        self
    }

    #[inline(always)]
    fn constant(s: Self::Target, value: f32) -> Self {
        Self::splat(s, value.into())
    }

    #[inline(always)]
    fn first_lane(self) -> Self::Element {
        Span::of(&[self.lanes()]).read()
    }

    #[inline(always)]
    fn read(s: Self::Target, from: Span<'_>) -> Self {
        Self::new(s, from.read())
    }

    /// `N` vectors that lie `stride` bytes apart.
    #[inline(always)]
    fn read_many<const N: usize>(s: Self::Target, from: Span<'_>, stride: usize) -> [Self; N] {
        let (from, mut vectors) = (from.grid([(N, stride as isize)]), [Self::constant(s, 0.0); N]);
        for (number, vector) in vectors.iter_mut().enumerate() {
            *vector = Self::new(s, from.get([number]));
        }
        vectors
    }

    #[inline(always)]
    fn write(self, to: SpanMut<'_>) {
        to.write(self.lanes())
    }

    #[inline(always)]
    fn write_many<const N: usize>(vectors: [Self; N], to: SpanMut<'_>) {
        let to = to.items(N);
        for (number, vector) in vectors.iter().enumerate() {
            to.set([number], vector.lanes());
        }
    }
}

/// Defines a vector from its intrinsics. In the expressions, each operand is a bare register.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! vector {
    (
        $name:ident($register:ty) is [$element:ty; $lanes:literal] on $target:ty:
        $splat:ident $add:ident $subtract:ident $multiply:ident $divide:ident $sqrt:ident;
        |$a:ident, $b:ident| unzip = $unzip:expr, halves = $halves:expr;
        with_first($fill:ident, $count:ident, $from:ident) = $first:expr;
        has_nan($tested:ident) = $has_nan:expr;
        $({ narrowed($wide:ident) = $narrowed:expr; widened($halves16:ident) = $widened:expr; })?
        $($method:ident($this:ident $(, $operand:ident)*) = $body:expr;)*
    ) => {
        #[derive(Clone, Copy)]
        pub struct $name($register);

        vector!(@operators $name: Add add $add, Sub sub $subtract, Mul mul $multiply, Div div $divide);

        // Some of the expressions need no `unsafe`.
        #[allow(unused_unsafe, unused_variables)]
        impl Vector for $name {
            type Target = $target;
            type Element = $element;
            type Lanes = [$element; $lanes];
            type Halves = [u16; $lanes];

            vector! { @methods
                new(_s: $target, lanes: Self::Lanes) -> Self = $name(transmute::<Self::Lanes, $register>(lanes));
                splat(_s: $target, element: $element) -> Self = $name($splat(element));
                lanes(self) -> Self::Lanes = transmute::<$register, Self::Lanes>(self.0);
                sqrt(self) -> Self = $name($sqrt(self.0));
                is_finite(self) -> bool = { let $tested = $subtract(self.0, self.0); !$has_nan };
                unzip(self, b: Self) -> [Self; 2] = { let ($a, $b) = (self.0, b.0); let [x, y] = $unzip; [$name(x), $name(y)] };
                halves(self, b: Self) -> Option<[Self; 2]> = { let ($a, $b) = (self.0, b.0); let [x, y]: [_; 2] = $halves?; Some([$name(x), $name(y)]) };
                with_first(self, count: usize, from: Span<'_>) -> Self = {
                    let ($fill, $count) = (self.0, count.min($lanes));
                    let $from: *const $element = from.pointer_to($count * Self::SIZE).cast();
                    $name($first)
                };
                $(
                    narrowed(self) -> Self::Halves = { let $wide = self.0; $narrowed };
                    with_halves(self, $halves16: Self::Halves) -> Self = $name($widened);
                )?
                $($method(self $(, $operand: Self)*) -> Self = { let $this = self.0; $(let $operand = $operand.0;)* $name($body) };)*
            }
        }
    };
    (@operators $name:ident: $($trait:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$trait for $name {
            type Output = Self;
            vector!(@methods $method(self, b: Self) -> Self = $name($intrinsic(self.0, b.0)););
        }
    )*};
    (@methods $($method:ident $parameters:tt -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $method $parameters -> $result {
            // SAFETY: a token or a vector proves the instructions, and the only memory read is checked in `with_first`.
            unsafe { $body }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use vector;

/// Evaluates `$body`, an `Option`, with `$V` naming the [`Vector`] of `$dtype` in `$isa`, and `$s` its token. It is
/// `None` if there is no such vector. With `tuned` before `$isa`, it is also `None` unless the build is
/// [tuned](crate::isa::TUNED).
macro_rules! with_vector {
    (tuned $($rest:tt)+) => { if $crate::isa::TUNED { with_vector!($($rest)+) } else { None } };
    ($isa:expr, $dtype:expr, $s:ident, $V:ident => $body:expr) => {
        with_vector!(@each $isa, $dtype, $s, $V, $body, "x86_64" F32 x86::F32x16, "x86_64" F64 x86::F64x8,
            "x86_64" F32 x86::F32x8, "x86_64" F64 x86::F64x4, "aarch64" F32 arm::F32x4, "aarch64" F64 arm::F64x2)
    };
    (@each $isa:expr, $dtype:expr, $s:ident, $V:ident, $body:expr, $($arch:literal $float:ident $module:ident::$vector:ident),*) => {
        'chosen: {
            $(
                #[cfg(target_arch = $arch)]
                if $dtype == sateen_math::DType::$float {
                    use $crate::hardware::{target::Target, vector::Vector};
                    type $V = $crate::hardware::$module::$vector;
                    type Token = <$V as Vector>::Target;
                    if const { Token::ISA.is_built() } && let Some($s) = Token::within($isa) {
                        break 'chosen ($body);
                    }
                }
            )*
            None
        }
    };
}
pub(crate) use with_vector;
