//! Matrices, and views of them whose bounds are checked.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Bound, Index, IndexMut, Range, RangeBounds};

use crate::number::Number;
use crate::team::{Abandoned, Team, abandon};

/// A part of `0..extent`.
#[inline]
fn within(range: impl RangeBounds<usize>, extent: usize) -> Range<usize> {
    let start = if let Bound::Included(&start) = range.start_bound() { start } else { 0 };
    let end = match range.end_bound() {
        Bound::Included(&last) => last + 1,
        Bound::Excluded(&end) => end,
        Bound::Unbounded => extent,
    };
    assert!(start <= end && end <= extent, "a part lies within its matrix");
    start..end
}

/// Elements to read, with any strides. Each of them is valid, and is written by nobody, for `'a`.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    first: *const T,
    extents: [usize; 2],
    strides: [isize; 2],
    is_conjugated: bool,
    borrow: PhantomData<&'a T>,
}

/// Dense rows to write, which do not overlap. Each element is valid, and is touched by nobody else, for `'a`.
pub struct Part<'a, T> {
    first: *mut T,
    extents: [usize; 2],
    pitch: usize,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: a view stands for a shared reference.
unsafe impl<T: Sync> Send for View<'_, T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for View<'_, T> {}
// SAFETY: a part stands for a mutable reference.
unsafe impl<T: Send> Send for Part<'_, T> {}

impl<'a, T: Number> View<'a, T> {
    /// # Safety
    /// The elements are as the type's description says.
    pub unsafe fn new(first: *const T, extents: [usize; 2], strides: [isize; 2]) -> View<'a, T> {
        View { first, extents, strides, is_conjugated: false, borrow: PhantomData }
    }

    /// A matrix of one row.
    pub fn of_row(row: &'a [T]) -> View<'a, T> {
        // SAFETY: they are the slice's elements.
        unsafe { View::new(row.as_ptr(), [1, row.len()], [0, 1]) }
    }

    pub fn rows(self) -> usize {
        self.extents[0]
    }

    pub fn columns(self) -> usize {
        self.extents[1]
    }

    pub fn strides(self) -> [isize; 2] {
        self.strides
    }

    pub fn is_conjugated(self) -> bool {
        self.is_conjugated
    }

    /// Where an element would lie.
    #[inline(always)]
    pub fn address(self, row: usize, column: usize) -> *const T {
        self.first.wrapping_offset(row as isize * self.strides[0] + column as isize * self.strides[1])
    }

    #[inline(always)]
    pub fn get(self, row: usize, column: usize) -> T {
        assert!(row < self.extents[0] && column < self.extents[1]);
        // SAFETY: it is one of the elements.
        let element = unsafe { *self.address(row, column) };
        if self.is_conjugated { element.conj() } else { element }
    }

    /// A row, of a view whose rows are dense and not conjugated.
    #[inline]
    pub fn row(self, row: usize) -> &'a [T] {
        assert!(row < self.extents[0] && self.strides[1] == 1 && !self.is_conjugated);
        // SAFETY: they are elements of the view.
        unsafe { std::slice::from_raw_parts(self.address(row, 0), self.extents[1]) }
    }

    #[inline]
    pub fn part(self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> View<'a, T> {
        let (rows, columns) = (within(rows, self.extents[0]), within(columns, self.extents[1]));
        View { first: self.address(rows.start, columns.start), extents: [rows.len(), columns.len()], ..self }
    }

    pub fn transpose(self) -> View<'a, T> {
        View { extents: [self.extents[1], self.extents[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    pub fn conj(self) -> View<'a, T> {
        View { is_conjugated: T::PARTS == 2 && !self.is_conjugated, ..self }
    }

    pub fn adjoint(self) -> View<'a, T> {
        self.transpose().conj()
    }

    /// The view with its rows in reverse order.
    pub fn upside_down(self) -> View<'a, T> {
        View { first: self.address(self.rows().max(1) - 1, 0), strides: [-self.strides[0], self.strides[1]], ..self }
    }
}

