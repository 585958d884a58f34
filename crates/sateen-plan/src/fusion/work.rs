//! Lists the work that the outputs need, and what each item waits for.

use rustc_hash::FxHashMap;
use sateen_math::{Op, Pointwise};

use super::epilogue::Product;
use super::lower::{Job, Lowered, lower, small_product_terms};
use super::simplify::Bound;
use super::storage::{Place, Storage};
use crate::binding::{Alias, Machine, Target};
use crate::fourier::Fourier;
use crate::function::{NodeId, Operation, Part};
use crate::kernel::Action;
use crate::linalg::Linalg;
use crate::plan::{Pointer, Slot, Step};
use crate::task::{Cumulative, Factor, Matmul, Task};
use crate::{Layout, shape};

/// The position of an item in the list of work.
pub type WorkId = usize;

/// One item of work.
#[derive(Default)]
pub struct Work {
    pub kind: Kind,
    /// The stored nodes that it reads.
    pub reads: Vec<NodeId>,
    /// The inputs that it reads.
    pub inputs: Vec<usize>,
    /// The items that must have ended before it starts.
    pub after: Vec<WorkId>,
    /// The items that read an input which it overwrites. It must not start before them, but may share their kernel.
    pub not_before: Vec<WorkId>,
    /// The bytes of the temporary that is alive from this item until those that wait for it have run.
    pub bytes: usize,
}

#[derive(Default)]
pub enum Kind {
    /// A job, with the kernel that it would be alone.
    Job(Job, Lowered),
    Product(Box<Product>),
    Step(Step),
    /// Nothing but a point at which the items that it waits for have ended.
    #[default]
    Barrier,
}

/// The work for an `Update` or a `Scatter`: a copy of the old value, and then the writes.
pub struct Revision {
    pub node: NodeId,
    pub copy: WorkId,
    pub writes: Vec<WorkId>,
}

/// All the work of one attempt at a plan, in no useful order.
#[derive(Default)]
pub struct List {
    pub items: Vec<Work>,
    /// The checks, and then the outputs.
    pub roots: Vec<WorkId>,
    pub revisions: Vec<Revision>,
    /// Each `Loop` node that runs, with its item.
    pub loops: Vec<(NodeId, WorkId)>,
}

/// The inputs that a job may change.
pub fn aliases<'f>(storage: &Storage<'f>, job: &Job) -> &'f [Alias] {
    if let Slot::Output(number) = job.place.pointer.slot { storage.binding.targets[number].aliases() } else { &[] }
}

/// Whether a kernel reads each element that one of its jobs overwrites only in the iteration that does so.
pub fn is_in_step(storage: &Storage<'_>, jobs: &[&Job], lowered: &Lowered) -> bool {
    let in_step = |Bound { kernel, pointers, .. }: &Bound, job: usize, alias: &Alias| {
        kernel.body.instructions.iter().all(|instruction| match instruction.action {
            Action::Load { pointer, access, shift, .. } if pointers[pointer].slot == Slot::Input(alias.input) => {
                let is_fixed = shift.is_none() && pointers[pointer].offsets.is_empty();
                alias.same_start && is_fixed && access == kernel.body.stores[job].access
            }
            _ => true,
        })
    };
    let mut written =
        jobs.iter().zip(0..).flat_map(|(job, n)| aliases(storage, job).iter().map(move |alias| (n, alias)));
    written.all(|(job, alias)| lowered.pieces.iter().all(|piece| in_step(piece, job, alias)))
}

pub fn inputs<'p>(pointers: impl IntoIterator<Item = &'p Pointer>) -> Vec<usize> {
    let input = |pointer: &Pointer| if let Slot::Input(number) = pointer.slot { Some(number) } else { None };
    let mut inputs: Vec<usize> = pointers.into_iter().filter_map(input).collect();
    inputs.sort_unstable();
    inputs.dedup();
    inputs
}

