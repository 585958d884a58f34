//! Prepares an elementwise kernel of a few dense elements as a fixed list of calls.
//!
//! Setting up a machine and entering a tile would take such a kernel longer than its arithmetic does.

use sateen_math::Scalar;

use super::lower::lower;
use super::node::{self, Kind, Node};
use super::pattern::{Form, Pattern};
use super::tile::Tile;
use super::tiling::Tiling;
use crate::isa::Isa;
use crate::loops::chain::Elementwise;
use crate::loops::copy::Copier;
use crate::loops::{BLOCK, buffer_bytes};
use crate::prepare::arena::Arena;

/// The most scratch memory, in which each value has a buffer to itself.
const MAX_BYTES: usize = 1 << 14;

/// Where a value lies: so many bytes from one of the launch's pointers, or else in scratch memory.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub pointer: Option<usize>,
    pub offset: usize,
    /// As in `Blocks`.
    pub stride: u32,
}

pub enum Call {
    Scalar(usize),
    Constant(Scalar),
    Splat(Place),
    /// Copies just the lanes, and in scratch memory pads them to a whole block.
    Copy(Place),
    Map(Elementwise, Box<[Place]>),
}

pub struct Straight {
    /// Each with where it writes, and the copier for its elements.
    pub calls: Vec<(Call, Place, Copier)>,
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
            let offset = (tile.position(pattern) as usize).wrapping_mul(size);
            (pattern.form != Form::Strided).then_some(Place { pointer: Some(pointer), offset, stride: size as u32 })
        };
        let needed = node::needed(&nodes, outputs.iter().map(|output| output.node), |_| false);
        let mut places = vec![Place::default(); nodes.len()];
        for &id in &needed {
            let Node { ref kind, ref operands, size, uniform, .. } = nodes[id];
            let call = match kind {
                Kind::Scalar(number) => Call::Scalar(*number),
                Kind::Constant(value) => Call::Constant(*value),
                Kind::Load(pointer, pattern) if operands.is_empty() => match memory(*pointer, pattern, size)? {
                    from if uniform => Call::Splat(from),
                    from if !exact => Call::Copy(from),
                    from => {
                        places[id] = from;
                        continue;
                    }
                },
                Kind::Map(work) => Call::Map(work.clone(), operands.iter().map(|&id| places[id]).collect()),
                _ => return None,
            };
            let (own, stride) = if uniform { (1, 0) } else { (lanes, size as u32) };
            places[id] = Place { pointer: None, offset: arena.reserve(buffer_bytes(own, size)), stride };
            calls.push((call, places[id], Copier::new(size, isa)));
        }
        for (number, output) in outputs.iter().enumerate() {
            let size = nodes[output.node].size;
            let to = memory(output.pointer, &output.pattern, size)?;
            let is_last = needed.last() == Some(&output.node) && matches!(nodes[output.node].kind, Kind::Map(_));
            match calls.last_mut() {
                // Only the last loop may write in place, since any other could change what a later one loads.
                Some((_, place, _)) if exact && number == 0 && is_last => (*place, places[output.node]) = (to, to),
                _ => calls.push((Call::Copy(places[output.node]), to, Copier::new(size, isa))),
            }
        }
        (arena.bytes <= MAX_BYTES).then_some(Straight { calls, lanes, scratch: arena.bytes })
    }
}
