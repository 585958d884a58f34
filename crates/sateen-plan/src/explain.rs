//! Tasks as text, for `explain`.

use std::fmt::{self, Display, Formatter};

use sateen_math::Pointwise;

use crate::fourier::{Form, Fourier, Transform};
use crate::kernel::{Action, Kernel, Value};
use crate::linalg::Linalg;
use crate::order::{Scatter, Search, Sort};
use crate::plan::{Pointer, Slot};
use crate::reducer::Reducer;
use crate::task::{Cumulative, Matmul, Piece, Task};

impl Display for Task {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Task::Kernel(kernel) => kernel.fmt(f),
            Task::Loop(kernel) => kernel.fmt(f),
            Task::Pieces(pieces) => pieces.iter().try_for_each(|Piece { kernel, pointers, .. }| {
                write!(f, "  a piece whose p0 is p{}\n{kernel}", pointers.start)
            }),
            Task::Cumulative(Cumulative { op, dtype, outer, length, inner }) => {
                writeln!(f, "  running {} of {dtype} along the middle of [{outer}, {length}, {inner}]", op.name())
            }
            Task::Fourier(Fourier { transform: Transform { axis, inverse, form, .. }, dtype, layout, .. }) => {
                let (inverse, real) = (if *inverse { "i" } else { "" }, if *form == Form::Real { "r" } else { "" });
                let pairs = if *form == Form::Pairs { ", with the reals in pairs" } else { "" };
                writeln!(f, "  {inverse}{real}fft of {dtype} {:?} along axis {axis}{pairs}", layout.shape())
            }
            Task::Scatter(scatter) => {
                let Scatter { dtype, combine, count, width, reach, .. } = scatter;
                let name = combine.op().map_or("scatter", |op| op.name());
                writeln!(f, "  {name} of {dtype} [{count}, {width}] by index, into {} bins", reach.len())
            }
            Task::Sort(Sort { dtype, rows, length, keep, positions, .. }) => {
                let name = if *positions { "argsort" } else { "sort" };
                writeln!(f, "  {name} of {dtype} [{rows}, {length}], keeping {keep} of each row")
            }
            Task::Search(Search { dtype, rows, length, count, .. }) => {
                writeln!(f, "  search for {dtype} [{rows}, {count}] in [{rows}, {length}]")
            }
            Task::Linalg(Linalg { routine, dtype, batch, extents, .. }) => {
                writeln!(f, "  {} of {dtype} {extents:?}, in a batch of {batch}", routine.name())
            }
            Task::Matmul(matmul @ Matmul { dtype, batch, m, n, k, .. }) => {
                writeln!(f, "  matmul of {dtype} [{m}, {k}] by [{k}, {n}], in a batch of {batch:?}")?;
                matmul.epilogue_kernel().map_or(Ok(()), |kernel| write!(f, "  then, with p0 as the product,\n{kernel}"))
            }
        }
    }
}

impl Kernel {
    /// An access as a sum, such as `3 + 64 i0 + i1`.
    fn position(&self, access: usize) -> String {
        let access = &self.accesses[access];
        let terms = access
            .strides
            .iter()
            .enumerate()
            .filter(|&(_, &stride)| stride != 0)
            .map(|(axis, stride)| if *stride == 1 { format!("i{axis}") } else { format!("{stride} i{axis}") });
        let terms: Vec<String> =
            (access.offset != 0).then(|| access.offset.to_string()).into_iter().chain(terms).collect();
        if terms.is_empty() { "0".into() } else { terms.join(" + ") }
    }

    fn loops(&self, level: usize) -> String {
        let loops: Vec<String> =
            self.axes_of(level).map(|axis| format!("i{axis} < {}", self.axes[axis].extent)).collect();
        loops.join(", ")
    }
}

fn list(values: &[Value]) -> String {
    values.iter().map(|value| format!("v{value}")).collect::<Vec<_>>().join(", ")
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.axes_of(0).is_empty() {
            writeln!(f, "  for {}", self.loops(0))?;
        }
        self.write_body(f)
    }
}

impl Kernel {
    /// The instructions and the stores, each indented by its level.
    pub(crate) fn write_body(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (value, instruction) in self.body.instructions.iter().enumerate() {
            write!(f, "{:indent$}v{value}: {} = ", "", instruction.dtype, indent = 4 + 2 * instruction.level)?;
            match &instruction.action {
                Action::Scalar(number) if instruction.level > 0 => writeln!(f, "carried {number}"),
                Action::Scalar(number) => writeln!(f, "scalar {number}"),
                Action::Constant(constant) => writeln!(f, "{constant:?}"),
                Action::Index(access) => writeln!(f, "{}", self.position(*access)),
                Action::Load { pointer, access, shift, .. } => {
                    let shift = shift.map_or(String::new(), |shift| format!(" + v{shift}"));
                    writeln!(f, "p{pointer}[{}{shift}]", self.position(*access))
                }
                Action::Apply(Pointwise::Op(op), operands) => writeln!(f, "{}({})", op.name(), list(operands)),
                Action::Apply(Pointwise::Cast(dtype), operands) => writeln!(f, "{} as {dtype}", list(operands)),
                Action::Apply(function, operands) => {
                    writeln!(f, "{}({})", format!("{function:?}").to_lowercase(), list(operands))
                }
                Action::Reduce(reducer, operands) => {
                    let name = match reducer {
                        Reducer::Fold(op) => op.name(),
                        Reducer::ArgMin => "argmin",
                        Reducer::ArgMax => "argmax",
                        Reducer::Moments => "moments",
                        Reducer::Custom(_) => "custom",
                    };
                    writeln!(f, "reduce {name}({}) over {}", list(operands), self.loops(instruction.level + 1))
                }
                Action::Product(weights, terms) => {
                    writeln!(
                        f,
                        "({}) times a matrix of {} columns at p{}",
                        list(terms),
                        weights.columns,
                        weights.pointer
                    )
                }
                Action::Part(reduction, part) => writeln!(f, "part {part} of v{reduction}"),
            }?;
        }
        self.body.stores.iter().try_for_each(|store| {
            let (indent, position) = (4 + 2 * store.level, self.position(store.access));
            writeln!(f, "{:indent$}p{}[{position}] = v{}", "", store.pointer, store.value)
        })
    }
}

impl Display for Pointer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.slot.fmt(f)?;
        self.offsets.iter().try_for_each(|offset| write!(f, " + {} × number {}", offset.factor, offset.scalar))
    }
}

impl Display for Slot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Slot::Input(number) => write!(f, "input {number}"),
            Slot::Output(number) => write!(f, "output {number}"),
            Slot::Temporary(number) => write!(f, "temporary {number}"),
        }
    }
}
