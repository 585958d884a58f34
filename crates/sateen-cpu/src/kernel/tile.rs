//! Where a tile lies, and how an access walks through it.

use std::ops::Range;

use smallvec::SmallVec;

use super::step::MIN_ROW;
use super::tiling::{Extents, Tiling};
use crate::loops::BLOCK;
use crate::loops::copy::{Route, Side};

/// How an access's elements lie within every tile.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// All lanes are one element.
    Uniform,
    /// The lanes are consecutive elements.
    Dense,
    Strided,
}

/// An access at one level of a tiling.
#[derive(Clone)]
pub struct Walk {
    offset: isize,
    strides: SmallVec<[isize; 6]>,
    /// The stride of level 1, if its axes step as one.
    pub along: Option<isize>,
    pub level: usize,
    pub form: Form,
    /// The usual distance in elements to the next chunk, or else the next tile, if there is one.
    pub next: Option<isize>,
    /// If the tile is dense rows with gaps between them: the lanes of a row, and the distance from one to the next.
    /// Where the axes of level 1 do not step as one, these are its last two, and see [`Tile::phase`]. In a
    /// staggered tile, each iteration of level 1 is such a row.
    pub rows: Option<(usize, isize)>,
    /// The distance from one of the tile's [runs](Tile::runs) to the next, if that is constant and each is one element.
    pub singles: Option<isize>,
    /// Whether every run is the same consecutive elements.
    pub repeated: bool,
    /// The usual distance to the next tile.
    pub next_tile: isize,
    /// The number of different elements in the whole kernel.
    pub elements: usize,
    /// The end of those elements, if they leave no gaps and the kernel stores none of them.
    pub end: Option<isize>,
}

/// The distance from each lane of some sides of a tile to the next, if that is the same throughout every tile.
fn step(sides: &[(usize, isize, usize)]) -> Option<isize> {
    let (mut step, mut lanes, mut ragged) = (None, 1, false);
    for &(extent, stride, whole) in sides.iter().filter(|side| side.0 > 1) {
        let first = *step.get_or_insert(stride);
        if first.checked_mul(lanes) != Some(stride) || (ragged && first != 0) {
            return None;
        }
        (lanes, ragged) = (lanes * extent as isize, whole % extent != 0);
    }
    step.or(Some(0))
}

impl Walk {
    pub fn new(tiling: &Tiling, access: usize, level: usize) -> Walk {
        let (axes, access) = (&tiling.kernel.axes, &tiling.kernel.accesses[access]);
        let (strides, row) = (&access.strides, tiling.kernel.axes_of(1));
        let merges = |axis: usize| strides[axis - 1] == strides[axis].wrapping_mul(axes[axis].extent as isize);
        let along = row.clone().skip(1).all(merges).then(|| row.clone().last().map_or(0, |axis| strides[axis]));

        // Each side of a whole tile, innermost first: its extent, its stride, and whether some tiles have less of it.
        let side = |axis: usize| (tiling.extents[axis], strides[axis], axes[axis].extent);
        let [inside, outside] = [tiling.outside..row.start, 0..tiling.outside].map(|axes| axes.rev().map(side));
        let nested = (row.end..axes.len()).rev().map(|axis| (axes[axis].extent, strides[axis], axes[axis].extent));
        let chunk = along.filter(|_| level > 0).map(|stride| (tiling.chunk, stride, tiling.row));
        let sides: Vec<_> = inside.chain(nested.filter(|_| level == 2)).chain(chunk).chain(outside).collect();
        let rows = match sides.iter().filter(|side| side.0 > 1).collect::<Vec<_>>()[..] {
            _ if tiling.staggered => {
                let (columns, last) = (row.start - 1, row.end - 1);
                (level == 1 && strides[columns] == 1).then(|| (tiling.extents[columns], strides[last]))
            }
            [&(width, 1, whole), &(_, pitch, _)] if width == whole && along.is_some() => Some((width, pitch)),
            [] if along.is_none() && level == 1 && strides[row.end - 1] == 1 => {
                Some((axes[row.end - 1].extent, strides[row.end - 2]))
            }
            _ => None,
        };
        let step = |sides: &[_]| along.and(step(sides));
        let form = match step(&sides) {
            Some(0) => Form::Uniform,
            Some(1) => Form::Dense,
            _ => Form::Strided,
        };
        let run = if tiling.is_across() {
            row.start - tiling.outside
        } else if level == 2 {
            axes.len() - row.end
        } else {
            1
        };
        let (within, between) = sides.split_at(run.min(sides.len()));
        let singles = step(between).filter(|_| step(within) == Some(0));
        let repeated = (step(within), step(between)) == (Some(1), Some(0));

        let moving = (0..row.start).rev().find(|&axis| tiling.counts[axis] > 1);
        let next_tile = moving.map(|axis| strides[axis] * tiling.extents[axis] as isize);
        let next = match level > 0 && tiling.chunks() > 1 {
            true => along.map(|stride| stride * tiling.chunk as isize),
            false => next_tile,
        };
        let moved = axes.iter().zip(strides).filter(|(_, stride)| **stride != 0);
        let elements = moved.fold(1, |count: usize, (axis, _)| count.saturating_mul(axis.extent));
        let mut sides: Vec<_> = strides.iter().zip(axes).filter(|(stride, _)| **stride != 0).collect();
        sides.sort_by_key(|(stride, _)| **stride);
        let span = sides
            .into_iter()
            .try_fold(1, |span, (&stride, axis)| stride.checked_mul(axis.extent as isize).filter(|_| stride == span));
        let stored = tiling.kernel.body.stores.iter().any(|store| store.level >= level);
        let end = span.filter(|_| !stored).map(|span| access.offset + span);
        let (offset, strides, next_tile) = (access.offset, strides.clone(), next_tile.unwrap_or(0));
        Walk { offset, strides, along, level, form, rows, singles, repeated, next, next_tile, elements, end }
    }

