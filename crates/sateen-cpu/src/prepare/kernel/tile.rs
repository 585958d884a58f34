//! A cursor over the tiles and chunks of a tiling, which finds where a pattern's elements lie in each.

use std::ops::Range;

use smallvec::SmallVec;

use super::footprint::Extents;
use super::pattern::{Form, Pattern};
use super::tiling::Tiling;
use crate::loops::BLOCK;
use crate::loops::copy::{CopyPlan, Dim};

#[inline(never)]
fn distance(indices: &[usize], strides: &[isize]) -> isize {
    indices.iter().zip(strides).map(|(&index, stride)| index as isize * stride).sum()
}

/// The tile, and the chunk of it, that a thread is at.
pub struct Tile<'a> {
    pub tiling: &'a Tiling,
    pub number: usize,
    /// It is kept up to date only if the tiles do not lie along [one axis](Tiling::alike).
    origin: Extents,
    extents: Extents,
    /// The first iteration of level 1, and how many there are.
    pub start: usize,
    pub width: usize,
    /// That iteration's index along each axis of level 1, if there are several.
    indices: Extents,
    /// How far into one of a pattern's [rows](Pattern::rows) the first lane lies. It is `None` if this chunk has less
    /// than a block of some row, or if its rows are not evenly spaced.
    pub phase: Option<usize>,
    /// The lanes of each level, and then the one lane of a uniform value.
    pub lanes: [usize; 4],
    /// For each level, whether no loop runs past the last lane, so that memory can be used in place.
    pub exact: [bool; 3],
    /// For each level, whether it has as many lanes as in the first tile.
    pub whole: [bool; 3],
    /// A number that changes whenever an extent does.
    pub shape: usize,
}

