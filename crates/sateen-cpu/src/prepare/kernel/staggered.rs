//! The first of two stages for a transposed array whose extents have no large power of two in them.
//!
//! Take `sum(a.T)`, where `a` has 1,001 rows. The logical order goes down one column of `a` after another, while memory
//! goes along the rows. With subtrees of 16 elements, column 0's begin at rows 0, 16, 32, …, but column 1's at rows 7,
//! 23, 39, …, because 1,001 + 7 is a multiple of 16. To read `a` in the order of memory, lanes run across the columns,
//! and each column pairs up its rows from its own first row: if bit `i` of that row's number is set, the column is
//! *late* in round `i` of the tree. `loops::reduce::stagger` has those rounds.
//!
//! A column's last subtree ends in the next column. So after the last row the first ones are read again, shifted by one
//! column. The very last subtree of a matrix may end in the next matrix of a batch, or be short, and is reduced alone.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::Kernel;
use sateen_plan::fusion::Stages;
use sateen_plan::kernel::{Access, Action, Axis, Instruction, Store};
use sateen_plan::reducer::Reducer;

use super::pattern::Pattern;
use super::tiled::Tiled;
use super::tiling::Tiling;
use crate::isa::Isa;
use crate::loops::LINE;
use crate::loops::copy::Copier;
use crate::loops::reduce::FAN;
use crate::loops::reduce::stagger::{self, DEPTH, MIN_PERIOD, StaggeredLoops};
use crate::prepare::arena::Arena;
use crate::prepare::config::Config;
use crate::prepare::cycles;

/// With fewer rows, transposing is as quick.
const MIN_ROWS: usize = 128;
/// The fewest elements of a matrix, so that its last subtree, which is reduced alone, is a small part.
const MIN_MATRIX: usize = 1 << 12;
/// The jobs that each thread should get. They are few, since neighbouring jobs both read the rows of one subtree.
const JOBS_PER_THREAD: usize = 4;
/// The fewest subtrees of a column in one job, for the same reason.
const MIN_SUBTREES: usize = 16;
/// The most states that a job keeps before it puts them in order.
const MAX_STATES: usize = 1 << 16;

/// The lengths of a subtree that a kernel can take with columns along `axis`, from the best one up. Short subtrees
/// leave many states to put in order, and long ones many rows to read twice.
pub fn subtree_lengths(kernel: &Kernel, axis: usize) -> impl Iterator<Item = usize> {
    let (columns, rows) = (kernel.axes[axis].extent, kernel.iterations_after(axis));
    let best = (rows.ilog2() as usize / 2 + 1).clamp(DEPTH + 1, 8);
    let fits = columns > 2 && rows >= MIN_ROWS && columns * rows >= MIN_MATRIX;
    (best..rows.ilog2() as usize).map(|rounds| 1 << rounds).filter(move |_| fits)
}

/// The two stages. The first keeps the loops of the whole kernel, and has one more access, to each element's logical
/// place, with each result's elements padded to whole subtrees. Only a [`Staggered`] can run it.
pub fn stages(kernel: &Kernel, subtree: usize) -> Option<Stages> {
    let (kept, mut first, mut second) = (kernel.axes_of(0).len(), kernel.clone(), kernel.clone());
    second.axes.splice(kept.., [Axis { extent: kernel.iterations(1).div_ceil(subtree), level: 1 }]);
    for Access { strides, .. } in &mut second.accesses {
        strides.truncate(kept);
        strides.push(0);
    }
    let place =
        |axis| if axis < kept { second.iterations_after(axis) * subtree } else { kernel.iterations_after(axis) };
    first
        .accesses
        .push(Access { offset: 0, strides: (0..first.axes.len()).map(|axis| place(axis) as isize).collect() });
    let strides = (0..=kept).map(|axis| second.iterations_after(axis) as isize).collect();
    second.accesses.push(Access { offset: 0, strides });
    Stages::with_loops(kernel, subtree, [first, second])
}

pub struct Staggered {
    /// The kernel with lanes across the columns; the same, shifted by one column; and the kernel in logical order, one
    /// subtree at a time.
    pub tiled: [Tiled; 3],
    /// The elements of a subtree.
    pub subtree: usize,
    /// The subtrees of each column that one job takes.
    pub each: usize,
    /// Gives the logical place of a tile's first element.
    pub places: Pattern,
    /// One for each of a schedule's trees.
    pub trees: Vec<StaggeredTree>,
}

