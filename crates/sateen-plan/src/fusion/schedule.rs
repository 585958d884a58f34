//! Finds the work that the outputs need, joins it into kernels and orders them.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use sateen_math::{Function, Op};

use super::lower::{Job, lower};
use super::simplify::Lowered;
use super::storage::{Place, Storage};
use crate::graph::{Alias, NodeId, Operation, Target};
use crate::kernel::Action;
use crate::plan::{Slot, Step};
use crate::shape;
use crate::task::{Factor, Matmul, Scan, Scatter, Task};

/// How many of the latest kernels a job tries to join.
const NEIGHBOURS: usize = 4;

/// Work that stores one node or writes one output: kernels, then other steps.
#[derive(Default)]
struct Work {
    jobs: Vec<(Job, Lowered)>,
    steps: Vec<Step>,
    /// The stored nodes that it reads.
    reads: Vec<NodeId>,
}

/// The steps of a plan, or `None` if more nodes had to be stored, which may change work already planned.
pub fn attempt(storage: &mut Storage<'_>) -> Option<Vec<Step>> {
    let count = storage.count;
    let mut last = Work::default();
    let mut needed = vec![false; storage.nodes.len()];
    for node in storage.nodes {
        if let Operation::Checked { extent } = node.operation {
            storage.store(node.operands[1]);
            last.reads.push(node.operands[1]);
            last.steps.push(Step::Check { witness: storage.home(node.operands[1]).slot, extent });
        }
    }
    let checks = std::mem::take(&mut last.steps);
    (0..storage.graph.outputs.len()).for_each(|number| last.write_output(storage, number));
    last.reads.iter().for_each(|&node| needed[node] = true);

    // Readers come after what they read, so going backwards meets every needed node.
    let mut works = Vec::new();
    for id in (0..needed.len()).rev() {
        if needed[id] {
            let work = Work::store(storage, id);
            work.reads.iter().for_each(|&node| needed[node] = true);
            works.push((id, work));
        }
    }
    if storage.count != count {
        return None;
    }

    // Work whose operands are ready at the same time forms a stage.
    let mut stage_of = FxHashMap::default();
    let mut stages: Vec<Work> = Vec::new();
    for (id, mut work) in works.into_iter().rev() {
        let stage = work.reads.iter().map(|node| stage_of[node] + 1).max().unwrap_or(0);
        stage_of.insert(id, stage);
        stages.resize_with(stages.len().max(stage + 1), Work::default);
        stages[stage].jobs.append(&mut work.jobs);
        stages[stage].steps.append(&mut work.steps);
    }
    stages.extend([Work { steps: checks, ..Work::default() }, last]);

    let (mut steps, mut computed) = (Vec::new(), FxHashMap::default());
    let stages: Vec<_> = stages.into_iter().map(|stage| (join(storage, stage.jobs), stage.steps)).collect();
    for (kernels, others) in stages {
        protect_inputs(storage, &kernels);
        for Joined { lowered, .. } in kernels {
            // A reduction that two kernels need is computed once, and stored.
            for &node in &lowered.reductions {
                if *computed.entry(node).or_insert(steps.len()) != steps.len() {
                    storage.store(node);
                }
            }
            let Lowered { kernel, pointers, scalars, .. } = lowered;
            steps.push(Step::Launch { task: Task::Kernel(kernel), pointers, scalars });
        }
        steps.extend(others);
    }
    (storage.count == count).then_some(steps)
}

impl Work {
    /// Adds a kernel for the job, storing whatever it cannot fuse.
    fn job(&mut self, storage: &mut Storage<'_>, node: NodeId, place: Place, defines: bool) {
        let job = Job { node, place, defines };
        let lowered = loop {
            match lower(storage, &[&job]) {
                Ok(lowered) => break lowered,
                Err(culprit) => {
                    let culprit = culprit.filter(|&culprit| !storage.is_stored(culprit));
                    storage.store(culprit.expect("a job alone fails only for a node that is not yet stored"));
                }
            }
        };
        self.reads.extend(&lowered.reads);
        self.jobs.push((job, lowered));
    }

    fn launch(&mut self, task: Task, pointers: &[Slot]) {
        self.steps.push(Step::Launch { task, pointers: pointers.into(), scalars: Vec::new() });
    }

    /// Stores a node, and gives the slot where it lies dense.
    fn dense(&mut self, storage: &mut Storage<'_>, node: NodeId) -> Slot {
        storage.store(node);
        self.reads.push(node);
        storage.home(node).slot
    }

    fn write_output(&mut self, storage: &mut Storage<'_>, number: usize) {
        let output = &storage.graph.outputs[number];
        let (node, slot) = (&storage.nodes[output.node], Slot::Output(number));
        if node.size() == 0 {
            return;
        }
        let source = storage.in_order(output.node);
        match &output.target {
            Target::Scatter { positions, reach } => {
                let pointers = [slot, self.dense(storage, *positions), self.dense(storage, output.node)];
                self.launch(
                    Task::Scatter(Scatter { dtype: node.dtype, count: node.size(), reach: reach.clone() }),
                    &pointers,
                );
            }
            _ if storage.is_stored(source) && storage.home(source).slot == slot => self.reads.push(source),
            Target::Fresh => self.job(storage, source, Place { slot, ..storage.home(source) }, false),
            Target::Existing { layout, .. } => {
                self.job(
                    storage,
                    output.node,
                    Place { slot, offset: 0, layout: layout.clone(), dtype: node.dtype },
                    false,
                );
            }
        }
    }