impl<'a> Tile<'a> {
    #[inline(always)]
    pub fn new(tiling: &'a Tiling) -> Tile<'a> {
        let zeros = || match tiling.extents.len() {
            rank @ ..=6 => Extents::from_buf_and_len([0; 6], rank),
            rank => Extents::from_elem(0, rank),
        };
        let (origin, extents) = (zeros(), zeros());
        Tile {
            tiling,
            number: 0,
            origin,
            extents,
            start: 0,
            width: 0,
            indices: Extents::new(),
            phase: Some(0),
            lanes: [1; 4],
            exact: [false; 3],
            whole: [false; 3],
            shape: 0,
        }
    }

    pub fn first(tiling: &'a Tiling) -> Tile<'a> {
        let mut tile = Tile::new(tiling);
        tile.enter(0);
        tile
    }

    /// Moves to the first chunk of a tile.
    #[inline(always)]
    pub fn enter(&mut self, number: usize) {
        if number >= self.tiling.alike || !self.whole[0] {
            return self.find(number);
        }
        self.number = number;
        if self.start > 0 {
            self.enter_chunk(0);
        }
    }

    /// [`Tile::enter`], for a tile that may have another shape than the present one.
    #[inline(never)]
    fn find(&mut self, number: usize) {
        let (tiling, mut rest, mut rows) = (self.tiling, number, 1);
        let (origin, extents) = (&mut self.origin[..], &mut self.extents[..]);
        for (axis, (&count, &whole)) in tiling.counts.iter().zip(&tiling.extents).enumerate().rev() {
            let index;
            (rest, index) = if rest < count { (0, rest) } else { (rest / count, rest % count) };
            let extent = whole.min(tiling.kernel.axes[axis].extent - index * whole);
            self.shape += usize::from(extent != extents[axis]);
            (origin[axis], extents[axis]) = (index * whole, extent);
            rows *= extent;
        }
        (self.number, self.lanes[0]) = (number, rows);
        self.exact[0] = rows.is_multiple_of(BLOCK);
        self.whole[0] = self.lanes[0] == tiling.rows;
        self.enter_chunk(0);
    }

    #[inline]
    pub fn enter_chunk(&mut self, chunk: usize) {
        let tiling = self.tiling;
        self.start = chunk * tiling.chunk;
        let width = tiling.chunk.min(tiling.row - self.start);
        self.shape += usize::from(width != self.width);
        self.width = width;
        if tiling.kernel.axes.get(self.extents.len() + 1).is_some_and(|axis| axis.level == 1) {
            self.find_in_row();
        }
        let whole = self.whole[0] && width == tiling.chunk;
        (self.whole[1], self.whole[2]) = (whole, whole);
        for (level, extent) in [(1, width), (2, tiling.nested)] {
            self.lanes[level] = self.lanes[level - 1] * extent;
            // A reduction reads whole blocks from the start of each row, unless it can pair up all lanes at once.
            self.exact[level] =
                if tiling.across { self.exact[0] } else { self.lanes[level].is_multiple_of(BLOCK) && extent % 2 == 0 };
        }
    }

    /// Sets the `indices` and the `phase`.
    fn find_in_row(&mut self) {
        let (kernel, mut rest) = (&self.tiling.kernel, self.start);
        let axes = &kernel.axes[kernel.axes_of(1)];
        self.indices.resize(axes.len(), 0);
        for (index, axis) in self.indices.iter_mut().zip(axes).rev() {
            (rest, *index) = if rest < axis.extent { (0, rest) } else { (rest / axis.extent, rest % axis.extent) };
        }
        let ([.., rows, row], &[.., number, phase]) = (axes, &self.indices[..]) else { return };
        if self.tiling.staggered {
            self.phase = (phase + self.width <= row.extent).then_some(0);
            return;
        }
        let tail = (phase + self.width - 1) % row.extent + 1;
        let blocks = self.width.min(row.extent - phase).min(tail) >= BLOCK;
        self.phase = (blocks && phase + self.width <= (rows.extent - number) * row.extent).then_some(phase);
    }

    /// The position of the first lane.
    #[inline(always)]
    pub fn position(&self, pattern: &Pattern) -> isize {
        self.row_start(pattern)
            + pattern.along.map_or_else(|| self.within_row(pattern), |stride| self.start as isize * stride)
    }

    #[inline(always)]
    fn row_start(&self, pattern: &Pattern) -> isize {
        pattern.offset
            + if self.tiling.alike > 0 {
                self.number as isize * pattern.next_tile
            } else {
                distance(&self.origin, &pattern.strides)
            }
    }

    #[inline]
    fn within_row(&self, pattern: &Pattern) -> isize {
        distance(&self.indices, &pattern.strides[self.extents.len()..])
    }

    /// Whether a pattern's lanes can be read where they lie: they are dense, and no loop runs past them, or only onto
    /// more of its own.
    #[inline(always)]
    pub fn reads_in_place(&self, pattern: &Pattern) -> bool {
        let within = |end| self.position(pattern) + (self.lanes[pattern.level] + BLOCK) as isize <= end;
        let is_dense = pattern.form == Form::Dense && pattern.seams.is_none();
        is_dense && (self.exact[pattern.level] || pattern.end.is_some_and(within))
    }

    /// The values of `deep`, seen as `[outer][repeats][inner]` over those of `shallow`, which are `[outer][inner]`.
    #[inline]
    pub fn nest(&self, shallow: usize, deep: usize) -> [usize; 3] {
        let repeats = if shallow == 0 { self.width } else { 1 } * if deep == 2 { self.tiling.nested } else { 1 };
        let (outer, inner) = if self.tiling.across { (1, self.lanes[0]) } else { (self.lanes[0], 1) };
        [outer * if shallow == 0 { 1 } else { self.width }, repeats, inner]
    }

    /// The values of a level above 0 as a chain takes them: `[runs][width]`. A run goes along that level, or else across
    /// the rows.
    #[inline]
    pub fn runs(&self, level: usize) -> [usize; 2] {
        let [outer, length, inner] = self.nest(level - 1, level);
        if self.tiling.across { [outer * length, inner] } else { [outer, length] }
    }

    /// The copy that broadcasts the values of `shallow` into those of `deep`.
    pub fn broadcast(&self, shallow: usize, deep: usize) -> CopyPlan {
        let [outer, repeats, inner] = self.nest(shallow, deep);
        let (step, pitch) = (inner as isize, (repeats * inner) as isize);
        CopyPlan::new(&mut [Dim::new(outer, step, pitch), Dim::new(repeats, 0, step), Dim::new(inner, 1, 1)])
    }

    /// The copy that loads or else stores this tile, if the pattern is strided and every whole tile is one box.
    pub fn copy_plan(&self, pattern: &Pattern, load: bool) -> Option<CopyPlan> {
        let mut plan = None;
        if pattern.is_box(self.tiling) {
            self.boxes(pattern, |_, _, dims| {
                dims.iter_mut().filter(|_| !load).for_each(Dim::reverse);
                plan = Some(CopyPlan::new(dims));
            });
        }
        plan
    }

    /// Covers the tile with boxes. `visit` gets the position and the lane of each one's first element, and its axes,
    /// which lead from positions to lanes.
    pub fn boxes(&self, pattern: &Pattern, mut visit: impl FnMut(isize, usize, &mut [Dim])) {
        let kernel = &self.tiling.kernel;
        let [_, repeats, inner] = self.nest(0, pattern.level.max(1));
        let (across, repeats) = (self.tiling.across, if pattern.level == 0 { 1 } else { repeats });
        let pitch = inner * if pattern.level == 2 { self.tiling.nested } else { 1 };
        let (rank, position) = (self.extents.len(), self.row_start(pattern));
        let end = rank + kernel.axes.iter().filter(|axis| axis.level == 1).count();
        let mut emit = |position: isize, done: usize, row: &[Dim]| {
            let mut dims = SmallVec::<[Dim; 8]>::new();
            let add = |dims: &mut SmallVec<_>, axes: Range<usize>, mut lanes: usize| {
                for axis in axes.rev() {
                    let extent = self.extents.get(axis).copied().unwrap_or(kernel.axes[axis].extent);
                    dims.extend((extent > 1).then(|| Dim::new(extent, pattern.strides[axis], lanes as isize)));
                    lanes *= extent;
                }
            };
            add(&mut dims, 0..if across { rank } else { 0 }, 1);
            add(&mut dims, end..if pattern.level == 2 { kernel.axes.len() } else { end }, inner);
            dims.extend_from_slice(row);
            add(&mut dims, 0..if across { 0 } else { rank }, repeats);
            dims.reverse();
            visit(position, done * pitch, &mut dims);
        };
        match pattern.along {
            _ if pattern.level == 0 => return emit(position, 0, &[]),
            Some(stride) => return emit(self.position(pattern), 0, &[Dim::new(self.width, stride, pitch as isize)]),
            None => {}
        }
        // Each box is whole along the inner axes of level 1, as far as it starts at their beginning.
        let mut done = 0;
        while done < self.width {
            let mut row = SmallVec::<[Dim; 6]>::new();
            let (mut rest, mut position, mut covered, mut whole) = (self.start + done, position, 1, true);
            for axis in (rank..end).rev() {
                let (extent, stride) = (kernel.axes[axis].extent, pattern.strides[axis]);
                let index = rest % extent;
                (rest, position) = (rest / extent, position + index as isize * stride);
                if whole {
                    let taken = (extent - index).min((self.width - done) / covered);
                    row.push(Dim::new(taken, stride, (covered * pitch) as isize));
                    (covered, whole) = (covered * taken, taken == extent);
                }
            }
            emit(position, done, &row);
            done += covered;
        }
    }
}
