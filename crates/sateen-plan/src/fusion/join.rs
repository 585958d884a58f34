//! Puts the ordered work into launches, so that jobs which can share their loops read memory once.
//!
//! A job goes to the first of these that admits it, and otherwise starts a kernel:
//!
//! 1. the product that it waits for, as its epilogue;
//! 2. the reduction that it waits for, as a row's variance joins its mean;
//! 3. a recent kernel that comes after all that it waits for;
//! 4. a recent reduction of the same data that nothing has waited for yet. That kernel then moves to the end.

use std::cmp::Reverse;

use super::epilogue::Product;
use super::lower::{Job, Lowered, lower};
use super::storage::Storage;
use super::work::{Kind, List, Work, WorkId, inputs, is_in_step};
use crate::plan::Step;

/// How many of the latest launches a job tries to join.
const NEIGHBOURS: usize = 4;

pub enum Launch {
    Kernel(Joined),
    /// A product, and the item that it is.
    Product(WorkId, Box<Product>),
    Other(Step),
    /// The place of a kernel that has moved to a later one.
    Moved,
}

/// Jobs that share a kernel, the largest first.
pub struct Joined {
    pub jobs: Vec<(WorkId, Job)>,
    pub lowered: Lowered,
    is_full: bool,
    /// Whether any later work must stay behind it.
    is_awaited: bool,
    /// The first launch that any of the jobs could have been in.
    pub earliest: usize,
}

struct Joiner<'a> {
    storage: &'a Storage<'a>,
    launches: Vec<Launch>,
    /// For each item, the number of launches by whose end it is done.
    ends: Vec<usize>,
}

/// A job to place: its item, and the first launch that comes after all that it waits for.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    id: WorkId,
    work: &'a Work,
    job: &'a Job,
    earliest: usize,
}

/// Takes the work out of the list, in this order.
pub fn join(storage: &Storage<'_>, list: &mut List, order: &[WorkId]) -> Vec<Launch> {
    let mut joiner = Joiner { storage, launches: Vec::new(), ends: vec![0; order.len()] };
    for &id in order {
        let (kind, work) = (std::mem::take(&mut list.items[id].kind), &list.items[id]);
        let after = work.after.iter().map(|&earlier| joiner.ends[earlier]);
        let earliest = after.chain(work.not_before.iter().map(|&reader| joiner.ends[reader].saturating_sub(1))).max();
        let earliest = earliest.unwrap_or(0);
        joiner.mark_awaited(work);
        joiner.ends[id] = match kind {
            Kind::Barrier => earliest,
            Kind::Step(step) => joiner.push(Launch::Other(step)),
            Kind::Product(product) => joiner.push(Launch::Product(id, product)),
            Kind::Job(job, lowered) => joiner.place(Candidate { id, work, job: &job, earliest }).unwrap_or_else(|| {
                let jobs = vec![(id, job)];
                joiner.push(Launch::Kernel(Joined { jobs, lowered, is_full: false, is_awaited: false, earliest }))
            }),
        };
    }
    joiner.launches
}

impl Joiner<'_> {
    /// Adds a launch, and gives their number.
    fn push(&mut self, launch: Launch) -> usize {
        self.launches.push(launch);
        self.launches.len()
    }

    fn mark_awaited(&mut self, work: &Work) {
        for number in work.after.iter().chain(&work.not_before).filter_map(|&item| self.ends[item].checked_sub(1)) {
            if let Launch::Kernel(kernel) = &mut self.launches[number] {
                kernel.is_awaited = true;
            }
        }
    }

    /// Adds a job to a launch if one admits it, and gives the number of launches up to that.
    fn place(&mut self, candidate: Candidate<'_>) -> Option<usize> {
        if self.joins_source(candidate) {
            return Some(candidate.earliest);
        }
        let (storage, recent) = (self.storage, self.launches.len().saturating_sub(NEIGHBOURS));
        let mut kernels = self.launches.iter_mut().enumerate().skip(recent).rev();
        let number = kernels.find_map(|(number, launch)| {
            let Launch::Kernel(kernel) = launch else { return None };
            let may_join =
                number >= candidate.earliest || (!kernel.is_awaited && kernel.reduces_data_of(candidate.work));
            (may_join && kernel.admit(storage, candidate)).then_some(number)
        })?;
        if number >= candidate.earliest {
            return Some(number + 1);
        }
        let moved = std::mem::replace(&mut self.launches[number], Launch::Moved);
        if let Launch::Kernel(kernel) = &moved {
            kernel.jobs.iter().for_each(|&(id, _)| self.ends[id] = self.launches.len() + 1);
        }
        Some(self.push(moved))
    }

    /// Adds a job to the last launch that it waits for, if it needs only values that this launch has at hand.
    fn joins_source(&mut self, candidate @ Candidate { id, work, job, earliest }: Candidate<'_>) -> bool {
        let (is_recent, ends) = (self.launches.len() < earliest + NEIGHBOURS, &self.ends);
        let has_ended = |&other: &WorkId| ends[other] < earliest;
        let has = |jobs: &[(WorkId, Job)], other: &WorkId| jobs.iter().any(|(id, _)| id == other);
        match self.launches[..earliest].last_mut() {
            Some(Launch::Product(own, product)) => {
                work.after.iter().all(|other| other == own || has_ended(other))
                    && work.not_before.iter().all(|other| has_ended(other) || has(&product.jobs, other))
                    && product.admit(self.storage, id, job)
            }
            Some(Launch::Kernel(kernel)) if is_recent && !kernel.lowered.reductions.is_empty() => {
                let is_at_hand = |other: &WorkId| {
                    kernel.jobs.iter().any(|(id, job)| id == other && job.defines && work.reads.contains(&job.node))
                };
                work.after.iter().all(|other| has_ended(other) || is_at_hand(other))
                    && work.not_before.iter().all(|other| has_ended(other) || has(&kernel.jobs, other))
                    && kernel.admit(self.storage, candidate)
            }
            _ => false,
        }
    }
}

impl Joined {
    /// Whether it has a reduction, and reads an input or a stored node that `work` reads too.
    fn reduces_data_of(&self, work: &Work) -> bool {
        let Lowered { pieces, reads, reductions, .. } = &self.lowered;
        let own_inputs = || inputs(pieces.iter().flat_map(|piece| &piece.pointers));
        !reductions.is_empty()
            && (reads.iter().any(|node| work.reads.contains(node))
                || own_inputs().iter().any(|input| work.inputs.contains(input)))
    }

    /// Adds a job if it can share the loops.
    fn admit(&mut self, storage: &Storage<'_>, Candidate { id, job, earliest, .. }: Candidate<'_>) -> bool {
        if self.is_full {
            return false;
        }
        let rank = |job: &Job| Reverse(job.place.layout.size());
        let position = self.jobs.partition_point(|(_, other)| rank(other) <= rank(job));
        let mut jobs: Vec<&Job> = self.jobs.iter().map(|(_, job)| job).collect();
        jobs.insert(position, job);
        let Some(lowered) = lower(storage, &jobs).ok().filter(|lowered| is_in_step(storage, &jobs, lowered)) else {
            self.is_full = self.lowered.is_heavy && self.jobs.len() > NEIGHBOURS;
            return false;
        };
        self.jobs.insert(position, (id, job.clone()));
        (self.lowered, self.earliest) = (lowered, self.earliest.max(earliest));
        true
    }
}
