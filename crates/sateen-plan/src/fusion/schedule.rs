//! Turns the ordered work into steps: has the jobs [joined](super::join) into kernels, and keeps writes behind the reads of what
//! they overwrite.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::join::{Joined, Launch, join};
use super::lower::MAX_PIECES;
use super::order::{NEGLIGIBLE, order};
use super::simplify::Bound;
use super::storage::Storage;
use super::work::{Kind, List, Revision, WorkId, aliases};
use crate::function::NodeId;
use crate::plan::{Slot, Step};
use crate::task::{Piece, Task};

/// The steps of a plan, and the carried inputs that they change in place. Gives `None` if more nodes had to be stored,
/// which may change work already planned.
pub fn attempt(storage: &mut Storage<'_>) -> Option<(Vec<Step>, Vec<usize>)> {
    let count = storage.count;
    let mut list = List::new(storage);
    if storage.count != count {
        return None;
    }
    let order = order(&list);
    let taken_over = revise_in_place(storage, &mut list, &order);
    let launches = join(storage, &mut list, &order);
    store_conflicts(storage, &list, &launches);
    if storage.count != count {
        return None;
    }
    let mut steps = steps(storage, &list, launches);
    for slot in steps.iter_mut().flat_map(Step::slots) {
        if let Slot::Temporary(node) = *slot {
            *slot = taken_over.get(&node).copied().unwrap_or(*slot);
        }
    }
    Some((steps, taken_over.keys().filter_map(|&old| storage.carried(old)).collect()))
}

/// Drops the copy before each write to an old value that is dead by then. Gives the memory that those values share with
/// the new ones.
fn revise_in_place(storage: &mut Storage<'_>, list: &mut List, order: &[WorkId]) -> FxHashMap<NodeId, Slot> {
    let (mut positions, mut readers) = (vec![0; order.len()], FxHashMap::<NodeId, Vec<WorkId>>::default());
    let mut input_readers = vec![Vec::new(); storage.binding.inputs.len()];
    for (position, &id) in order.iter().enumerate().filter(|_| !list.revisions.is_empty()) {
        positions[id] = position;
        list.items[id].reads.iter().for_each(|&node| readers.entry(node).or_default().push(id));
        list.items[id].inputs.iter().for_each(|&input| input_readers[input].push(id));
    }
    // The latest revision comes first, so each link of a chain finds the memory of the whole.
    let (mut taken_over, mut read_late) = (FxHashMap::default(), FxHashSet::default());
    for Revision { node, copy, writes } in &list.revisions {
        let old = storage.nodes[*node].operands[0];
        let is_temporary = storage.is_stored(old) && storage.slot(old) == Slot::Temporary(old);
        let memory = taken_over.get(node).copied().unwrap_or(storage.slot(*node));
        let carried = storage.carried(old).filter(|&input| memory == Slot::Output(input));
        let readers = carried.map(|input| &input_readers[input]).or(readers.get(&old).filter(|_| is_temporary));
        let Some(readers) = readers else { continue };
        let (within, others): (Vec<WorkId>, Vec<WorkId>) =
            readers.iter().filter(|&reader| reader != copy).partition(|reader| writes.contains(reader));
        if others.iter().any(|&reader| positions[reader] > positions[*copy]) {
            read_late.insert(old);
            continue;
        }
        // A part that reads the old value goes through a temporary of its own, which is smaller than the whole.
        for &write in &within {
            if let Kind::Job(job, _) = &list.items[write].kind {
                storage.store(job.node);
            }
        }
        if within.is_empty() {
            list.items[*copy].kind = Kind::Barrier;
            list.items[*copy].after.extend(others);
            taken_over.insert(old, memory);
        }
    }
    // Where the old value is needed later, its small parts are set aside early. That may be all that is needed of it.
    for (id, node) in storage.nodes.iter().enumerate().filter(|(_, node)| node.operation.is_view()) {
        let source = node.operands[0];
        if read_late.contains(&source) && node.size() <= storage.nodes[source].size() / NEGLIGIBLE {
            storage.store(id);
        }
    }
    taken_over
}