impl Staggered {
    /// For the first of the [`stages`], with columns along `axis`. It is `None` unless each reduction has loops.
    pub fn new(kernel: &Kernel, axis: usize, subtree: usize, config: Config) -> Option<Staggered> {
        let (mut across, threads) = (kernel.clone(), config.threads_for(cycles::of_kernel(kernel)));
        across.axes[..=axis].iter_mut().for_each(|axis| axis.level = 0);
        let tiling = Tiling::staggered(across);
        let (subtrees, jobs) = (tiling.row.div_ceil(subtree), if threads == 1 { 1 } else { threads * JOBS_PER_THREAD });
        let cuts = jobs.div_ceil(tiling.tiles()).min(subtrees.div_ceil(MIN_SUBTREES).next_multiple_of(threads));
        let each = subtrees.div_ceil(cuts).min((MAX_STATES / tiling.rows).max(MIN_SUBTREES));
        let each = each.next_multiple_of(tiling.chunk.div_ceil(subtree));
        let places = Pattern::new(&tiling, kernel.accesses.len() - 1, 0);
        let (mut across, mut stores) = (Tiled::with_tiling(tiling, config, threads), kernel.body.stores.iter());
        let mut trees = Vec::new();
        for Instruction { action, dtype, .. } in &kernel.body.instructions {
            if let Action::Reduce(reducer, _) = action {
                let (tiling, arena) = (&across.tiling, &mut across.schedule.arena);
                trees.push(StaggeredTree::new(
                    (reducer, *dtype),
                    &mut stores,
                    [subtree, each],
                    (tiling, config.isa),
                    arena,
                )?);
            }
        }
        let [shifted, by_subtrees] = [across.tiling.shifted(), Tiling::by_subtrees(kernel.clone(), subtree)]
            .map(|tiling| Tiled::with_tiling(tiling, config, threads));
        Some(Staggered { tiled: [across, shifted, by_subtrees], subtree, each, places, trees })
    }

    pub fn strategy(&self) -> String {
        let Tiled { tiling: Tiling { extents, chunk, .. }, threads, .. } = &self.tiled[0];
        format!("tiles of {extents:?}, staggered across rows in chunks of {chunk}, threads: {threads}")
    }
}

/// The scratch memory of one reduction, from the rows of a tile to the states of its subtrees.
pub struct StaggeredTree {
    pub loops: StaggeredLoops,
    /// Copies bytes.
    pub copier: Copier,
    /// The rounds of a subtree: the logarithm of its length.
    pub rounds: usize,
    /// The elements of a column.
    pub length: usize,
    /// The bytes of a real number, and how many of those make an element.
    pub size: usize,
    pub reals: usize,
    /// The launch's pointer to each part of the states.
    pub pointers: Vec<usize>,
    /// For each round and column, a float that is 1 if the column is late and else 0. They repeat after `period`
    /// columns.
    pub late: Vec<u8>,
    pub period: usize,
    /// The bytes of a row in scratch memory.
    pub row: usize,
    /// Offsets in scratch memory: of the rows that the rounds hold, and of two buffers for their pairs in turn.
    pub held: usize,
    pub pairs: [usize; 2],
    /// The offsets of the rows from the first [`DEPTH`] rounds, which wait until there are [`FAN`] of them, and of the
    /// finished subtrees' states.
    pub waiting: usize,
    pub finished: usize,
}

impl StaggeredTree {
    /// For jobs of up to `each` subtrees in a column, if the reducer has loops. It takes its parts' pointers from
    /// `stores`. A subtree is longer than [`FAN`].
    fn new<'a>(
        (reducer, dtype): (&Reducer, DType),
        stores: impl Iterator<Item = &'a Store>,
        [subtree, each]: [usize; 2],
        (tiling, isa): (&Tiling, Isa),
        arena: &mut Arena,
    ) -> Option<StaggeredTree> {
        let real = if *reducer == Reducer::Fold(Op::Add) { dtype.real() } else { dtype };
        let (loops, size, length) = (stagger::loops(reducer, real, isa)?, real.size(), tiling.row);
        let pointers = stores.take(loops.parts).map(|store| store.pointer).collect();
        let (reals, rounds) = (dtype.size() / size, subtree.ilog2() as usize);
        let (period, numbers) =
            ((reals * subtree).max(MIN_PERIOD), [0, 1].map(|n| Scalar::new(n).cast(real).to_bytes()));
        let mut late = Vec::with_capacity(2 * rounds * period * size);
        for round in 0..rounds {
            for lane in 0..2 * period {
                let first_subtree = (lane / reals).wrapping_mul(length).wrapping_neg();
                late.extend_from_slice(&numbers[first_subtree >> round & 1][..size]);
            }
        }
        // Rows a whole number of pages apart would be mistaken for each other in the processor's queue of stores.
        let row = loops.parts * ((tiling.rows * dtype.size()).next_multiple_of(LINE) | LINE);
        let (chunk, finished) = (tiling.chunk, each + tiling.chunk / subtree + 1);
        let [held, first, second, waiting, finished] =
            [rounds, chunk.max(FAN) / 2, chunk.max(FAN) / 4, chunk / FAN + FAN, finished]
                .map(|rows| arena.reserve(rows * row));
        let pairs = [first, second];
        Some(StaggeredTree {
            loops,
            copier: Copier::new(1, isa),
            rounds,
            length,
            size,
            reals,
            pointers,
            late,
            period,
            row,
            held,
            pairs,
            waiting,
            finished,
        })
    }
}
