//! Lanes that record: running a formula on them writes down its [`Code`].

use std::cell::RefCell;

use sateen_math::lane::{Binary, Ieee, Lanes, Rounding, Unary, Value, Word};
use sateen_math::{DType, Element, Formula, Pointwise, Scalar, Visitor};

use crate::{Code, Expression, Name, Statement};

/// What the formula being recorded has done so far.
#[derive(Default)]
struct Sheet {
    names: Vec<(DType, Option<Scalar>)>,
    tables: Vec<Vec<Scalar>>,
    statements: Vec<Statement>,
    /// The statements around each branch or loop that is open.
    outside: Vec<Vec<Statement>>,
}

// `Lanes` has no receiver, so the sheet cannot travel with the values.
thread_local!(static SHEET: RefCell<Sheet> = RefCell::default());

impl Code {
    /// The formula of `function` where its last operand has the compute dtype `dtype`, if it takes that.
    pub fn of(function: Pointwise, dtype: DType) -> Option<Code> {
        let Erased { operands, arity, result, apply } = function.dispatch(dtype, Erase)?;
        SHEET.take();
        let mut given = [[Name(usize::MAX); 2]; 3];
        for (number, dtype) in operands.into_iter().enumerate().take(arity) {
            let first = define(dtype.real(), Expression::Operand(number, 0));
            given[number] =
                [first, if dtype.is_complex() { define(dtype.real(), Expression::Operand(number, 1)) } else { first }];
        }
        let parts = apply(&given)[..1 + usize::from(result.is_complex())].into();
        let Sheet { names, tables, statements, .. } = SHEET.take();
        Some(Code { operands: operands[..arity].into(), result, statements, parts, tables, names })
    }
}

/// A formula without its type, which leaves little to compile for each one.
struct Erased {
    operands: [DType; 3],
    arity: usize,
    result: DType,
    /// Runs it on the parts of its operands.
    apply: fn(&[[Name; 2]; 3]) -> [Name; 2],
}

struct Erase;

impl Visitor for Erase {
    type Output = Erased;

    fn visit<F: Formula>(self) -> Erased {
        let apply = |&[a, b, c]: &[[Name; 2]; 3]| {
            let (a, b, c) = (F::A::join::<Recorded>(a), F::B::join::<Recorded>(b), F::B::join::<Recorded>(c));
            F::R::split::<Recorded>(F::apply::<Recorded>(a, b, c))
        };
        Erased { operands: [F::A::DTYPE, F::B::DTYPE, F::B::DTYPE], arity: F::ARITY, result: F::R::DTYPE, apply }
    }
}

/// The lanes. Formulas are inlined whole, hundreds of times, so each primitive is only a call of a function that is
/// neither generic nor inlined. Otherwise this crate would take minutes to build.
#[derive(Clone, Copy)]
struct Recorded;

impl Lanes for Recorded {
    type Of<T: Word> = Name;
    type Words = Name;

    fn constant<T: Word>(value: T) -> Name {
        constant(T::DTYPE, value.raw())
    }

    fn unary<A: Word, R: Word>(name: Unary, _: impl Fn(A) -> R, a: Name) -> Name {
        unary(R::DTYPE, name, a)
    }

    fn binary<A: Word, R: Word>(name: Binary, _: impl Fn(A, A) -> R, a: Name, b: Name) -> Name {
        binary(R::DTYPE, name, a, b)
    }

    fn fma<T: Ieee>(a: Name, b: Name, c: Name) -> Name {
        ternary(T::DTYPE, Expression::Fma, a, b, c)
    }

    fn sqrt<T: Ieee>(a: Name) -> Name {
        define(T::DTYPE, Expression::Sqrt(a))
    }

    fn round<T: Ieee>(rounding: Rounding, a: Name) -> Name {
        define(T::DTYPE, Expression::Round(rounding, a))
    }

    fn select<T: Word>(mask: Name, a: Name, b: Name) -> Name {
        ternary(T::DTYPE, Expression::Select, mask, a, b)
    }

    fn lookup<T: Word, const N: usize>(table: &'static [T; N], index: Name) -> Name {
        lookup(&mut table.iter().map(|&entry| Scalar::new(entry)), index)
    }

