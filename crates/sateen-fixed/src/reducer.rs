//! The loop of every reduction: which elements meet, and how their states merge.

use core::marker::PhantomData;

use sateen_math::hardware::{Job, Unit};
use sateen_math::scalar;

use crate::machine::{SIMD, run};
use crate::shape::Axes;
use crate::storage::Position;
use crate::tree::tree;
use crate::{Element, Real, Shape, Storage, StorageMut, Tensor};

/// Calls a function whose first type parameter is the type that `$T` accumulates in: 16-bit floats widen to `f32`.
macro_rules! accumulating {
    ($T:ty, $function:ident::<$($rest:tt),*>($($argument:expr),*)) => {
        if const { matches!(<$T>::DTYPE, sateen_math::DType::Complex32) } {
            $function::<$crate::Complex<f32>, $($rest),*>($($argument),*)
        } else {
            accumulating!(real $T, $function::<$($rest),*>($($argument),*))
        }
    };
    (real $T:ty, $function:ident::<$($rest:tt),*>($($argument:expr),*)) => {
        if const { matches!(<$T>::DTYPE, sateen_math::DType::F16 | sateen_math::DType::BF16) } {
            $function::<f32, $($rest),*>($($argument),*)
        } else {
            $function::<$T, $($rest),*>($($argument),*)
        }
    };
}
pub(crate) use accumulating;

/// What a reduction computes from elements of type `T`.
pub(crate) trait Reducer<T> {
    type State: Copy;
    type Output: Element;
    /// The state of one element, given the first element of its reduction and its own number there.
    fn start(&self, element: T, first: T, index: usize) -> Self::State;
    /// `counts` are the numbers of elements behind the two states.
    fn merge<U: Unit>(&self, unit: U, earlier: Self::State, later: Self::State, counts: [usize; 2]) -> Self::State;
    /// The result for a state, or for no elements.
    fn finish(&self, state: Option<Self::State>) -> Self::Output;
}

/// A reducer made of closures: `start` (of an element and its number), `merge` and `finish`.
pub(crate) struct Fold<Start, Merge, Finish>(pub Start, pub Merge, pub Finish);

impl<T, V: Copy, R: Element, Start, Merge, Finish> Reducer<T> for Fold<Start, Merge, Finish>
where
    Start: Fn(T, usize) -> V,
    Merge: Fn(V, V) -> V,
    Finish: Fn(Option<V>) -> R,
{
    type State = V;
    type Output = R;

    #[inline(always)]
    fn start(&self, element: T, _: T, index: usize) -> V {
        self.0(element, index)
    }

    #[inline(always)]
    fn merge<U: Unit>(&self, _: U, earlier: V, later: V, _: [usize; 2]) -> V {
        self.1(earlier, later)
    }

    #[inline(always)]
    fn finish(&self, state: Option<V>) -> R {
        self.2(state)
    }
}

/// The variance, or its `root`, from a (mean, M2) in `W` that is merged as `sateen_math::reduce` says.
pub(crate) struct Moments<W> {
    pub divisor: W,
    pub root: bool,
}

impl<T: Real, W: Real> Reducer<T> for Moments<W> {
    type State = (W, W);
    type Output = T;

    #[inline(always)]
    fn start(&self, element: T, first: T, _: usize) -> (W, W) {
        (scalar::subtract(scalar::cast(element), scalar::cast(first)), W::default())
    }

    #[inline(always)]
    fn merge<U: Unit>(&self, unit: U, earlier: (W, W), later: (W, W), [a, b]: [usize; 2]) -> (W, W) {
        // Equal counts, which nearly all are, give exactly this quotient.
        let share = if a == b { W::from_f64(0.5) } else { scalar::divide(count(b), count(a + b)) };
        let delta = scalar::subtract(later.0, earlier.0);
        let (square, weight) = (scalar::multiply(delta, delta), scalar::multiply(count(a), share));
        let within = scalar::add(earlier.1, later.1);
        (scalar::on::fma(unit, delta, share, earlier.0), scalar::on::fma(unit, square, weight, within))
    }