    fn store(storage: &mut Storage<'_>, id: NodeId) -> Work {
        let (node, home, mut work) = (&storage.nodes[id], storage.home(id), Work::default());
        match node.operation {
            Operation::Concat(axis) => {
                let mut offset = 0;
                for &piece in &node.operands {
                    let shape = &storage.nodes[piece].shape;
                    let layout =
                        crate::Layout::new("concat", shape, home.layout.strides()).expect("a part of the whole");
                    work.job(storage, piece, Place { offset, layout, ..home.clone() }, false);
                    offset += shape[axis] as isize * home.layout.strides()[axis];
                }
            }
            Operation::Scan(op, axis) => {
                let source = storage.input(node.operands[0]).filter(|place| place.layout.is_dense());
                if source.is_none() {
                    work.job(storage, node.operands[0], home.clone(), false);
                }
                let (outer, inner) = (shape::size(&node.shape[..axis]), shape::size(&node.shape[axis + 1..]));
                let scan = Scan { op, dtype: node.dtype, outer, length: node.shape[axis], inner };
                work.launch(Task::Scan(scan), &[source.map_or(home.slot, |place| place.slot), home.slot]);
            }
            Operation::Matmul { exact } => {
                let [(left, a), (right, b)] = [0, 1].map(|side| work.factor(storage, node.operands[side]));
                let (first, rank) = (&storage.nodes[node.operands[0]], node.shape.len());
                let (batch, m, n, k) =
                    (&node.shape[..rank - 2], node.shape[rank - 2], node.shape[rank - 1], first.shape[rank - 1]);
                let product =
                    Matmul { dtype: first.dtype, result: node.dtype, exact, batch: batch.into(), m, n, k, left, right };
                work.launch(Task::Matmul(product.fold_batch()), &[a, b, home.slot]);
            }
            _ => work.job(storage, id, home, true),
        }
        work
    }

    fn factor(&mut self, storage: &mut Storage<'_>, id: NodeId) -> (Factor, Slot) {
        let node = &storage.nodes[id];
        let conjugate = node.operation == Operation::Apply(Function::Op(Op::Conj));
        let (place, base) = storage.demand(if conjugate { node.operands[0] } else { id });
        if storage.is_stored(base) {
            self.reads.push(base);
        }
        let [batch @ .., row, column] = place.layout.strides() else { unreachable!("a factor has two axes or more") };
        (Factor { offset: place.offset, batch: batch.into(), row: *row, column: *column, conjugate }, place.slot)
    }
}

/// Jobs that share a kernel.
struct Joined {
    jobs: Vec<Job>,
    /// The memory that each job would use alone.
    uses: Vec<Vec<Slot>>,
    lowered: Lowered,
}

/// Joins jobs that can share loops. Kernels that overwrite an input go last.
fn join(storage: &Storage<'_>, mut jobs: Vec<(Job, Lowered)>) -> Vec<Joined> {
    jobs.sort_by_key(|(job, _)| Reverse(job.place.layout.size()));
    let mut kernels: Vec<Joined> = Vec::new();
    'jobs: for (job, alone) in jobs {
        for kernel in kernels.iter_mut().rev().take(NEIGHBOURS) {
            if let Ok(together) = lower(storage, &kernel.jobs.iter().chain([&job]).collect::<Vec<_>>()) {
                kernel.jobs.push(job);
                kernel.uses.push(alone.pointers);
                kernel.lowered = together;
                continue 'jobs;
            }
        }
        kernels.push(Joined { jobs: vec![job], uses: vec![alone.pointers.clone()], lowered: alone });
    }
    kernels.sort_by_key(|kernel| kernel.jobs.iter().any(|job| !aliases(storage, job).is_empty()));
    kernels
}

fn aliases<'g>(storage: &Storage<'g>, job: &Job) -> &'g [Alias] {
    match job.place.slot {
        Slot::Output(number) => match &storage.graph.outputs[number].target {
            Target::Existing { aliases, .. } => aliases,
            _ => &[],
        },
        _ => &[],
    }
}

/// Stores, ahead of the writes, whatever would otherwise read an element of an input after it was overwritten.
fn protect_inputs(storage: &mut Storage<'_>, kernels: &[Joined]) {
    for (position, Joined { jobs, lowered, .. }) in kernels.iter().enumerate() {
        let body = &lowered.kernel.body;
        for (job, store) in jobs.iter().zip(&body.stores) {
            for alias in aliases(storage, job) {
                let input = Slot::Input(alias.input);
                let in_step = body.instructions.iter().all(|instruction| match instruction.action {
                    Action::Load { pointer, access, shift, .. } if lowered.pointers[pointer] == input => {
                        alias.same_start && access == store.access && shift.is_none()
                    }
                    _ => true,
                });
                let exposed = kernels[position + usize::from(in_step)..].iter();
                let readers = exposed.flat_map(|kernel| kernel.jobs.iter().zip(&kernel.uses));
                readers.filter(|(_, uses)| uses.contains(&input)).for_each(|(reader, _)| storage.store(reader.node));
            }
        }
    }
}
