//! Prints a [`LoopKernel`]: a thread for each lane, with the carried scalars in its registers for all the steps.

use std::collections::BTreeMap;

use sateen_math::DType;
use sateen_plan::Result;
use sateen_plan::kernel::{Action, Instruction, Store, Value};
use sateen_plan::loops::LoopKernel;

use super::text::{Text, literal, put, stored_type_of, type_of};
use super::{Grid, Parameters, Place, Program};

/// Small blocks spread few lanes over many multiprocessors.
const THREADS: usize = 64;
/// The most values that all lanes share, such as a policy's weights, and that a thread keeps in registers. With more, it
/// reads them again in each step, from the first-level cache.
const MAX_HELD: usize = 96;
/// A short step would spend its time waiting for its rows, so those of several steps are loaded together. This bounds
/// the steps, their loads, and their instructions.
const MAX_AHEAD: [usize; 3] = [16, 32, 512];
/// A lane's stride up to this is the length of a row of its own, which does not change with the number of lanes.
const MAX_ROW: isize = 256;

struct Printer<'a> {
    program: &'a mut Program,
    looped: &'a LoopKernel,
    instructions: &'a [Instruction],
    places: &'a [Place],
    parameters: Parameters,
    /// The alignment of each pointer among those, by its name.
    alignments: BTreeMap<String, usize>,
    text: Text,
}

pub fn print(program: &mut Program, looped: &LoopKernel, places: &[Place]) -> Result<()> {
    let (instructions, (parameters, alignments, text)) = (&looped.kernel.body.instructions[..], Default::default());
    let mut printer = Printer { program, looped, instructions, places, parameters, alignments, text };
    let ahead = printer.body();
    let (Printer { parameters, alignments, text: body, .. }, mut text) = (printer, Text::default());
    // Knowing the alignment, the compiler joins neighbouring elements into wider accesses. It is told once for each pointer,
    // since its time grows with the cube of such statements.
    for (name, alignment) in alignments {
        put!(text, "{name} = (decltype({name}))__builtin_assume_aligned({name}, {alignment});");
    }
    text.append(&body);
    program.strategies.push(format!("a thread for each lane goes through all the steps, {ahead} at a time"));
    let grid = Grid { blocks: [looped.lanes().div_ceil(THREADS), 1], threads: THREADS, resident: None };
    program.launch("steps", grid, parameters, &text)
}

