//! Prints a function of fixed shapes as one C header or one `no_std` Rust module, which give the host's bits.
//!
//! This crate is internal. It plans the function as for any back end, and prints each step of the plan as a few loops over
//! one arena. [`steps`] prints the plan, with [`kernel`], [`product`], [`order`] and [`fourier`] for its tasks, [`tree`] for their
//! reductions and [`formulas`] for their elementwise functions. All of those write through a [`syntax`], of which [`c`] and
//! [`rust`] are the two. In their text, `@` stands before each name that the two languages must keep from other code's.

#![forbid(unsafe_code)]

mod c;
mod formulas;
mod fourier;
mod kernel;
mod names;
mod order;
mod product;
mod rust;
mod steps;
mod syntax;
mod tree;
mod writer;

use sateen_code::{Text, put};
use sateen_math::{DType, Scalar};
use sateen_plan::binding::{Alias, Binding, Machine, Target};
use sateen_plan::{Function, Layout, Result, Shape, ensure, fusion, shape};

pub use names::check_name;
use syntax::Syntax;

/// Positions within the scratch memory must fit the signed integers of a 32-bit target.
const MAX_SCRATCH: usize = 1 << 30;

/// What exported code is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// One header, for C99, C++ and CUDA.
    C,
    /// One `no_std` module, which needs `sateen-fixed`.
    Rust,
}

/// An array's elements, dense and in row-major order.
pub struct Data {
    /// Their dtype.
    pub dtype: DType,
    /// The array's shape.
    pub shape: Shape,
    /// The elements.
    pub bytes: Vec<u8>,
}

/// One pointer that the exported function takes, with an example of its use.
pub struct Port {
    /// What it points to before the example's call, unless it is a result.
    pub before: Option<Data>,
    /// What it points to afterwards, unless it is only read.
    pub after: Option<Data>,
    /// Whether it is a generator: a seed and a count of draws.
    pub is_generator: bool,
}

/// A function with all that it needs.
pub struct Program {
    /// Its parameters are the ports that are read, the constants, and then the scalars. Its results are the ports that are
    /// written. It checks no index.
    pub function: Function,
    /// The arguments, and then the results.
    pub ports: Vec<Port>,
    /// The arrays that it captured, each with the layout in which the function sees it.
    pub constants: Vec<(Data, Layout)>,
    /// The numbers that it captured, in their compute dtypes.
    pub scalars: Vec<Scalar>,
}

impl Port {
    fn data(&self) -> &Data {
        self.before.as_ref().or(self.after.as_ref()).expect("a port is read or written")
    }
}

impl Data {
    fn size(&self) -> usize {
        shape::size(&self.shape)
    }
}

/// The exported function as its callers see it.
struct Interface<'a> {
    name: &'a str,
    /// Each port, with its name in the code.
    ports: Vec<(String, &'a Port)>,
    scratch_bytes: usize,
}

impl Interface<'_> {
    /// Lines for the comment at the top. `live` is the most scratch memory that is in use at once.
    fn description(&self, live: usize) -> Text {
        let (mut text, Interface { name, scratch_bytes, .. }) = (Text::default(), self);
        put!(
            text,
            "`{name}`, exported by Sateen. Each array is dense and row-major, and none may overlap one that is written.\n"
        );
        for (name, port) in &self.ports {
            let Data { dtype, shape, .. } = port.data();
            match (&port.before, &port.after) {
                _ if port.is_generator => {
                    put!(text, "- `{name}`: a generator, which is its seed and its count of draws")
                }
                (Some(_), Some(_)) => put!(text, "- `{name}`: {dtype} of shape `{shape:?}`, updated in place"),
                _ => put!(text, "- `{name}`: {dtype} of shape `{shape:?}`"),
            }
        }
        put!(text, "\nIt needs {scratch_bytes} bytes of scratch memory, of which at most {live} are live at once.");
        put!(text, "`{name}_with` takes that memory from its caller, and so is re-entrant.");
        put!(text, "`{name}_check` tells whether the example that it was exported with gives the host's bits here.");
        text
    }
}

/// Only the linear algebra that is written out for small matrices can be printed.
fn refuse_decompositions(plan: &sateen_plan::Plan) -> Result<()> {
    use sateen_plan::plan::Step;
    plan.steps.iter().try_for_each(|step| match step {
        Step::Launch { task: sateen_plan::Task::Linalg(task), .. } => Err(sateen_plan::error!(
            Value,
            "export: {} of shape {:?} cannot be exported; eliminations can up to 8 × 8, qr up to 6 × 6, and eigh and svd up to 3 × 3",
            task.routine.name(),
            task.extents
        )),
        Step::Repeat(repeat) => refuse_decompositions(&repeat.body),
        _ => Ok(()),
    })
}

/// The source text of `program`, as the function `name`. The ports that are written have no bytes yet for after the
/// example's call: `run_example` gives those, once the program is known to fit.
pub fn export(
    name: &str,
    language: Language,
    mut program: Program,
    run_example: impl FnOnce() -> Result<Vec<Vec<u8>>>,
) -> Result<String> {
    check_name(name)?;
    let dense = |port: &Port| Layout::dense(&port.data().shape);
    let arguments = program.ports.iter().filter(|port| port.before.is_some()).count();
    let inputs = program.ports[..arguments].iter().map(dense).chain(program.constants.iter().map(|it| it.1.clone()));
    let target = |(input, port): (usize, &Port)| {
        let (dtype, aliases) = (port.after.as_ref()?.dtype, [Alias { input, same_start: true }].into_iter().collect());
        Some(if input < arguments {
            Target::Existing { dtype, layout: dense(port), aliases, positions: None }
        } else {
            Target::Fresh
        })
    };
    let targets = program.ports.iter().enumerate().filter_map(target).collect();
    let binding = Binding { inputs: inputs.collect(), targets, carried: 0, machine: Machine::Microcontroller };
    let plan = fusion::plan(program.function.clone(), &binding);
    refuse_decompositions(&plan)?;
    let is_small = plan.arena <= MAX_SCRATCH;
    ensure!(
        is_small,
        Value,
        "export: the function needs {} bytes of scratch memory, over the limit of {MAX_SCRATCH}",
        plan.arena
    );
    let written = program.ports.iter_mut().filter_map(|port| port.after.as_mut());
    written.zip(run_example()?).for_each(|(after, bytes)| after.bytes = bytes);

    let port_name =
        |number: usize| if number < arguments { format!("x{number}") } else { format!("result{}", number - arguments) };
    let ports = program.ports.iter().enumerate().map(|(number, port)| (port_name(number), port)).collect();
    let interface = Interface { name, ports, scratch_bytes: plan.arena };
    let syntax: &dyn Syntax = match language {
        Language::C => &c::C,
        Language::Rust => &rust::Rust,
    };
    Ok(syntax.file(
        &interface,
        &interface.description(plan.live),
        &steps::definitions(syntax, &program, &interface, &plan),
    ))
}
