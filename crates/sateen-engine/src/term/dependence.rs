//! How a term depends on the values that are being differentiated.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sateen_math::{DType, Op, Pointwise};
use sateen_plan::function::{Operation, Role};
use smallvec::SmallVec;

use super::{Node, Term};
use crate::views::Views;

/// How many functions all threads are differentiating now.
static DIFFERENTIATING: AtomicUsize = AtomicUsize::new(0);
/// What stands for the arguments of those among them that are closures on terms.
static ARGUMENTS: Mutex<Vec<Term>> = Mutex::new(Vec::new());

/// How many functions all threads are differentiating now. Almost always 0, which one load tells.
#[inline]
pub(crate) fn differentiations() -> usize {
    DIFFERENTIATING.load(Ordering::Relaxed)
}

/// The time during which a function's body runs in order to be differentiated.
pub(crate) struct Differentiation {
    /// What stands for its arguments, if it takes terms.
    pub arguments: Vec<Term>,
}

impl Differentiation {
    pub fn start(arguments: &[Term]) -> Differentiation {
        let arguments: Vec<Term> = arguments.iter().map(|argument| argument.identity(Role::Alias)).collect();
        DIFFERENTIATING.fetch_add(1, Ordering::Relaxed);
        ARGUMENTS.lock().extend(arguments.iter().cloned());
        Differentiation { arguments }
    }
}

impl Drop for Differentiation {
    fn drop(&mut self) {
        if let Some(first) = self.arguments.first() {
            let mut all = ARGUMENTS.lock();
            let start = all.iter().position(|other| other.0.id() == first.0.id()).expect("they were added together");
            all.drain(start..start + self.arguments.len());
        }
        DIFFERENTIATING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// How a value depends on others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Dependence {
    None,
    /// With no derivative, as a comparison does.
    Stepwise,
    /// With a derivative.
    Smooth,
}

macro_rules! has_slopes {
    ($($(#[$doc:meta])* $op:ident $name:ident $operands:tt: $class:ident -> $yields:ident,
       [$cost:literal, $($kind:ident: $formula:path),+ $(; $($slope:expr),+)?];)*) => {
        fn has_slopes(op: Op) -> bool {
            match op { $(Op::$op => !stringify!($($($slope),+)?).is_empty(),)* }
        }
    };
}
sateen_math::operations!(has_slopes);

/// Whether a derivative can pass from the operands of a node to its value. `first` is the first operand's dtype.
pub(crate) fn passes_derivative(operation: &Operation, dtype: DType, first: DType) -> bool {
    match *operation {
        Operation::Call(_) | Operation::Loop(_) => true,
        Operation::Identity(Role::StopGradient) | Operation::Apply(Pointwise::Above) => false,
        Operation::Apply(Pointwise::Op(Op::Sign | Op::Imag)) => first.is_complex(),
        Operation::Apply(Pointwise::Op(op)) => dtype.is_float() && has_slopes(op),
        _ => dtype.is_float(),
    }
}

/// Finds how terms depend on some sources, and remembers that for the nodes that they share. They must outlive it.
#[derive(Default)]
pub(crate) struct Dependences(FxHashMap<*const Node, Dependence>);

impl Dependences {
    /// `source` gives the dependence of a term if that does not follow from its operands.
    pub fn of(&mut self, root: &Term, mut source: impl FnMut(&Term) -> Option<Dependence>) -> Dependence {
        // The nodes from the root down to the present one, each with how many operands are done, and the most of those.
        let (mut path, mut term) = (SmallVec::<[(&Term, usize, Dependence); 8]>::new(), root);
        loop {
            let mut found = match (self.0.get(&term.0.id()).copied().or_else(|| source(term)), term.0.operands.first())
            {
                (None, Some(first)) => {
                    path.push((term, 0, Dependence::None));
                    term = first;
                    continue;
                }
                (known, _) => known.unwrap_or(Dependence::None),
            };
            term = loop {
                let Some((reader, done, most)) = path.pop() else { return found };
                let (operands, most) = (&reader.0.operands, found.max(most));
                if let Some(next) = operands.get(done + 1) {
                    path.push((reader, done + 1, most));
                    break next;
                }
                let passes = |operation| passes_derivative(operation, reader.dtype(), operands[0].dtype());
                let is_cut = most == Dependence::Smooth && !reader.operation().is_some_and(passes);
                found = if is_cut { Dependence::Stepwise } else { most };
                if reader.0.is_shared() && !path.is_empty() {
                    self.0.insert(reader.0.id(), found);
                }
            };
        }
    }
}

impl Term {
    /// The same values, with a meaning for transforms.
    pub(crate) fn identity(&self, role: Role) -> Term {
        Term::node(Operation::Identity(role), [self.clone()], self.dtype(), self.shape().into())
    }

    /// What lies under the starts and ends of checkpoints.
    pub(crate) fn without_checkpoints(&self) -> &Term {
        let mut term = self;
        while let Some(Operation::Identity(Role::CheckpointStart | Role::CheckpointEnd)) = term.operation() {
            term = &term.0.operands[0];
        }
        term
    }

    /// The same values, through which no derivative passes.
    pub fn stop_gradient(&self) -> Term {
        if self.as_number().is_some() { self.clone() } else { self.identity(Role::StopGradient) }
    }

    /// Whether it stands for an argument of a closure that is being differentiated now.
    pub(crate) fn is_argument(&self) -> bool {
        self.operation() == Some(&Operation::Identity(Role::Alias))
            && ARGUMENTS.lock().iter().rev().any(|argument| argument.0.id() == self.0.id())
    }
}