impl List {
    /// The work for the outputs, storing whatever it cannot fuse. That may change work which is listed already.
    pub fn new(storage: &mut Storage<'_>) -> List {
        let mut list = List::default();
        for node in storage.nodes {
            if let Operation::Checked(check) = &node.operation {
                let witness = node.operands[1];
                storage.store(witness);
                let kind = Kind::Step(Step::Check { witness: storage.slot(witness), check: check.clone() });
                let check = list.push(Work { kind, reads: vec![witness], ..Work::default() });
                list.roots.push(check);
            }
        }
        let checks = list.roots.clone();
        let outputs: Vec<WorkId> = (0..storage.binding.targets.len()).map(|n| list.output(storage, n)).collect();

        // Readers come after what they read, so going backwards meets every needed node.
        let (mut needed, mut seen, mut ends) = (vec![false; storage.nodes.len()], 0, FxHashMap::default());
        for id in (0..needed.len()).rev() {
            list.items[seen..].iter().flat_map(|work| &work.reads).for_each(|&node| needed[node] = true);
            seen = list.items.len();
            if needed[id] {
                let end = list.store(storage, id);
                list.items[end].bytes = storage.temporary_bytes(id);
                ends.insert(id, end);
            }
        }

        list.read_carried_first(storage);
        let mut readers = vec![Vec::new(); storage.binding.inputs.len()];
        for (id, work) in list.items.iter_mut().enumerate() {
            // A node that is missing was stored too late for this attempt.
            work.after.extend(work.reads.iter().filter_map(|node| ends.get(node)));
            work.inputs.iter().for_each(|&input| readers[input].push(id));
        }
        for (&id, target) in
            outputs.iter().zip(&storage.binding.targets).filter(|(_, target)| **target != Target::Fresh)
        {
            let readers = target.aliases().iter().flat_map(|alias| &readers[alias.input]);
            list.items[id].not_before.extend(readers.filter(|&&reader| reader != id));
            list.items[id].after.extend(&checks);
            // Once an existing array has been written, nothing is interrupted any more.
            list.items[id].after.extend(list.loops.iter().map(|&(_, work)| work));
        }
        list.roots.extend(outputs);
        for work in &mut list.items {
            work.after.sort_unstable();
            work.after.dedup();
        }
        list
    }

    /// Puts the readers of a carried input before a write to part of it, which can then be made in place. That is only
    /// those that surely do not wait for the write: they read earlier nodes, and are no part of a longer piece of work.
    fn read_carried_first(&mut self, storage: &Storage<'_>) {
        for &Revision { node, copy, .. } in &self.revisions {
            let Some(input) = storage.carried(storage.nodes[node].operands[0]) else { continue };
            let is_early = |&(id, work): &(WorkId, &Work)| {
                let is_alone = work.after.is_empty() && self.revisions.iter().all(|revision| revision.copy != id);
                work.inputs.contains(&input) && work.reads.iter().all(|&read| read < node) && is_alone
            };
            let early = Vec::from_iter(self.items.iter().enumerate().filter(is_early).map(|(id, _)| id));
            self.items[copy].not_before.extend(early);
        }
    }

    pub(super) fn push(&mut self, work: Work) -> WorkId {
        self.items.push(work);
        self.items.len() - 1
    }

    pub(super) fn job(&mut self, storage: &mut Storage<'_>, node: NodeId, place: Place, defines: bool) -> WorkId {
        let job = Job { node, place, defines };
        let lowered = loop {
            let culprit = match lower(storage, &[&job]) {
                Ok(lowered) if is_in_step(storage, &[&job], &lowered) => break lowered,
                Ok(_) => Some(node),
                Err(culprit) => culprit,
            };
            let culprit = culprit.filter(|&culprit| !storage.is_stored(culprit));
            storage.store(culprit.expect("a job alone fails only for a node that is not yet stored"));
        };
        let (reads, inputs) = (lowered.reads.clone(), inputs(lowered.pieces.iter().flat_map(|piece| &piece.pointers)));
        self.push(Work { kind: Kind::Job(job, lowered), reads, inputs, ..Work::default() })
    }

