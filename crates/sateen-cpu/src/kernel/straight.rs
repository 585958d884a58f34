//! Runs an elementwise kernel of a few dense elements as a fixed list of calls.
//!
//! Finding its place in a tiling would take such a kernel longer than its arithmetic does.

use sateen_math::Scalar;
use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};

use super::lower::{self, Kind};
use super::tile::{Form, Tile, Walk};
use super::tiling::Tiling;
use crate::loops::copy::Mover;
use crate::loops::elementwise::Elementwise;
use crate::loops::map::Output;
use crate::loops::{BLOCK, Stream, buffer_bytes};
use crate::memory::Arena;
use crate::workers::Workers;
use crate::{Isa, Runnable};

/// The most scratch memory, in which each value has a buffer to itself.
const MAX_BYTES: usize = 1 << 14;

/// A stream whose address is an offset from one of the launch's pointers, or from scratch memory if there is no such one.
#[derive(Clone, Copy)]
struct Place {
    pointer: usize,
    stream: Stream,
}

const SCRATCH: usize = usize::MAX;

#[rustfmt::skip]
enum Call {
    Scalar { number: usize, mover: Mover },
    Constant { value: Scalar, mover: Mover },
    Splat { from: Place, mover: Mover },
    /// Copies just the lanes. A load then `pads` them.
    Copy { from: Place, mover: Mover, pads: bool },
    Map { work: Elementwise, operands: Box<[Place]> },
}

pub struct Straight {
    /// Each with where it writes.
    calls: Vec<(Call, Place)>,
    lanes: usize,
    scratch: usize,
}

impl Straight {
    /// `None` unless the kernel is one small tile, whose accesses are all dense or uniform.
    pub fn new(tiling: &Tiling, isa: Isa) -> Option<Straight> {
        let lanes = Some(tiling.lanes(0)).filter(|_| tiling.tiles() == 1 && tiling.row == 1)?;
        let ((nodes, outputs), exact) = (lower::lower(tiling, isa), lanes.is_multiple_of(BLOCK));
        let (tile, mut arena, mut calls) = (Tile::first(tiling), Arena::default(), Vec::new());
        let memory = |pointer: usize, walk: &Walk, size: usize| {
            let stream = Stream::dense(tile.position(walk).wrapping_mul(size as isize) as Address, size);
            (walk.form != Form::Strided).then_some(Place { pointer, stream })
        };
        let needed = lower::needed(&nodes, outputs.iter().map(|output| output.node), |_| false);
        let mut places = vec![Place { pointer: SCRATCH, stream: Stream::default() }; nodes.len()];
        for &id in &needed {
            let (node, mover) = (&nodes[id], Mover::new(nodes[id].size, isa));
            let (own, step) = if node.uniform { (1, 0) } else { (lanes, BLOCK * node.size) };
            let mut buffer = || Stream { address: arena.reserve(buffer_bytes(own, node.size)), step };
            let call = match &node.kind {
                &Kind::Scalar(number) => Call::Scalar { number, mover },
                &Kind::Constant(value) => Call::Constant { value, mover },
                Kind::Load(pointer, walk) if node.operands.is_empty() => match memory(*pointer, walk, node.size)? {
                    from if node.uniform => Call::Splat { from, mover },
                    from if !exact => Call::Copy { from, mover, pads: true },
                    from => {
                        places[id] = from;
                        continue;
                    }
                },
                Kind::Map(work) => {
                    Call::Map { work: work.clone(), operands: node.operands.iter().map(|&id| places[id]).collect() }
                }
                Kind::Room | Kind::Filled => {
                    places[id].stream = node.operands.first().map_or_else(buffer, |&room| places[room].stream);
                    continue;
                }
                _ => return None,
            };
            places[id].stream = buffer();
            calls.push((call, places[id]));
        }
        for (number, output) in outputs.iter().enumerate() {
            let size = nodes[output.node].size;
            let to = memory(output.pointer, &output.walk, size)?;
            let is_last = needed.last() == Some(&output.node) && matches!(nodes[output.node].kind, Kind::Map(_));
            match calls.last_mut() {
                // Only the last loop may write in place, since any other could change what a later one loads.
                Some((_, place)) if exact && number == 0 && is_last => {
                    (*place, places[output.node]) = (to, to);
                }
                _ => calls
                    .push((Call::Copy { from: places[output.node], mover: Mover::new(size, isa), pads: false }, to)),
            }
        }
        (arena.bytes <= MAX_BYTES).then_some(Straight { calls, lanes, scratch: arena.bytes })
    }

    /// # Safety
    /// The arguments are as a launch requires, and `scratch` has this kernel's size.
    #[inline(always)]
    unsafe fn follow(&self, Arguments { pointers, scalars, .. }: Arguments<'_>, scratch: Address) {
        let stream = |place: &Place| {
            let address = pointers.get(place.pointer).unwrap_or(&scratch).wrapping_add(place.stream.address);
            Stream { address, ..place.stream }
        };
        for (call, place) in &self.calls {
            let to = stream(place).address;
            let output = Output::new(if place.stream.step == 0 { 1 } else { self.lanes }, to);
            // SAFETY: the caller's promise. Each buffer has its slack, and memory is used in place only in whole blocks.
            unsafe {
                match call {
                    Call::Scalar { number, mover } => mover.splat_scalar(scalars[*number], to),
                    Call::Constant { value, mover } => mover.splat_scalar(*value, to),
                    Call::Splat { from, mover } => mover.splat(stream(from).address, to),
                    Call::Copy { from, mover, pads } => {
                        mover.copy_run(stream(from).address, to, self.lanes);
                        if *pads {
                            mover.pad(to, self.lanes);
                        }
                    }
                    Call::Map { work, operands } => work.run(operands, stream, output),
                }
            }
        }
    }
}

impl Runnable for Straight {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        workers.run(1, 1, self.scratch, |scratch, _| unsafe { self.follow(arguments, scratch) })
    }

    fn strategy(&self) -> String {
        format!("one tile of {}, threads: 1", self.lanes)
    }
}