    #[inline(always)]
    fn finish(&self, state: Option<(W, W)>) -> T {
        let (mean, m2) = state.unwrap_or_default();
        let variance = scalar::divide(scalar::add(m2, scalar::subtract(mean, mean)), self.divisor);
        scalar::cast(if self.root { scalar::sqrt(variance) } else { variance })
    }
}

/// A number of elements as a float, without 64-bit arithmetic on a 32-bit target.
#[inline(always)]
pub(crate) fn count<W: Element>(count: usize) -> W {
    if usize::BITS <= 32 { scalar::cast(count as u32) } else { scalar::cast(count as i64) }
}

/// Reduces `tensor` over the axes `X`.
#[inline(always)]
pub(crate) fn reduce<X: Axes<S>, T: Element, S: Shape, R: Reducer<T>>(
    tensor: &Tensor<T, S, impl Storage<T, S>>,
    reducer: R,
) -> X::Output<R::Output> {
    let mut result = Tensor::zeros();
    reduce_to::<X, _, _, _>(&mut result, tensor, reducer);
    X::output(result)
}

/// The same, into an existing tensor.
#[inline(always)]
pub(crate) fn reduce_to<X: Axes<S>, T: Element, S: Shape, R: Reducer<T>>(
    result: &mut Tensor<R::Output, X::Kept, impl StorageMut<R::Output, X::Kept>>,
    tensor: &Tensor<T, S, impl Storage<T, S>>,
    reducer: R,
) {
    let store = |flat, value| *result.at_mut(Position::new(flat)) = value;
    run(S::SIZE, Reduction { axes: PhantomData::<X>, tensor, reducer, store })
}

struct Reduction<'a, X, T: Element, S: Shape, D, R, F> {
    axes: PhantomData<X>,
    tensor: &'a Tensor<T, S, D>,
    reducer: R,
    /// Takes each result, with its row-major index.
    store: F,
}

impl<X: Axes<S>, T: Element, S: Shape, D: Storage<T, S>, R: Reducer<T>, F: FnMut(usize, R::Output)> Job
    for Reduction<'_, X, T, S, D, R, F>
{
    type Output = ();

    #[inline(always)]
    fn run<U: Unit>(self, unit: U) {
        if const { !SIMD } {
            self.lines::<1, 8>(unit)
        } else if const { X::STEP < 8 } {
            self.lines::<1, 32>(unit)
        } else {
            self.lines::<8, 4>(unit)
        }
    }
}

impl<X: Axes<S>, T: Element, S: Shape, D: Storage<T, S>, R: Reducer<T>, F: FnMut(usize, R::Output)>
    Reduction<'_, X, T, S, D, R, F>
{
    /// Computes `LANES` neighbouring results at a time. The last group overlaps the one before it.
    #[inline(always)]
    fn lines<const LANES: usize, const BLOCK: usize>(mut self, unit: impl Unit) {
        for outer in 0..X::Kept::SIZE / X::STEP.max(1) {
            for group in 0..X::STEP.div_ceil(LANES) {
                let inner = (group * LANES).min(X::STEP - LANES);
                let first = outer * X::Reduced::SIZE * X::STEP + inner;
                let elements = |index: usize| Position::new(first + index * X::STEP).run(LANES);
                let states = tree::<X::Reduced, BLOCK, [R::State; LANES]>(
                    #[inline(always)]
                    |index| {
                        let (own, firsts) = (elements(index), elements(0));
                        let start =
                            |lane| self.reducer.start(self.tensor.at(own(lane)), self.tensor.at(firsts(lane)), index);
                        let mut states = [start(0); LANES];
                        for lane in 0..LANES {
                            states[lane] = start(lane);
                        }
                        states
                    },
                    #[inline(always)]
                    |mut earlier, later, counts| {
                        for lane in 0..LANES {
                            earlier[lane] = self.reducer.merge(unit, earlier[lane], later[lane], counts);
                        }
                        earlier
                    },
                );
                for lane in 0..LANES {
                    (self.store)(
                        outer * X::STEP + inner + lane,
                        self.reducer.finish(states.as_ref().map(|states| states[lane])),
                    );
                }
            }
        }
    }
}
