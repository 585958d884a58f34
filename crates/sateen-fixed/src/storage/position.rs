//! The place of one element, known to be within its shape.

use core::marker::PhantomData;

use crate::Shape;
use crate::error::Cause;
use crate::shape::{Fits, product};

/// An element of `S`, both by its row-major index and as (row, column), where the last axis is the columns and all
/// the others the rows. Storage reads whichever is cheaper for it, and the optimiser drops the other.
#[derive(Clone, Copy)]
pub struct Position<S> {
    flat: usize,
    row: usize,
    column: usize,
    shape: PhantomData<S>,
}

impl<S: Shape> Position<S> {
    const ROWS: usize = if let [rows @ .., _] = S::EXTENTS { product(rows) } else { 1 };
    const COLUMNS: usize = if let [.., columns] = S::EXTENTS { *columns } else { 1 };

    /// The element with a row-major index, which the caller has kept in bounds.
    #[inline(always)]
    pub(crate) fn new(flat: usize) -> Self {
        assert!(flat < S::SIZE);
        Position { flat, row: flat / Self::COLUMNS, column: flat % Self::COLUMNS, shape: PhantomData }
    }

    /// The element in a row and a column, which the caller has kept in bounds.
    #[inline(always)]
    pub(crate) fn cell(row: usize, column: usize) -> Self {
        assert!(row < Self::ROWS && column < Self::COLUMNS);
        Position { flat: row * Self::COLUMNS + column, row, column, shape: PhantomData }
    }

    /// The `length` elements from this one on, in row-major order. The bounds are checked here, and so not in the
    /// caller's loop, where a check that the optimiser fails to drop would keep it from vectorising.
    #[inline(always)]
    pub(crate) fn run(self, length: usize) -> impl Fn(usize) -> Self {
        assert!(length <= S::SIZE - self.flat);
        let in_row = length <= Self::COLUMNS - self.column;
        move |step| {
            assert!(step < length);
            let flat = self.flat + step;
            let (row, column) =
                if in_row { (self.row, self.column + step) } else { (flat / Self::COLUMNS, flat % Self::COLUMNS) };
            Position { flat, row, column, shape: PhantomData }
        }
    }

    /// The element at a user's index.
    #[inline(always)]
    pub(crate) fn of(index: S::Index) -> Result<Self, Cause> {
        let mut flat = 0;
        for (&index, &extent) in index.as_ref().iter().zip(S::EXTENTS) {
            if index >= extent {
                return Err(Cause::Index { index, extent });
            }
            flat = flat * extent + index;
        }
        Ok(Position::new(flat))
    }

    /// Visits every position in row-major order: in one loop where the storage is `dense`, else row by row.
    #[inline(always)]
    pub(crate) fn each(dense: bool, mut visit: impl FnMut(Self)) {
        let (rows, columns) = if dense { (1, S::SIZE) } else { (Self::ROWS, Self::COLUMNS) };
        for row in 0..rows {
            for column in 0..columns {
                visit(if dense { Position::new(column) } else { Position::cell(row, column) });
            }
        }
    }

    /// The position within the last axes, or within a shape that has the extent 1 on some axis.
    #[inline(always)]
    pub(crate) fn tail<Tail: Fits<S>>(self) -> Position<Tail> {
        let Position { flat, row, column, .. } = self;
        match Tail::RANK {
            rank if rank == S::RANK && Tail::SIZE != S::SIZE => {
                let (index, extents) = (self.index(), Tail::EXTENTS);
                let along = |axis: usize| if extents[axis] == 1 { 0 } else { index.as_ref()[axis] };
                Position::cell((0..rank - 1).fold(0, |row, axis| row * extents[axis] + along(axis)), along(rank - 1))
            }
            rank if rank == S::RANK => Position { flat, row, column, shape: PhantomData },
            0 => Position::new(0),
            _ => Position::cell(row % Position::<Tail>::ROWS, column),
        }
    }

    #[inline(always)]
    pub(crate) fn flat(self) -> usize {
        self.flat
    }

    /// The index along each axis.
    #[inline(always)]
    pub(crate) fn index(self) -> S::Index {
        let (mut index, mut row) = (S::Index::default(), self.row);
        if let [rows @ .., column] = index.as_mut() {
            *column = self.column;
            for axis in (0..rows.len()).rev() {
                rows[axis] = if axis == 0 { row } else { row % S::EXTENTS[axis] };
                row /= S::EXTENTS[axis];
            }
        }
        index
    }
}
