//! How one operand of a product travels to shared memory, and lies there: the arguments of `cu/product/panel.cu`.

use sateen_math::DType;
use sateen_plan::task::{Factor, Matmul};

use super::Printer;
use super::tile::{Tile, Unit};
use crate::print::text::{put, stored_type_of, type_of};
use crate::print::{Place, alignment_of};

pub struct Panel<'a> {
    /// What the source calls the panel, its stage's type, the tile's first line and its count of lines.
    names: [&'static str; 4],
    factor: &'a Factor,
    place: Place,
    /// The strides from one line, and from one term, to the next.
    strides: [isize; 2],
    /// The lines and the terms of a stage.
    extents: [usize; 2],
    terms_adjoin: bool,
    by_lines: bool,
    pad: usize,
    vector: usize,
    align: usize,
    is_asynchronous: bool,
}

/// Whether the operands can be copied to shared memory without passing through registers. Narrow ones are widened there.
pub fn is_asynchronous(matmul: &Matmul, architecture: u32) -> bool {
    architecture >= 80 && matmul.dtype == matmul.dtype.compute()
}

/// The shared memory of a block: its stages, and later its sums.
pub fn shared_bytes(panels: &[Panel<'_>; 2], tile: &Tile, sum: DType) -> usize {
    (tile.stages * panels.iter().map(Panel::size).sum::<usize>()).max(tile.rows * tile.pitch(sum)) * sum.size()
}

impl<'a> Panel<'a> {
    /// The left panel, whose lines are rows, and the right one, whose lines are columns.
    pub fn both(matmul: &'a Matmul, tile: &Tile, places: &[Place], architecture: u32) -> [Panel<'a>; 2] {
        let Matmul { dtype, left, right, .. } = matmul;
        let (size, sum) = (dtype.size(), dtype.compute());
        let sides = [
            (["left", "LeftStage", "row", "rows"], left, places[0], [left.row, left.column], matmul.m, tile.rows),
            (
                ["right", "RightStage", "column", "columns"],
                right,
                places[1],
                [right.column, right.row],
                matmul.n,
                tile.columns,
            ),
        ];
        sides.map(|(names, factor, place, strides @ [line, term], lines, tile_lines)| {
            let (place, extents) = (place.advanced(factor.offset, *dtype), [tile_lines, tile.depth]);
            let terms_adjoin = lines == 1 || term == 1 || (line != 1 && term.unsigned_abs() <= line.unsigned_abs());
            let by_lines = terms_adjoin && !tile.transposes();
            let turns = terms_adjoin && !by_lines;
            let is_asynchronous = is_asynchronous(matmul, architecture);

            // A vector lies along one axis, and must be aligned at every position along the others.
            let (along, mut axes) = (usize::from(terms_adjoin), vec![(lines, line), (matmul.k, term)]);
            let (extent, step) = axes.remove(along);
            axes.extend(matmul.batch.iter().copied().zip(factor.batch.iter().copied()));
            let others = axes.iter().filter(|&&(extent, _)| extent > 1).map(|(_, stride)| stride * size as isize);
            let alignment = others.map(alignment_of).fold(place.alignment, usize::min);
            let most = if step != 1 || (turns && is_asynchronous) { 1 } else { extents[along].min(16 / sum.size()) };
            let vector = (alignment / size).min(1 << extent.trailing_zeros()).clamp(1, most);

            // These pads put the threads that read or write together in different banks.
            let pad_bytes = match tile.unit {
                Unit::TensorCores if by_lines => 32,
                Unit::TensorCores => 4 * size,
                Unit::Chains => 16 * usize::from(terms_adjoin),
            };
            let (pad, align) = (pad_bytes / sum.size(), alignment.min(vector * size));
            Panel {
                names,
                factor,
                place,
                strides,
                extents,
                terms_adjoin,
                by_lines,
                pad,
                vector,
                align,
                is_asynchronous,
            }
        })
    }

    /// The elements of a stage.
    fn size(&self) -> usize {
        let [lines, terms] = self.extents;
        lines * terms + self.pad * if self.by_lines { lines } else { terms }
    }
}

impl Printer<'_> {
    /// Declares a panel, at the job's first line and term.
    pub(super) fn panel(&mut self, panel: &Panel<'_>) {
        let Panel { names: [name, stage, first, count], extents: [lines, depth], by_lines, pad, .. } = *panel;
        let (Panel { terms_adjoin, vector, align, is_asynchronous, .. }, dtype) = (panel, self.matmul.dtype);
        let origin = self.parameters.pointer(&format!("{name}_start"), dtype, panel.place);
        let batch = self.in_batch(name, &panel.factor.batch);
        let [line, term] =
            [("line", panel.strides[0]), ("term", panel.strides[1])].map(|(what, stride)| match stride {
                1 => "1".into(),
                _ => self.size(&format!("{name}_{what}"), stride),
            });
        put!(self.text, "using {stage} = Stage<{}, {lines}, {depth}, {by_lines}, {pad}>;", type_of(dtype.compute()));
        let copies = format!("{}, {terms_adjoin}, {vector}, {align}, {is_asynchronous}", self.tile.threads());
        put!(self.text, "const Panel<{}, {stage}, {copies}> {name} = {{", stored_type_of(dtype));
        put!(self.text, "{origin}{batch} + {first} * {line} + split * span * {term}, {line}, {term}, {count}");
        self.text.line("};");
    }
}
