//! Gives each temporary a place in one arena, reusing the room of those that are no longer needed.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::emit::Numbered;
use crate::Task;
use crate::binding::Machine;
use crate::function::Node;
use crate::order::{Combine, Scatter, Sort};
use crate::plan::{Plan, Slot, Step};

/// The most pairs of temporaries that the search for a tight arena compares, after its first order.
const SEARCH: usize = 1 << 24;

/// What a temporary asks of the arena.
struct Need {
    bytes: usize,
    /// The steps from its first use to its last.
    steps: Range<usize>,
}

/// Renumbers the steps' temporaries, which so far have their nodes' numbers, and places them.
pub fn place(all: &[Node], mut steps: Vec<Step>, machine: Machine) -> Plan {
    // A loop's scratch memory has a number past the nodes', and so has a task's.
    let mut others = FxHashMap::default();
    for (position, step) in steps.iter_mut().enumerate() {
        match step {
            Step::Repeat(repeat) => _ = others.insert(repeat.scratch.slot, repeat.scratch_bytes),
            Step::Launch { task, pointers, .. } if machine == Machine::Microcontroller => {
                let slot = Slot::Temporary(2 * all.len() + position);
                pointers.extend(scratch_of(task).map(|bytes| others.insert(slot, bytes)).map(|_| slot.into()));
            }
            _ => {}
        }
    }
    let (mut nodes, mut needs) = (Numbered::default(), Vec::<Need>::new());
    for (position, step) in steps.iter_mut().enumerate() {
        for slot in step.slots() {
            let old = *slot;
            if let Slot::Temporary(number) = slot {
                let bytes = all.get(*number).map_or_else(|| others[&old], Node::bytes);
                let bytes = bytes.checked_next_multiple_of(machine.alignment()).unwrap_or(usize::MAX);
                *number = nodes.number(*number);
                needs.resize_with(nodes.items.len(), || Need { bytes, steps: position..position });
                needs[*number].steps.end = position + 1;
            }
        }
    }
    let live = most_live(&needs, &steps);
    let temporaries = if machine == Machine::Microcontroller { tightly(&needs, live) } else { in_turn(&needs) };
    Plan { arena: end_of(&needs, &temporaries), live, steps, temporaries, in_place: Vec::new() }
}

/// The bytes that a task's exported code needs, if any: a `u64` key and a `u32` position for each thing that it sorts at
/// once, or two rows of a Fourier transform and its workspace.
fn scratch_of(task: &Task) -> Option<usize> {
    match *task {
        Task::Fourier(ref task) => {
            Some((4 * task.dtype.real().size() * task.longest_row()).saturating_add(task.workspace()))
        }
        Task::Scatter(Scatter { combine: Combine::Replace, .. }) => None,
        Task::Sort(Sort { length: count, .. }) | Task::Scatter(Scatter { count, .. }) => Some(12 * count),
        _ => None,
    }
}

/// The most bytes that any step needs. The gaps in the arena of a loop's body do not count.
fn most_live(needs: &[Need], steps: &[Step]) -> usize {
    let mut changes = vec![0i128; steps.len() + 1];
    for need in needs {
        changes[need.steps.start] += need.bytes as i128;
        changes[need.steps.end] -= need.bytes as i128;
    }
    let live = steps.iter().zip(changes).scan(0, |live, (step, change)| {
        *live += change;
        Some(*live - if let Step::Repeat(repeat) = step { (repeat.body.arena - repeat.body.live) as i128 } else { 0 })
    });
    usize::try_from(live.max().unwrap_or(0)).unwrap_or(usize::MAX)
}

fn end_of(needs: &[Need], starts: &[usize]) -> usize {
    needs.iter().zip(starts).map(|(need, start)| start.saturating_add(need.bytes)).max().unwrap_or(0)
}

/// The number of the first gap of that many bytes before, between or after the `taken` rooms, and the room in it.
/// Those are in rising order of their starts.
fn first_gap<'r>(taken: impl IntoIterator<Item = &'r Range<usize>>, bytes: usize) -> (usize, Range<usize>) {
    let (mut gap, mut start) = (0, 0usize);
    for room in taken {
        if room.start >= start.saturating_add(bytes) {
            break;
        }
        (gap, start) = (gap + 1, start.max(room.end));
    }
    (gap, start..start.saturating_add(bytes))
}

/// Puts each temporary in the first gap there is when it is made.
fn in_turn(needs: &[Need]) -> Vec<usize> {
    // The rooms in use, in rising order, each with the step at which it is free again.
    let mut live: Vec<(Range<usize>, usize)> = Vec::new();
    let place = |need: &Need| {
        live.retain(|&(_, end)| end > need.steps.start);
        let (gap, room) = first_gap(live.iter().map(|(room, _)| room), need.bytes);
        live.insert(gap, (room.clone(), need.steps.end));
        room.start
    };
    needs.iter().map(place).collect()
}

/// Searches for an arena of only the `live` bytes. It places the largest temporaries first, each as low as it can lie.
/// Then, again and again, those that ended above `live` move halfway to the front of that order.
fn tightly(needs: &[Need], live: usize) -> Vec<usize> {
    let (mut best, mut order) = (in_turn(needs), Vec::from_iter(0..needs.len()));
    order.sort_by_key(|&number| (Reverse(needs[number].bytes), Reverse(needs[number].steps.len())));
    for _ in 0..(SEARCH / needs.len().pow(2).max(1)).min(4 * needs.len()) {
        if end_of(needs, &best) <= live {
            break;
        }
        let (mut placed, mut starts) = (Vec::<(Range<usize>, &Range<usize>)>::new(), vec![0; needs.len()]);
        for turn in 0..order.len() {
            let Need { bytes, steps } = &needs[order[turn]];
            let met = placed.iter().filter(|(_, other)| other.start < steps.end && steps.start < other.end);
            let (_, room) = first_gap(met.map(|(room, _)| room), *bytes);
            starts[order[turn]] = room.start;
            if room.end > live {
                order[turn / 2..=turn].rotate_right(1);
            }
            placed.insert(placed.partition_point(|(other, _)| other.start < room.start), (room, steps));
        }
        if end_of(needs, &starts) < end_of(needs, &best) {
            best = starts;
        }
    }
    best
}
