//! Writes the body of one step: variables, loops, loads and stores, in either language.

use std::collections::BTreeMap;
use std::fmt::Display;

use sateen_code::{Text, put};
use sateen_math::{Complex, DType, Pointwise, Scalar};

use crate::formulas::Formulas;
use crate::syntax::{Syntax, Type, stored, suffix};

/// A value of a compute dtype, as an expression for each of its one or two parts.
#[derive(Clone)]
pub struct Value {
    pub dtype: DType,
    pub parts: Vec<String>,
}

impl Value {
    pub fn real(dtype: DType, expression: String) -> Value {
        Value { dtype, parts: vec![expression] }
    }

    pub fn constant(syntax: &dyn Syntax, value: Scalar) -> Value {
        let (dtype, Complex { re, im }) = (value.dtype(), value.to::<Complex<f64>>());
        let parts = if dtype.is_complex() { vec![re.into(), im.into()] } else { vec![value] };
        Value { dtype, parts: parts.into_iter().map(|part| syntax.literal(part.cast(dtype.real()))).collect() }
    }
}

/// `offset` plus each index times its stride.
pub fn position<'a>(offset: isize, terms: impl IntoIterator<Item = (&'a str, isize)>) -> String {
    let term =
        |(index, stride): (&str, isize)| if stride == 1 { index.to_owned() } else { format!("{stride} * {index}") };
    let mut terms = Vec::from_iter(terms.into_iter().filter(|&(_, stride)| stride != 0).map(term));
    terms.extend((offset != 0 || terms.is_empty()).then(|| offset.to_string()));
    terms.join(" + ").replace("+ -", "- ")
}

pub struct Writer<'a> {
    pub syntax: &'a dyn Syntax,
    pub formulas: &'a mut Formulas,
    pub text: Text,
    /// The typed pointers that have been used, by their names, each with the number of the task's pointer.
    pub pointers: BTreeMap<String, (usize, DType)>,
    names: usize,
}

impl<'a> Writer<'a> {
    pub fn new(syntax: &'a dyn Syntax, formulas: &'a mut Formulas) -> Writer<'a> {
        Writer { syntax, formulas, text: Text::default(), pointers: BTreeMap::new(), names: 0 }
    }

    /// A new name that starts with `stem`.
    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn define(&mut self, stem: &str, kind: Type, value: &str, is_mutable: bool) -> String {
        let name = self.name(stem);
        self.text.line(self.syntax.define(&name, kind, value, is_mutable));
        name
    }

    /// New variables that start as the value's parts.
    pub fn variable(&mut self, value: &Value, is_mutable: bool) -> Value {
        let kind = Type::Value(value.dtype.real());
        Value { parts: value.parts.iter().map(|part| self.define("v", kind, part, is_mutable)).collect(), ..*value }
    }

    pub fn assign(&mut self, variable: &Value, value: &Value) {
        variable.parts.iter().zip(&value.parts).for_each(|(variable, value)| put!(self.text, "{variable} = {value};"));
    }

    /// Writes `body` within loops of these extents, the outermost first. It gets their indices.
    pub fn within<R>(&mut self, extents: &[impl Display], body: impl FnOnce(&mut Self, &[String]) -> R) -> R {
        let mut indices = Vec::new();
        for extent in extents {
            indices.push(self.name("i"));
            self.text.line(self.syntax.counting(&indices[indices.len() - 1], &extent.to_string()));
        }
        let result = body(self, &indices);
        extents.iter().for_each(|_| self.text.line("}"));
        result
    }

    pub fn apply(&mut self, function: Pointwise, operands: &[&Value]) -> Value {
        let last = operands[operands.len() - 1].dtype;
        let (name, dtype) =
            (self.formulas.name(self.syntax, function, last), function.result(last).expect("it is well typed"));
        let parts = Vec::from_iter(operands.iter().flat_map(|operand| operand.parts.iter().map(String::as_str)));
        let result = self.define("v", Type::Value(dtype), &format!("{name}({})", parts.join(", ")), false);
        let parts =
            if dtype.is_complex() { vec![format!("{result}.re"), format!("{result}.im")] } else { vec![result] };
        Value { dtype, parts }
    }

    /// The task's pointer with this number, as a pointer to a real dtype.
    pub fn pointer(&mut self, number: usize, dtype: DType) -> String {
        let name = format!("p{number}_{}", suffix(dtype));
        self.pointers.insert(name.clone(), (number, dtype));
        name
    }

    /// Each part of an element in memory, seen as `part`.
    pub fn places(&mut self, pointer: usize, dtype: DType, part: DType, position: &str) -> Vec<String> {
        let indices = if dtype.is_complex() {
            vec![format!("2 * ({position})"), format!("2 * ({position}) + 1")]
        } else {
            vec![position.into()]
        };
        let pointer = self.pointer(pointer, part);
        indices.iter().map(|index| self.syntax.element(&pointer, index)).collect()
    }

    /// Reads an element of `dtype`, and widens it to its compute dtype.
    pub fn load(&mut self, pointer: usize, dtype: DType, position: &str) -> Value {
        let (places, syntax) = (self.places(pointer, dtype, stored(dtype), position), self.syntax);
        let widened = |place: String| match dtype.real() {
            DType::Bool => format!("{place} != 0"),
            half @ (DType::F16 | DType::BF16) => syntax.widen(half, &place),
            _ if dtype == dtype.compute() => place,
            _ => syntax.cast(&place, Type::Value(dtype.compute())),
        };
        self.variable(&Value { dtype: dtype.compute(), parts: places.into_iter().map(widened).collect() }, false)
    }

    /// Narrows a value to `dtype`, and writes it.
    pub fn store(&mut self, pointer: usize, dtype: DType, position: &str, value: &Value) {
        for (place, part) in self.places(pointer, dtype, stored(dtype), position).iter().zip(&value.parts) {
            let narrowed = match dtype.real() {
                half @ (DType::F16 | DType::BF16) => self.syntax.narrow(half, part),
                _ if stored(dtype) == value.dtype.real() => part.clone(),
                _ => self.syntax.cast(part, Type::Value(stored(dtype))),
            };
            put!(self.text, "{place} = {narrowed};");
        }
    }

    /// The value rounded or wrapped to `dtype`, whose compute dtype it has.
    pub fn rounded(&mut self, value: Value, dtype: DType) -> Value {
        if dtype == value.dtype { value } else { self.apply(Pointwise::Cast(dtype), &[&value]) }
    }
}
