//! The nodes that lowering has made so far, and the ways to add more.

use rustc_hash::FxHashMap;
use sateen_math::DType;
use sateen_plan::kernel::{Instruction, Value};
use smallvec::SmallVec;

use super::links::Links;
use crate::isa::Isa;
use crate::loops::block::Map;
use crate::loops::chain::Elementwise;
use crate::loops::map::convert;
use crate::prepare::kernel::node::{Id, Kind, Node};
use crate::prepare::kernel::tiling::Tiling;

pub struct Lowering<'a> {
    pub tiling: &'a Tiling,
    pub isa: Isa,
    pub instructions: &'a [Instruction],
    /// How often each instruction is used.
    pub uses: Vec<usize>,
    pub nodes: Vec<Node>,
    /// The node of each instruction so far.
    pub ids: Vec<Id>,
    /// Each node that has been broadcast to a level, and the result.
    pub broadcasts: FxHashMap<(Id, usize), Id>,
    /// The chain that ends in each cheap operation.
    pub chains: FxHashMap<Value, Links>,
    /// For each value that is a widened narrow integer or a `bool` that was any byte, the node and the dtype that it had.
    pub narrow: FxHashMap<Value, (Id, DType)>,
}

impl Lowering<'_> {
    pub fn push(&mut self, kind: Kind, operands: &[Id], level: usize, size: usize, uniform: bool) -> Id {
        self.nodes.push(Node { kind, operands: operands.into(), level, size, uniform, cost: 1 });
        self.nodes.len() - 1
    }

    /// `id` with lanes that line up with those of `level`.
    pub fn at_level(&mut self, id: Id, level: usize) -> Id {
        let Node { level: own, size, uniform, .. } = self.nodes[id];
        if uniform || self.tiling.lanes(own) == self.tiling.lanes(level) {
            return id;
        }
        let known = self.broadcasts.get(&(id, level)).copied();
        let broadcast = known.unwrap_or_else(|| self.push(Kind::Broadcast(own), &[id], level, size, false));
        *self.broadcasts.entry((id, level)).or_insert(broadcast)
    }

    /// A copy of `id` in a buffer of its own, with every lane of `level` written out.
    pub fn copy(&mut self, id: Id, level: usize) -> Id {
        let size = self.nodes[id].size;
        self.push(Kind::Map(Elementwise::Map(convert::identity(size, self.isa))), &[id], level, size, false)
    }

    /// `id` with an element in memory for each lane of `level`.
    pub fn written_out(&mut self, id: Id, level: usize) -> Id {
        let id = self.at_level(id, level);
        if self.nodes[id].uniform && self.tiling.lanes(level) > 1 { self.copy(id, level) } else { id }
    }

    pub fn map(&mut self, map: Map, operands: &[Id], level: usize, size: usize) -> Id {
        self.elementwise(Elementwise::Map(map), operands, level, size)
    }

    pub fn elementwise(&mut self, work: Elementwise, operands: &[Id], level: usize, size: usize) -> Id {
        let operands: SmallVec<[Id; 3]> = operands.iter().map(|&id| self.at_level(id, level)).collect();
        let uniform = operands.iter().all(|&id| self.nodes[id].uniform);
        self.push(Kind::Map(work), &operands, level, size, uniform)
    }
}
