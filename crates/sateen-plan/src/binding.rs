//! Where a function's arguments lie and where its results go: all that a plan needs to know besides the function.

use sateen_math::DType;
use smallvec::SmallVec;

use crate::Layout;
use crate::order::Combine;

/// The memory of one call, with no addresses.
#[derive(Clone, Debug, Default)]
pub struct Binding {
    /// The layouts of the *inputs*: the first parameters, which lie in memory. The others are 0-d, and passed as scalars.
    pub inputs: Vec<Layout>,
    /// Where each of the first results goes; these are the *outputs*. No two overlap, and every one reads the inputs as
    /// they were before any was written.
    pub targets: Vec<Target>,
    /// How many of the first inputs are dense, and are not needed after the call, as in a loop's step. The output with the
    /// same number is alike, and may be made [in its place](crate::Plan::in_place).
    pub carried: usize,
    /// What will run the plan.
    pub machine: Machine,
}

/// A kind of machine, which decides the form of a plan's loops and of its arena. The CPU can run a GPU's plans too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Machine {
    /// The host's processor.
    #[default]
    Cpu,
    /// A CUDA device.
    Gpu,
    /// Exported code, which has little memory and none but the arena. Its loops are repeated steps, unless they run once and
    /// carry nothing. A sort or a scatter that combines has a last pointer, to 12 bytes for each element of a row or each
    /// position.
    Microcontroller,
}

impl Machine {
    /// What divides the position of each temporary.
    pub(crate) fn alignment(self) -> usize {
        if self == Machine::Microcontroller { 8 } else { crate::backend::ALIGNMENT }
    }
}

/// Where a result goes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A new dense array.
    Fresh,
    /// An existing array.
    Existing {
        /// Its dtype, which is the result's unless values are combined with its elements.
        dtype: DType,
        /// Its layout.
        layout: Layout,
        /// The inputs that it may overlap.
        aliases: SmallVec<[Alias; 2]>,
        /// If only some of its elements are written, the number of a later result, which gives the bin of each row
        /// of values from the array's first element, and what is done there. Otherwise the array has the result's shape.
        positions: Option<(usize, Combine)>,
    },
}

impl Target {
    /// The inputs that writing the result may change.
    pub fn aliases(&self) -> &[Alias] {
        match self {
            Target::Fresh => &[],
            Target::Existing { aliases, .. } => aliases,
        }
    }
}

/// How a destination lies over an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alias {
    /// The input's number.
    pub input: usize,
    /// Whether both have the same first element, with the same size.
    pub same_start: bool,
}