    pub(super) fn launch(
        &mut self,
        task: Task,
        pointers: Vec<Pointer>,
        reads: Vec<NodeId>,
        after: Vec<WorkId>,
    ) -> WorkId {
        let (inputs, step) = (inputs(&pointers), Step::Launch { task, pointers, scalars: Vec::new() });
        self.push(Work { kind: Kind::Step(step), reads, inputs, after, ..Work::default() })
    }

    fn output(&mut self, storage: &mut Storage<'_>, number: usize) -> WorkId {
        let (id, slot) = (storage.results[number], Slot::Output(number));
        let (node, source) = (&storage.nodes[id], storage.in_order(id));
        match &storage.binding.targets[number] {
            _ if node.size() == 0 => self.push(Work::default()),
            _ if storage.is_stored(source) && storage.slot(source) == slot => {
                self.push(Work { reads: vec![source], ..Work::default() })
            }
            Target::Fresh => self.job(storage, source, Place { pointer: slot.into(), ..storage.home(source) }, false),
            Target::Existing { dtype, layout, positions, .. } => {
                let place = Place::new(slot, layout.clone(), *dtype);
                match *positions {
                    Some((bins, combine)) => self.scatter(storage, &place, [storage.results[bins], id], Some(combine)),
                    None => self.job(storage, id, place, false),
                }
            }
        }
    }

    /// Adds the work that stores a node, and gives the item that ends it.
    fn store(&mut self, storage: &mut Storage<'_>, id: NodeId) -> WorkId {
        let (node, home) = (&storage.nodes[id], storage.home(id));
        match &node.operation {
            &Operation::Concat(axis) => {
                let (mut offset, mut after) = (0, Vec::new());
                for &operand in &node.operands {
                    let shape = &storage.nodes[operand].shape;
                    let layout = Layout::new("concat", shape, home.layout.strides()).expect("a part of the whole");
                    after.push(self.job(storage, operand, Place { offset, layout, ..home.clone() }, false));
                    offset += shape[axis] as isize * home.layout.strides()[axis];
                }
                self.push(Work { after, ..Work::default() })
            }
            Operation::Update(parts) => {
                let write = |(part, operands): (&Part, &[NodeId])| {
                    let place = storage.advanced(home.clone(), part.layout.clone(), operands[1], part.unit as isize);
                    self.job(storage, operands[0], place, false)
                };
                let writes = parts.iter().zip(node.operands[1..].chunks(2)).map(write).collect();
                self.revise(storage, id, writes)
            }
            Operation::SumByIndex | Operation::Sort { .. } | Operation::Search { .. } => self.ordering(storage, id),
            &Operation::Scatter(combine) => {
                let write = self.scatter(storage, &home, [node.operands[1], node.operands[2]], Some(combine));
                self.revise(storage, id, vec![write])
            }
            &Operation::Fourier(transform) => {
                // A transform reads real numbers as complex ones itself.
                let operand = &storage.nodes[node.operands[0]];
                let is_widened = matches!(operand.operation, Operation::Apply(Pointwise::Cast(_)))
                    && storage.nodes[operand.operands[0]].dtype == operand.dtype.real();
                let (Place { pointer, offset, layout, dtype }, base) =
                    storage.demand(if is_widened { operand.operands[0] } else { node.operands[0] });
                let (task, reads) =
                    (Fourier { transform, dtype, offset, layout }, storage.is_stored(base).then_some(base));
                self.launch(Task::Fourier(task), vec![pointer, home.pointer], reads.into_iter().collect(), Vec::new())
            }
            &Operation::Cumulative(op, axis) => {
                let source = storage.input(node.operands[0]).filter(|place| place.layout.is_dense());
                let first = source.is_none().then(|| self.job(storage, node.operands[0], home.clone(), false));
                first.inspect(|&first| self.items[first].bytes = storage.temporary_bytes(id));
                let (outer, inner) = (shape::size(&node.shape[..axis]), shape::size(&node.shape[axis + 1..]));
                let scan = Cumulative { op, dtype: node.dtype, outer, length: node.shape[axis], inner };
                let pointers = vec![source.as_ref().unwrap_or(&home).pointer.clone(), home.pointer];
                self.launch(Task::Cumulative(scan), pointers, Vec::new(), first.into_iter().collect())
            }
            &Operation::Matmul { exact } if small_product_terms(storage.nodes, node).is_none() => {
                let mut reads = Vec::new();
                let [(left, a), (right, b)] = [0, 1].map(|side| factor(storage, node.operands[side], &mut reads));
                let (first, rank) = (&storage.nodes[node.operands[0]], node.shape.len());
                let (batch, m, n, k) =
                    (&node.shape[..rank - 2], node.shape[rank - 2], node.shape[rank - 1], first.shape[rank - 1]);
                let (dtype, result, batch) = (first.dtype, node.dtype, batch.into());
                let mut matmul = Matmul { dtype, result, exact, batch, m, n, k, left, right, epilogue: None };
                let factors = if matmul.turn_columns() { [b, a] } else { [a, b] };
                let (inputs, product) = (inputs(&factors), Product::new(id, matmul.fold_batch(), factors));
                self.push(Work { kind: Kind::Product(Box::new(product)), reads, inputs, ..Work::default() })
            }
            &Operation::Linalg(routine) => {
                let (mut reads, last) = (Vec::new(), &storage.nodes[node.operands[node.operands.len() - 1]]);
                let (dtype, batch, extents) = (last.dtype, last.shape[0], [last.shape[1], last.shape[2]]);
                let operand = |&id: &NodeId| {
                    // All that lies between an operand's first and last elements is copied to the host.
                    let is_sparse = |place: Place| place.layout.reach().len() / 2 > place.layout.size();
                    if routine.needs_host(extents)
                        && storage.binding.machine == Machine::Gpu
                        && is_sparse(storage.demand(id).0)
                    {
                        storage.store(id);
                    }
                    factor(storage, id, &mut reads)
                };
                let (operands, mut pointers): (Vec<_>, Vec<_>) = node.operands.iter().map(operand).unzip();
                pointers.push(home.pointer);
                let task = Task::Linalg(Linalg { routine, dtype, batch, extents, operands });
                self.launch(task, pointers, reads, Vec::new())
            }
            Operation::Result(_) if crate::HAS_LOOPS => self.run_loop(storage, node.operands[0]),
            _ => self.job(storage, id, home, true),
        }
    }

