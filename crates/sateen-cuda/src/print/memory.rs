//! Prints a fused kernel's positions, loads and stores. Expressions here are for the slot `s` of some level.

use sateen_math::DType;
use sateen_plan::kernel::{Action, Value};

use super::dimension::{Dimension, Edge, Stream};
use super::halves::has_pairs;
use super::kernel::{Printer, index_type};
use super::text::{Text, joined, list, put, stored_type_of, type_of};

const AHEAD: &str = include_str!("../cu/ahead.cu");

/// How a stream's slots are moved: in runs along one dimension, or one by one.
struct Runs {
    /// The `Run` type.
    kind: String,
    /// The bytes of one access.
    width: usize,
    /// The elements of a run, and the distance between their slots.
    length: usize,
    step: usize,
    /// The dimension, if its last run may be cut short.
    ragged: Option<usize>,
}

impl Runs {
    /// The run that holds slot `s`, which is kept under its first slot, and the slot's place in it.
    fn find(&self) -> (String, String) {
        match (self.length, self.step) {
            (1, _) => ("s".into(), "0".into()),
            (length, 1) => (format!("s - s % {length}"), format!("s % {length}")),
            (length, step) => (format!("s - s / {step} % {length} * {step}"), format!("s / {step} % {length}")),
        }
    }

    /// Those of `slots` that are the first of a run.
    fn starts(&self, slots: usize) -> impl Iterator<Item = usize> {
        (0..slots).filter(|slot| (slot / self.step).is_multiple_of(self.length))
    }
}

/// Whether a `Run` holds several of these in a register. Others are reached without a call, which compiles quicker.
fn is_packed(dtype: DType) -> bool {
    dtype.real().size() < 4
}

