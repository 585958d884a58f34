//! Gives each temporary a place in one arena, reusing the room of those that are no longer needed.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::emit::Numbered;
use crate::backend::ALIGNMENT;
use crate::function::Node;
use crate::plan::{Plan, Slot, Step};

/// Renumbers the steps' temporaries, which so far have their nodes' numbers, and places them.
pub fn place(all: &[Node], mut steps: Vec<Step>) -> Plan {
    // A loop's scratch memory has a number past the nodes'.
    let scratch = steps.iter().filter_map(|step| if let Step::Repeat(repeat) = step { Some(repeat) } else { None });
    let scratch = FxHashMap::from_iter(scratch.map(|repeat| (repeat.scratch.slot, repeat.scratch_bytes)));
    let bytes_of = |number: usize| match all.get(number) {
        Some(node) => node.bytes().next_multiple_of(ALIGNMENT),
        None => scratch[&Slot::Temporary(number)],
    };
    let (mut nodes, mut last_use) = (Numbered::default(), Vec::new());
    for (position, step) in steps.iter_mut().enumerate() {
        for slot in step.slots() {
            if let Slot::Temporary(number) = slot {
                *number = nodes.number(*number);
                last_use.resize(nodes.items.len(), 0);
                last_use[*number] = position;
            }
        }
    }

    let mut plan = Plan::default();
    // The room in use, in rising order, each with the last step that needs it.
    let mut live: Vec<(Range<usize>, usize)> = Vec::new();
    for (position, step) in steps.iter_mut().enumerate() {
        live.retain(|&(_, last)| last >= position);
        for &mut slot in step.slots() {
            let number = plan.temporaries.len();
            if slot == Slot::Temporary(number) {
                let bytes = bytes_of(nodes.items[number]);
                let start_of = |gap: usize| gap.checked_sub(1).map_or(0, |before| live[before].0.end);
                let gap = (0..live.len()).find(|&gap| live[gap].0.start - start_of(gap) >= bytes).unwrap_or(live.len());
                let room = start_of(gap)..start_of(gap).saturating_add(bytes);
                plan.temporaries.push(room.start);
                plan.arena = plan.arena.max(room.end);
                live.insert(gap, (room, last_use[number]));
            }
        }
    }
    Plan { steps, ..plan }
}
