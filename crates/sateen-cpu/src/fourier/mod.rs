//! Fourier transforms. A job copies a few rows into a *tile*, takes that through the pass's steps, and copies it out.
//!
//! A tile is `[element, row]`, so a register holds the same element of neighbouring rows, and they share their factors.
//! After the first stage neighbouring elements share factors too, so even a single row fills the registers.

mod copy;
mod cover;
mod shared;
mod sweep;

use sateen_math::{Complex, DType};
use sateen_plan::fourier::{Axis, Factors, Fourier, MIN_FINE_ROWS, Pass, Side, Step};

use crate::hardware::cache::LINE;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::hardware::complex::wide;
use crate::hardware::complex::{C64x1, C128x1, MAX_LANES, Packed};
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{Target, compile};
use crate::isa::Isa;
use copy::{CopyLoop, Copying, Rows};
pub use shared::SharedFourier;
use sweep::{Sweep, SweepLoop};

/// The bytes of a tile that stays in the first-level cache, beside the one that a step makes of it.
const SMALL_TILE: usize = 8 << 10;
/// Where a row's elements lie apart, a tile takes this many bytes of neighbours for each, or down to a cache line to
/// stay within a `LARGE_TILE`.
const NEIGHBOURS: usize = 256;
const LARGE_TILE: usize = 128 << 10;
/// The bytes after each tile. A register may reach into them, and they keep the two tiles off the same cache sets.
const GAP: usize = 1088;

/// The loops for one precision.
#[derive(Clone, Copy)]
struct Loops {
    copy: CopyLoop,
    sweep: SweepLoop,
    /// The numbers in a register.
    lanes: usize,
}

impl Loops {
    fn of<V: Packed>(isa: Isa) -> Option<Loops> {
        let token = V::Target::within(isa)?;
        Some(Loops {
            copy: compile!(on token, copy::run::<V>),
            sweep: compile!(on token, sweep::run::<V>),
            lanes: V::LANES,
        })
    }

    fn new(isa: Isa, part: DType) -> Loops {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if let Some(loops) = if part == DType::F32 { Loops::of::<wide::C64>(isa) } else { Loops::of::<wide::C128>(isa) }
        {
            return loops;
        }
        if part == DType::F32 { Loops::of::<C64x1>(isa) } else { Loops::of::<C128x1>(isa) }.expect("any set has these")
    }
}

pub struct FourierProgram {
    pub passes: Vec<PassProgram>,
    pub workspace: usize,
}

/// One pass, cut into tiles.
pub struct PassProgram {
    pub sides: [Side; 2],
    /// The axis along which a tile's rows lie, and the others.
    across: Axis,
    others: Vec<Axis>,
    /// The rows of a whole tile.
    width: usize,
    /// Each step with its table, in which form alone its factors are kept.
    steps: Vec<(Step, Vec<u8>)>,
    scale: f64,
    /// The bytes of a real part, and of a tile with its gap.
    part: usize,
    tile_bytes: usize,
    pub threads: usize,
    loops: Loops,
}

impl FourierProgram {
    fn new(task: &Fourier, isa: Isa, threads: usize) -> FourierProgram {
        let passes = task.passes().into_iter().map(|pass| PassProgram::new(pass, task.dtype.real(), isa, threads));
        FourierProgram { passes: passes.collect(), workspace: task.workspace() }
    }

    fn table_bytes(&self) -> usize {
        self.passes.iter().flat_map(|pass| &pass.steps).map(|(_, table)| table.len()).sum()
    }

    pub fn strategy(&self) -> String {
        let tiles = self.passes.iter().map(|pass| format!("{} tiles of {} rows", pass.tiles(), pass.width));
        format!("{}, threads: {}", Vec::from_iter(tiles).join(", then "), self.passes[0].threads)
    }
}

impl PassProgram {
    fn new(pass: Pass, part: DType, isa: Isa, threads: usize) -> PassProgram {
        let (loops, size, rows, longest) = (Loops::new(isa, part), 2 * part.size(), pass.rows(), pass.longest());
        let Pass { sides, mut axes, steps, scale } = pass;
        let merit = |axis: &Axis| {
            let distance = axis.strides[0].unsigned_abs().saturating_add(axis.strides[1].unsigned_abs());
            (axis.extent.min(MAX_LANES), std::cmp::Reverse(distance))
        };
        let across = axes.remove((0..axes.len()).max_by_key(|&at| merit(&axes[at])).expect("a pass has an axis"));
        let lie_apart = sides.iter().any(|side| side.stride.unsigned_abs() > 2);
        let bytes =
            (SMALL_TILE / longest).max(if lie_apart { (LARGE_TILE / longest).clamp(LINE, NEIGHBOURS) } else { 0 });
        // A tile's rows must not straddle the end of a table's.
        let most = if across.picks_factors { MIN_FINE_ROWS } else { usize::MAX };
        let width = 1usize << (bytes / size).min(rows / threads).clamp(loops.lanes, most).ilog2();
        let width = width.min(across.extent);
        let with_table = |mut step: Step| {
            let table = table(&mut step, part, across.picks_factors);
            (step, table)
        };
        let (steps, tile_bytes) = (steps.into_iter().map(with_table).collect(), longest * width * size);
        let (part, tile_bytes) = (part.size(), tile_bytes.next_multiple_of(LINE) + GAP);
        PassProgram { sides, across, others: axes, width, steps, scale, part, tile_bytes, threads, loops }
    }

