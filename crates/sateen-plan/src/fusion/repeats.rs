//! Stores the nodes that fusing would compute many times over. A loop's work then grows with its steps, and no faster.
//!
//! | The loop | Without a store, step `k` would | So it stores |
//! |---|---|---|
//! | `u = u[:-2] + u[2:]`, a stencil | compute step `k - j` at `j + 1` indices | a costly node that several views read |
//! | `x = f(x); history.append(x)` | run steps 1 to `k` again for its result | every dozenth step |
//! | `x = roll(x, 1) + 1` | be cut into `k + 1` pieces | every third step |
//!
//! A costly number that many arrays are computed from, such as an optimiser's rate, is stored too.

use smallvec::SmallVec;

use super::lower::small_product_terms;
use super::storage::Storage;
use crate::Shape;
use crate::function::{Node, NodeId, Operation};

/// The most operations that are spent on computing an element again for other views of it.
const MAX_RECOMPUTED: f32 = 32.0;
/// The most places on one path through a kernel at which values also leave for other results.
const MAX_FORKS: u32 = 12;
/// The most kernels that each compute a costly number for themselves.
const MAX_SHARERS: usize = 3;
/// The most `Concat` nodes on one path through a kernel: enough to roll along three axes.
const MAX_CONCATS: u32 = 3;

/// What computing one element of a node involves, back to the stored nodes.
#[derive(Clone, Copy, Default)]
struct Lineage {
    /// As [`Storage::costs`], but a load counts too.
    work: u32,
    forks: u32,
    concats: u32,
}

/// Stores those nodes, and fills in [`Storage::costs`].
pub fn store_repeated(storage: &mut Storage<'_>) {
    let (nodes, reads, sinks) = (storage.nodes, reads(storage), sinks(storage));
    let sharers = sharers(nodes);
    let mut lineages: Vec<Lineage> = Vec::with_capacity(nodes.len());
    for (id, node) in nodes.iter().enumerate() {
        if matches!(node.operation, Operation::Concat(_)) {
            let nested = |&operand: &NodeId| lineages[operand].concats >= MAX_CONCATS;
            if node.operands.iter().any(nested) {
                storage.store(id);
            }
        }
        let (mut lineage, mut cost) = (Lineage::default(), 0u32);
        // An element of a `Concat` comes from one operand, and any other from all of them.
        let combine = if matches!(node.operation, Operation::Concat(_)) { u32::max } else { u32::saturating_add };
        for &operand in &node.operands {
            let Lineage { work, forks, concats } = lineages[operand];
            (lineage.work, cost) = (combine(lineage.work, work), combine(cost, storage.costs[operand]));
            lineage.forks = lineage.forks.max(forks + u32::from(work > 1 && sinks[operand] != sinks[id]));
            lineage.concats = lineage.concats.max(concats);
        }
        // What a node adds to the cost of its operands, and how many times it pays for both.
        let own = match node.operation {
            Operation::Apply(function) => Some((function.cost(), 1)),
            _ => small_product_terms(nodes, node).map(|terms| (1, terms as u32)),
        };
        match (own, &node.operation) {
            (Some((added, times)), _) => {
                [lineage.work, cost] = [lineage.work, cost].map(|sum| sum.saturating_add(added).saturating_mul(times));
                let recomputed = (reads[id] / node.size().max(1) as f32 - 1.0).max(0.0) * lineage.work as f32;
                let is_shared = node.size() == 1 && sharers[id] > MAX_SHARERS && lineage.work as f32 >= MAX_RECOMPUTED;
                if recomputed >= MAX_RECOMPUTED || is_shared || lineage.forks >= MAX_FORKS {
                    storage.store(id);
                }
            }
            (_, Operation::Concat(_)) => lineage.concats += 1,
            (_, Operation::Reduce { .. }) => (lineage.work, cost) = (2, 0),
            (_, Operation::Parameter(_)) => lineage.work = u32::from(!node.shape.is_empty()),
            _ => {}
        }
        if storage.is_stored(id) {
            (lineage, cost) = (Lineage { work: 1, ..Lineage::default() }, 0);
        }
        lineages.push(lineage);
        storage.costs[id] = cost;
    }
}

/// How many elements of each node are read, where all its direct readers count as one, and each view as another.
fn reads(storage: &Storage<'_>) -> Vec<f32> {
    let (mut reads, mut direct) = (vec![0.0; storage.nodes.len()], vec![false; storage.nodes.len()]);
    for (id, node) in storage.nodes.iter().enumerate().rev() {
        let size = node.size() as f32;
        if direct[id] {
            reads[id] += size;
        }
        if node.operation.is_view() {
            // A broadcast reads each element once, as far as this count goes.
            let source = node.operands[0];
            reads[source] += reads[id] * (storage.nodes[source].size() as f32 / size.max(1.0)).min(1.0);
        } else {
            node.operands.iter().for_each(|&operand| direct[operand] = true);
        }
    }
    reads
}

/// For each node, how many shapes the nodes have that read it, directly or through views. Each takes a kernel of its own.
fn sharers(nodes: &[Node]) -> Vec<usize> {
    let mut shapes = vec![SmallVec::<[&Shape; 2]>::new(); nodes.len()];
    for node in nodes.iter().filter(|node| !node.operation.is_view()) {
        for mut source in node.operands.iter().copied() {
            while nodes[source].operation.is_view() {
                source = nodes[source].operands[0];
            }
            if shapes[source].len() <= MAX_SHARERS && !shapes[source].contains(&&node.shape) {
                shapes[source].push(&node.shape);
            }
        }
    }
    shapes.iter().map(SmallVec::len).collect()
}

/// For each node, the first and the last *sink* that it is computed for: a result, or an operand that is reduced, joined
/// or multiplied. A node whose sinks differ from its reader's is a fork.
fn sinks(storage: &Storage<'_>) -> Vec<(NodeId, NodeId)> {
    let mut sinks = vec![(NodeId::MAX, 0); storage.nodes.len()];
    storage.results.iter().for_each(|&result| sinks[result] = (result, result));
    for (id, Node { operation, operands, .. }) in storage.nodes.iter().enumerate().rev() {
        let passes_on = !storage.is_stored(id) && !matches!(operation, Operation::Reduce { .. });
        for &operand in operands {
            let (first, last) = if passes_on { sinks[id] } else { (operand, operand) };
            sinks[operand] = (sinks[operand].0.min(first), sinks[operand].1.max(last));
        }
    }
    sinks
}
