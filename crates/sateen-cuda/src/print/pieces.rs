//! Prints the pieces of a kernel as one launch, in which each piece takes a range of the blocks.
//!
//! Pieces that print as the same text, such as the four corners of a periodic stencil, share that text and differ in a
//! row of a table of parameters. The largest piece chooses the size of a block. The others number their own blocks and
//! threads within their range, which works because a kernel with no reduction shares nothing between its warps.
//!
//! A *thin* piece, such as the first column of a matrix, has each element in a cache line of its own. A multiprocessor
//! looks those up one at a time, so the piece is spread over many blocks, of which only a few threads work.
//!
//! Pieces share cache lines where they meet. So a large launch goes through them in *slices*, which are the second
//! dimension of its grid: each slice takes the same share of every piece, and finds those lines still in L2.

use sateen_plan::task::Piece;
use sateen_plan::{Kernel, Result, ensure};

use super::schedule::Schedule;
use super::text::{Text, put};
use super::{Grid, MAX_GRID, Parameters, Place, Program, kernel, split};

/// The bytes of parameters that CUDA allows a launch.
const PARAMETER_BYTES: usize = 4096;
/// What a row has besides a kernel's parameters: four `u32`, and padding.
const RANGE_BYTES: usize = 16;
/// A thin piece has at most this fraction of the largest one's elements.
const THIN: usize = 16;
/// The blocks that it is spread over, if it has a warp for each.
const THIN_BLOCKS: usize = 64;
/// The elements of the largest piece in a slice.
const SLICE: usize = 1 << 20;

/// Pieces with one text.
struct Group {
    text: Text,
    threads: usize,
    is_thin: bool,
    /// Each piece's parameters and blocks.
    rows: Vec<(Parameters, usize)>,
}

/// Prints the pieces. One with a reduction has a launch of its own, and so do those that the parameters leave no room for.
pub fn print(program: &mut Program, pieces: &[Piece], places: &[Place]) -> Result<()> {
    let mut pieces: Vec<&Piece> = pieces.iter().collect();
    pieces.sort_by_key(|piece| std::cmp::Reverse(piece.kernel.iterations(0)));
    let (mut groups, mut bytes) = (Vec::<Group>::new(), 0);
    let largest = pieces.first().map_or(0, |piece| piece.kernel.iterations(0));
    let slices = (largest / SLICE).clamp(1, MAX_GRID[1]);
    for Piece { kernel, pointers, scalars, .. } in pieces {
        let places = &places[pointers.clone()];
        program.first_scalar = scalars.start;
        if kernel.levels() > 1 {
            split::print(program, kernel, places)?;
            continue;
        }
        let is_thin = kernel.iterations(0) <= largest / THIN && !stores_adjoin(kernel);
        let schedule =
            if is_thin { Schedule::thin(kernel) } else { Schedule::new(kernel, places, program.architecture) };
        let (parameters, text) = kernel::body(program, kernel, places, &schedule, ["own_block", "own_thread"]);
        let size = parameters.row_size() + RANGE_BYTES;
        if bytes + size > PARAMETER_BYTES {
            launch(program, std::mem::take(&mut groups), slices)?;
            bytes = 0;
        }
        if groups.is_empty() {
            program.strategies.push(format!("pieces, the largest a {}", schedule.describe()));
        }
        bytes += size;
        let is_alike = |group: &Group| {
            (group.text.as_str(), group.threads, group.rows[0].0.fields())
                == (text.as_str(), schedule.threads(), parameters.fields())
        };
        let number = groups.iter().position(is_alike).unwrap_or_else(|| {
            groups.push(Group { text, threads: schedule.threads(), is_thin, rows: Vec::new() });
            groups.len() - 1
        });
        groups[number].rows.push((parameters, schedule.grid()[0]));
    }
    launch(program, groups, slices)
}

/// Whether the innermost loop writes neighbouring elements.
fn stores_adjoin(kernel: &Kernel) -> bool {
    kernel.accesses[kernel.body.stores[0].access].strides.last().is_some_and(|stride| stride.abs() == 1)
}

/// Adds a kernel for the groups, the largest piece's first. That one's blocks go last, so that the thin pieces, which
/// mostly wait for memory, run beside it and not after it.
fn launch(program: &mut Program, groups: Vec<Group>, slices: usize) -> Result<()> {
    let Some(threads) = groups.first().map(|group| group.threads) else { return Ok(()) };
    let (mut parameters, mut text, mut end) = (Parameters::default(), Text::default(), 0usize);
    let mut largest = Text::default();
    for (number, group) in groups.into_iter().enumerate().rev() {
        let (name, mut rows) = (format!("table{number}"), Vec::new());
        for (mut row, blocks) in group.rows {
            row.word("begin", end as u32);
            let working =
                if group.is_thin { threads.min(group.threads * blocks.div_ceil(THIN_BLOCKS)) } else { threads };
            end = end.saturating_add(blocks.saturating_mul(group.threads).div_ceil(working).div_ceil(slices));
            let all = end.saturating_mul(slices).max(blocks);
            ensure!(all <= MAX_GRID[0], Memory, "pieces: {all} blocks are more than a GPU can launch");
            row.word("end", end as u32);
            row.word("own_blocks", blocks as u32);
            row.word("working", working as u32);
            rows.push(row);
        }
        let (kind, fields, last) =
            (format!("Table{}_{number}", program.launches.len()), rows[0].fields(), rows.len() - 1);
        let members: String = fields.iter().map(|(kind, name)| format!("{kind} {name}; ")).collect();
        put!(program.kernels, "struct {kind} {{ struct __align__(8) {{ {members}}} rows[{}]; }};", rows.len());
        parameters.table(&kind, &name, &rows);

        // Most blocks are the largest piece's, so its test comes first.
        let (text, test) = match number {
            0 => (&mut largest, format!(">= {name}.rows[0].begin")),
            _ => (&mut text, format!("< {name}.rows[{last}].end")),
        };
        put!(text, "if (blockIdx.x {test}) {{");
        text.line("int row = 0;");
        put!(text, "EACH(r, {last}) row += blockIdx.x >= {name}.rows[r].end;");
        fields.iter().for_each(|(_, field)| put!(text, "const auto {field} = {name}.rows[row].{field};"));
        text.line("const u32 in_piece = blockIdx.y * (end - begin) + blockIdx.x - begin;");
        if group.threads == threads {
            text.line("const u32 own_block = in_piece, own_thread = threadIdx.x;");
        } else {
            text.line("const u64 own = (u64)in_piece * working + threadIdx.x;");
            put!(text, "const u32 own_block = own / {0}, own_thread = own % {0};", group.threads);
        }
        text.line("if (threadIdx.x >= working || own_block >= own_blocks) return;");
        text.append(&group.text);
        text.line("return;");
        text.line("}");
    }
    largest.append(&text);
    program.launch("pieces", Grid { blocks: [end, slices], threads, resident: None }, parameters, &largest)
}
