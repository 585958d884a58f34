//! Shapes the blocks of a pass: their rows and threads, and where each stage leaves its outputs in shared memory.

use sateen_plan::fourier::{Pass, Stage, Step};

use crate::print::floor_power;

/// The elements that a thread should hold.
const ELEMENTS: usize = 8;
/// The threads of a usual block, and the most that one has unless a row's neighbours would not fill a `SECTOR`.
const THREADS: usize = 256;
const MANY_THREADS: usize = 512;
/// The bytes of the least access to memory, and of one that uses all banks of shared memory or a whole cache line.
const SECTOR: usize = 32;
const LINE: usize = 128;
/// The registers of a multiprocessor.
const REGISTERS: usize = 1 << 16;

pub struct Block {
    pub rows: usize,
    /// The threads of each row.
    pub threads: usize,
    /// For each side, whether neighbouring threads take neighbouring rows, since those lie closer than a row's elements.
    pub across: [bool; 2],
    /// How many blocks the registers of a multiprocessor should hold.
    pub resident: usize,
    /// The bytes of a number.
    size: usize,
    /// The most numbers that a row may take in shared memory.
    longest: usize,
}

/// Output `k` of butterfly `b` of a block's row lies at `row × row_pitch + k × pitch + b`.
#[derive(Clone, Copy)]
pub struct Exchange {
    pub pitch: usize,
    pub row_pitch: usize,
}

pub fn stages(pass: &Pass) -> impl Iterator<Item = &Stage> {
    pass.steps.iter().filter_map(|step| if let Step::Stage(stage) = step { Some(stage) } else { None })
}

/// A row's `length` with the most padding that it is given.
fn padded(length: usize) -> usize {
    length + length.div_ceil(4)
}

impl Block {
    pub fn new(pass: &Pass, size: usize, architecture: u32) -> Block {
        let length = stages(pass).map(Stage::length).max().expect("a pass has a stage");
        let held =
            |threads: usize| stages(pass).map(move |stage| (length / stage.radix).div_ceil(threads) * stage.radix);
        let most_held = |threads| held(threads).max().unwrap_or(0);
        // Idle threads are the first cost, and holding more or fewer elements than is best the second.
        let cost =
            |&threads: &usize| threads * held(threads).sum::<usize>() * (32 + most_held(threads).abs_diff(ELEMENTS));
        let registers = |threads| (32 + most_held(threads) * size / 4).clamp(64, 255).next_multiple_of(8);
        let most_threads = |threads| REGISTERS / registers(threads) / 128 * 128;
        // A short row's threads should fill a sector with each access, unless it is a single butterfly.
        let fewest = if stages(pass).count() > 1 { (SECTOR / size).min(length / 4).max(1) } else { 1 };
        let choices =
            (fewest..=(length / 4).clamp(1, MANY_THREADS)).filter(|&threads| threads <= most_threads(threads));
        let threads = choices.min_by_key(cost).expect("the fewest threads fit");

        let inner = pass.axes[pass.axes.len() - 1];
        let across = [0, 1].map(|side| {
            inner.extent > 1 && inner.strides[side].unsigned_abs() < pass.sides[side].stride.unsigned_abs()
        });
        let mut rows = (THREADS / threads).max(1);
        if across.contains(&true) {
            rows = floor_power(rows).max(LINE / size);
        }
        let shared = match architecture {
            ..80 => 64 << 10,
            80 | 87 | 90 | 100 | 103 => 160 << 10,
            _ => 96 << 10,
        };
        let is_too_large = |rows: usize| {
            let is_crowded = rows * threads > MANY_THREADS && rows * size > SECTOR;
            is_crowded || rows * threads > most_threads(threads) || rows * padded(length) * size > shared
        };
        while rows > 1 && is_too_large(rows) {
            rows /= 2;
        }
        let resident = (most_threads(threads) / (rows * threads).next_multiple_of(32)).clamp(1, 16);
        Block { rows, threads, across, resident, size, longest: padded(length).min(shared / size) }
    }

    /// The padding with the fewest bank conflicts, where the stage's threads and the next ones sit as `across` says.
    /// After a last stage the pitch is the stride, so that the elements lie in order.
    pub fn exchange(&self, stage: &Stage, across: [bool; 2]) -> Exchange {
        let (&Stage { radix, groups, stride }, banks) = (stage, LINE / self.size);
        let cycles = |across: bool, row_pitch: usize, place: &dyn Fn(usize) -> usize| -> usize {
            let all = (self.rows * self.threads).min(64);
            let most_in_a_bank = |first: usize| {
                let mut counts = [0; LINE / 8];
                for at in first..all.min(first + banks) {
                    let (row, thread) =
                        if across { (at % self.rows, at / self.rows) } else { (at / self.threads, at % self.threads) };
                    counts[(row * row_pitch + place(thread)) % banks] += 1;
                }
                counts.into_iter().max().unwrap_or(0)
            };
            (0..all).step_by(banks).map(most_in_a_bank).sum()
        };
        let cost = |&Exchange { pitch, row_pitch }: &Exchange| {
            let read = |j: usize| j / stride % radix * pitch + j / (stride * radix) * stride + j % stride;
            cycles(across[0], row_pitch, &|b| b) + cycles(across[1], row_pitch, &read)
        };
        let pitches = (groups * stride..).take(if groups == 1 { 1 } else { banks });
        let choices =
            pitches.flat_map(|pitch| (pitch * radix..).take(banks).map(move |row_pitch| Exchange { pitch, row_pitch }));
        let fitting = choices.filter(|exchange| exchange.row_pitch <= self.longest);
        fitting.min_by_key(cost).expect("no padding at all fits")
    }
}
