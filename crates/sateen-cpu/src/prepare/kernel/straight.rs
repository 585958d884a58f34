//! Prepares an elementwise kernel of a few dense elements as a fixed list of calls.
//!
//! Setting up a machine and entering a tile would take such a kernel longer than its arithmetic does.

use sateen_math::Scalar;
use sateen_plan::backend::Address;

use super::lower::lower;
use super::node::{self, Kind};
use super::pattern::{Form, Pattern};
use super::tile::Tile;
use super::tiling::Tiling;
use crate::isa::Isa;
use crate::loops::copy::Copier;
use crate::loops::elementwise::Elementwise;
use crate::loops::{BLOCK, BlockPtr, buffer_bytes};
use crate::prepare::arena::Arena;

/// The most scratch memory, in which each value has a buffer to itself.
const MAX_BYTES: usize = 1 << 14;

/// Blocks whose address is an offset from one of the launch's pointers, or from scratch memory if that is [`SCRATCH`].
#[derive(Clone, Copy)]
pub struct Place {
    pub pointer: usize,
    pub blocks: BlockPtr,
}

const SCRATCH: usize = usize::MAX;

#[rustfmt::skip]
pub enum Call {
    Scalar { number: usize, copier: Copier },
    Constant { value: Scalar, copier: Copier },
    Splat { from: Place, copier: Copier },
    /// Copies just the lanes. A load `pads` them to a whole block.
    Copy { from: Place, copier: Copier, pads: bool },
    Map { work: Elementwise, operands: Box<[Place]> },
}

pub struct Straight {
    /// Each with where it writes.
    pub calls: Vec<(Call, Place)>,
    pub lanes: usize,
    pub scratch: usize,
}

impl Straight {
    /// `None` unless the kernel is one small tile, whose accesses are all dense or uniform.
    pub fn new(tiling: &Tiling, isa: Isa) -> Option<Straight> {
        let lanes = Some(tiling.lanes(0)).filter(|_| tiling.tiles() == 1 && tiling.row == 1)?;
        let ((nodes, outputs), exact) = (lower(tiling, isa), lanes.is_multiple_of(BLOCK));
        let (tile, mut arena, mut calls) = (Tile::first(tiling), Arena::default(), Vec::new());
        let memory = |pointer: usize, pattern: &Pattern, size: usize| {
            let blocks = BlockPtr::dense(tile.position(pattern).wrapping_mul(size as isize) as Address, size);
            (pattern.form != Form::Strided).then_some(Place { pointer, blocks })
        };
        let needed = node::needed(&nodes, outputs.iter().map(|output| output.node), |_| false);
        let mut places = vec![Place { pointer: SCRATCH, blocks: BlockPtr::default() }; nodes.len()];
        for &id in &needed {
            let (node, copier) = (&nodes[id], Copier::new(nodes[id].size, isa));
            let (own, step) = if node.uniform { (1, 0) } else { (lanes, BLOCK * node.size) };
            let call = match &node.kind {
                &Kind::Scalar(number) => Call::Scalar { number, copier },
                &Kind::Constant(value) => Call::Constant { value, copier },
                Kind::Load(pointer, pattern) if node.operands.is_empty() => match memory(*pointer, pattern, node.size)?
                {
                    from if node.uniform => Call::Splat { from, copier },
                    from if !exact => Call::Copy { from, copier, pads: true },
                    from => {
                        places[id] = from;
                        continue;
                    }
                },
                Kind::Map(work) => {
                    Call::Map { work: work.clone(), operands: node.operands.iter().map(|&id| places[id]).collect() }
                }
                _ => return None,
            };
            places[id].blocks = BlockPtr { address: arena.reserve(buffer_bytes(own, node.size)), step };
            calls.push((call, places[id]));
        }
        for (number, output) in outputs.iter().enumerate() {
            let size = nodes[output.node].size;
            let to = memory(output.pointer, &output.pattern, size)?;
            let is_last = needed.last() == Some(&output.node) && matches!(nodes[output.node].kind, Kind::Map(_));
            match calls.last_mut() {
                // Only the last loop may write in place, since any other could change what a later one loads.
                Some((_, place)) if exact && number == 0 && is_last => {
                    (*place, places[output.node]) = (to, to);
                }
                _ => calls
                    .push((Call::Copy { from: places[output.node], copier: Copier::new(size, isa), pads: false }, to)),
            }
        }
        (arena.bytes <= MAX_BYTES).then_some(Straight { calls, lanes, scratch: arena.bytes })
    }
}
