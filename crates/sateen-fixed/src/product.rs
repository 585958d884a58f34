//! The matrix product, in `matmul_exact`'s order.

use core::marker::PhantomData;

use sateen_math::hardware::{Job, Unit, chains};
use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_math::scalar;

use crate::machine::{SIMD, run};
use crate::reducer::accumulating;
use crate::shape::Product;
use crate::storage::Position;
use crate::tree::blocks;
use crate::{Numeric, Shape, Storage, StorageMut, Tensor};

/// The most bytes of the right operand that are copied to the stack.
const MAX_PANEL: usize = if SIMD { 128 << 10 } else { 8 << 10 };

impl<T: Numeric, S: Shape, D: Storage<T, S>> Tensor<T, S, D> {
    /// The product of vectors and matrices, with the bits of `sateen`'s `matmul_exact`.
    ///
    /// It is fastest where the rows of `other` have no gaps, so keep a layer's weights as inputs × outputs. Any other view,
    /// such as a transpose, is copied to the stack a few columns at a time.
    ///
    /// ```
    /// # use sateen_fixed::prelude::*;
    /// let m = Matrix::new([[1.0, 2.0], [3.0, 4.0]]);
    /// assert_eq!(m.matmul(&m.t()).to_array(), [[5.0, 11.0], [11.0, 25.0]]);
    /// assert_eq!(Vector::new([1.0, -1.0]).matmul(&m).to_array(), [-2.0, -2.0]);
    /// ```
    #[inline]
    pub fn matmul<R: Shape>(&self, other: &Tensor<T, R, impl Storage<T, R>>) -> Tensor<T, S::Output>
    where
        S: Product<R>,
    {
        let mut result = Tensor::<T, S::Output>::zeros();
        result.assign_matmul(self, other);
        result
    }

    /// [`matmul`](Self::matmul), under the name that has these bits in `sateen`.
    #[inline]
    pub fn matmul_exact<R: Shape>(&self, other: &Tensor<T, R, impl Storage<T, R>>) -> Tensor<T, S::Output>
    where
        S: Product<R>,
    {
        self.matmul(other)
    }
}

impl<T: Numeric, S: Shape, D: StorageMut<T, S>> Tensor<T, S, D> {
    /// `self.assign(a.matmul(b))`, with no temporary.
    #[inline]
    pub fn assign_matmul<L: Product<R, Output = S>, R: Shape>(
        &mut self,
        a: &Tensor<T, L, impl Storage<T, L>>,
        b: &Tensor<T, R, impl Storage<T, R>>,
    ) {
        accumulating!(T, multiply::<_, _, _>(a, b, |position, product| *self.at_mut(position) = product));
    }

    /// `self += a.matmul(b)`, with the same bits and no temporary.
    #[inline]
    pub fn add_matmul<L: Product<R, Output = S>, R: Shape>(
        &mut self,
        a: &Tensor<T, L, impl Storage<T, L>>,
        b: &Tensor<T, R, impl Storage<T, R>>,
    ) {
        let add = |position, product| *self.at_mut(position) = scalar::add(self.at(position), product);
        accumulating!(T, multiply::<_, _, _>(a, b, add));
    }
}

/// Hands each element of `a` × `b`, accumulated in `W`, to `store`.
#[inline(always)]
fn multiply<W: Numeric, T: Numeric, L: Product<R>, R: Shape>(
    a: &Tensor<T, L, impl Storage<T, L>>,
    b: &Tensor<T, R, impl Storage<T, R>>,
    store: impl FnMut(Position<L::Output>, T),
) {
    run(L::SIZE * L::COLUMNS * 2, Multiply { accumulator: PhantomData::<W>, a, b, store });
}

struct Multiply<'a, W, T: Numeric, L: Shape, R: Shape, A, B, F> {
    accumulator: PhantomData<W>,
    a: &'a Tensor<T, L, A>,
    b: &'a Tensor<T, R, B>,
    store: F,
}

impl<W: Numeric, T: Numeric, L: Product<R>, R: Shape, A, B, F> Job for Multiply<'_, W, T, L, R, A, B, F>
where
    A: Storage<T, L>,
    B: Storage<T, R>,
    F: FnMut(Position<L::Output>, T),
{
    type Output = ();

    #[inline(always)]
    fn run<U: Unit>(self, unit: U) {
        // A tile is about eight registers of sums, which is enough to hide the latency of `fma`.
        if const { !SIMD } {
            self.tiles::<1, 8>(unit);
        } else if const { L::COLUMNS <= 8 } {
            self.tiles::<8, 8>(unit);
        } else if const { L::ROWS >= 4 && size_of::<W>() <= 4 } {
            self.tiles::<4, 16>(unit);
        } else if const { L::ROWS >= 4 } {
            self.tiles::<4, 8>(unit);
        } else if const { size_of::<W>() <= 4 } {
            self.tiles::<1, 64>(unit);
        } else {
            self.tiles::<1, 32>(unit);
        }
    }
}

