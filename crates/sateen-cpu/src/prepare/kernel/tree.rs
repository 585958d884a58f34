//! Lays out the scratch memory of a kernel's reductions.

use sateen_math::DType;
use sateen_plan::reducer::Reducer;

use super::merger::Merger;
use super::tiling::Tiling;
use crate::isa::Isa;
use crate::loops::chain::Ending;
use crate::loops::reduce::GroupLoop;
use crate::prepare::arena::Arena;

/// Space for states in scratch memory.
#[derive(Clone, Copy, Default)]
pub struct StateBuffer {
    pub offset: usize,
    /// The bytes from one part to the next.
    pub pitch: usize,
}

/// The buffers that all of a kernel's trees work in.
#[derive(Clone, Copy, Default)]
pub struct Temporaries {
    /// Each round reads one of these and writes the other.
    pub halves: [StateBuffer; 2],
    /// A round leaves out the last state of a row of odd length. These hold that state, and the merge of all such so
    /// far.
    pub odd: StateBuffer,
    pub tail: StateBuffer,
}

impl Temporaries {
    /// Large enough for each of the `reductions`: a reducer, the dtype of its values, and the level of its result.
    pub fn new<'a>(
        reductions: impl Iterator<Item = (&'a Reducer, DType, usize)>,
        tiling: &Tiling,
        isa: Isa,
        arena: &mut Arena,
    ) -> Temporaries {
        let (mut parts, mut wide, mut narrow) = (0, 0, 0);
        for (reducer, dtype, level) in reductions {
            let merger = Merger::new(reducer, dtype, isa, &mut Arena::default());
            parts = merger.parts.len().max(parts);
            wide = merger.pitch(tiling.lanes(level + 1)).max(wide);
            narrow = merger.pitch(tiling.lanes(level)).max(narrow);
        }
        let mut buffer = |pitch| StateBuffer { offset: arena.reserve(parts * pitch), pitch };
        Temporaries { halves: [buffer(wide), buffer(wide)], odd: buffer(narrow), tail: buffer(narrow) }
    }
}

/// One reduction of a kernel.
pub struct Tree {
    /// The level of its result.
    pub level: usize,
    pub merger: Merger,
    /// The loop for moments about an origin, a dot product or a widening sum, which reduces all of a chunk.
    pub whole: Option<GroupLoop>,
    /// What the loop that makes its operand has done of a sum.
    pub begun: Ending,
    pub temporaries: Temporaries,
    pub result: StateBuffer,
    /// Entry `i` holds the merge of 2^i chunks while bit `i` of the number of chunks so far is set.
    pub stack: Vec<StateBuffer>,
}

impl Tree {
    pub fn new(
        reducer: &Reducer,
        dtype: DType,
        level: usize,
        tiling: &Tiling,
        temporaries: Temporaries,
        isa: Isa,
        arena: &mut Arena,
    ) -> Tree {
        let merger = Merger::new(reducer, dtype, isa, arena);
        let pitch = merger.pitch(tiling.lanes(level));
        let mut buffer = || StateBuffer { offset: arena.reserve(merger.parts.len() * pitch), pitch };
        let depth = if level == 0 { tiling.chunks().next_power_of_two().ilog2() } else { 0 };
        Tree {
            level,
            whole: None,
            begun: Ending::Lanes,
            temporaries,
            result: buffer(),
            stack: (0..depth).map(|_| buffer()).collect(),
            merger,
        }
    }

    /// The offset in scratch memory of one part of the result.
    pub fn result(&self, part: usize) -> usize {
        self.result.offset + part * self.result.pitch
    }

    /// The bytes of the whole result.
    pub fn result_bytes(&self) -> usize {
        self.merger.parts.len() * self.result.pitch
    }
}
