//! A kernel that is one call of a function in `cu/`.

use sateen_math::DType;
use sateen_plan::Result;

use super::text::{Text, list, put};
use super::{Grid, Parameters, Place, Program};

/// The arguments of the call so far. Each is a parameter of the kernel, or a constant that the compiler folds.
#[derive(Default)]
pub struct Call {
    parameters: Parameters,
    arguments: Vec<String>,
    /// Where the arguments of each unfinished structure begin, and its type.
    open: Vec<(usize, String)>,
    resident: Option<usize>,
}

impl Call {
    /// A pointer to elements of `dtype`, which is null if there is no place.
    pub fn pointer(mut self, name: &str, dtype: DType, place: impl Into<Option<Place>>) -> Call {
        let argument = place.into().map_or("nullptr".into(), |place| self.parameters.pointer(name, dtype, place));
        self.constant(argument)
    }

    pub fn integer(mut self, name: &str, dtype: DType, value: i64) -> Call {
        let argument = self.parameters.size(name, dtype, value);
        self.constant(argument)
    }

    /// An `i64`.
    pub fn size(self, name: &str, value: usize) -> Call {
        self.integer(name, DType::I64, value as i64)
    }

    /// A `Divisor` of `i64`.
    pub fn divisor(mut self, name: &str, extent: usize) -> Call {
        let argument = self.parameters.divisor(name, DType::I64, extent);
        self.constant(argument)
    }

    pub fn constant(mut self, expression: String) -> Call {
        self.arguments.push(expression);
        self
    }

    /// Makes the arguments from here to [`Call::end`] the fields of one structure.
    pub fn begin(mut self, kind: impl Into<String>) -> Call {
        self.open.push((self.arguments.len(), kind.into()));
        self
    }

    pub fn end(mut self) -> Call {
        let (first, kind) = self.open.pop().expect("a structure was begun");
        let fields = list(self.arguments.split_off(first));
        self.constant(format!("{kind}{{{fields}}}"))
    }

    /// Has the compiler leave registers for this many blocks on a multiprocessor.
    pub fn resident(self, blocks: usize) -> Call {
        Call { resident: Some(blocks), ..self }
    }

    /// Launches `function`, in blocks of threads. One that starts with a dot is a method of the first argument.
    pub fn launch(mut self, program: &mut Program, function: &str, [blocks, threads]: [usize; 2]) -> Result<()> {
        let receiver = if function.starts_with('.') { self.arguments.remove(0) } else { String::new() };
        let mut body = Text::default();
        put!(body, "{receiver}{function}({});", list(self.arguments));
        let stem = function.trim_start_matches('.').split('<').next().unwrap_or_default();
        program.launch(stem, Grid { blocks: [blocks, 1], threads, resident: self.resident }, self.parameters, &body)
    }

    /// Launches `function` with at least `threads` threads in all, which share nothing.
    pub fn launch_for_each(self, program: &mut Program, function: &str, threads: usize) -> Result<()> {
        const BLOCK: usize = 256;
        self.launch(program, function, [threads.div_ceil(BLOCK), BLOCK])
    }
}