impl<W: Numeric, T: Numeric, L: Product<R>, R: Shape, A, B, F> Multiply<'_, W, T, L, R, A, B, F>
where
    A: Storage<T, L>,
    B: Storage<T, R>,
    F: FnMut(Position<L::Output>, T),
{
    #[inline(always)]
    fn tiles<const HEIGHT: usize, const WIDTH: usize>(mut self, unit: impl Unit) {
        let (b, view) = (self.b, self.b.data.strided());
        if const { B::DENSE } {
            self.directly::<HEIGHT, WIDTH>(unit, b);
        } else if let Some(rows) = view.with_dense_rows().filter(|_| SIMD || view.as_slice().is_some()) {
            // The loop of a microcontroller needs the whole of `b` as one slice.
            self.directly::<HEIGHT, WIDTH>(unit, &Tensor::wrap(rows));
        } else if const { R::RANK == 2 && <L::Panel<WIDTH>>::SIZE * size_of::<T>() <= MAX_PANEL } {
            self.by_panels::<HEIGHT, WIDTH>(unit);
        } else {
            self.directly::<HEIGHT, WIDTH>(unit, b);
        }
    }

    /// Reads `b`, which is the right operand, where it lies.
    #[inline(always)]
    fn directly<const HEIGHT: usize, const WIDTH: usize>(
        &mut self,
        unit: impl Unit,
        b: &Tensor<T, R, impl Storage<T, R>>,
    ) {
        for left in (0..L::COLUMNS / WIDTH).map(|tile| tile * WIDTH) {
            self.columns::<HEIGHT, WIDTH, R>(unit, (b, left), left, WIDTH);
        }
        if const { L::COLUMNS % WIDTH != 0 } {
            let left = L::COLUMNS / WIDTH * WIDTH;
            self.columns::<HEIGHT, WIDTH, R>(unit, (b, left), left, L::COLUMNS % WIDTH);
        }
    }

    /// Copies `WIDTH` columns of the right operand at a time to a dense panel.
    #[inline(always)]
    fn by_panels<const HEIGHT: usize, const WIDTH: usize>(&mut self, unit: impl Unit) {
        let mut panel = Tensor::<T, L::Panel<WIDTH>>::zeros();
        for left in (0..L::COLUMNS / WIDTH).map(|tile| tile * WIDTH) {
            self.pack::<WIDTH>(&mut panel, left, WIDTH);
            self.columns::<HEIGHT, WIDTH, _>(unit, (&panel, 0), left, WIDTH);
        }
        if const { L::COLUMNS % WIDTH != 0 } {
            let (left, width) = (L::COLUMNS / WIDTH * WIDTH, L::COLUMNS % WIDTH);
            self.pack::<WIDTH>(&mut panel, left, width);
            self.columns::<HEIGHT, WIDTH, _>(unit, (&panel, 0), left, width);
        }
    }

    #[inline(always)]
    fn pack<const WIDTH: usize>(&self, panel: &mut Tensor<T, L::Panel<WIDTH>>, left: usize, width: usize) {
        for k in 0..L::Inner::SIZE {
            let (from, to) = (Position::cell(k, left).run(width), Position::cell(k, 0).run(width));
            for column in 0..width {
                *panel.at_mut(to(column)) = self.b.at(from(column));
            }
        }
    }

    /// The `width` columns of the result from `left` on. `b` is a tensor that has the right operand's, and where they start.
    #[inline(always)]
    fn columns<const HEIGHT: usize, const WIDTH: usize, P: Shape>(
        &mut self,
        unit: impl Unit,
        b: (&Tensor<T, P, impl Storage<T, P>>, usize),
        left: usize,
        width: usize,
    ) {
        for band in 0..L::ROWS / HEIGHT {
            self.tile::<HEIGHT, WIDTH, P>(unit, b, [band * HEIGHT, left], [HEIGHT, width]);
        }
        if const { L::ROWS % HEIGHT != 0 } {
            self.tile::<HEIGHT, WIDTH, P>(unit, b, [L::ROWS / HEIGHT * HEIGHT, left], [L::ROWS % HEIGHT, width]);
        }
    }

    /// `height` and `width` are constants once this is inlined, so the sums live in registers.
    #[inline(always)]
    fn tile<const HEIGHT: usize, const WIDTH: usize, P: Shape>(
        &mut self,
        unit: impl Unit,
        (b, first): (&Tensor<T, P, impl Storage<T, P>>, usize),
        [top, left]: [usize; 2],
        [height, width]: [usize; 2],
    ) {
        let pitch = if let [_, columns] = P::EXTENTS { *columns } else { 1 };
        let zeros = [[W::default(); WIDTH]; HEIGHT];
        let sums = blocks::<L::Inner, PRODUCT_BLOCK, _>(
            #[inline(always)]
            |start, count| {
                let mut sums = zeros;
                if const { !SIMD }
                    && let (Some(a), Some(b)) = (self.a.data.strided().as_slice(), b.data.strided().as_slice())
                    && let (a, b) = (&a[top * L::Inner::SIZE + start..][..count], &b[start * pitch + first..])
                    && let mut row = [T::default(); WIDTH]
                    && chains(a, b, pitch, &mut row[..width])
                {
                    return [row.map(scalar::cast); HEIGHT];
                }
                for k in start..start + count {
                    let terms = if P::RANK == 1 { Position::cell(0, k) } else { Position::cell(k, first) }.run(width);
                    for row in 0..height {
                        let a = scalar::cast(self.a.at(Position::cell(top + row, k)));
                        for column in 0..width {
                            sums[row][column] =
                                scalar::on::fma(unit, a, scalar::cast(b.at(terms(column))), sums[row][column]);
                        }
                    }
                }
                sums
            },
            &|mut earlier: [[W; WIDTH]; HEIGHT], later: [[W; WIDTH]; HEIGHT], _| {
                for (sum, &later) in earlier.as_flattened_mut().iter_mut().zip(later.as_flattened()) {
                    *sum = scalar::add(*sum, later);
                }
                earlier
            },
        );
        let sums = sums.unwrap_or(zeros);
        for row in 0..height {
            for column in 0..width {
                (self.store)(Position::new((top + row) * L::COLUMNS + left + column), scalar::cast(sums[row][column]));
            }
        }
    }
}
