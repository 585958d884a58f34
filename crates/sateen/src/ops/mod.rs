//! The methods that build expressions. Both traits take them from two tables: `sateen_math::operations!` for the
//! elementwise functions, and [`table`] for the rest.

mod closures;
mod order;
mod table;

use order::orderings;
use sateen_engine::Bins;
use sateen_math::{Op, operations, yields};
use table::combinations;

use crate::storage::Writable;
use crate::{AnyElement, Axes, DType, Dyn, DynExpr, Expr, IndexMode, Indices, Key, Operand, Position, Result};
use crate::{Bits, Element, Float, Integer, Numeric, Ordered, Real, Tensor, TensorView};
use crate::{Interpolation, Overlap, Padding};

pub trait Sealed {}

/// The element type that a row of [`table`] gives.
macro_rules! gives {
    (Index) => {
        i64
    };
    (Sum) => {
        <Self::Elem as Element>::Sum
    };
    (RealSum) => {
        <<Self::Elem as Element>::Real as Element>::Sum
    };
    ($other:ident) => {
        yields!($other, Self::Elem)
    };
}

macro_rules! typed_elementwise {
    ($($(#[$doc:meta])* $op:ident $name:ident($first:ident $(, $operand:ident)*): $class:ident -> $yields:ident,
       $details:tt;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("\n\n`", stringify!($first), "` is `self`.")]
        #[inline]
        #[track_caller]
        fn $name(self $(, $operand: impl Operand<'a, Self::Elem>)*) -> Expr<'a, gives!($yields)>
        where
            Self::Elem: $class,
        {
            Expr::apply(Op::$op, [self.expr().term $(, $operand.into_factor().0)*])
        }
    )*};
}

macro_rules! dynamic_elementwise {
    ($($(#[$doc:meta])* $op:ident $name:ident($first:ident $(, $operand:ident)*): $class:ident -> $yields:ident,
       $details:tt;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("\n\n`", stringify!($first), "` is `self`.")]
        #[track_caller]
        fn $name(self $(, $operand: impl Operand<'a, Dyn>)*) -> DynExpr<'a> {
            Expr::apply(Op::$op, [self.expr().term $(, $operand.into_expr().term)*])
        }
    )*};
}

/// One method for a row of [`table`], with operands of `$T`.
macro_rules! combination {
    ($(#[$doc:meta])* $name:ident [$x:ident $(, $operand:ident)*] ($($argument:tt)*) $T:ty => $result:ty,
     [$($bound:tt)*] $body:expr) => {
        $(#[$doc])*
        #[track_caller]
        fn $name(self, $($operand: impl Operand<'a, $T>,)* $($argument)*) -> Expr<'a, $result> $($bound)* {
            let ($x, $($operand),*) = (self.expr(), $($operand.into_expr()),*);
            Expr::build(|| {
                let ($x, $($operand),*) = ($x.term?, $($operand.term?),*);
                $body
            })
        }
    };
}

macro_rules! typed_combinations {
    ($($(#[$doc:meta])* $name:ident $operands:tt $arguments:tt: $class:ident -> $gives:ident = $body:expr;)*) => {$(
        combination!(
            $(#[$doc])* $name $operands $arguments Self::Elem => gives!($gives), [where Self::Elem: $class] $body
        );
    )*};
}

macro_rules! dynamic_combinations {
    ($($(#[$doc:meta])* $name:ident $operands:tt $arguments:tt: $class:ident -> $gives:ident = $body:expr;)*) => {$(
        combination!($(#[$doc])* $name $operands $arguments Dyn => Dyn, [] $body);
    )*};
}

/// The methods of both traits that take or give elements of other types than `$T`.
macro_rules! conversions {
    ($T:ty) => {
        /// The elements as an expression.
        fn expr(self) -> Expr<'a, $T>;

        /// The elements as `U`, rounded once to nearest even. A float becomes an integer by truncating and saturating,
        /// with 0 for NaN, and an integer wraps. A complex number casts to `bool`, but to no other real type.
        #[track_caller]
        fn cast<U: Element>(self) -> Expr<'a, U> {
            Expr::build(|| self.expr().term?.cast(U::DTYPE))
        }

        /// As `cast`, to a dtype that is chosen at run time.
        #[track_caller]
        fn astype(self, dtype: DType) -> DynExpr<'a> {
            Expr::build(|| self.expr().term?.cast(dtype))
        }

        /// `a` where `self` is true or not zero, else `b`. This is NumPy's `where`.
        #[doc(alias = "where")]
        #[track_caller]
        fn select<U: AnyElement>(self, a: impl Operand<'a, U>, b: impl Operand<'a, U>) -> Expr<'a, U> {
            let (a, b) = (a.into_expr(), b.into_expr());
            Expr::build(|| self.expr().term?.select(&a.term?, &b.term?))
        }

        /// The elements that masks, integer positions and slices select, by NumPy's rules: see [`keys!`](crate::keys).
        ///
        /// A mask is computed at once, and its count is waited for, since that decides the shape. A position outside its axis is
        /// an error.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let x = Tensor::<i32>::from_nested([[1, -2], [-3, 4]], &Device::cpu())?;
        /// assert_eq!(x.index([x.less(0)]).to_vec()?, [-2, -3]);
        /// assert_eq!(x.index(keys![x.argmax(0), -1]).to_vec()?, [-2, 4]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[doc(alias = "mask")]
        #[track_caller]
        fn index(self, keys: impl IntoIterator<Item: Into<Key<'a>>>) -> Expr<'a, $T> {
            Expr::build(|| self.expr().term?.index(&Key::list(keys)?))
        }

        /// Repeats each slice along one axis by its own integer count. Their total is waited for at once.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let x = Tensor::<f32>::from_nested([0.5, 1.5, 2.5], &Device::cpu())?;
        /// let counts = Tensor::<u8>::from_nested([2, 0, 1], &Device::cpu())?;
        /// assert_eq!(x.repeat_each(&counts, 0).to_vec()?, [0.5, 0.5, 2.5]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn repeat_each<I: AnyElement>(self, counts: impl Operand<'a, I>, axis: impl Position) -> Expr<'a, $T> {
            Expr::build(|| self.expr().term?.repeat_each(&counts.into_expr().term?, axis.signed()))
        }

        /// The slices at the integer `indices` along one axis, which the axes of `indices` replace.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let table = Tensor::<f32>::from_nested([[0.0, 0.5], [1.0, 1.5], [2.0, 2.5]], &Device::cpu())?;
        /// let rows = Tensor::<i64>::from_nested([-1, 0], &Device::cpu())?;
        /// assert_eq!(table.take(&rows, 0, IndexMode::Check).to_vec()?, [2.0, 2.5, 0.0, 0.5]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn take<I: AnyElement>(
            self,
            indices: impl Operand<'a, I>,
            axis: impl Position,
            mode: IndexMode,
        ) -> Expr<'a, $T> {
            Expr::build(|| self.expr().term?.take(&indices.into_expr().term?, axis.signed(), mode))
        }

        /// For each of the integer `indices`, which have this rank, the element at that position along one axis.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let scores = Tensor::<f32>::from_nested([[0.1, 0.9], [0.7, 0.3]], &Device::cpu())?;
        /// let labels = Tensor::<u8>::from_nested([[1], [0]], &Device::cpu())?;
        /// assert_eq!(scores.take_along_axis(&labels, 1, IndexMode::Check).to_vec()?, [0.9, 0.7]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn take_along_axis<I: AnyElement>(
            self,
            indices: impl Operand<'a, I>,
            axis: impl Position,
            mode: IndexMode,
        ) -> Expr<'a, $T> {
            Expr::build(|| self.expr().term?.take_along_axis(&indices.into_expr().term?, axis.signed(), mode))
        }
    };
}

/// The operations on a reference to a [`Tensor`], a view or an [`Expr`]. Operands broadcast as in NumPy.
///
/// Each builds an expression, except those that take a closure over elements, which run at once. The operators are
/// `+ - * / % & | ^ << >> !` and `-`; `%` is [`remainder`](Ops::remainder), and `/` is for floats alone.
///
/// ```
/// # use sateen::prelude::*;
/// fn root_mean_square<'a, T: Float>(x: impl Ops<'a, Elem = T>) -> Expr<'a, T::Real> {
///     x.abs().square().mean(..).sqrt()
/// }
///
/// let x = Tensor::<f64>::from_nested([1.0, -7.0], &Device::cpu())?;
/// assert_eq!(root_mean_square(&x).item()?, 5.0);
/// assert_eq!(x.less(0.0).select(0.0, &x).to_vec()?, [1.0, 0.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
pub trait Ops<'a>: Sealed + Copy {
    /// The type of the elements.
    type Elem: Element;

    conversions!(Self::Elem);
    operations!(typed_elementwise);
    combinations!(typed_combinations);
    orderings!(Self::Elem, gives!(Sum), i64, f64, [where Self::Elem: Real]);

    /// Multiplies each part of each element by a real factor, with no complex product.
    #[track_caller]
    fn scale(self, factor: impl Operand<'a, gives!(Real)>) -> Expr<'a, Self::Elem>
    where
        Self::Elem: Numeric,
    {
        Expr::apply(Op::Multiply, [self.expr().term, factor.into_expr().term])
    }

    /// Divides each part of each element by a real divisor.
    #[track_caller]
    fn unscale(self, divisor: impl Operand<'a, gives!(Real)>) -> Expr<'a, Self::Elem>
    where
        Self::Elem: Float,
    {
        Expr::apply(Op::Divide, [self.expr().term, divisor.into_expr().term])
    }

    /// The sum of the elements cast to `U`, as a `U`.
    #[track_caller]
    fn sum_as<U: Element>(self, axes: impl Axes) -> Expr<'a, U> {
        Expr::build(|| self.expr().term?.sum(axes.chosen().over(), Some(U::DTYPE)))
    }

    /// The product of the elements cast to `U`, as a `U`.
    #[track_caller]
    fn prod_as<U: Element>(self, axes: impl Axes) -> Expr<'a, U> {
        Expr::build(|| self.expr().term?.prod(axes.chosen().over(), Some(U::DTYPE)))
    }

    /// [`matmul`](Ops::matmul) with a wider result, such as `f32` from `f16` or `i32` from `i8`.
    #[track_caller]
    fn matmul_as<U: Numeric>(self, other: impl Operand<'a, Self::Elem>) -> Expr<'a, U> {
        Expr::build(|| self.expr().term?.matmul(&other.into_expr().term?, false, Some(U::DTYPE)))
    }

    /// The user's own reduction, on any device. For a state of several parts, and the rules, see [`crate::reduce`].
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let flags = Tensor::<u8>::from_nested([1, 4, 5], &Device::cpu())?;
    /// assert_eq!(flags.reduce(.., 0, |a, b| a | b).item()?, 5);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    #[track_caller]
    fn reduce(
        self,
        axes: impl Axes,
        identity: Self::Elem,
        merge: impl FnOnce(Expr<'a, Self::Elem>, Expr<'a, Self::Elem>) -> Expr<'a, Self::Elem>,
    ) -> Expr<'a, Self::Elem> {
        crate::reduce(self.expr(), axes, identity, merge)
    }

    /// Calls a closure on each element, at once and in row-major order. The elements must be on the CPU, and
    /// [`scalar`](crate::scalar) has the functions that give the same bits as expressions.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let x = Tensor::<u32>::from_nested([1, 7, 8], &Device::cpu())?;
    /// assert_eq!(x.map(u32::is_power_of_two)?.to_vec()?, [true, false, true]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    fn map<U: Element>(self, mut function: impl FnMut(Self::Elem) -> U) -> Result<Tensor<U>> {
        let [a] = closures::gather("map", [self.expr().term?])?;
        let a = Tensor::wrap(a);
        closures::collect(&a, a.iter()?.map(&mut function))
    }

    /// As [`map`](Ops::map), for two operands that are broadcast together.
    fn zip_map<B: Element, U: Element>(
        self,
        other: impl Ops<'a, Elem = B>,
        mut function: impl FnMut(Self::Elem, B) -> U,
    ) -> Result<Tensor<U>> {
        let [a, b] = closures::gather("zip_map", [self.expr().term?, other.expr().term?])?;
        let (a, b): (_, Tensor<B>) = (Tensor::wrap(a), Tensor::wrap(b));
        closures::collect(&a, a.iter()?.zip(b.iter()?).map(|(a, b)| function(a, b)))
    }

    /// As [`map`](Ops::map), for three operands that are broadcast together.
    fn zip3_map<B: Element, C: Element, U: Element>(
        self,
        second: impl Ops<'a, Elem = B>,
        third: impl Ops<'a, Elem = C>,
        mut function: impl FnMut(Self::Elem, B, C) -> U,
    ) -> Result<Tensor<U>> {
        let [a, b, c] = closures::gather("zip3_map", [self.expr().term?, second.expr().term?, third.expr().term?])?;
        let (a, b, c): (_, Tensor<B>, Tensor<C>) = (Tensor::wrap(a), Tensor::wrap(b), Tensor::wrap(c));
        closures::collect(&a, a.iter()?.zip(b.iter()?).zip(c.iter()?).map(|((a, b), c)| function(a, b, c)))
    }
}

/// The operations of [`Ops`] for a dtype that is known only at run time. Operands promote as in NumPy 2, and a maths
/// function takes 8-bit integers to `f16`, 16-bit ones to `f32` and wider ones to `f64`.
pub trait DynOps<'a>: Sealed + Copy {
    conversions!(Dyn);
    operations!(dynamic_elementwise);
    combinations!(dynamic_combinations);
    orderings!(Dyn, Dyn, Dyn, Dyn, []);
}

macro_rules! receivers {
    ($([$($generics:tt)*] $typed:ty, $dynamic:ty;)*) => {$(
        impl<'a, T: Element, $($generics)*> Ops<'a> for $typed {
            type Elem = T;

            #[inline]
            fn expr(self) -> Expr<'a, T> {
                self.into_expr()
            }
        }

        impl<'a, $($generics)*> DynOps<'a> for $dynamic {
            fn expr(self) -> DynExpr<'a> {
                self.into_expr()
            }
        }
    )*};
}

receivers! {
    [S: Writable] &'a Tensor<T, S>, &'a Tensor<Dyn, S>;
    [] &TensorView<'a, T>, &TensorView<'a, Dyn>;
    [] &Expr<'a, T>, &Expr<'a, Dyn>;
}

impl<T, S> Sealed for &Tensor<T, S> {}
impl<T> Sealed for &Expr<'_, T> {}
