//! Orders work so that each temporary is made late and dies soon.
//!
//! Work runs only once an output needs it, the longest chain first, as Sethi and Ullman order registers. But an item that
//! frees as much as it makes runs as soon as it can. So a loop over `(a[i] @ b).sum()` holds few products at a time,
//! however its sums are combined.

use std::cmp::Reverse;

use super::work::{List, Work, WorkId};

/// A result this many times smaller than what it reads is as good as free.
pub const NEGLIGIBLE: usize = 16;

struct Sorter<'l> {
    items: &'l [Work],
    /// The items that wait for each.
    dependents: Vec<Vec<WorkId>>,
    /// How many of the items that each waits for, and how many of its dependents, have yet to run.
    waiting: Vec<usize>,
    unread: Vec<usize>,
    done: Vec<bool>,
    order: Vec<WorkId>,
}

/// Every item, each after those that it waits for. Only among writes that would each have to wait for the other, as in
/// a swap, is [`Work::not_before`] broken.
pub fn order(list: &List) -> Vec<WorkId> {
    let (items, mut dependents) = (&list.items[..], vec![Vec::new(); list.items.len()]);
    for (id, work) in items.iter().enumerate() {
        work.after.iter().for_each(|&earlier| dependents[earlier].push(id));
    }
    let waiting: Vec<usize> = items.iter().map(|work| work.after.len()).collect();
    let heights = heights(&dependents, waiting.clone());
    let (unread, done) = (dependents.iter().map(Vec::len).collect(), vec![false; items.len()]);
    let mut sorter = Sorter { items, dependents, waiting, unread, done, order: Vec::new() };

    // Each entry tells whether the items that it waits for are done.
    let mut stack: Vec<(WorkId, bool)> = list.roots.iter().rev().map(|&root| (root, false)).collect();
    let mut entered = vec![false; items.len()];
    while let Some((id, is_ready)) = stack.pop() {
        if is_ready {
            sorter.run(id);
        } else if !std::mem::replace(&mut entered[id], true) {
            stack.push((id, true));
            let first = stack.len();
            stack.extend(items[id].after.iter().chain(&items[id].not_before).map(|&earlier| (earlier, false)));
            stack[first..].sort_by_key(|&(earlier, _)| (heights[earlier], Reverse(earlier)));
        }
    }
    sorter.order
}

/// For each item, the longest chain of items that it waits for.
fn heights(dependents: &[Vec<WorkId>], mut waiting: Vec<usize>) -> Vec<usize> {
    let mut heights = vec![0; waiting.len()];
    let mut ready: Vec<WorkId> = (0..waiting.len()).filter(|&id| waiting[id] == 0).collect();
    while let Some(id) = ready.pop() {
        for &later in &dependents[id] {
            heights[later] = heights[later].max(heights[id] + 1);
            waiting[later] -= 1;
            ready.extend((waiting[later] == 0).then_some(later));
        }
    }
    heights
}

impl Sorter<'_> {
    /// Runs an item, and then whatever can follow it at no cost in memory.
    fn run(&mut self, first: WorkId) {
        let mut next = vec![first];
        while let Some(id) = next.pop() {
            if std::mem::replace(&mut self.done[id], true) {
                continue;
            }
            self.order.push(id);
            self.dependents[id].iter().for_each(|&later| self.waiting[later] -= 1);
            self.items[id].after.iter().for_each(|&earlier| self.unread[earlier] -= 1);
            let nearly_dead = self.items[id].after.iter().filter(|&&earlier| self.unread[earlier] == 1);
            let candidates = nearly_dead.chain([&id]).flat_map(|&source| self.dependents[source].iter().rev());
            next.extend(candidates.filter(|&&later| self.is_free(later)));
        }
    }

    /// Whether an item can run now, and needs no more memory than it frees, or next to none.
    fn is_free(&self, id: WorkId) -> bool {
        let Work { after, not_before, bytes, .. } = &self.items[id];
        let allowance =
            |&earlier: &WorkId| self.items[earlier].bytes / if self.unread[earlier] == 1 { 1 } else { NEGLIGIBLE };
        !self.done[id]
            && self.waiting[id] == 0
            && not_before.iter().all(|&reader| self.done[reader])
            && *bytes <= after.iter().map(allowance).fold(0, usize::saturating_add)
    }
}
