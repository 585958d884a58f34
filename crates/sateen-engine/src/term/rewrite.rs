//! Replaces nodes within a term.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Node, Source, Term};

impl Term {
    /// The term with each node for which `replace` gives another replaced by that. It is asked from the top down, and not
    /// about what lies under a replaced node.
    #[inline]
    pub(crate) fn rewritten<E>(&self, mut replace: impl FnMut(&Term) -> Result<Option<Term>, E>) -> Result<Term, E> {
        // Each entry tells whether the node's new operands are the last of `done`.
        let mut stack: SmallVec<[(&Term, bool); 16]> = smallvec![(self, false)];
        let (mut done, mut shared) = (SmallVec::<[Term; 8]>::new(), FxHashMap::<*const Node, Term>::default());
        while let Some((term, has_operands)) = stack.pop() {
            let Node { source, operands, dtype, shape, .. } = &*term.0;
            if has_operands {
                let Source::Operation(operation, device) = source else {
                    unreachable!("only an operation has operands")
                };
                let source = Source::Operation(operation.clone(), device.clone());
                let new = Term::with_source(source, done.drain(done.len() - operands.len()..), *dtype, shape);
                if term.0.is_shared() && !stack.is_empty() {
                    shared.insert(term.0.id(), new.clone());
                }
                done.push(new);
            } else if let Some(new) = shared.get(&term.0.id()) {
                done.push(new.clone());
            } else if let Some(new) = replace(term)? {
                done.push(new);
            } else if operands.is_empty() {
                done.push(term.clone());
            } else {
                stack.push((term, true));
                stack.extend(operands.iter().rev().map(|operand| (operand, false)));
            }
        }
        Ok(done.pop().expect("the root is done last"))
    }
}