impl<'a, T: Number> Part<'a, T> {
    /// A slice as dense rows.
    pub fn new(elements: &'a mut [T], [rows, columns]: [usize; 2]) -> Part<'a, T> {
        assert!(rows.checked_mul(columns) == Some(elements.len()));
        Part { first: elements.as_mut_ptr(), extents: [rows, columns], pitch: columns, borrow: PhantomData }
    }

    pub fn rows(&self) -> usize {
        self.extents[0]
    }

    pub fn columns(&self) -> usize {
        self.extents[1]
    }

    /// The elements from one row to the next.
    pub fn pitch(&self) -> usize {
        self.pitch
    }

    /// Where an element would lie.
    #[inline(always)]
    pub fn address(&mut self, row: usize, column: usize) -> *mut T {
        self.first.wrapping_add(row * self.pitch + column)
    }

    #[inline]
    pub fn view(&self) -> View<'_, T> {
        // SAFETY: the part is borrowed meanwhile.
        unsafe { View::new(self.first, self.extents, [self.pitch as isize, 1]) }
    }

    #[inline]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        assert!(row < self.extents[0]);
        // SAFETY: they are elements of the part, which is borrowed meanwhile.
        unsafe { std::slice::from_raw_parts_mut(self.address(row, 0), self.extents[1]) }
    }

    /// Two different rows.
    #[inline]
    pub fn two_rows(&mut self, rows: [usize; 2]) -> [&mut [T]; 2] {
        assert!(rows[0] != rows[1] && rows[0].max(rows[1]) < self.extents[0]);
        // SAFETY: as for one row, and rows do not overlap.
        rows.map(|row| unsafe { std::slice::from_raw_parts_mut(self.address(row, 0), self.extents[1]) })
    }

    #[inline]
    pub fn into_part(mut self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Part<'a, T> {
        let (rows, columns) = (within(rows, self.extents[0]), within(columns, self.extents[1]));
        Part { first: self.address(rows.start, columns.start), extents: [rows.len(), columns.len()], ..self }
    }

    #[inline]
    pub fn part(&mut self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Part<'_, T> {
        Part { ..*self }.into_part(rows, columns)
    }

    /// The rows before this one, and the rest.
    #[inline]
    pub fn split_rows(self, row: usize) -> [Part<'a, T>; 2] {
        [Part { ..self }.into_part(..row, ..), self.into_part(row.., ..)]
    }

    /// The columns before this one, and the rest.
    #[inline]
    pub fn split_columns(self, column: usize) -> [Part<'a, T>; 2] {
        [Part { ..self }.into_part(.., ..column), self.into_part(.., column..)]
    }

    /// Tiles of at most these extents, each column of them from the top down, each with the position of its corner.
    pub fn tiles(self, [height, width]: [usize; 2]) -> Vec<([usize; 2], Part<'a, T>)> {
        let ([rows, columns], mut tiles) = (self.extents, Vec::new());
        for left in (0..columns).step_by(width.max(1)) {
            for top in (0..rows).step_by(height.max(1)) {
                let tile = Part { ..self }.into_part(top..rows.min(top + height), left..columns.min(left + width));
                tiles.push(([top, left], tile));
            }
        }
        tiles
    }

    /// About `count` bands of whole rows, as tiles. Each but the last has a multiple of `unit` rows.
    pub fn bands(self, count: usize, unit: usize) -> Vec<([usize; 2], Part<'a, T>)> {
        let extents = [self.rows().div_ceil(count).next_multiple_of(unit), self.columns()];
        self.tiles(extents)
    }

    pub fn fill(&mut self, value: T) {
        (0..self.rows()).for_each(|row| self.row(row).fill(value));
    }

    /// Calls `write` with each row and its number, on any thread.
    #[inline(never)]
    pub fn each_row(&mut self, team: Team<'_>, write: &(dyn Fn(usize, &mut [T]) + Sync)) {
        match team.for_work(4 * self.rows() * self.columns()).threads() {
            1 => (0..self.rows()).for_each(|row| write(row, self.row(row))),
            threads => team.each(self.part(.., ..).bands(threads, T::LINE), |_, _, ([top, _], mut band)| {
                (0..band.rows()).for_each(|row| write(top + row, band.row(row)))
            }),
        }
    }

    /// Ones on the diagonal, and zeros elsewhere.
    pub fn set_identity(&mut self, team: Team<'_>) {
        self.each_row(team, &|_, row| row.fill(T::ZERO));
        (0..self.rows().min(self.columns())).for_each(|i| self[[i, i]] = T::ONE);
    }

    #[inline(never)]
    pub fn copy_from(&mut self, team: Team<'_>, source: View<'_, T>) {
        assert!(self.extents == source.extents);
        match team.for_work(4 * source.rows() * source.columns()).threads() {
            1 => self.copy_alone(source),
            threads => team.each(self.part(.., ..).bands(threads, T::LINE), |_, _, ([top, _], mut band)| {
                band.copy_alone(source.part(top..top + band.rows(), ..))
            }),
        }
    }

    #[inline(never)]
    fn copy_alone(&mut self, source: View<'_, T>) {
        /// So many rows of each side stay in the cache even at a pitch of 4 KiB.
        const SQUARE: usize = 8;
        let [rows, columns] = self.extents;
        if source.strides[1] == 1 && !source.is_conjugated {
            return (0..rows).for_each(|row| self.row(row).copy_from_slice(source.row(row)));
        }
        let sign = if source.is_conjugated { -T::Real::ONE } else { T::Real::ONE };
        for top in (0..rows).step_by(SQUARE) {
            for left in (0..columns).step_by(SQUARE) {
                let (to, pitch, from) = (self.address(top, left), self.pitch, source.part(top.., left..));
                // SAFETY: each caller below names an element that both matrices have.
                let copy = |row: usize, column: usize| unsafe {
                    let element = *from.address(row, column);
                    *to.add(row * pitch + column) = T::new(element.re(), element.im() * sign);
                };
                for row in 0..SQUARE.min(rows - top) {
                    match columns - left {
                        SQUARE.. => (0..SQUARE).for_each(|column| copy(row, column)),
                        rest => (0..rest).for_each(|column| copy(row, column)),
                    }
                }
            }
        }
    }
}

