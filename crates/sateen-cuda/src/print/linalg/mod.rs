//! Lists the launches of `cu/linalg/` that decompose a batch of matrices, a panel at a time.

mod hermitian;
mod qr;
mod reflect;

use sateen_math::DType;
use sateen_plan::linalg::{Linalg, Routine};
use sateen_plan::task::Factor;
use sateen_plan::{Result, error};

use super::call::Call;
use super::text::type_of;
use super::{Place, Program};

/// The steps of a panel, the side of a tile of a product, and the threads of a block where each has a column.
const PANEL: usize = 32;
const TILE: usize = 64;
const COLUMNS: usize = 128;

/// The `Matrices` of `matrices.cu`.
#[derive(Clone, Copy)]
struct Matrices {
    first: Place,
    dtype: DType,
    strides: [isize; 3],
    is_conjugated: bool,
}

impl Matrices {
    /// What lies from this row and column on.
    fn from(self, row: usize, column: usize) -> Matrices {
        let elements = row as isize * self.strides[1] + column as isize * self.strides[2];
        Matrices { first: self.first.advanced(elements, self.dtype), ..self }
    }

    fn transpose(self) -> Matrices {
        let [by_matrix, by_row, by_column] = self.strides;
        Matrices { strides: [by_matrix, by_column, by_row], ..self }
    }

    fn adjoint(self) -> Matrices {
        Matrices { is_conjugated: !self.is_conjugated, ..self.transpose() }
    }
}

/// What a product does to its destination.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Set,
    Subtract,
    /// Only the tiles on and above the diagonal change.
    SubtractAbove,
}

/// A call whose first arguments are these.
fn call(operands: &[Matrices]) -> Call {
    with_matrices(Call::default(), operands, 0)
}

/// A call with these as its next arguments, after so many `earlier` ones of their kind.
fn with_matrices(call: Call, operands: &[Matrices], earlier: usize) -> Call {
    (earlier..).zip(operands).fold(call, |call, (number, matrices)| {
        let Matrices { first, dtype, strides: [by_matrix, by_row, by_column], is_conjugated } = *matrices;
        let fields = [
            ("by_matrix", by_matrix),
            ("by_row", by_row),
            ("by_column", by_column),
            ("is_conjugated", is_conjugated.into()),
        ];
        let call = call.begin(format!("Matrices<{}>", type_of(dtype))).pointer(&format!("first{number}"), dtype, first);
        fields
            .iter()
            .fold(call, |call, (name, value)| call.integer(&format!("{name}{number}"), DType::I64, *value as i64))
            .end()
    })
}

struct Launches<'p> {
    program: &'p mut Program,
    batch: usize,
}

impl Launches<'_> {
    /// Launches so many blocks for each matrix, and passes that count last.
    fn add(&mut self, call: Call, function: &str, [blocks, threads]: [usize; 2]) -> Result<()> {
        match blocks {
            0 => Ok(()),
            _ => {
                call.size("blocks", blocks).launch(self.program, function, [blocks.saturating_mul(self.batch), threads])
            }
        }
    }

    fn copy(&mut self, from: Matrices, to: Matrices, [rows, columns]: [usize; 2]) -> Result<()> {
        let call = call(&[from, to]).size("rows", rows).size("columns", columns);
        self.add(call, "copy_matrices", [rows.div_ceil(PANEL) * columns.div_ceil(PANEL), 256])
    }

    /// Scratch memory for a dense matrix of these extents for each of the batch.
    fn reserve(&mut self, dtype: DType, [rows, columns]: [usize; 2]) -> Matrices {
        let first = self.program.reserve(self.batch * rows * columns * dtype.size());
        Matrices { first, dtype, strides: [(rows * columns) as isize, columns as isize, 1], is_conjugated: false }
    }

    /// Combines the product of the first two operands, of at most a panel of terms, with the third.
    fn multiply(&mut self, operands: [Matrices; 3], [rows, columns, terms]: [usize; 3], effect: Effect) -> Result<()> {
        let call = call(&operands).size("rows", rows).size("columns", columns).size("terms", terms);
        let call = call
            .size("is_upper", (effect == Effect::SubtractAbove).into())
            .size("is_fresh", (effect == Effect::Set).into());
        self.add(call, "subtract_product", [rows.div_ceil(TILE) * columns.div_ceil(TILE), 256])
    }

    /// Solves for the first panel of `b`, which has these extents, and takes that out of its other rows.
    fn substitute(&mut self, l: Matrices, b: Matrices, [rows, columns]: [usize; 2], unit: bool) -> Result<()> {
        let (width, function) = (rows.min(PANEL), format!("substitute_panel<{}, {unit}>", type_of(b.dtype)));
        let call = call(&[l, b]).size("width", width).size("columns", columns);
        self.add(call, &function, [columns.div_ceil(COLUMNS), COLUMNS])?;
        self.multiply([l.from(width, 0), b, b.from(width, 0)], [rows - width, columns, width], Effect::Subtract)
    }
}

