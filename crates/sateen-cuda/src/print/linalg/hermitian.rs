//! Lists the launches of the first and the last stage of `eigh`, which follow `hermitian.rs` in `sateen-linalg`.

use sateen_math::DType;
use sateen_plan::Result;

use super::reflect::{Reflections, THREADS};
use super::{Call, Effect, Launches, Matrices, PANEL, type_of, with_matrices};

/// The steps of a panel, each of which adds two rows to it.
const STEPS: usize = PANEL / 2;
/// As in `tridiagonal.cu`.
const MAX_PIECES: usize = 16;
const TURN_THREADS: usize = 512;
/// The sums that a block of the product works on.
const CHAINS: usize = 32;

/// Writes what `Routine::Tridiagonal` gives for the matrices `a` of `n` rows.
pub fn to_band(launches: &mut Launches<'_>, a: Matrices, result: Matrices, n: usize) -> Result<()> {
    launches.program.include(include_str!("../../cu/linalg/reflect.cu"));
    launches.program.include(include_str!("../../cu/linalg/tridiagonal.cu"));
    let (line, lanes) = (64 / a.dtype.size(), 64 / a.dtype.real().size());
    let padded = n.next_multiple_of(line);
    let memory = [n, PANEL, PANEL, 2 + MAX_PIECES, 3].map(|rows| launches.reserve(a.dtype, [rows, padded]));
    let [w, panel, partners, ..] = memory;
    let condensing = || {
        let structure = Call::default().begin(format!("Condensing<{}>", type_of(a.dtype)));
        with_matrices(structure, &memory, 0).size("n", n).size("padded", padded).end()
    };
    // Each argument counts the panel's rows before a step, if that step is to be finished or begun.
    let turn = |launches: &mut Launches<'_>, j: usize, finished: Option<usize>, begun: Option<usize>| {
        let [finished, begun] = [finished, begun].map(|done| done.map_or(-1, |done| done as i64));
        let call = condensing().size("j", j).integer("finished", DType::I32, finished);
        call.integer("begun", DType::I32, begun).launch(launches.program, ".turn", [launches.batch, TURN_THREADS])
    };

    launches.copy(a.transpose(), w, [n, n])?;
    launches.add(condensing(), ".keep_triangle", [n, THREADS])?;
    let largest = launches.normalise(w, [n, n])?;
    for start in (0..n).step_by(STEPS) {
        let end = n.min(start + STEPS);
        turn(launches, start, None, Some(0))?;
        for j in start..end.min(n - 1) {
            let (done, pieces) = (2 * (j - start), 1 << ((n - j) * (lanes / line) / 96).clamp(1, MAX_PIECES).ilog2());
            let dot_blocks = ((done + n - j - 1) * lanes).div_ceil(CHAINS);
            let blocks = dot_blocks + pieces * (padded - (j + 1) / line * line).div_ceil(CHAINS);
            let call = condensing().size("j", j).size("done", done).size("dot_blocks", dot_blocks);
            launches.add(call, ".multiply_rest", [blocks, THREADS])?;
            turn(launches, j + 1, Some(done), (j + 1 < end).then_some(done + 2))?;
        }
        let operands = [partners.from(0, end).adjoint(), panel.from(0, end), w.from(end, end)];
        launches.multiply(operands, [n - end, n - end, PANEL], Effect::SubtractAbove)?;
    }
    let call = with_matrices(condensing(), &[result], memory.len()).pointer("largest", DType::U64, largest);
    launches.add(call, ".pack", [n + 2, THREADS])
}

/// Writes what `Routine::Reflect` gives for matrices of `n` rows.
pub fn reflect(launches: &mut Launches<'_>, [given, rows]: [Matrices; 2], result: Matrices, n: usize) -> Result<()> {
    launches.program.include(include_str!("../../cu/linalg/reflect.cu"));
    // The kernels need dense rows, which an operand need not have.
    let dense = launches.reserve(given.dtype, [n, n]);
    launches.copy(given, dense, [n, n])?;
    launches.copy(rows, result, [n, n])?;
    let reflections = Reflections::new(launches, [dense.from(0, 1), dense], n - 1, n);
    (0..n - 1).step_by(PANEL).rev().try_for_each(|start| {
        reflections.apply(launches, start..(n - 1).min(start + PANEL), (result.from(0, start + 1), n), false)
    })
}
