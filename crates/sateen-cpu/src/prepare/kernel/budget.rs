//! How many lanes a tile should have, going by what the kernel computes.

use sateen_math::{Op, Pointwise};
use sateen_plan::kernel::{Action, Body, Instruction, Value};
use sateen_plan::reducer::Reducer;

/// The bytes that a tile's live values should take, to stay in the first-level cache.
pub const TILE_BYTES: usize = 1 << 15;
/// The most lanes that are chosen for that reason.
pub const MAX_LANES: usize = 4096;
/// From so many bytes on, arrays are taken to come from memory and not from a cache.
pub const UNCACHED_BYTES: usize = 1 << 26;

/// The number of lanes, a power of two, at which the values that are live together fill [`TILE_BYTES`].
pub fn lanes_for(body: &Body) -> usize {
    let count = body.instructions.len();
    let mut last_use: Vec<usize> = (0..count).collect();
    for (user, instruction) in body.instructions.iter().enumerate() {
        instruction.action.operands().iter().for_each(|&operand| last_use[operand] = user);
    }
    body.stores.iter().for_each(|store| last_use[store.value] = count);
    let deepest = body.instructions.iter().map(|instruction| instruction.level).max();
    let (mut freed, mut live, mut most) = (vec![0; count + 1], 0, 1);
    for (value, Instruction { action, dtype, level }) in body.instructions.iter().enumerate() {
        // A result can take an operand's place. The positions of an `argmax` are never written out.
        let counted =
            |user: usize| !matches!(body.instructions.get(user), Some(Instruction { action: Action::Reduce(..), .. }));
        let bytes = match action {
            Action::Scalar(_) | Action::Constant(_) => 0,
            Action::Index(_) if !counted(last_use[value]) => 0,
            _ => dtype.size() * usize::from(Some(*level) == deepest),
        };
        live = live + bytes - freed[value];
        freed[last_use[value]] += bytes;
        most = most.max(live);
    }
    // One more value is on its way in or out.
    let most = most + body.stores.iter().map(|store| store.dtype.compute().size()).max().unwrap_or(0);
    floor_power((TILE_BYTES / most).clamp(256, MAX_LANES))
}

/// Whether the values of this level and deeper ones fill no buffer: they are loaded as they are and folded as floats, or
/// one chain of cheap operations on them ends in a sum.
pub fn is_bare(body: &Body, from: usize) -> bool {
    let is_computed = |&value: &Value| {
        let Instruction { action, level, .. } = &body.instructions[value];
        matches!(action, Action::Apply(..)) && *level >= from
    };
    body.instructions.iter().all(|Instruction { action, dtype, level }| match action {
        Action::Reduce(..) if level + 1 < from => true,
        Action::Reduce(Reducer::Fold(op), operands) => {
            (dtype.is_float() || dtype.is_complex()) && (*op == Op::Add || !is_computed(&operands[0]))
        }
        Action::Reduce(..) => false,
        _ if *level < from => true,
        Action::Load { dtype: stored, shift: None, .. } => stored == dtype,
        Action::Apply(Pointwise::Op(Op::Multiply | Op::Conj), _) if dtype.is_complex() => true,
        Action::Apply(Pointwise::Op(Op::Add | Op::Subtract | Op::Multiply | Op::Square | Op::Abs), operands) => {
            let mut computed = operands.iter().filter(|operand| is_computed(operand));
            !dtype.is_complex() && computed.next().is_none_or(|first| computed.all(|other| other == first))
        }
        _ => false,
    })
}

pub fn floor_power(number: usize) -> usize {
    1 << number.max(1).ilog2()
}
