//! Replaces nodes within a term.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Draft, Node, Source, Term};

/// The copies of shared nodes, so that several terms which are rewritten alike still share them. Those terms must outlive it.
#[derive(Default)]
pub(crate) struct Rewritten(Option<FxHashMap<*const Node, Term>>);

impl Term {
    /// The term with each node for which `replace` gives another replaced by that. It is asked from the top down, and not
    /// about what lies under a replaced node.
    #[inline]
    pub(crate) fn rewritten<E>(&self, replace: impl FnMut(&Term) -> Result<Option<Term>, E>) -> Result<Term, E> {
        self.rewritten_with(&mut Rewritten::default(), true, replace)
    }

    /// The same for one of several terms, which `is_last` ends.
    #[inline]
    pub(crate) fn rewritten_with<E>(
        &self,
        Rewritten(shared): &mut Rewritten,
        is_last: bool,
        mut replace: impl FnMut(&Term) -> Result<Option<Term>, E>,
    ) -> Result<Term, E> {
        // The nodes from the root down to the present one, each with its copy, which has some of its operands so far.
        let mut path = SmallVec::<[(&Term, Draft); 8]>::new();
        let mut term = self;
        loop {
            let known = shared.as_ref().and_then(|shared| shared.get(&term.0.id())).cloned();
            let mut new = match (known.map_or_else(|| replace(term), |known| Ok(Some(known)))?, &term.0.source) {
                (Some(new), _) => new,
                (None, Source::Operation(operation, device)) if !term.0.operands.is_empty() => {
                    let source = Source::Operation(operation.clone(), device.clone());
                    path.push((term, Draft::of(source, term.0.dtype, &term.0.shape)));
                    term = &term.0.operands[0];
                    continue;
                }
                (None, _) => term.clone(),
            };
            term = loop {
                let Some((reader, copy)) = path.last_mut() else { return Ok(new) };
                copy.node().operands.push(new);
                if let Some(next) = reader.0.operands.get(copy.node().operands.len()) {
                    break next;
                }
                let (reader, copy) = path.pop().expect("it was just there");
                new = Term(copy.into());
                if reader.0.is_shared() && !(is_last && path.is_empty()) {
                    shared.get_or_insert_default().insert(reader.0.id(), new.clone());
                }
            };
        }
    }
}
