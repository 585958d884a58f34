//! The table of reductions, scans, products and rearrangements.

/// Calls the macro `$callback` with every row. A row reads:
///
/// ```text
/// name[self and the other operands](the other arguments): Class -> Gives = the engine's term;
/// ```
///
/// `Class` is the trait that typed elements need, and `Gives` is `Same`, `Sum`, `Real`, `RealSum`, `Bool` or `Index`.
macro_rules! combinations {
    ($callback:ident) => {
        $callback! {
            /// The sum, added pairwise in row-major order on every device. Integers and `bool` widen to 64 bits.
            sum[x](axes: impl Axes): Element -> Sum = x.sum(axes.chosen().over(), None);
            /// The product, in the order of the sum. Integers and `bool` widen to 64 bits.
            prod[x](axes: impl Axes): Element -> Sum = x.prod(axes.chosen().over(), None);
            /// The sum divided by the count.
            mean[x](axes: impl Axes): Float -> Same = x.mean(axes.chosen().over());
            /// The mean squared distance from the mean, in one pass. Any element that is not finite gives NaN.
            var[x](axes: impl Axes): Float -> Real = x.var(axes.chosen().over(), 0.0);
            /// The variance with `correction` taken from the count: 1 gives the unbiased estimate.
            var_with[x](axes: impl Axes, correction: f64): Float -> Real = x.var(axes.chosen().over(), correction);
            /// The square root of the variance. Evaluated together with the mean, both take one pass.
            std[x](axes: impl Axes): Float -> Real = x.std(axes.chosen().over(), 0.0);
            /// The standard deviation with `correction` taken from the count.
            std_with[x](axes: impl Axes, correction: f64): Float -> Real = x.std(axes.chosen().over(), correction);
            /// The least element. NaN propagates, and −0 is below +0.
            min[x](axes: impl Axes): Ordered -> Same = x.min(axes.chosen().over());
            /// The greatest element. NaN propagates, and −0 is below +0.
            max[x](axes: impl Axes): Ordered -> Same = x.max(axes.chosen().over());
            /// The row-major position, within the reduced axes, of the first least element or the first NaN.
            argmin[x](axes: impl Axes): Ordered -> Index = x.argmin(axes.chosen().over());
            /// The row-major position, within the reduced axes, of the first greatest element or the first NaN.
            argmax[x](axes: impl Axes): Ordered -> Index = x.argmax(axes.chosen().over());
            /// Whether any element is true, or not zero.
            any[x](axes: impl Axes): Element -> Bool = x.any(axes.chosen().over());
            /// Whether every element is true, or not zero.
            all[x](axes: impl Axes): Element -> Bool = x.all(axes.chosen().over());
            /// The number of elements that are true, or not zero.
            count_nonzero[x](axes: impl Axes): Element -> Index = x.count_nonzero(axes.chosen().over());

            /// The sum of the squared magnitudes. Narrow types are widened before they are squared.
            sum_squares[x](axes: impl Axes): Numeric -> RealSum = x.sum_squares(axes.chosen().over());
            /// The mean of the squared magnitudes.
            mean_squares[x](axes: impl Axes): Float -> Real = x.mean_squares(axes.chosen().over());
            /// The sum of the magnitudes.
            sum_abs[x](axes: impl Axes): Numeric -> RealSum = x.sum_abs(axes.chosen().over());
            /// The mean of the magnitudes.
            mean_abs[x](axes: impl Axes): Float -> Real = x.mean_abs(axes.chosen().over());
            /// The greatest magnitude. Integers widen to 64 bits, so that of −128 is 128.
            max_abs[x](axes: impl Axes): Numeric -> RealSum = x.max_abs(axes.chosen().over());
            /// The least magnitude. Integers widen to 64 bits.
            min_abs[x](axes: impl Axes): Numeric -> RealSum = x.min_abs(axes.chosen().over());
            /// The sum of the distances between `self` and `other`. Unsigned differences do not wrap.
            sum_abs_diff[x, other](axes: impl Axes): Numeric -> RealSum = x.sum_abs_diff(&other, axes.chosen().over());
            /// Whether any element is NaN.
            any_nan[x](axes: impl Axes): Element -> Bool = x.any_nan(axes.chosen().over());
            /// Whether every element is finite.
            all_finite[x](axes: impl Axes): Element -> Bool = x.all_finite(axes.chosen().over());
            /// `(self - mean) / (std + epsilon)`, with the statistics taken over some axes.
            standardize[x](axes: impl Axes, epsilon: f64): Float -> Same = x.standardize(axes.chosen().over(), epsilon);
            /// `(self - mean) / deviation`.
            standardize_by[x, mean, deviation](): Float -> Same = x.standardize_by(&mean, &deviation);

            /// Running sums along one axis: element `i` has the bits of the sum of elements `0..=i`.
            cumulative_sum[x](axis: impl Position): Element -> Sum = x.cumulative_sum(axis.signed(), None, false);
            /// Running products along one axis.
            cumulative_prod[x](axis: impl Position): Element -> Sum = x.cumulative_prod(axis.signed(), None, false);

            /// The matrix product, batched over broadcast leading axes. A vector on the left is a row, and on the right
            /// a column. Its bits are the same on every device, but for `f16` and `bf16` on a GPU.
            matmul[x, other](): Numeric -> Same = x.matmul(&other, false, None);
            /// `matmul`, with the same bits on every device for `f16` and `bf16` too.
            matmul_exact[x, other](): Numeric -> Same = x.matmul(&other, true, None);
            /// The sum along one axis of `conj(self) × other`.
            vecdot[x, other](axis: impl Position): Numeric -> Same = x.vecdot(&other, axis.signed());
            /// Sums the products over pairs of axes. The result has the other axes of `self`, then those of `other`.
            ///
            /// ```
            /// # use sateen::prelude::*;
            /// let (a, b) = (Tensor::<f32>::ones([2, 3, 4], &Device::cpu())?, Tensor::ones([4, 5, 3], &Device::cpu())?);
            /// assert_eq!(a.tensordot(&b, [1, 2], [2, 0]).to_vec()?, [12.0; 2 * 5]);
            /// # Ok::<(), sateen::Error>(())
            /// ```
            tensordot[x, other](axes: impl Indices, other_axes: impl Indices): Numeric -> Same =
                x.tensordot(&other, &axes.list(), &other_axes.list());
            /// The Euclidean norm, which neither overflows nor underflows on the way.
            norm[x](axes: impl Axes): Float -> Real = x.norm(axes.chosen().over());

            /// The nearest multiples of 10^−`decimals`, with ties to even, as NumPy's `round` finds them.
            ///
            /// ```
            /// # use sateen::prelude::*;
            /// let x = Tensor::<f64>::from_nested([0.125, 1250.0], &Device::cpu())?;
            /// assert_eq!(x.round_to(2).to_vec()?, [0.12, 1250.0]);
            /// assert_eq!(x.round_to(-2).to_vec()?, [0.0, 1200.0]);
            /// # Ok::<(), sateen::Error>(())
            /// ```
            round_to[x](decimals: impl Position): Element -> Same = x.round_to(decimals.signed());

            /// Repeats each slice along one axis `count` times.
            repeat[x](count: usize, axis: impl Position): Element -> Same = x.repeat(count, axis.signed());
            /// Repeats the whole along each axis. The shorter of the shape and `counts` is padded with leading ones.
            tile[x](counts: impl AsRef<[usize]>): Element -> Same = x.tile(counts.as_ref());
            /// Shifts the elements along some axes. Those that leave one end enter at the other.
            roll[x](shifts: impl Indices, axes: impl Indices): Element -> Same = x.roll(&shifts.list(), Some(&axes.list()));
            /// Each matrix with zeros above the diagonal that lies `offset` places above the main one.
            tril[x](offset: impl Position): Element -> Same = x.tril(offset.signed());
            /// Each matrix with zeros below the diagonal that lies `offset` places above the main one.
            triu[x](offset: impl Position): Element -> Same = x.triu(offset.signed());
            /// The differences of neighbours along one axis.
            diff[x](axis: impl Position): Numeric -> Same = x.diff(axis.signed(), 1, None, None);
            /// The position at which each of `values` would keep this vector sorted, on one side of its equals.
            ///
            /// ```
            /// # use sateen::prelude::*;
            /// let edges = Tensor::<f32>::from_nested([0.0, 1.0, 2.0], &Device::cpu())?;
            /// assert_eq!(edges.searchsorted(1.0, sateen::Side::Right).item()?, 2);
            /// # Ok::<(), sateen::Error>(())
            /// ```
            searchsorted[x, values](side: $crate::Side): Ordered -> Index = x.searchsorted(&values, side);
        }
    };
}

pub(super) use combinations;
