//! Fuses the jobs that read a product elementwise into that product, as its [`Epilogue`].
//!
//! The jobs are lowered as if the product were in memory. They fuse if their kernel reads each of its elements once, and
//! all its other accesses can be put in terms of the product's own axes.

use std::sync::Arc;

use super::emit::Numbered;
use super::lower::{Job, lower};
use super::simplify::Bound;
use super::storage::Storage;
use super::work::{WorkId, is_in_step};
use crate::function::NodeId;
use crate::kernel::{Access, Action, Body, Instruction, Kernel, Store};
use crate::plan::{Pointer, Slot, Step};
use crate::shape::sort_axes;
use crate::task::{Epilogue, Matmul};
use crate::{Layout, Task};

/// A product, and the jobs that have joined it.
pub struct Product {
    pub node: NodeId,
    matmul: Matmul,
    factors: [Pointer; 2],
    pub jobs: Vec<(WorkId, Job)>,
    /// The epilogue's pointers and scalars.
    arguments: (Vec<Pointer>, Vec<usize>),
}

impl Product {
    pub fn new(node: NodeId, matmul: Matmul, factors: [Pointer; 2]) -> Product {
        Product { node, matmul, factors, jobs: Vec::new(), arguments: Default::default() }
    }

    /// Adds a job if it can be part of the epilogue. All else that it reads must be ready before the product starts,
    /// and it must not overwrite a factor.
    pub fn admit(&mut self, storage: &Storage<'_>, id: WorkId, job: &Job) -> bool {
        if !self.matmul.exact || job.place.layout.size() != self.matmul.results() {
            return false;
        }
        let jobs: Vec<&Job> = self.jobs.iter().map(|(_, job)| job).chain([job]).collect();
        let Some(lowered) = lower(storage, &jobs).ok().filter(|lowered| is_in_step(storage, &jobs, lowered)) else {
            return false;
        };
        let ([piece], []) = (&lowered.pieces[..], &lowered.reductions[..]) else { return false };
        let Some((epilogue, pointers)) = epilogue(piece, storage.slot(self.node), &self.matmul.shape()) else {
            return false;
        };
        (self.matmul.epilogue, self.arguments) = (Some(epilogue), (pointers, piece.scalars.clone()));
        self.jobs.push((id, job.clone()));
        true
    }

    /// Its launch. The product itself is stored if it has no epilogue, or `is_read` by other work.
    pub fn step(mut self, storage: &Storage<'_>, is_read: bool) -> Step {
        let (mut pointers, scalars) = ([&self.factors[..], &self.arguments.0].concat(), self.arguments.1);
        if is_read && let Some(Epilogue { body, .. }) = &mut self.matmul.epilogue {
            let body = Arc::make_mut(body);
            let value = body.instructions.iter().position(reads_product).expect("an epilogue reads its product");
            let (pointer, dtype) = (pointers.len(), self.matmul.result);
            body.stores.push(Store { value, pointer, dtype, access: Epilogue::PRODUCT, level: 0 });
        }
        if is_read || self.matmul.epilogue.is_none() {
            pointers.push(storage.slot(self.node).into());
        }
        Step::Launch { task: Task::Matmul(self.matmul), pointers, scalars }
    }
}

fn reads_product(instruction: &Instruction) -> bool {
    matches!(instruction.action, Action::Load { pointer: Epilogue::PRODUCT, .. })
}

/// The kernel as the epilogue of a product of this shape that lies in `slot`, with the pointers that it names from 2 on.
fn epilogue(Bound { kernel, pointers, .. }: &Bound, slot: Slot, shape: &[usize]) -> Option<(Epilogue, Vec<Pointer>)> {
    let own = kernel.body.instructions.iter().find_map(|instruction| match instruction.action {
        Action::Load { pointer, access, .. } if pointers[pointer].slot == slot => Some(access),
        _ => None,
    })?;
    let seen = |access: usize| over(kernel, own, access, shape);
    let dense = Access { offset: 0, strides: Layout::dense(shape).strides().into() };
    let (mut accesses, mut others) = (Numbered::default(), Numbered::default());
    accesses.number(seen(own).filter(|access| kernel.levels() == 1 && *access == dense)?);
    let column = |access: &Access| access.strides[shape.len() - 1];

    let Body { mut instructions, mut stores } = (*kernel.body).clone();
    for Instruction { action, .. } in &mut instructions {
        match action {
            Action::Index(access) => *access = accesses.number(seen(*access)?),
            Action::Load { pointer, access, shift: None, .. } => {
                *access = accesses.number(seen(*access).filter(|access| matches!(column(access), 0 | 1))?);
                *pointer = match &pointers[*pointer] {
                    other if other.slot != slot => 2 + others.number(other.clone()),
                    own if own.offsets.is_empty() && *access == Epilogue::PRODUCT => Epilogue::PRODUCT,
                    _ => return None,
                };
            }
            Action::Load { .. } => return None,
            _ => {}
        }
    }
    for Store { pointer, access, .. } in &mut stores {
        *access = accesses.number(seen(*access).filter(|access| column(access) == 1)?);
        *pointer = 2 + others.number(pointers[*pointer].clone());
    }
    Some((Epilogue { body: Arc::new(Body { instructions, stores }), accesses: accesses.items }, others.items))
}

/// An access of the kernel as strides over `shape`, once the loops are in the order in which the access `own` runs.
fn over(kernel: &Kernel, own: usize, access: usize, shape: &[usize]) -> Option<Access> {
    let mut order: Vec<usize> = (0..kernel.axes.len()).collect();
    sort_axes(&mut order, &|axis| -(kernel.accesses[own].strides[axis] as i128));
    let Access { offset, strides } = &kernel.accesses[access];
    let (extents, strides): (Vec<_>, Vec<_>) =
        order.into_iter().map(|axis| (kernel.axes[axis].extent, strides[axis])).unzip();
    let layout = Layout::new("matmul", &extents, &strides).ok()?.reshape(shape)?;
    Some(Access { offset: *offset, strides: layout.strides().into() })
}
