//! The reductions that users call, and the scans.

use sateen_math::scalar;

use crate::reducer::{Fold, Moments, accumulating, count, reduce, reduce_to};
use crate::shape::{Axes, HasAxis};
use crate::storage::Position;
use crate::{Axis, Element, Numeric, Operand, Ordered, Real, Shape, Storage, StorageMut, Tensor};

/// # Reductions
/// Each takes `..` and gives one value, or takes an [`Axis`] and gives a tensor without it.
/// With [`keepdims`](crate::keepdims), that axis stays.
///
/// ```
/// # use sateen_fixed::prelude::*;
/// let x = Matrix::new([[1.0, 5.0], [3.0, 3.0]]);
/// assert_eq!(x.sum(..), 12.0);
/// assert_eq!(x.mean(Axis::<0>).to_array(), [2.0, 4.0]);
/// assert_eq!(x.argmax(Axis::<1>).to_array(), [1, 0]);
/// ```
impl<T: Element, S: Shape, D: Storage<T, S>> Tensor<T, S, D> {
    /// The sum. Integers and `bool` widen to 64 bits.
    #[inline]
    pub fn sum<X: Axes<S>>(&self, axes: X) -> X::Output<T::Sum> {
        self.sum_as::<T::Sum, X>(axes)
    }

    /// The sum of the elements cast to `U`, as a `U`: `x.sum_as::<i32, _>(..)`.
    #[inline]
    pub fn sum_as<U: Numeric, X: Axes<S>>(&self, _axes: X) -> X::Output<U> {
        let mut result = Tensor::zeros();
        accumulating!(U, sum_to::<X, _, _, _>(&mut result, self, |sum| sum));
        X::output(result)
    }

    /// The product. Integers and `bool` widen to 64 bits.
    #[inline]
    pub fn prod<X: Axes<S>>(&self, _axes: X) -> X::Output<T::Sum> {
        accumulating!(T::Sum, prod::<X, _, _>(self))
    }

    /// The sum divided by the number of elements.
    #[inline]
    pub fn mean<X: Axes<S>>(&self, _axes: X) -> X::Output<T>
    where
        T: Real,
    {
        accumulating!(real T, mean::<X, _, _>(self, |x| x))
    }

    /// The variance, in one pass. Any non-finite element gives NaN.
    #[inline]
    pub fn var<X: Axes<S>>(&self, axes: X) -> X::Output<T>
    where
        T: Real,
    {
        self.var_with(axes, 0.0)
    }

    /// The variance over the number of elements less `correction`, which is 1 for a sample's.
    #[inline]
    pub fn var_with<X: Axes<S>>(&self, _axes: X, correction: f64) -> X::Output<T>
    where
        T: Real,
    {
        accumulating!(real T, moments::<X, _, _>(self, correction, false))
    }

    /// The standard deviation.
    #[inline]
    pub fn std<X: Axes<S>>(&self, axes: X) -> X::Output<T>
    where
        T: Real,
    {
        self.std_with(axes, 0.0)
    }

    /// The square root of [`var_with`](Self::var_with).
    #[inline]
    pub fn std_with<X: Axes<S>>(&self, _axes: X, correction: f64) -> X::Output<T>
    where
        T: Real,
    {
        accumulating!(real T, moments::<X, _, _>(self, correction, true))
    }

    /// The least element. NaN propagates, and −0 is below +0.
    #[inline]
    pub fn min<X: Axes<S>>(&self, _axes: X) -> X::Output<T>
    where
        T: Ordered,
    {
        extreme::<X, _, _, _>(self, |x| x, scalar::minimum)
    }

    /// The greatest element. NaN propagates, and −0 is below +0.
    #[inline]
    pub fn max<X: Axes<S>>(&self, _axes: X) -> X::Output<T>
    where
        T: Ordered,
    {
        extreme::<X, _, _, _>(self, |x| x, scalar::maximum)
    }

    /// The row-major index of the first least element, or of the first NaN.
    #[inline]
    pub fn argmin<X: Axes<S>>(&self, _axes: X) -> X::Output<i64>
    where
        T: Ordered,
    {
        index_of::<X, _, _>(self, scalar::less_equal)
    }

    /// The row-major index of the first greatest element, or of the first NaN.
    #[inline]
    pub fn argmax<X: Axes<S>>(&self, _axes: X) -> X::Output<i64>
    where
        T: Ordered,
    {
        index_of::<X, _, _>(self, scalar::greater_equal)
    }

