//! A kernel as a list of nodes, each of which takes one loop over a tile, or none.

use sateen_math::{DType, Scalar};
use sateen_plan::reducer::Reducer;
use smallvec::SmallVec;

use super::pattern::Pattern;
use crate::loops::chain::{Chain, Elementwise, Ending};
use crate::loops::reduce::GroupLoop;

/// The position of a node in its list.
pub type Id = usize;

#[derive(Clone)]
pub enum Kind {
    Scalar(usize),
    Constant(Scalar),
    Index(Pattern),
    /// Elements as they lie in memory, from a pointer. An operand is a uniform position to add.
    Load(usize, Pattern),
    /// The elements at the operand's positions, from a pointer.
    Gather(usize),
    /// For each row, the elements of level 1 that lie this far apart from the operand's position on, which is of level 0.
    GatherRows(usize, isize),
    /// Where the tile's first element lies, for a chain that broadcasts from there.
    Locate(usize, Pattern),
    Map(Elementwise),
    /// A chain that goes through the tile run by run, or begins a sum.
    Runs(Chain),
    /// The operand, which has this level, repeated for each iteration of the deeper ones.
    Broadcast(usize),
    /// It may come with a loop for all of a chunk that takes a second operand: the origin of moments, or a factor.
    Reduce(Reducer, DType, Option<GroupLoop>),
    Part(usize),
}

pub struct Node {
    pub kind: Kind,
    pub operands: SmallVec<[Id; 3]>,
    pub level: usize,
    /// The bytes of one element.
    pub size: usize,
    /// Whether all lanes of a tile are equal.
    pub uniform: bool,
    /// A rough count of the machine operations on one element.
    pub cost: u32,
}

impl Node {
    /// What its loop writes.
    pub fn ending(&self) -> Ending {
        if let Kind::Runs(chain) = &self.kind { chain.ending } else { Ending::Lanes }
    }
}

/// A node to write to memory. It has an element for each lane of the pattern's level.
pub struct StoredNode {
    pub node: Id,
    pub pointer: usize,
    pub pattern: Pattern,
}

/// The nodes that `roots` need and that are not `available`, in order.
pub fn needed(nodes: &[Node], roots: impl Iterator<Item = Id>, available: impl Fn(Id) -> bool) -> Vec<Id> {
    let (mut wanted, mut needed) = (vec![false; nodes.len()], Vec::new());
    roots.for_each(|id| wanted[id] = true);
    for id in (0..nodes.len()).rev().filter(|&id| !available(id)) {
        if wanted[id] {
            nodes[id].operands.iter().for_each(|&operand| wanted[operand] = true);
            needed.push(id);
        }
    }
    needed.reverse();
    needed
}
