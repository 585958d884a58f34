//! The methods of both traits that sort, count, sum by index, pad and interpolate.

use sateen_engine::Term;

use crate::{Expr, Result};

/// The two expressions of an operation that gives both.
#[track_caller]
pub(super) fn pair<'a, A, B>(terms: Result<(Term, Term)>) -> (Expr<'a, A>, Expr<'a, B>) {
    (Expr::build(|| Ok(terms.clone()?.0)), Expr::build(|| Ok(terms?.1)))
}

/// The methods for elements of `$T`, whose sums are `$Sum`, whose positions and counts are `$Index`, and whose statistics
/// are `$Wide`. Those that take only real floats have the bound `$real`.
macro_rules! orderings {
    ($T:ty, $Sum:ty, $Index:ty, $Wide:ty, [$($real:tt)*]) => {
        /// The `k` largest elements along one axis, from the greatest down, and their positions. NaNs are greatest, and
        /// the first of equals comes first.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let scores = Tensor::<f32>::from_nested([0.2, 0.9, 0.4, 0.9], &Device::best())?;
        /// let (values, positions) = sateen::eval(scores.top_k(3, 0))?;
        /// assert_eq!((values.to_vec()?, positions.to_vec()?), (vec![0.9, 0.9, 0.4], vec![1, 3, 2]));
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn top_k(self, k: usize, axis: impl Position) -> (Expr<'a, $T>, Expr<'a, $Index>) {
            order::pair(self.expr().term.and_then(|x| x.top_k(k, axis.signed(), true)))
        }

        /// As `top_k`, for the smallest elements, from the least up.
        #[track_caller]
        fn bottom_k(self, k: usize, axis: impl Position) -> (Expr<'a, $T>, Expr<'a, $Index>) {
            order::pair(self.expr().term.and_then(|x| x.top_k(k, axis.signed(), false)))
        }

        /// For each of `count` segments, the sum of the slices that the integers `segments` put in it: it has the bits of
        /// `sum` over those slices in their order. `segments` has the leading axes, which one of `count` replaces.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let forces = Tensor::<f32>::from_nested([[1.0, 0.0], [0.5, 2.0], [0.25, 1.0]], &Device::best())?;
        /// let bodies = Tensor::<u8>::from_nested([2, 0, 2], &Device::best())?;
        /// let totals = forces.segment_sum(&bodies, 3, IndexMode::Check);
        /// assert_eq!(totals.to_vec()?, [0.5, 2.0, 0.0, 0.0, 1.25, 1.0]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn segment_sum<I: AnyElement>(
            self,
            segments: impl Operand<'a, I>,
            count: usize,
            mode: IndexMode,
        ) -> Expr<'a, $Sum> {
            Expr::build(|| self.expr().term?.segment_sum(&segments.into_expr().term?, count, mode))
        }

        /// How often each of 0, 1, 2, … is in this vector of integers, for at least `length` of them. It waits for the
        /// device at once, to learn the greatest. For weights, see `segment_sum`.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let labels = Tensor::<u8>::from_nested([2, 0, 2], &Device::best())?;
        /// assert_eq!(labels.bincount(4).to_vec()?, [1, 0, 2, 0]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn bincount(self, length: usize) -> Expr<'a, $Index> {
            Expr::build(|| self.expr().term?.bincount(None, length))
        }

        /// How many elements lie in each of `count` even bins, and the edges of those. They span `range`, or else the
        /// elements. Each bin holds its left edge, and the last its right one too.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let x = Tensor::<f32>::from_nested([0.0, 0.5, 1.0, 2.0, 7.0], &Device::best())?;
        /// let (counts, edges) = x.histogram(2, Some([0.0, 2.0]));
        /// assert_eq!((counts.to_vec()?, edges.to_vec()?), (vec![2, 2], vec![0.0, 1.0, 2.0]));
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn histogram(self, count: usize, range: Option<[f64; 2]>) -> (Expr<'a, $Index>, Expr<'a, $T>) $($real)* {
            order::pair(self.expr().term.and_then(|x| x.histogram(&Bins::Even(count, range), None, false)))
        }

        /// How many elements lie between each two neighbours among the rising `edges`, as in `histogram`.
        #[track_caller]
        fn histogram_between(self, edges: impl Operand<'a, $T>) -> Expr<'a, $Index> {
            Expr::build(|| Ok(self.expr().term?.histogram(&Bins::Edges(edges.into_expr().term?), None, false)?.0))
        }

        /// The middle value, or the mean of the two. It is NaN if any element is, or if there is none.
        #[track_caller]
        fn median(self, axes: impl Axes) -> Expr<'a, $T> $($real)* {
            Expr::build(|| self.expr().term?.median(axes.chosen().over()))
        }

        /// The values below which the shares `q` of the elements lie. The axes of `q` come first in the result.
        ///
        /// ```
        /// # use sateen::{Interpolation, prelude::*};
        /// let x = Tensor::<f64>::from_nested([4.0, 1.0, 2.0], &Device::best())?;
        /// assert_eq!(x.quantile(0.75, .., Interpolation::Linear).item()?, 3.0);
        /// assert_eq!(x.median(..).item()?, 2.0);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn quantile(self, q: impl Operand<'a, $T>, axes: impl Axes, method: Interpolation) -> Expr<'a, $T> $($real)* {
            Expr::build(|| self.expr().term?.quantile(&q.into_expr().term?, axes.chosen().over(), method))
        }

        /// Adds some of the elements again before and after each axis: `widths` has a pair of counts for each.
        ///
        /// ```
        /// # use sateen::{Padding, prelude::*};
        /// let x = Tensor::<i32>::from_nested([1, 2, 3], &Device::best())?;
        /// assert_eq!(x.pad([[2, 1]], Padding::Reflect).to_vec()?, [3, 2, 1, 2, 3, 2]);
        /// assert_eq!(x.pad_with([[0, 2]], 9).to_vec()?, [1, 2, 3, 9, 9]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn pad(self, widths: impl AsRef<[[usize; 2]]>, padding: Padding) -> Expr<'a, $T> {
            Expr::build(|| self.expr().term?.pad(widths.as_ref(), padding))
        }

        /// As `pad`, with one constant, or with constants that broadcast to a pair for each axis.
        #[track_caller]
        fn pad_with(self, widths: impl AsRef<[[usize; 2]]>, values: impl Operand<'a, $T>) -> Expr<'a, $T> {
            Expr::build(|| self.expr().term?.pad_with(widths.as_ref(), &values.into_expr().term?))
        }

        /// The convolution of two vectors.
        ///
        /// ```
        /// # use sateen::{Overlap, prelude::*};
        /// let x = Tensor::<i32>::from_nested([1, 2, 3], &Device::best())?;
        /// let taps = Tensor::<i32>::from_nested([1, -1], &Device::best())?;
        /// assert_eq!(x.convolve(&taps, Overlap::Full).to_vec()?, [1, 1, 1, -3]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn convolve(self, other: impl Operand<'a, $T>, overlap: Overlap) -> Expr<'a, $T> {
            Expr::build(|| self.expr().term?.convolve(&other.into_expr().term?, overlap))
        }

        /// At each of these points, the line through the two rising `knots` beside it and their `values`, computed in
        /// `f64`. Beyond the knots it is the nearest one's value.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let vector = |values| Tensor::<f32>::from_nested(values, &Device::best());
        /// let (knots, values) = (vector([0.0, 1.0, 3.0])?, vector([0.0, 10.0, 0.0])?);
        /// assert_eq!(vector([0.5, 2.5, 9.0])?.interp(&knots, &values).to_vec()?, [5.0, 2.5, 0.0]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        #[track_caller]
        fn interp(self, knots: impl Operand<'a, $T>, values: impl Operand<'a, $T>) -> Expr<'a, $Wide> $($real)* {
            let (knots, values) = (knots.into_expr(), values.into_expr());
            Expr::build(|| self.expr().term?.interp(&knots.term?, &values.term?, [None; 2], None))
        }
    };
}

pub(super) use orderings;