impl Joined {
    /// Its pieces, each with [`Piece::cut_from`] and [`Piece::has_filled_gaps`]. Only the largest has the latter, so no two
    /// spill over each other.
    fn pieces(self, storage: &Storage<'_>, cut_from: usize) -> Vec<(Bound, usize, bool)> {
        let fills = self.jobs.iter().all(|(_, job)| job.place.layout.is_dense() && aliases(storage, job).is_empty());
        let pieces = self.lowered.pieces;
        let largest = (0..pieces.len()).max_by_key(|&number| pieces[number].kernel.iterations(0)).filter(|_| fills);
        pieces.into_iter().enumerate().map(|(number, piece)| (piece, cut_from, Some(number) == largest)).collect()
    }

    /// The one array that all its jobs write parts of, if there is one.
    fn whole(&self) -> Option<Slot> {
        let slot = self.jobs[0].1.place.pointer.slot;
        self.jobs.iter().all(|(_, job)| job.place.pointer.slot == slot).then_some(slot)
    }
}

/// Stores each reduction that two kernels compute, and whatever would read an input after it was overwritten.
fn store_conflicts(storage: &mut Storage<'_>, list: &List, launches: &[Launch]) {
    let (mut computed, mut overwritten) = (FxHashMap::default(), vec![false; storage.binding.inputs.len()]);
    for (number, launch) in launches.iter().enumerate() {
        let (jobs, reductions) = match launch {
            Launch::Kernel(Joined { jobs, lowered, .. }) => (jobs, &lowered.reductions[..]),
            Launch::Product(_, product) => (&product.jobs, &[][..]),
            Launch::Other(_) | Launch::Moved => continue,
        };
        for &node in reductions {
            if *computed.entry(node).or_insert(number) != number {
                storage.store(node);
            }
        }
        for (id, job) in jobs {
            if list.items[*id].inputs.iter().any(|&input| overwritten[input]) {
                assert!(!storage.is_stored(job.node), "a stored node is computed before its inputs are overwritten");
                storage.store(job.node);
            }
        }
        jobs.iter().flat_map(|(_, job)| aliases(storage, job)).for_each(|alias| overwritten[alias.input] = true);
    }
}

/// Kernels in a row that write parts of one array, none of which waits for another, become pieces of one task.
fn steps(storage: &Storage<'_>, list: &List, launches: Vec<Launch>) -> Vec<Step> {
    let mut readers = vec![0; storage.nodes.len()];
    list.items.iter().flat_map(|work| &work.reads).for_each(|&node| readers[node] += 1);
    let (mut steps, mut launches) = (Vec::new(), launches.into_iter().enumerate().peekable());
    while let Some((first, launch)) = launches.next() {
        let (whole, mut pieces) = match launch {
            Launch::Kernel(kernel) => (kernel.whole(), kernel.pieces(storage, first)),
            Launch::Product(_, product) => {
                let fused = product.jobs.iter().flat_map(|(id, _)| &list.items[*id].reads);
                let is_read = fused.filter(|&&node| node == product.node).count() < readers[product.node];
                steps.push(product.step(storage, is_read));
                continue;
            }
            Launch::Other(step) => {
                steps.push(step);
                continue;
            }
            Launch::Moved => continue,
        };
        let is_sibling = |next: &Launch, count: usize| match next {
            Launch::Kernel(next) => {
                let fits = count + next.lowered.pieces.len() <= MAX_PIECES;
                whole.is_some() && next.whole() == whole && next.earliest <= first && fits
            }
            _ => false,
        };
        while let Some((number, Launch::Kernel(next))) = launches.next_if(|(_, next)| is_sibling(next, pieces.len())) {
            pieces.extend(next.pieces(storage, number));
        }
        steps.push(step(pieces));
    }
    steps
}

/// Where `own` lies in `all`, to which it is added unless that ends with it. So pieces in a row that take the same
/// arguments share them.
fn append<T: PartialEq>(all: &mut Vec<T>, own: Vec<T>) -> Range<usize> {
    let count = own.len();
    if !all.ends_with(&own) {
        all.extend(own);
    }
    all.len() - count..all.len()
}

fn step(bound: Vec<(Bound, usize, bool)>) -> Step {
    let (mut pieces, mut pointers, mut scalars) = (Vec::new(), Vec::new(), Vec::new());
    for (piece, cut_from, has_filled_gaps) in bound {
        let (pointers, scalars) = (append(&mut pointers, piece.pointers), append(&mut scalars, piece.scalars));
        pieces.push(Piece { kernel: piece.kernel, pointers, scalars, cut_from, has_filled_gaps });
    }
    let task = if pieces.len() == 1 { Task::Kernel(pieces.remove(0).kernel) } else { Task::Pieces(pieces) };
    Step::Launch { task, pointers, scalars }
}