    /// Whether any element is not zero.
    #[inline]
    pub fn any<X: Axes<S>>(&self, axes: X) -> X::Output<bool> {
        self.map_reduce(axes, false, scalar::cast, |a, b| a | b, |any| any)
    }

    /// Whether every element is not zero.
    #[inline]
    pub fn all<X: Axes<S>>(&self, axes: X) -> X::Output<bool> {
        self.map_reduce(axes, true, scalar::cast, |a, b| a & b, |all| all)
    }

    /// The number of elements that are not zero.
    #[inline]
    pub fn count_nonzero<X: Axes<S>>(&self, axes: X) -> X::Output<i64> {
        self.map_reduce(axes, 0, |x| usize::from(scalar::cast::<T, bool>(x)), |a, b| a + b, |count| count as i64)
    }

    /// The user's own reduction: `merge` must be associative, and `identity` is the result for no elements.
    #[inline]
    pub fn reduce<X: Axes<S>>(&self, axes: X, identity: T, merge: impl Fn(T, T) -> T) -> X::Output<T> {
        self.map_reduce(axes, identity, |x| x, merge, |x| x)
    }

    /// As [`reduce`](Self::reduce), over a state of any type, which `start` makes of each element.
    ///
    /// ```
    /// # use sateen_fixed::prelude::*;
    /// let x = Vector::new([3, 9, 4]);
    /// let spread = x.map_reduce(.., (0, 0), |x| (x, x), |a, b| (a.0.min(b.0), a.1.max(b.1)), |(low, high)| high - low);
    /// assert_eq!(spread, 6);
    /// ```
    #[inline]
    pub fn map_reduce<X: Axes<S>, V: Copy, U: Element>(
        &self,
        axes: X,
        identity: V,
        start: impl Fn(T) -> V,
        merge: impl Fn(V, V) -> V,
        finish: impl Fn(V) -> U,
    ) -> X::Output<U> {
        let mut result = Tensor::zeros();
        result.assign_map_reduce(self, axes, identity, start, merge, finish);
        X::output(result)
    }

    /// Running sums along `axis`. Element i has the bits of the sum of the first i + 1.
    #[inline]
    pub fn cumulative_sum<const I: usize>(&self, axis: Axis<I>) -> Tensor<T::Sum, S>
    where
        S: HasAxis<I>,
    {
        accumulating!(T::Sum, scan::<_, _, _>(self, axis, scalar::add))
    }

    /// Running products along `axis`. Element i has the bits of the product of the first i + 1.
    #[inline]
    pub fn cumulative_prod<const I: usize>(&self, axis: Axis<I>) -> Tensor<T::Sum, S>
    where
        S: HasAxis<I>,
    {
        accumulating!(T::Sum, scan::<_, _, _>(self, axis, scalar::multiply))
    }
}

/// # Reductions into a tensor
/// Each is `self.assign` of the reduction that its name says, with no temporary.
impl<U: Element, K: Shape, E: StorageMut<U, K>> Tensor<U, K, E> {
    /// The [sum](Self::sum_as) of `x` in this tensor's element type.
    #[inline]
    pub fn assign_sum<T: Element, S: Shape, X: Axes<S, Kept = K>>(
        &mut self,
        x: &Tensor<T, S, impl Storage<T, S>>,
        _axes: X,
    ) where
        U: Numeric,
    {
        accumulating!(U, sum_to::<X, _, _, _>(self, x, |sum| sum));
    }

    /// The [mean](Self::mean) of `x`.
    #[inline]
    pub fn assign_mean<S: Shape, X: Axes<S, Kept = K>>(&mut self, x: &Tensor<U, S, impl Storage<U, S>>, _axes: X)
    where
        U: Real,
    {
        accumulating!(real U, sum_to::<X, _, _, _>(self, x, |sum| scalar::divide(sum, count(X::Reduced::SIZE))));
    }

    /// Any other: see [`map_reduce`](Self::map_reduce).
    #[inline]
    pub fn assign_map_reduce<T: Element, S: Shape, X: Axes<S, Kept = K>, V: Copy>(
        &mut self,
        x: &Tensor<T, S, impl Storage<T, S>>,
        _axes: X,
        identity: V,
        start: impl Fn(T) -> V,
        merge: impl Fn(V, V) -> V,
        finish: impl Fn(V) -> U,
    ) {
        let finish = |state: Option<V>| finish(state.unwrap_or(identity));
        reduce_to::<X, _, _, _>(self, x, Fold(|x, _| start(x), merge, finish));
    }
}

