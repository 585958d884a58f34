//! One call in a loop's lists: a piece of work, and the value that it is for.

use sateen_math::Scalar;

use crate::loops::chain::Elementwise;
use crate::loops::copy::Copier;
use crate::loops::layer::LayerLoop;
use crate::loops::registers::{Operation, Positions};
use crate::prepare::kernel::node::Id;

/// What a call does with its slot, which is an entry in a thread's table of where each value lies.
#[derive(Clone)]
#[rustfmt::skip]
pub enum Work {
    Scalar(usize),
    Constant(Scalar),
    /// The positions themselves, as `i64`.
    Index(Positions),
    /// Points the slot at the elements, or copies them to its buffer. The slot `shift` has one position to add to all.
    Load { pointer: usize, positions: Positions, shift: Option<Id> },
    /// The slot `shifts` has each lane's position, from that of the first lane.
    Gather { pointer: usize, positions: Positions, shifts: Id },
    Map(Elementwise, Box<[Id]>),
    /// Only the interpreter does this.
    Arithmetic(Operation, Box<[Id]>),
    /// A product with the matrix that has the number `weights`. It writes the slots of its `columns`. A `bias` is
    /// the next matrix, and `floor` a slot: see `loops::layer::Layer`.
    Layer { function: LayerLoop, weights: usize, bias: bool, floor: Option<Id>, terms: Box<[Id]>, columns: Box<[Option<Id>]> },
    /// Copies the lanes of another slot.
    Copy(Id),
    /// Writes the slot's lanes to memory.
    Store { pointer: usize, positions: Positions },
}

impl Work {
    /// Whether the interpreter can do it, for elements of its dtype.
    pub(super) fn is_interpretable(&self) -> bool {
        matches!(self, Work::Arithmetic(..) | Work::Copy(_) | Work::Load { shift: None, .. } | Work::Store { .. })
    }
}

pub struct Call {
    pub work: Work,
    pub slot: Id,
    pub copier: Copier,
    pub(super) is_interpreted: bool,
}
