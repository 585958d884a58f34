//! Reduces values as they come, in the one order.
//!
//! After `count` values, the stack has at each level `l` whose bit is set in `count` the state of a whole subtree of 2^l of
//! them. A new value is merged upwards as 1 is added to `count`, and the total merges what is left from the lowest level up.

use sateen_code::put;
use sateen_math::DType;
use sateen_plan::kernel::Action;
use sateen_plan::reducer::Program;

use crate::syntax::Type;
use crate::writer::{Value, Writer};

pub struct Tree<'p> {
    program: &'p Program,
    /// For each part of the state, the arrays that hold it at each level.
    stack: Vec<Value>,
    count: String,
    levels: u32,
}

impl<'p> Tree<'p> {
    /// Starts a reduction of up to `most` values.
    pub fn new(writer: &mut Writer<'_>, program: &'p Program, most: usize) -> Tree<'p> {
        let levels = most.ilog2() + 1;
        let mut arrays = |dtype: DType| {
            let parts = Vec::from_iter((0..=usize::from(dtype.is_complex())).map(|_| writer.name("stack")));
            parts.iter().for_each(|name| writer.text.line(writer.syntax.array(name, dtype.real(), levels as usize)));
            Value { dtype, parts }
        };
        let stack = program.instructions[..program.results.len()].iter().map(|part| arrays(part.dtype)).collect();
        Tree { program, stack, count: writer.define("count", Type::Index, "0", true), levels }
    }

    /// Adds the next value's state.
    pub fn push(&self, writer: &mut Writer<'_>, state: &[Value]) {
        let state = Vec::from_iter(state.iter().map(|part| writer.variable(part, true)));
        let level = self.skip(writer, 1, |writer, level| self.merge(writer, level, &state));
        self.at(writer, &level).iter().zip(&state).for_each(|(place, part)| writer.assign(place, part));
        put!(writer.text, "{} += 1;", self.count);
    }

    /// The state of all the values so far, of which there must be one.
    pub fn total(&self, writer: &mut Writer<'_>) -> Vec<Value> {
        let (level, Tree { count, levels, .. }) = (self.skip(writer, 0, |_, _| ()), self);
        let state = Vec::from_iter(self.at(writer, &level).iter().map(|part| writer.variable(part, true)));
        put!(writer.text, "while ({level} < {}) {{", levels - 1);
        put!(writer.text, "{level} += 1;");
        put!(writer.text, "if ((({count} >> {level}) & 1) == 1) {{");
        self.merge(writer, &level, &state);
        writer.text.line("}");
        writer.text.line("}");
        state.iter().flat_map(|value| &value.parts).for_each(|part| writer.text.line(writer.syntax.ignore(part)));
        state
    }

    /// Runs `body` for each of the lowest levels whose bit in the count is `bit`, and gives the next level.
    fn skip(&self, writer: &mut Writer<'_>, bit: u8, body: impl FnOnce(&mut Writer<'_>, &str)) -> String {
        let (level, Tree { count, levels, .. }) = (writer.define("level", Type::Index, "0", true), self);
        put!(writer.text, "while ({level} < {} && (({count} >> {level}) & 1) == {bit}) {{", levels - 1);
        body(writer, &level);
        put!(writer.text, "{level} += 1;");
        writer.text.line("}");
        level
    }

    fn at(&self, writer: &Writer<'_>, level: &str) -> Vec<Value> {
        let place = |array: &String| writer.syntax.element(&writer.syntax.start_of(array), level);
        self.stack.iter().map(|arrays| Value { parts: arrays.parts.iter().map(place).collect(), ..*arrays }).collect()
    }

    /// Merges the earlier state at `level` into the variables of a later one.
    fn merge(&self, writer: &mut Writer<'_>, level: &str, later: &[Value]) {
        let mut values = [&self.at(writer, level), later].concat();
        let mut is_needed = vec![false; self.program.instructions.len()];
        self.program.results.iter().for_each(|&result| is_needed[result] = true);
        for (number, instruction) in self.program.instructions.iter().enumerate().rev() {
            instruction.action.operands().iter().for_each(|&operand| is_needed[operand] |= is_needed[number]);
        }
        for (instruction, is_needed) in self.program.instructions.iter().zip(is_needed).skip(values.len()) {
            values.push(match &instruction.action {
                Action::Apply(function, operands) if is_needed => {
                    writer.apply(*function, &Vec::from_iter(operands.iter().map(|&operand| &values[operand])))
                }
                Action::Constant(value) => Value::constant(writer.syntax, *value),
                _ => values[0].clone(),
            });
        }
        // A result may be another part of the later state, so those are copied before any is overwritten.
        let result = |&result: &usize| {
            if result < 2 * later.len() { writer.variable(&values[result], false) } else { values[result].clone() }
        };
        let results = Vec::from_iter(self.program.results.iter().map(result));
        later.iter().zip(&results).for_each(|(variable, result)| writer.assign(variable, result));
    }
}