/// # Named reductions
/// Each is the composition that its name says, with 16-bit floats widened first.
impl<T: Real, S: Shape, D: Storage<T, S>> Tensor<T, S, D> {
    /// `square`, then `sum`.
    #[inline]
    pub fn sum_squares<X: Axes<S>>(&self, _axes: X) -> X::Output<T> {
        accumulating!(real T, sum::<X, _, _>(self, scalar::square))
    }

    /// `square`, then `mean`.
    #[inline]
    pub fn mean_squares<X: Axes<S>>(&self, _axes: X) -> X::Output<T> {
        accumulating!(real T, mean::<X, _, _>(self, scalar::square))
    }

    /// `abs`, then `sum`.
    #[inline]
    pub fn sum_abs<X: Axes<S>>(&self, _axes: X) -> X::Output<T> {
        accumulating!(real T, sum::<X, _, _>(self, scalar::abs))
    }

    /// `abs`, then `mean`.
    #[inline]
    pub fn mean_abs<X: Axes<S>>(&self, _axes: X) -> X::Output<T> {
        accumulating!(real T, mean::<X, _, _>(self, scalar::abs))
    }

    /// `abs`, then `max`.
    #[inline]
    pub fn max_abs<X: Axes<S>>(&self, _axes: X) -> X::Output<T> {
        extreme::<X, _, _, _>(self, scalar::abs, scalar::maximum)
    }

    /// `abs`, then `min`.
    #[inline]
    pub fn min_abs<X: Axes<S>>(&self, _axes: X) -> X::Output<T> {
        extreme::<X, _, _, _>(self, scalar::abs, scalar::minimum)
    }

    /// `subtract`, `abs`, then `sum`.
    #[inline]
    pub fn sum_abs_diff<X: Axes<S>>(&self, other: impl Operand<T, S>, axes: X) -> X::Output<T> {
        accumulating!(real T, distance::<_, _, _>(self, other, axes))
    }

    /// `isnan`, then `any`.
    #[inline]
    pub fn any_nan<X: Axes<S>>(&self, axes: X) -> X::Output<bool> {
        self.map_reduce(axes, false, scalar::isnan, |a, b| a | b, |any| any)
    }

    /// `isfinite`, then `all`.
    #[inline]
    pub fn all_finite<X: Axes<S>>(&self, axes: X) -> X::Output<bool> {
        self.map_reduce(axes, true, scalar::isfinite, |a, b| a & b, |all| all)
    }

    /// `(self - mean) / (std + epsilon)`, with the statistics taken over `axes`.
    #[inline]
    pub fn standardize<X: Axes<S>>(&self, axes: X, epsilon: f64) -> Tensor<T, S> {
        let (mean, std) = (X::tensor(self.mean(axes)), X::tensor(self.std(axes)) + T::from_f64(epsilon));
        Tensor::generate(D::DENSE, |position| {
            let kept =
                Position::new(position.flat() / (X::STEP * X::Reduced::SIZE) * X::STEP + position.flat() % X::STEP);
            scalar::divide(scalar::subtract(self.at(position), mean.at(kept)), std.at(kept))
        })
    }
}

#[inline(always)]
fn sum<W: Numeric, X: Axes<S>, T: Element, S: Shape>(
    tensor: &Tensor<T, S, impl Storage<T, S>>,
    term: impl Fn(W) -> W,
) -> X::Output<T::Sum> {
    let finish = |sum: Option<W>| scalar::cast(sum.unwrap_or_default());
    reduce::<X, _, _, _>(tensor, Fold(|x, _| term(scalar::cast(x)), scalar::add, finish))
}

/// Writes `finish` of each sum, in `W`, of the elements cast to `U`.
#[inline(always)]
fn sum_to<W: Numeric, X: Axes<S>, T: Element, U: Element, S: Shape>(
    result: &mut Tensor<U, X::Kept, impl StorageMut<U, X::Kept>>,
    tensor: &Tensor<T, S, impl Storage<T, S>>,
    finish: impl Fn(W) -> W,
) {
    let finish = |sum: Option<W>| scalar::cast(finish(sum.unwrap_or_default()));
    reduce_to::<X, _, _, _>(result, tensor, Fold(|x, _| scalar::cast(scalar::cast::<T, U>(x)), scalar::add, finish));
}