    /// Puts a copy of the node's first operand before `writes`. It comes after what they read, so that the old value is
    /// more often dead by then, and the copy can be dropped.
    fn revise(&mut self, storage: &mut Storage<'_>, node: NodeId, writes: Vec<WorkId>) -> WorkId {
        let copy = self.job(storage, storage.nodes[node].operands[0], storage.home(node), false);
        self.items[copy].bytes = storage.temporary_bytes(node);
        for &write in &writes {
            let reads = self.items[write].reads.clone();
            self.items[copy].reads.extend(reads);
            self.items[write].after.push(copy);
        }
        self.revisions.push(Revision { node, copy, writes: writes.clone() });
        self.push(Work { after: writes, ..Work::default() })
    }
}

/// An operand of a product or a decomposition. If it reads a stored node, that is added to `reads`.
fn factor(storage: &mut Storage<'_>, id: NodeId, reads: &mut Vec<NodeId>) -> (Factor, Pointer) {
    let node = &storage.nodes[id];
    let conjugate = node.operation == Operation::Apply(Pointwise::Op(Op::Conj));
    let (place, base) = storage.demand(if conjugate { node.operands[0] } else { id });
    reads.extend(storage.is_stored(base).then_some(base));
    let [batch @ .., row, column] = place.layout.strides() else { unreachable!("a factor has two axes or more") };
    (Factor { offset: place.offset, batch: batch.into(), row: *row, column: *column, conjugate }, place.pointer)
}