impl Printer<'_> {
    /// The distance, in a level's arrays, between the slots of dimension `d`.
    fn step(&self, d: usize, level: usize) -> usize {
        self.dimensions(level).skip(d + 1).map(|(_, dimension)| dimension.slots()).product()
    }

    /// The slot of dimension `d` that `s` lies in.
    fn slot(&self, d: usize, level: usize) -> String {
        match (self.step(d, level), self.schedule.dimensions[d].slots()) {
            (_, 1) => "0".into(),
            (1, slots) => format!("s % {slots}"),
            (step, slots) => format!("s / {step} % {slots}"),
        }
    }

    /// Declares the index along each axis of a dimension, named `x0`, `x1`, …, if any access needs them.
    pub fn coordinates(&mut self, d: usize, dimension: &Dimension) {
        if self.kernel.accesses.iter().all(|access| dimension.is_linear(&access.strides)) {
            return;
        }
        let (index, slots) = (type_of(self.index), dimension.slots());
        let run = if dimension.rows_hold(dimension.run) { dimension.run } else { 1 };
        put!(self.text, "{index} {};", list(dimension.axes.iter().map(|(axis, _)| format!("x{axis}[{slots}]"))));
        let mut body = format!("{index} rest = at{d}[s];");
        for &(axis, extent) in dimension.axes.iter().skip(1).rev() {
            let extent = self.parameters.quickest_divisor(&format!("extent{axis}"), self.index, extent);
            body += &format!(" x{axis}[s] = {extent}.peel(rest);");
        }
        super::text::for_slots(
            &mut self.text,
            (0..slots).step_by(run),
            &format!("{body} x{}[s] = rest;", dimension.axes[0].0),
        );
        // The other slots of a run go on along the innermost axis.
        let others = dimension
            .axes
            .iter()
            .rev()
            .enumerate()
            .map(|(depth, (axis, _))| format!("x{axis}[s] = x{axis}[s - 1] + {};", usize::from(depth == 0)));
        super::text::for_slots(&mut self.text, (0..slots).filter(|slot| slot % run != 0), &joined(others, " ", ""));
    }

    /// The distance from an access's first element. Accesses with equal strides share their parameters, and so the sum.
    /// So does the gather of a `roll`, which has its neighbours' strides but for one of 0.
    /// A `live` slot's index needs no bound, and is then a constant distance from its neighbours'.
    fn position(&mut self, strides: &[isize], level: usize, live: bool) -> String {
        let agrees = |other: &[isize]| strides.iter().zip(other).all(|(&own, &other)| own == other || own == 0);
        let first = self.kernel.accesses.iter().position(|access| agrees(&access.strides)).unwrap_or_default();
        let mut terms = Vec::new();
        for (d, dimension) in self.dimensions(level) {
            let slot = self.slot(d, level);
            let indices: Vec<(usize, String)> = match dimension.axes.last() {
                Some(&(inner, _)) if dimension.is_linear(strides) => {
                    vec![(inner, if live { self.live_index(d, &slot) } else { format!("at{d}[{slot}]") })]
                }
                _ => dimension.axes.iter().map(|&(axis, _)| (axis, format!("x{axis}[{slot}]"))).collect(),
            };
            terms.extend(indices.into_iter().filter_map(|(axis, index)| match strides[axis] {
                0 => None,
                1 => Some(index),
                stride => {
                    let stride = self.parameters.size(&format!("stride{first}_{axis}"), self.index, stride as i64);
                    Some(format!("{index} * {stride}"))
                }
            }));
        }
        format!("({})", joined(terms, " + ", "0"))
    }

    /// The conditions that slot `s` is not past an end.
    fn live(&self, level: usize) -> impl Iterator<Item = String> {
        self.dimensions(level).filter_map(move |(d, _)| self.is_live(d, &self.slot(d, level)))
    }

    fn runs(&self, stream: &Stream<'_>) -> Runs {
        let runs = |length, width, step, ragged| {
            let kind = format!("Run<{}, {length}, {width}>", stored_type_of(stream.dtype));
            Runs { kind, width, length, step, ragged }
        };
        let wide = self.dimensions(stream.level).find_map(|(d, dimension)| {
            let (width, ragged) = (stream.run_width(dimension, dimension.run)?, dimension.edge() == Edge::Ragged);
            Some(runs(dimension.run, width, self.step(d, stream.level), ragged.then_some(d)))
        });
        wide.unwrap_or_else(|| runs(1, stream.element_width(), 1, None))
    }

    /// The arguments of `Run::load` or `Run::store`, for a slot that may be known to be `live`.
    fn target(&mut self, name: &str, stream: &Stream<'_>, runs: &Runs, live: bool) -> String {
        let pointer = self.parameters.pointer(name, stream.dtype, stream.place);
        let count = runs.ragged.map(|d| format!(", {}", self.loadable(d, &self.slot(d, stream.level))));
        format!("{pointer} + {}{}", self.position(stream.strides, stream.level, live), count.unwrap_or_default())
    }

    pub fn index_value(&mut self, number: usize, level: usize) -> String {
        let access = &self.kernel.accesses[number];
        let offset = self.parameters.size(&format!("offset{number}"), DType::I64, access.offset as i64);
        format!("{offset} + {}", self.position(&access.strides, level, false))
    }

    /// The first load that reads a few elements beside this one, and how far this one lies from it. The coordinates of
    /// a point then share one address.
    fn first_component(&self, value: Value) -> (Value, isize) {
        let source = |value: Value| match self.kernel.body.instructions[value].action {
            Action::Load { pointer, dtype, access, shift: None } => {
                let access = &self.kernel.accesses[access];
                Some(((pointer, dtype, &access.strides), access.offset))
            }
            _ => None,
        };
        let distance = |other: Value| {
            let ((own, offset), (others, from)) = source(value).zip(source(other))?;
            (own == others && offset.abs_diff(from) < 4).then_some((other, offset - from))
        };
        (0..value).find_map(distance).unwrap_or((value, 0))
    }

    pub fn load(&mut self, level: usize, values: &[Value]) {
        let (slots, mut unpacking) = (self.slots(level), Vec::new());
        let long_row = self.dimensions(level).find(|(_, dimension)| dimension.clustered);
        for &value in values {
            let stream = Stream::load(self.kernel, self.places, value).expect("the value is a load");
            let runs = self.runs(&stream);
            let (first, distance) = self.first_component(value);
            let base = Stream { place: stream.place.advanced(-distance, stream.dtype), ..stream };
            let [target, unbounded] = [false, true].map(|live| {
                let target = self.target(&format!("in{first}"), &base, &runs, live);
                if distance == 0 { target } else { format!("{distance} + {target}") }
            });
            put!(self.text, "{} m{value}[{slots}];", runs.kind);
            let whole = runs.ragged.is_none() && runs.width == runs.length * stream.dtype.size();
            if whole && self.schedule.reads_pieces() && self.program.architecture >= 80 {
                self.program.include(AHEAD);
                let load = format!("load_ahead<{}, {}>({target})", runs.kind, runs.width);
                super::text::for_slots(&mut self.text, runs.starts(slots), &format!("m{value}[s] = {load};"));
            } else if let Some((d, _)) = long_row.filter(|_| runs.length == 1) {
                // Only the last tile of a long row needs a bound, and so an address, for each element.
                put!(self.text, "if (d{d}.tile_left >= d{d}.TILE) {{");
                super::text::for_slots(&mut self.text, runs.starts(slots), &format!("m{value}[s].load({unbounded});"));
                self.text.line("} else {");
                super::text::for_slots(&mut self.text, runs.starts(slots), &format!("m{value}[s].load({target});"));
                self.text.line("}");
            } else {
                super::text::for_slots(&mut self.text, runs.starts(slots), &format!("m{value}[s].load({target});"));
            }
            let (run, place) = runs.find();
            if let Some(dtype) = self.pairs_of(value) {
                self.declare_pairs(&format!("h{value}"), dtype, level);
                unpacking.push(format!("h{value}.set(s, m{value}[{run}].chunk<2>({place}));"));
            }
            let element = if is_packed(stream.dtype) { format!("get({place})") } else { format!("at[{place}]") };
            unpacking.push(format!("v{value}[s] = m{value}[{run}].{element};"));
        }
        if values.len() > 1 && self.kernel.levels() == 1 {
            // To save registers, the assembler would put off a load until an earlier one had been used.
            self.text.line("__syncwarp();");
        }
        self.each_slot(level, values.len(), &unpacking.join("\n"));
    }

    /// A slot past the end may have read its shift while another thread overwrote it, and then does not gather.
    /// No run of a gather is cut short. The array of its runs is declared in `outside`, which comes before the loop over slots.
    pub fn gather(&mut self, value: Value, shift: Value, outside: &mut Text) -> String {
        let stream = Stream::load(self.kernel, self.places, value).expect("the value is a load");
        let runs = self.runs(&stream);
        let pointer = self.parameters.pointer(&format!("in{value}"), stream.dtype, stream.place);
        let (position, shift) = (self.position(stream.strides, stream.level, false), self.operand(shift, stream.level));
        // A sum of 32 bits makes an address in one instruction.
        let farthest = self.kernel.gathers.iter().flat_map(|&(.., ends)| ends).map(isize::unsigned_abs).max();
        let index = type_of(farthest.map_or(DType::I64, |farthest| index_type(self.kernel, farthest)));
        let (run, place) = runs.find();
        let live = self.live(stream.level).filter(|_| stream.shift.is_some_and(|shift| shift.is_loaded));
        let guard = joined(live.chain([format!("{place} == 0")]), " && ", "");
        put!(outside, "{} m{value}[{}] = {{}};", runs.kind, self.slots(stream.level));
        put!(self.text, "if ({guard}) m{value}[s].load({pointer} + ({position} + ({index}){shift}));");
        format!("m{value}[{run}].get({place})")
    }

    pub fn store(&mut self, number: usize) {
        let stream = Stream::store(self.kernel, self.places, number);
        let (level, runs, slots) = (stream.level, self.runs(&stream), self.slots(stream.level));
        let mut target = self.target(&format!("out{number}"), &stream, &runs, true);
        if self.schedule.splits() > 1 {
            target = format!("blockIdx.y + {target}");
        }
        let (value, (run, place)) = (self.kernel.body.stores[number].value, runs.find());
        let packing = if has_pairs(stream.dtype, self.program.architecture) {
            self.round_pairs(&format!("n{number}"), value, stream.dtype, level);
            format!("set({place}, n{number}.chunk<2>(s))")
        } else if is_packed(stream.dtype) {
            format!("put({place}, {})", self.operand(value, level))
        } else {
            format!("at[{place}] = {}", self.operand(value, level))
        };
        let deeper = self.dimensions(usize::MAX).filter(|(_, dimension)| dimension.level > level);
        let leads =
            deeper.map(|(d, deeper)| format!("d{d}.leads(){}", if deeper.clustered { " && !blockIdx.y" } else { "" }));
        let guard = joined(self.live(level).chain(leads), " && ", "true");
        put!(self.text, "{} w{number}[{slots}];", runs.kind);
        self.each_slot(level, 1, &format!("w{number}[{run}].{packing};"));
        super::text::for_slots(
            &mut self.text,
            runs.starts(slots),
            &format!("if ({guard}) w{number}[s].store({target});"),
        );
    }
}