impl<T: Number> Index<[usize; 2]> for Part<'_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, [row, column]: [usize; 2]) -> &T {
        &self.view().row(row)[column]
    }
}

impl<T: Number> IndexMut<[usize; 2]> for Part<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut T {
        &mut self.row(row)[column]
    }
}

/// A matrix with its own memory. Each row starts a cache line, at a pitch that spreads the rows over the cache.
pub struct Matrix<T> {
    elements: Vec<T>,
    start: usize,
    extents: [usize; 2],
    pitch: usize,
}

impl<T: Number> Matrix<T> {
    /// Abandons the work if there is no memory.
    #[inline(never)]
    pub fn zeros(team: Team<'_>, rows: usize, columns: usize) -> Matrix<T> {
        let lines = columns.div_ceil(T::LINE);
        let pitch = if lines > 1 { (lines + usize::from(lines.is_multiple_of(4))) * T::LINE } else { columns };
        let (mut elements, length) = (Vec::<T>::new(), rows.saturating_mul(pitch).saturating_add(T::LINE));
        if elements.try_reserve_exact(length).is_err() {
            abandon(Abandoned::OutOfMemory)
        }
        let zero = |memory: &mut [MaybeUninit<T>]| memory.fill(MaybeUninit::new(T::ZERO));
        let (memory, team) = (&mut elements.spare_capacity_mut()[..length], team.for_work(2 * length));
        match team.threads() {
            1 => zero(memory),
            threads => team.each(memory.chunks_mut(length.div_ceil(threads)).collect(), |_, _, memory| zero(memory)),
        }
        // SAFETY: so many elements have just been written.
        unsafe { elements.set_len(length) };
        let start = elements.as_ptr().addr().wrapping_neg() % 64 / size_of::<T>();
        Matrix { elements, start, extents: [rows, columns], pitch }
    }

    pub fn copy_of(team: Team<'_>, source: View<'_, T>) -> Matrix<T> {
        let mut copy = Matrix::zeros(team, source.rows(), source.columns());
        copy.all().copy_from(team, source);
        copy
    }

    #[inline]
    pub fn view(&self) -> View<'_, T> {
        // SAFETY: the rows lie within the vector, which is borrowed meanwhile.
        unsafe { View::new(self.elements[self.start..].as_ptr(), self.extents, [self.pitch as isize, 1]) }
    }

    #[inline]
    pub fn all(&mut self) -> Part<'_, T> {
        let first = self.elements[self.start..].as_mut_ptr();
        Part { first, extents: self.extents, pitch: self.pitch, borrow: PhantomData }
    }
}