    pub fn tiles(&self) -> usize {
        self.others.iter().map(|axis| axis.extent).product::<usize>() * self.across.extent.div_ceil(self.width)
    }

    /// The tiles of a job, which is long enough to be worth taking.
    pub fn tiles_per_job(&self) -> usize {
        (LARGE_TILE / self.tile_bytes).min(self.tiles() / (8 * self.threads)).max(1)
    }

    /// The bytes of each thread's scratch memory.
    pub fn scratch(&self) -> usize {
        2 * self.tile_bytes
    }

    /// Transforms the rows of one tile, from the array of the first side to that of the second.
    pub fn run(&self, tile: usize, from: Span<'_>, to: SpanMut<'_>, scratch: SpanMut<'_>) {
        let along = self.across.extent.div_ceil(self.width);
        let (first, mut rest) = (tile % along * self.width, tile / along);
        let positions = self.others.iter().rev().map(|axis| {
            let position = rest % axis.extent;
            rest /= axis.extent;
            (axis, position)
        });
        let (mut offsets, mut picked) = (self.sides.map(|side| side.offset), 0);
        for (axis, position) in positions.chain([(&self.across, first)]) {
            (0..2).for_each(|side| offsets[side] += position as isize * axis.strides[side]);
            picked = if axis.picks_factors { position } else { picked };
        }
        let (width, part) = (self.width.min(self.across.extent - first), self.part as isize);
        let in_memory = |side: usize| Rows {
            strides: [self.sides[side].stride * part, self.across.strides[side] * part],
            imaginary: self.sides[side].imaginary.map(|distance| distance * part),
        };
        let in_tile = Rows { strides: [width as isize * 2 * part, 2 * part], imaginary: Some(part) };
        let copy = |side: usize, from, to, rows, scale| {
            let Side { count, swapped, .. } = self.sides[side];
            self.loops.copy.run(&Copying { from, to, rows, extents: [count, width], swapped, scale })
        };

        let mut tiles = [scratch, scratch + self.tile_bytes];
        copy(0, from.offset(offsets[0], self.part), tiles[0], [in_memory(0), in_tile], 1.0);
        for (step, table) in &self.steps {
            let (table, is_across) = (Span::of(table), self.across.picks_factors);
            self.loops.sweep.run(&Sweep { step, from: tiles[0], to: tiles[1], table, width, picked, is_across });
            if !matches!(step, Step::MakeReal(_)) {
                tiles.reverse();
            }
        }
        copy(1, tiles[0].read_only(), to.offset(offsets[1], self.part), [in_tile, in_memory(1)], self.scale);
    }
}

/// A step's table, as [`Sweep::table`] describes it. It takes the factors out of the step.
fn table(step: &mut Step, part: DType, is_across: bool) -> Vec<u8> {
    let halves = |factor: Complex<f64>| [[factor.re; 2], [-factor.im, factor.im]];
    let mut numbers: Vec<[f64; 2]> = Vec::new();
    match step {
        Step::Stage(stage) => {
            numbers.extend(stage.roots().as_flattened().iter().map(|&part| [part; 2]));
            for group in 0..stage.groups {
                numbers.extend((1..stage.radix).flat_map(|k| halves(stage.factor(group, k))));
            }
        }
        Step::Multiply(factors, _) | Step::Split(factors) | Step::Merge(factors) => {
            let (values, &mut Factors { rows, count, period, .. }) = (std::mem::take(&mut factors.values), factors);
            if is_across && period == 1 {
                for (k, half) in (0..count).flat_map(|k| [(k, 0), (k, 1)]) {
                    numbers.extend((0..rows).map(|row| halves(values[row * count + k])[half]));
                }
                numbers.extend([[0.0; 2]; MAX_LANES]);
            } else {
                numbers.extend(values.into_iter().flat_map(halves));
            }
        }
        Step::Mirror(_) | Step::MakeReal(_) => {}
    }
    let parts = numbers.as_flattened().iter();
    match part {
        DType::F32 => parts.flat_map(|&part| (part as f32).to_ne_bytes()).collect(),
        _ => parts.flat_map(|part| part.to_ne_bytes()).collect(),
    }
}