    /// The lanes of its rows, if elementwise loops do best to read those where they lie.
    pub fn long_rows(&self, tiling: &Tiling) -> Option<usize> {
        let (width, _) = self
            .rows
            .filter(|_| self.form == Form::Strided && (tiling.row == 1 || self.along.is_none()) && !tiling.staggered)?;
        (width >= MIN_ROW).then_some(width)
    }

    /// Whether the last axis of level 1 has consecutive elements.
    pub fn ends_densely(&self, tiling: &Tiling) -> bool {
        tiling.kernel.axes_of(1).last().is_some_and(|axis| self.strides[axis] == 1)
    }
}

#[inline(always)]
fn distance(indices: &[usize], strides: &[isize]) -> isize {
    indices.iter().zip(strides).map(|(&index, stride)| index as isize * stride).sum()
}

/// The tile, and the chunk of it, that a thread is at.
pub struct Tile<'a> {
    pub tiling: &'a Tiling,
    pub number: usize,
    origin: Extents,
    extents: Extents,
    /// The first iteration of level 1, and how many there are.
    pub start: usize,
    pub width: usize,
    /// That iteration's index along each axis of level 1, if there are several.
    indices: Extents,
    /// How far into one of a walk's [rows](Walk::rows) the first lane lies. It is `None` if this chunk has less than a
    /// block of some row, or if its rows are not evenly spaced.
    pub phase: Option<usize>,
    /// The iterations of level 0 outside the other levels, and inside them.
    around: [usize; 2],
    /// The lanes of each level, and then of a uniform value.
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
            around: [1; 2],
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
    #[inline]
    pub fn enter(&mut self, number: usize) {
        let (tiling, mut rest, mut around) = (self.tiling, number, [1; 2]);
        let (origin, extents) = (&mut self.origin[..], &mut self.extents[..]);
        for (axis, (&count, &whole)) in tiling.counts.iter().zip(&tiling.extents).enumerate().rev() {
            let index;
            (rest, index) = if rest < count { (0, rest) } else { (rest / count, rest % count) };
            let extent = whole.min(tiling.kernel.axes[axis].extent - index * whole);
            self.shape += usize::from(extent != extents[axis]);
            (origin[axis], extents[axis]) = (index * whole, extent);
            around[usize::from(axis >= tiling.outside)] *= extent;
        }
        (self.number, self.around, self.lanes[0]) = (number, around, around[0] * around[1]);
        self.exact[0] = around[usize::from(tiling.is_across())] % BLOCK == 0;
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
            self.exact[level] = if tiling.is_across() {
                self.exact[0]
            } else {
                self.lanes[level].is_multiple_of(BLOCK) && extent % 2 == 0
            };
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

    /// The next chunk, or else the first of the next tile, if there is one.
    pub fn following(&self) -> Option<Tile<'a>> {
        let (tiling, mut next) = (self.tiling, Tile::new(self.tiling));
        let (tiles, chunk) =
            if self.start + self.width < tiling.row { (0, self.start / tiling.chunk + 1) } else { (1, 0) };
        next.enter(Some(self.number + tiles).filter(|&number| number < tiling.tiles())?);
        next.enter_chunk(chunk);
        Some(next)
    }

    /// The position of the first lane.
    #[inline]
    pub fn position(&self, walk: &Walk) -> isize {
        self.row_start(walk) + walk.along.map_or_else(|| self.within_row(walk), |stride| self.start as isize * stride)
    }

    #[inline]
    fn row_start(&self, walk: &Walk) -> isize {
        walk.offset + distance(&self.origin, &walk.strides)
    }

    #[inline]
    fn within_row(&self, walk: &Walk) -> isize {
        distance(&self.indices, &walk.strides[self.extents.len()..])
    }

    /// Whether a dense walk's lanes can be read where they lie: no loop runs past them, or only onto more of its own.
    #[inline]
    pub fn reads_in_place(&self, walk: &Walk) -> bool {
        let within = |end| self.position(walk) + (self.lanes[walk.level] + BLOCK) as isize <= end;
        self.exact[walk.level] || walk.end.is_some_and(within)
    }

    /// The values of `deep`, seen as `[outer][repeats][inner]` over those of `shallow`, which are `[outer][inner]`.
    #[inline]
    pub fn fold(&self, shallow: usize, deep: usize) -> [usize; 3] {
        let repeats = if shallow == 0 { self.width } else { 1 } * if deep == 2 { self.tiling.nested } else { 1 };
        [self.around[0] * if shallow == 0 { 1 } else { self.width }, repeats, self.around[1]]
    }

    /// The values of a level above 0 as `[groups][runs][width]`. A run goes along that level, or else across the rows,
    /// and then a group of them makes one run of the level before.
    #[inline]
    pub fn runs(&self, level: usize) -> [usize; 3] {
        let [outer, length, inner] = self.fold(level - 1, level);
        if self.tiling.is_across() { [outer, length, inner] } else { [1, outer, length] }
    }

    /// The copy that repeats the values of `shallow` into those of `deep`.
    pub fn expansion(&self, shallow: usize, deep: usize) -> Route {
        let [outer, repeats, inner] = self.fold(shallow, deep);
        let (step, pitch) = (inner as isize, (repeats * inner) as isize);
        Route::new(&mut [Side::new(outer, step, pitch), Side::new(repeats, 0, step), Side::new(inner, 1, 1)])
    }

    /// The copy that loads or else stores this tile, if tiles of its shape are strided, and each one box.
    pub fn route(&self, walk: &Walk, load: bool) -> Option<Route> {
        let mut route = None;
        if walk.form == Form::Strided && (walk.along.is_some() || self.tiling.chunks() == 1) {
            self.boxes(walk, |_, _, sides| {
                sides.iter_mut().filter(|_| !load).for_each(Side::reverse);
                route = Some(Route::new(sides));
            });
        }
        route
    }

    /// Covers the tile with boxes. `visit` gets the position and the lane of each one's first element, and its sides,
    /// which lead from positions to lanes.
    pub fn boxes(&self, walk: &Walk, mut visit: impl FnMut(isize, usize, &mut [Side])) {
        let kernel = &self.tiling.kernel;
        let [_, repeats, inner] = if walk.level == 0 { [0, 1, self.around[1]] } else { self.fold(0, walk.level) };
        let pitch = inner * if walk.level == 2 { self.tiling.nested } else { 1 };
        let (rank, position) = (self.extents.len(), self.row_start(walk));
        let end = rank + kernel.axes.iter().filter(|axis| axis.level == 1).count();
        let mut emit = |position: isize, done: usize, row: &[Side]| {
            let mut sides = SmallVec::<[Side; 8]>::new();
            let add = |sides: &mut SmallVec<_>, axes: Range<usize>, mut lanes: usize| {
                for axis in axes.rev() {
                    let extent = self.extents.get(axis).copied().unwrap_or(kernel.axes[axis].extent);
                    sides.extend((extent > 1).then(|| Side::new(extent, walk.strides[axis], lanes as isize)));
                    lanes *= extent;
                }
            };
            add(&mut sides, self.tiling.outside..rank, 1);
            add(&mut sides, end..if walk.level == 2 { kernel.axes.len() } else { end }, inner);
            sides.extend_from_slice(row);
            add(&mut sides, 0..self.tiling.outside, repeats * inner);
            sides.reverse();
            visit(position, done * pitch, &mut sides);
        };
        match walk.along {
            _ if walk.level == 0 => return emit(position, 0, &[]),
            Some(stride) => return emit(self.position(walk), 0, &[Side::new(self.width, stride, pitch as isize)]),
            None => {}
        }
        // Each box is whole along the inner axes of level 1, as far as it starts at their beginning.
        let mut done = 0;
        while done < self.width {
            let mut row = SmallVec::<[Side; 6]>::new();
            let (mut rest, mut position, mut covered, mut whole) = (self.start + done, position, 1, true);
            for axis in (rank..end).rev() {
                let (extent, stride) = (kernel.axes[axis].extent, walk.strides[axis]);
                let index = rest % extent;
                (rest, position) = (rest / extent, position + index as isize * stride);
                if whole {
                    let taken = (extent - index).min((self.width - done) / covered);
                    row.push(Side::new(taken, stride, (covered * pitch) as isize));
                    (covered, whole) = (covered * taken, taken == extent);
                }
            }
            emit(position, done, &row);
            done += covered;
        }
    }
}