impl Printer<'_> {
    /// Prints the kernel's statements, and gives the number of steps in one turn of its loop.
    fn body(&mut self) -> usize {
        let (looped, instructions) = (self.looped, self.instructions);
        let (each_step, at_end): (Vec<&Store>, Vec<_>) = looped.kernel.body.stores.iter().partition(|it| it.level > 0);
        let is_shared = |value: Value| match instructions[value].action {
            Action::Load { access, shift: None, .. } => looped.kernel.accesses[access].strides[..] == [0, 0],
            _ => false,
        };
        let rereads = (0..instructions.len()).filter(|&value| is_shared(value)).count() > MAX_HELD;
        let is_inside = |value: Value| instructions[value].level > 0 || (rereads && is_shared(value));
        let roots = looped.carried.iter().map(|carried| carried.next).chain(each_step.iter().map(|store| store.value));
        let (inside, outside): (Vec<Value>, Vec<_>) =
            self.needed(roots, is_inside).into_iter().partition(|&v| is_inside(v));
        let outside = self.needed(outside.into_iter().chain(looped.carried.iter().map(|it| it.first)), |_| true);
        let is_row = |&value: &Value| {
            matches!(instructions[value].action, Action::Load { shift: None, .. }) && !is_shared(value)
        };
        let (rows, computed): (Vec<Value>, Vec<_>) = inside.into_iter().partition(is_row);
        let [steps, loads, size] = MAX_AHEAD;
        let ahead = loads.checked_div(rows.len()).unwrap_or(1).min(size / computed.len().max(1)).clamp(1, steps);

        put!(self.text, "const i64 lane = (i64)blockIdx.x * {THREADS} + threadIdx.x;");
        put!(self.text, "if (lane >= {}) return;", self.parameters.size("lanes", DType::I64, looped.lanes() as i64));
        let steps = self.parameters.size("count", DType::I64, looped.steps() as i64);
        outside.iter().for_each(|&value| self.define(value));
        for (number, carried) in looped.carried.iter().enumerate() {
            put!(self.text, "{} carried{number} = v{};", type_of(instructions[carried.first].dtype), carried.first);
        }
        self.text.line("#pragma unroll 1");
        put!(self.text, "for (i64 first = 0; first < {steps}; first += {ahead}) {{");
        if rereads {
            // This keeps the compiler from moving the loads out of the loop, and then spilling them.
            self.text.line("asm volatile(\"\" ::: \"memory\");");
        }
        for &value in &rows {
            let (kind, address) = self.loaded(value);
            put!(self.text, "{kind} m{value}[{ahead}];");
            put!(
                self.text,
                "EACH(s, {ahead}) {{ const i64 step = least(first + s, {steps} - 1); m{value}[s].load({address}); }}"
            );
        }
        put!(self.text, "EACH(s, {ahead}) if (s == 0 || first + s < {steps}) {{");
        self.text.line("const i64 step = first + s;");
        for &value in &rows {
            put!(self.text, "const {} v{value} = m{value}[s].get(0);", type_of(instructions[value].dtype));
        }
        computed.iter().for_each(|&value| self.define(value));
        each_step.iter().for_each(|store| self.store(store, &format!("v{}", store.value)));
        looped.carried.iter().zip(0..).for_each(|(carried, n)| put!(self.text, "carried{n} = v{};", carried.next));
        self.text.line("}");
        self.text.line("}");
        for store in at_end {
            self.store(store, &format!("carried{}", looped.carried_number(store.value).expect("it is a last value")));
        }
        ahead
    }

    /// The `roots` and the operands of each needed value that is `followed`, in order.
    fn needed(&self, roots: impl Iterator<Item = Value>, followed: impl Fn(Value) -> bool) -> Vec<Value> {
        let mut needed = vec![false; self.instructions.len()];
        roots.for_each(|value| needed[value] = true);
        for value in (0..needed.len()).rev() {
            if needed[value] && followed(value) {
                self.instructions[value].action.operands().iter().for_each(|&operand| needed[operand] = true);
            }
        }
        (0..needed.len()).filter(|&value| needed[value]).collect()
    }

    /// The position that an access gives. What follows from the shape of one lane's share is compiled in, and what may
    /// follow from the number of lanes or of steps is a parameter.
    fn position(&mut self, number: usize, is_load: bool) -> String {
        let access = &self.looped.kernel.accesses[number];
        let [lane, step] = [LoopKernel::LANES, LoopKernel::STEPS].map(|axis| access.strides[axis]);
        let is_short = |stride: isize| stride.abs() <= MAX_ROW;
        // Accesses with equal strides share their parameters, and so the products.
        let first = self.looped.kernel.accesses.iter().position(|other| other.strides == access.strides).unwrap_or(0);
        let mut size = |name: String, value: isize, is_fixed: bool| match is_fixed {
            true => value.to_string(),
            false => self.parameters.size(&name, DType::I64, value as i64),
        };
        let is_own = is_short(lane) && (0..lane.max(1)).contains(&access.offset);
        let mut sum = size(format!("offset{number}"), access.offset, is_own || (is_load && [lane, step] == [0, 0]));
        if lane != 0 {
            sum += &format!(" + lane * {}", size(format!("across{first}"), lane, is_short(lane)));
        }
        if step != 0 {
            sum += &format!(" + step * {}", size(format!("along{first}"), step, false));
        }
        format!("({sum})")
    }

    /// The `Run` type of one element at a pointer, and that pointer.
    fn memory(&mut self, pointer: usize, dtype: DType) -> (String, String) {
        let (place, stored) = (self.places[pointer], stored_type_of(dtype));
        let name = self.parameters.pointer(&format!("p{pointer}"), dtype, place);
        self.alignments.insert(name.clone(), place.alignment);
        (format!("Run<{stored}, 1, {}>", place.alignment.min(dtype.size())), format!("({stored}*){name}"))
    }

    /// The `Run` type and the address of a load.
    fn loaded(&mut self, value: Value) -> (String, String) {
        let Action::Load { pointer, dtype, access, shift } = self.instructions[value].action else {
            unreachable!("the value is a load")
        };
        let ((kind, pointer), shift) = (self.memory(pointer, dtype), shift.map(|shift| format!(" + v{shift}")));
        (kind, format!("{pointer} + {}{}", self.position(access, true), shift.unwrap_or_default()))
    }

    fn define(&mut self, value: Value) {
        let Instruction { action, dtype, level } = &self.instructions[value];
        let expression = match action {
            Action::Scalar(number) if *level > 0 => format!("carried{number}"),
            Action::Scalar(number) => self.parameters.scalar(*number, *dtype),
            Action::Constant(constant) => literal(*constant),
            Action::Index(access) => self.position(*access, false),
            Action::Load { .. } => {
                let (kind, address) = self.loaded(value);
                put!(self.text, "{kind} m{value}; m{value}.load({address});");
                format!("m{value}.get(0)")
            }
            Action::Apply(function, operands) => {
                let names = Vec::from_iter(operands.iter().map(|operand| format!("v{operand}")));
                self.program.formulas.call(*function, self.instructions[operands[operands.len() - 1]].dtype, &names)
            }
            other => unreachable!("{other:?} in a loop"),
        };
        put!(self.text, "const {} v{value} = {expression};", type_of(*dtype));
    }

    fn store(&mut self, store: &Store, value: &str) {
        let ((kind, pointer), position) = (self.memory(store.pointer, store.dtype), self.position(store.access, false));
        let is_shared = self.looped.kernel.accesses[store.access].strides[LoopKernel::LANES] == 0;
        let guard = if is_shared { "if (lane == 0) " } else { "" };
        put!(self.text, "{guard}{{ {kind} w; w.put(0, {value}); w.store({pointer} + {position}); }}");
    }
}