#[inline(always)]
fn distance<W: Real, X: Axes<S>, T: Real, S: Shape>(
    a: &Tensor<T, S, impl Storage<T, S>>,
    b: impl Operand<T, S>,
    axes: X,
) -> X::Output<T> {
    let differences = a.zip_map(b, |a, b| scalar::subtract::<W>(scalar::cast(a), scalar::cast(b)));
    X::output(X::tensor(differences.sum_abs(axes)).map(scalar::cast))
}

#[inline(always)]
fn prod<W: Numeric, X: Axes<S>, T: Element, S: Shape>(tensor: &Tensor<T, S, impl Storage<T, S>>) -> X::Output<T::Sum> {
    let finish = |product: Option<W>| scalar::cast(product.unwrap_or(W::from_f64(1.0)));
    reduce::<X, _, _, _>(tensor, Fold(|x, _| scalar::cast(x), scalar::multiply, finish))
}

#[inline(always)]
fn mean<W: Real, X: Axes<S>, T: Real, S: Shape>(
    tensor: &Tensor<T, S, impl Storage<T, S>>,
    term: impl Fn(W) -> W,
) -> X::Output<T> {
    let finish = |sum: Option<W>| scalar::cast(scalar::divide(sum.unwrap_or_default(), count(X::Reduced::SIZE)));
    reduce::<X, _, _, _>(tensor, Fold(|x, _| term(scalar::cast(x)), scalar::add, finish))
}

#[inline(always)]
fn moments<W: Real, X: Axes<S>, T: Real, S: Shape>(
    tensor: &Tensor<T, S, impl Storage<T, S>>,
    correction: f64,
    root: bool,
) -> X::Output<T> {
    let divisor = W::from_f64(scalar::maximum(X::Reduced::SIZE as f64 - correction, 0.0));
    reduce::<X, _, _, _>(tensor, Moments { divisor, root })
}

#[inline(always)]
fn extreme<X: Axes<S>, T: Element, U: Element, S: Shape>(
    tensor: &Tensor<T, S, impl Storage<T, S>>,
    term: impl Fn(T) -> U,
    choose: impl Fn(U, U) -> U,
) -> X::Output<U> {
    const { assert!(X::Reduced::SIZE > 0, "min and max need at least one element") };
    reduce::<X, _, _, _>(tensor, Fold(|x, _| term(x), choose, Option::unwrap_or_default))
}

#[inline(always)]
fn index_of<X: Axes<S>, T: Ordered, S: Shape>(
    tensor: &Tensor<T, S, impl Storage<T, S>>,
    keeps: impl Fn(T, T) -> bool,
) -> X::Output<i64> {
    const { assert!(X::Reduced::SIZE > 0, "argmin and argmax need at least one element") };
    let merge = |a: (T, usize), b: (T, usize)| if keeps(a.0, b.0) | scalar::isnan(a.0) { a } else { b };
    let finish = |best: Option<(T, usize)>| best.unwrap_or_default().1 as i64;
    reduce::<X, _, _, _>(tensor, Fold(|x, index| (x, index), merge, finish))
}

/// Sklansky's scan: at each width, the last state of a block's first half joins every state of its second.
#[inline(always)]
fn scan<W: Numeric, X: Axes<S>, T: Element, S: Shape>(
    tensor: &Tensor<T, S, impl Storage<T, S>>,
    _axis: X,
    merge: impl Fn(W, W) -> W,
) -> Tensor<T::Sum, S> {
    let mut states = tensor.map(scalar::cast::<T, W>);
    for line in states.as_mut_slice().chunks_mut((X::Reduced::SIZE * X::STEP).max(1)) {
        for level in 0..X::Reduced::SIZE.next_power_of_two().ilog2() {
            let half = X::STEP << level;
            for (earlier, later) in line.chunks_mut(2 * half).filter_map(|block| block.split_at_mut_checked(half)) {
                for states in later.chunks_exact_mut(X::STEP) {
                    for (state, &carry) in states.iter_mut().zip(&earlier[half - X::STEP..]) {
                        *state = merge(carry, *state);
                    }
                }
            }
        }
    }
    states.map(scalar::cast)
}