    fn rare<T: Word, const N: usize>(mask: Name, mut common: [Name; N], rare: impl FnOnce() -> [Name; N]) -> [Name; N] {
        let first = open(T::DTYPE, &mut common);
        close_branch(mask, first, &common, &rare());
        common
    }

    fn repeat<T: Word, const N: usize>(
        mut state: [Name; N],
        going: impl Fn([Name; N]) -> Name,
        step: impl Fn([Name; N]) -> [Name; N],
    ) -> [Name; N] {
        open(T::DTYPE, &mut state);
        add(Statement::LeaveUnless(going(state)));
        close_loop(T::DTYPE, &state, &mut step(state));
        state
    }

    fn words() -> Name {
        let array = name(DType::U64, None);
        add(Statement::Words(array));
        array
    }

    fn read(words: &Name, index: Name) -> Name {
        define(DType::U64, Expression::Read([*words, index]))
    }

    fn write(words: &Name, index: Name, value: Name) {
        add(Statement::Write([*words, index, value]));
    }
}

#[inline(never)]
fn name(dtype: DType, constant: Option<Scalar>) -> Name {
    SHEET.with_borrow_mut(|sheet| {
        sheet.names.push((dtype, constant));
        Name(sheet.names.len() - 1)
    })
}

#[inline(never)]
fn add(statement: Statement) {
    SHEET.with_borrow_mut(|sheet| sheet.statements.push(statement));
}

#[inline(never)]
fn define(dtype: DType, expression: Expression) -> Name {
    let variable = name(dtype, None);
    add(Statement::Define(variable, expression));
    variable
}

#[inline(never)]
fn constant(dtype: DType, bits: u64) -> Name {
    name(dtype, Some(Scalar::from_bytes(dtype, &bits.to_le_bytes())))
}

#[inline(never)]
fn unary(dtype: DType, primitive: Unary, a: Name) -> Name {
    define(dtype, Expression::Unary(primitive, a))
}

#[inline(never)]
fn binary(dtype: DType, primitive: Binary, a: Name, b: Name) -> Name {
    define(dtype, Expression::Binary(primitive, [a, b]))
}

#[inline(never)]
fn ternary(dtype: DType, primitive: fn([Name; 3]) -> Expression, a: Name, b: Name, c: Name) -> Name {
    define(dtype, primitive([a, b, c]))
}

#[inline(never)]
fn lookup(entries: &mut dyn Iterator<Item = Scalar>, index: Name) -> Name {
    let table: Vec<Scalar> = entries.collect();
    let dtype = table[0].dtype();
    let number = SHEET.with_borrow_mut(|Sheet { tables, .. }| {
        let number = tables.iter().position(|known| *known == table).unwrap_or(tables.len());
        tables.extend((number == tables.len()).then_some(table));
        number
    });
    define(dtype, Expression::Lookup(number, index))
}

/// Replaces each name by a new variable with its value.
fn copy(dtype: DType, names: &mut [Name]) {
    names.iter_mut().for_each(|name| *name = define(dtype, Expression::Copy(*name)));
}

/// Makes `results` variables, and starts a branch or a loop that assigns them. Gives the next name.
#[inline(never)]
fn open(dtype: DType, results: &mut [Name]) -> Name {
    copy(dtype, results);
    SHEET.with_borrow_mut(|sheet| {
        sheet.outside.push(std::mem::take(&mut sheet.statements));
        Name(sheet.names.len())
    })
}

/// The statements since the last [`open`].
fn close() -> Vec<Statement> {
    SHEET.with_borrow_mut(|sheet| std::mem::replace(&mut sheet.statements, sheet.outside.pop().unwrap_or_default()))
}

#[inline(never)]
fn close_branch(mask: Name, first: Name, results: &[Name], values: &[Name]) {
    add(Statement::Rare {
        mask,
        first,
        body: close(),
        results: results.iter().copied().zip(values.iter().copied()).collect(),
    });
}

#[inline(never)]
fn close_loop(dtype: DType, state: &[Name], next: &mut [Name]) {
    // A step may permute the state, so it is copied before any of it is overwritten.
    copy(dtype, next);
    state.iter().zip(next).for_each(|(&variable, &mut value)| add(Statement::Assign(variable, value)));
    add(Statement::Repeat(close()));
}