pub fn print(program: &mut Program, task: &Linalg, places: &[Place]) -> Result<()> {
    let &Linalg { routine, dtype, batch, extents: [m, n], ref operands } = task;
    let operand = |number: usize| {
        let Factor { offset, ref batch, row, column, conjugate } = operands[number];
        Matrices {
            first: places[number].advanced(offset, dtype),
            dtype,
            strides: [batch[0], row, column],
            is_conjugated: conjugate,
        }
    };
    let dense = |first, length: usize, pitch: usize| Matrices {
        first,
        dtype,
        strides: [length as isize, pitch as isize, 1],
        is_conjugated: false,
    };
    let (last, result) = (operand(operands.len() - 1), dense(places[operands.len()], routine.length([m, n]), n));
    program.include(include_str!("../../cu/linalg/matrices.cu"));
    program.include(include_str!("../../cu/linalg/eliminate.cu"));
    program.strategies.push(format!("{}: panels of {PANEL} steps", routine.name()));
    let mut launches = Launches { program, batch };
    match routine {
        Routine::Cholesky => {
            // Every block reads a panel's corner, so the factor goes elsewhere.
            let rest = launches.reserve(dtype, [n, n]);
            launches.copy(last, rest, [n, n])?;
            for start in (0..n).step_by(PANEL) {
                let (width, end, threads) =
                    (PANEL.min(n - start), n.min(start + PANEL), if n > PANEL { COLUMNS } else { PANEL });
                let call = call(&[rest.from(start, start), result.from(start, start)]).size("width", width);
                launches.add(
                    call.size("columns", n - start),
                    "cholesky_panel",
                    [(n - end).div_ceil(COLUMNS - PANEL).max(1), threads],
                )?;
                let panel = result.from(start, end);
                launches.multiply(
                    [panel.adjoint(), panel, rest.from(end, end)],
                    [n - end, n - end, width],
                    Effect::SubtractAbove,
                )?;
            }
        }
        Routine::Lu => {
            let threads = m.next_power_of_two().clamp(32, if dtype.size() > 8 { 512 } else { 1024 });
            let copy = launches.reserve(dtype, [PANEL.min(n), m]);
            let pivots = launches.program.reserve(batch * PANEL * size_of::<i32>());
            let order = dense(result.from(m, 0).first, routine.length([m, n]), 1);
            launches.copy(last, result, [m, n])?;
            call(&[order]).size("rows", m).launch(launches.program, "start_permutation", [batch, threads])?;
            for start in (0..m.min(n)).step_by(PANEL) {
                let (corner, width, rows) = (result.from(start, start), PANEL.min(m.min(n) - start), m - start);
                let panel = call(&[corner, copy]).pointer("pivots", DType::I32, pivots).size("width", width);
                panel.size("rows", rows).launch(launches.program, "lu_panel", [batch, threads])?;
                let exchange =
                    call(&[result.from(start, 0), order.from(start, 0)]).pointer("pivots", DType::I32, pivots);
                let exchange = exchange.size("start", start).size("width", width).size("rows", rows).size("columns", n);
                launches.add(exchange, "exchange_rows", [(n + 1).div_ceil(PANEL), PANEL])?;
                launches.substitute(corner, corner.from(0, width), [rows, n - start - width], true)?;
            }
        }
        Routine::Substitute { unit } => {
            launches.copy(last, result, [m, n])?;
            for start in (0..m).step_by(PANEL) {
                launches.substitute(operand(0).from(start, start), result.from(start, 0), [m - start, n], unit)?;
            }
        }
        Routine::Qr(vectors) if !routine.needs_host([m, n]) => {
            qr::print(&mut launches, last, result, [m, n], vectors.count(m, n))?
        }
        Routine::Tridiagonal => hermitian::to_band(&mut launches, last, result, n)?,
        Routine::Reflect => hermitian::reflect(&mut launches, [operand(0), last], result, n)?,
        _ => return Err(error!(Device, "{}: only the host computes it", routine.name())),
    }
    Ok(())
}
