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

impl<T: Numeric, S: Shape, D: Storage<T, S>> Tensor<T, S, D> {
    /// The product of vectors and matrices, with the bits of `sateen`'s `matmul_exact`.
    ///
    /// It is fastest where the rows of `other` have no gaps, so keep a layer's weights as inputs × outputs.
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
        accumulating!(T, multiply::<_, _, _>(self, other, |position, product| *result.at_mut(position) = product));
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
        if const { SIMD && !B::DENSE }
            && let Some(rows) = self.b.data.strided().with_dense_rows()
        {
            let Multiply { accumulator, a, store, .. } = self;
            return Multiply { accumulator, a, b: &Tensor::wrap(rows), store }.choose_tile(unit);
        }
        self.choose_tile(unit);
    }
}

impl<W: Numeric, T: Numeric, L: Product<R>, R: Shape, A, B, F> Multiply<'_, W, T, L, R, A, B, F>
where
    A: Storage<T, L>,
    B: Storage<T, R>,
    F: FnMut(Position<L::Output>, T),
{
    /// A tile is about eight registers of sums, which is enough to hide the latency of `fma`.
    #[inline(always)]
    fn choose_tile(self, unit: impl Unit) {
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

    #[inline(always)]
    fn tiles<const HEIGHT: usize, const WIDTH: usize>(mut self, unit: impl Unit) {
        for band in 0..L::ROWS / HEIGHT {
            self.band::<HEIGHT, WIDTH>(unit, band * HEIGHT, HEIGHT);
        }
        if const { L::ROWS % HEIGHT != 0 } {
            self.band::<HEIGHT, WIDTH>(unit, L::ROWS / HEIGHT * HEIGHT, L::ROWS % HEIGHT);
        }
    }

    #[inline(always)]
    fn band<const HEIGHT: usize, const WIDTH: usize>(&mut self, unit: impl Unit, top: usize, height: usize) {
        for tile in 0..L::COLUMNS / WIDTH {
            self.tile::<HEIGHT, WIDTH>(unit, [top, tile * WIDTH], [height, WIDTH]);
        }
        if const { L::COLUMNS % WIDTH != 0 } {
            self.tile::<HEIGHT, WIDTH>(unit, [top, L::COLUMNS / WIDTH * WIDTH], [height, L::COLUMNS % WIDTH]);
        }
    }

    /// `height` and `width` are constants once this is inlined, so the sums live in registers.
    #[inline(always)]
    fn tile<const HEIGHT: usize, const WIDTH: usize>(
        &mut self,
        unit: impl Unit,
        [top, left]: [usize; 2],
        [height, width]: [usize; 2],
    ) {
        let zeros = [[W::default(); WIDTH]; HEIGHT];
        let sums = blocks::<L::Inner, PRODUCT_BLOCK, _>(
            #[inline(always)]
            |start, count| {
                let mut sums = zeros;
                if const { !SIMD }
                    && let (Some(a), Some(b)) = (self.a.data.strided().as_slice(), self.b.data.strided().as_slice())
                    && let (a, b) = (&a[top * L::Inner::SIZE + start..][..count], &b[start * L::COLUMNS + left..])
                    && let mut row = [T::default(); WIDTH]
                    && chains(a, b, L::COLUMNS, &mut row[..width])
                {
                    return [row.map(scalar::cast); HEIGHT];
                }
                for k in start..start + count {
                    let b = if R::RANK == 1 { Position::cell(0, k) } else { Position::cell(k, left) }.run(width);
                    for row in 0..height {
                        let a = scalar::cast(self.a.at(Position::cell(top + row, k)));
                        for column in 0..width {
                            sums[row][column] =
                                scalar::on::fma(unit, a, scalar::cast(self.b.at(b(column))), sums[row][column]);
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
