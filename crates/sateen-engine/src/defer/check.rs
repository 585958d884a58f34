//! Checks indices ahead of the deferred work that uses them, so that an error comes from the call that caused it.
//!
//! On a GPU a check waits for all earlier work. A mesh or a graph has the same indices at every step, so a thread
//! remembers its latest checks that passed, for as long as nothing can have written to their arrays.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::Hash;

use sateen_math::DType;
use sateen_plan::function::Operation;
use sateen_plan::linalg::Check;
use sateen_plan::{Result, Shape};

use crate::evaluate::{Flat, watch};
use crate::node::{Source, Term};
use crate::term::Assignment;

const REMEMBERED: usize = 32;

thread_local! {
    /// What [`identity`] gave for each check that passed, the latest first.
    static PASSED: RefCell<VecDeque<Vec<u64>>> = const { RefCell::new(VecDeque::new()) };
}

/// If the term checks indices, does that now, and gives the indices.
pub(super) fn checked(term: &Term) -> Result<Option<Term>> {
    let Source::Operation(check @ Operation::Checked(Check::Index(_)), _) = &term.0.source else { return Ok(None) };
    let operands = [Term::constant(0i64), term.0.operands[1].clone()];
    let check = [Assignment::fresh(&Term::node(check.clone(), operands, DType::I64, Shape::new()))];
    let identity = Flat::with(|flat| flat.fill(&check).map(|()| identity(flat)))?;
    if !identity.as_ref().is_some_and(|identity| PASSED.with_borrow(|passed| passed.contains(identity))) {
        super::run(&check)?;
        PASSED.with_borrow_mut(|passed| {
            identity.into_iter().for_each(|identity| passed.push_front(identity));
            passed.truncate(REMEMBERED);
        });
    }
    Ok(Some(term.0.operands[0].clone()))
}

/// Words that are equal only for the same work on the same values, unless those values cannot be told.
fn identity(flat: &mut Flat<'_>) -> Option<Vec<u64>> {
    if !flat.is_settled() || watch::is_watched() || flat.device().is_cpu() {
        return None;
    }
    flat.scalars.hash(&mut flat.key);
    for memory in &flat.memory {
        flat.key.0.extend([memory.buffer.stamp()?, memory.offset as u64]);
    }
    Some(flat.key.0.clone())
}
