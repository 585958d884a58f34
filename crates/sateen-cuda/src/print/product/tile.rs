//! The shapes that a product's tiles can have, and what each costs.

use sateen_math::DType;

/// What multiplies a tile's stages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// Each thread runs its own chains of `fma`.
    Chains,
    TensorCores,
}

/// The part of a product's result that one block of threads makes.
#[derive(Clone, Copy)]
pub struct Tile {
    pub unit: Unit,
    pub rows: usize,
    pub columns: usize,
    /// The rows and the columns of one thread's sums, or on tensor cores of one warp's.
    pub own: [usize; 2],
    /// The terms that are read from shared memory at once.
    pub terms: usize,
    /// The terms of a stage: an even multiple of `terms`.
    pub depth: usize,
    /// The stages that shared memory holds.
    pub stages: usize,
    /// How many blocks must fit a multiprocessor's registers at once.
    pub resident: usize,
    /// The cycles that a term adds to a multiprocessor's work, among many tiles.
    pub busy: f32,
    /// The cycles that a term takes in a tile that has the multiprocessor to itself.
    pub alone: f32,
}

/// A tile's extents, `own`, its `terms`, `depth`, `stages` and `resident`, and its cycles as measured on an H200.
type Row = ([usize; 2], [usize; 2], [usize; 4], [f32; 2]);

/// For sums of four bytes. Wider ones take fewer terms at once, and only the shapes that fit their registers.
const CHAINS: &[Row] = &[
    ([128, 128], [8, 8], [1, 16, 3, 2], [173.0, 185.0]),
    ([64, 128], [8, 8], [1, 16, 3, 4], [87.0, 104.0]),
    ([128, 64], [8, 8], [1, 16, 3, 4], [90.0, 110.0]),
    ([64, 64], [8, 4], [4, 32, 3, 3], [47.5, 55.0]),
    ([64, 64], [4, 4], [4, 32, 3, 2], [51.0, 58.0]),
    ([32, 32], [4, 4], [4, 32, 3, 4], [13.5, 29.0]),
    ([16, 64], [4, 2], [4, 32, 4, 4], [16.0, 20.0]),
    ([64, 16], [2, 4], [4, 32, 4, 4], [16.0, 20.0]),
    ([16, 16], [2, 2], [4, 32, 4, 8], [5.8, 10.0]),
    ([16, 16], [2, 4], [4, 16, 2, 16], [5.5, 35.0]),
    ([8, 8], [1, 1], [4, 64, 4, 8], [4.0, 8.0]),
    ([8, 8], [1, 2], [4, 16, 3, 16], [3.0, 16.0]),
    ([4, 32], [4, 1], [4, 64, 3, 4], [6.0, 14.0]),
    ([32, 4], [1, 4], [4, 64, 3, 4], [6.0, 14.0]),
    ([64, 1], [1, 1], [4, 64, 3, 4], [7.6, 9.0]),
    ([64, 1], [1, 1], [4, 32, 2, 8], [7.6, 14.0]),
    ([1, 64], [1, 1], [4, 32, 4, 8], [7.6, 9.0]),
    ([8, 1], [1, 1], [4, 128, 3, 16], [1.8, 6.0]),
    ([1, 8], [1, 1], [4, 128, 3, 16], [1.8, 6.0]),
    ([1, 1], [1, 1], [4, 128, 3, 16], [1.2, 6.0]),
];

/// Each warp has two `mma` sums at least. With a single one, the assembler of CUDA 13.0 and 13.5 starts a loop's next
/// pass without waiting for it, and the results are wrong.
const TENSOR_F64: &[Row] = &[
    ([128, 128], [64, 32], [8, 16, 4, 1], [139.0, 143.0]),
    ([128, 64], [32, 32], [4, 16, 3, 2], [74.0, 77.0]),
    ([64, 64], [32, 32], [8, 16, 3, 3], [39.0, 44.0]),
    ([64, 32], [32, 16], [4, 16, 3, 4], [23.0, 31.0]),
    ([32, 32], [16, 16], [8, 32, 3, 4], [14.8, 22.0]),
    ([16, 16], [16, 16], [4, 16, 4, 16], [6.5, 18.0]),
];

const TENSOR_C128: &[Row] = &[
    ([128, 64], [64, 16], [4, 16, 3, 1], [260.0, 262.0]),
    ([64, 64], [32, 16], [2, 8, 4, 2], [142.0, 146.0]),
    ([64, 32], [32, 16], [2, 8, 4, 3], [74.0, 80.0]),
    ([32, 32], [16, 16], [2, 8, 4, 4], [42.0, 50.0]),
    ([16, 16], [16, 8], [4, 16, 4, 8], [14.5, 22.0]),
];

/// The most bytes of one thread's sums in a tile of chains.
const MAX_OWN_BYTES: usize = 256;

impl Tile {
    fn new(unit: Unit, &([rows, columns], own, [terms, depth, stages, resident], [busy, alone]): &Row) -> Tile {
        Tile { unit, rows, columns, own, terms, depth, stages, resident, busy, alone }
    }

    /// The tiles for sums of a dtype. Unless its copies are `asynchronous`, a tile holds one stage in registers, and
    /// has no use for more than two in shared memory.
    pub fn all(sum: DType, tensor_cores: bool, asynchronous: bool) -> impl Iterator<Item = Tile> {
        let (words, parts) = (sum.size() / 4, sum.size() / sum.real().size());
        let chains = CHAINS.iter().map(|row| Tile::new(Unit::Chains, row));
        let chains = chains.filter(move |tile| tile.sums_per_thread() * sum.size() <= MAX_OWN_BYTES);
        let chains = chains.map(move |tile| Tile {
            terms: tile.terms.div_ceil(words),
            depth: (tile.depth / words).max(8),
            stages: if asynchronous { tile.stages } else { 2 },
            resident: if asynchronous || tile.resident <= 2 { tile.resident } else { tile.resident * 3 / 4 },
            busy: tile.busy * (words * parts) as f32,
            alone: tile.alone * (words * parts) as f32,
            ..tile
        });
        let tensor = match sum {
            DType::F64 if tensor_cores => TENSOR_F64,
            DType::Complex128 if tensor_cores => TENSOR_C128,
            _ => &[],
        };
        tensor.iter().map(|row| Tile::new(Unit::TensorCores, row)).chain(chains)
    }

    pub fn threads(&self) -> usize {
        (self.rows * self.columns / self.sums_per_thread()).max(32)
    }

    pub fn sums_per_thread(&self) -> usize {
        self.own[0] * self.own[1] / if self.unit == Unit::TensorCores { 32 } else { 1 }
    }

    /// Whether an operand whose terms adjoin is transposed on its way to shared memory, so that a thread reads several
    /// of its lines at once and not several terms.
    pub fn transposes(&self) -> bool {
        self.unit == Unit::Chains && self.terms == 1 && self.own[0].min(self.own[1]) >= 8
    }

    /// The elements from one row of the finished tile to the next in shared memory. The pad spreads them over its banks.
    pub fn pitch(&self, sum: DType) -> usize {
        let pad_bytes = if self.unit == Unit::TensorCores && sum == DType::F64 { 64 } else { 16 };
        self.columns + if self.columns < 8 { 0 } else { pad_bytes / sum.size() }
    }
}
