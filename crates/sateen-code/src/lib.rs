//! A formula as code with no syntax. CUDA, C and Rust are all printed from it.
//!
//! This crate is internal. It depends only on `sateen-math`, whose formulas it [records](Code::of) by running them on lanes
//! that write down each primitive.

#![forbid(unsafe_code)]

mod record;
mod text;

use sateen_math::lane::{Binary, Rounding, Unary};
use sateen_math::{DType, Scalar};
pub use text::Text;

/// One formula at fixed dtypes. Each value in it is a `bool`, an integer of 32 or 64 bits, an `f32` or an `f64`.
#[derive(Clone, Debug)]
pub struct Code {
    /// The compute dtype of each operand.
    pub operands: Vec<DType>,
    /// That of the result.
    pub result: DType,
    /// What it does, in order. Some variables may never be read.
    pub statements: Vec<Statement>,
    /// The result, or its real and its imaginary part.
    pub parts: Vec<Name>,
    /// The tables that it looks up. Each has a power of two entries.
    pub tables: Vec<Vec<Scalar>>,
    /// What each name stands for: a constant, or `None` for a variable.
    names: Vec<(DType, Option<Scalar>)>,
}

/// A variable or a constant of a [`Code`]. Later ones have greater numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(pub usize);

/// One step of a [`Code`].
#[derive(Clone, Debug)]
pub enum Statement {
    /// Declares a variable. Only a `Copy` is ever assigned to.
    Define(Name, Expression),
    /// Gives the first the value of the second.
    Assign(Name, Name),
    /// Declares an array of `sateen_math::lane::WORDS` zeros of `u64`.
    Words(Name),
    /// `(array, index, value)`: sets one of those.
    Write([Name; 3]),
    /// A branch that is seldom taken.
    Rare {
        /// Whether it is taken.
        mask: Name,
        /// The first name that is declared in it.
        first: Name,
        /// What it computes.
        body: Vec<Statement>,
        /// The earlier variables that it then assigns, each with its new value.
        results: Vec<(Name, Name)>,
    },
    /// Runs again and again, up to a `LeaveUnless`.
    Repeat(Vec<Statement>),
    /// Ends the loop around it, unless the mask holds.
    LeaveUnless(Name),
}

/// What a variable starts as. `sateen_math::lane::Lanes` says what each primitive means.
#[derive(Clone, Copy, Debug)]
pub enum Expression {
    /// The operand with this number, or its real (0) or imaginary (1) part.
    Operand(usize, usize),
    /// Another value.
    Copy(Name),
    /// A primitive of one operand.
    Unary(Unary, Name),
    /// A primitive of two.
    Binary(Binary, [Name; 2]),
    /// `a * b + c`, rounded once.
    Fma([Name; 3]),
    /// The square root.
    Sqrt(Name),
    /// A whole number near a float.
    Round(Rounding, Name),
    /// `(mask, a, b)`: `a` where the mask holds, else `b`.
    Select([Name; 3]),
    /// The entry of the table with this number at an `i32` index, taken modulo its length.
    Lookup(usize, Name),
    /// `(array, index)`: one of some `Words`.
    Read([Name; 2]),
}

impl Code {
    /// The dtype of a value, or of an array's elements.
    pub fn dtype(&self, name: Name) -> DType {
        self.names[name.0].0
    }

    /// Its value, if it is a constant.
    pub fn constant(&self, name: Name) -> Option<Scalar> {
        self.names[name.0].1
    }
}

/// The names that some statements read, in rising order.
pub fn reads(statements: &[Statement]) -> Vec<Name> {
    let of = |statement: &Statement| match statement {
        Statement::Define(_, expression) => match *expression {
            Expression::Operand(..) => Vec::new(),
            Expression::Copy(a) | Expression::Unary(_, a) | Expression::Sqrt(a) => vec![a],
            Expression::Round(_, a) | Expression::Lookup(_, a) => vec![a],
            Expression::Binary(_, both) | Expression::Read(both) => both.into(),
            Expression::Fma(all) | Expression::Select(all) => all.into(),
        },
        Statement::Assign(_, value) | Statement::LeaveUnless(value) => vec![*value],
        Statement::Words(_) => Vec::new(),
        Statement::Write(all) => all.into(),
        Statement::Rare { mask, body, results, .. } => {
            reads(body).into_iter().chain(results.iter().map(|&(_, value)| value)).chain([*mask]).collect()
        }
        Statement::Repeat(body) => reads(body),
    };
    let mut names: Vec<Name> = statements.iter().flat_map(of).collect();
    names.sort_unstable();
    names.dedup();
    names
}
