//! The arithmetic on plain numbers in a traced function, which the host repeats at each call as Python would.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sateen_math::{DType, Op, Scalar, Yields};
use sateen_plan::{Result, ensure, error};
use smallvec::SmallVec;

use super::{Argument, escaped};
use crate::term::{Number, Source, cast_number};
use crate::{Term, promote};

/// Which step of which trace gives a number.
#[derive(Clone, Copy)]
pub(crate) struct Traced {
    trace: u64,
    step: usize,
}

pub enum HostStep {
    Argument(usize),
    Constant(Scalar),
    Apply(Op, SmallVec<[usize; 3]>, DType),
    Cast {
        step: usize,
        weak: bool,
        dtype: DType,
    },
    /// The next draw of the generator with this position, and the number that it had in the trace.
    Draw(usize, u64),
}

/// A generator that was drawn from, and how often.
struct Drawn {
    counter: Arc<AtomicU64>,
    count: u64,
}

/// Tracing draws nothing, so its draws are handed back.
impl Drop for Drawn {
    fn drop(&mut self) {
        self.counter.fetch_sub(self.count, Relaxed);
    }
}

pub struct Tape {
    trace: u64,
    steps: Vec<HostStep>,
    generators: Vec<Drawn>,
}

impl Tape {
    pub fn new(trace: u64) -> Tape {
        Tape { trace, steps: Vec::new(), generators: Vec::new() }
    }

    pub fn push(&mut self, step: HostStep, value: Scalar, weak: bool) -> Term {
        self.steps.push(step);
        let traced = Some(Traced { trace: self.trace, step: self.steps.len() - 1 });
        Term::number(Number { value, weak, device: None, traced })
    }

    /// The step that gives `number`.
    pub fn step_of(&mut self, number: &Number) -> Result<usize> {
        match number.traced {
            Some(Traced { trace, step }) if trace == self.trace => Ok(step),
            Some(_) => Err(escaped()),
            None => {
                self.steps.push(HostStep::Constant(number.value));
                Ok(self.steps.len() - 1)
            }
        }
    }

    pub fn apply(&mut self, op: Op, operands: &[&Term]) -> Result<Term> {
        let (mut steps, mut values) = (SmallVec::new(), Vec::new());
        for operand in operands {
            let Source::Number(number) = &operand.0.source else { unreachable!("a weak term is a number") };
            steps.push(self.step_of(number)?);
            values.push(number.value);
        }
        let value = compute(op, &values)?;
        Ok(self.push(HostStep::Apply(op, steps, value.dtype()), value, true))
    }

    pub fn cast(&mut self, number: &Number, value: Scalar) -> Result<Term> {
        let step = self.step_of(number)?;
        Ok(self.push(HostStep::Cast { step, weak: number.weak, dtype: value.dtype() }, value, false))
    }

    pub fn draw(&mut self, counter: &Arc<AtomicU64>, number: u64) -> Term {
        let known = self.generators.iter().position(|drawn| Arc::ptr_eq(&drawn.counter, counter));
        let generator = known.unwrap_or(self.generators.len());
        self.generators.extend(known.is_none().then(|| Drawn { counter: counter.clone(), count: 0 }));
        self.generators[generator].count += 1;
        self.push(HostStep::Draw(generator, number), Scalar::new(number), false)
    }

    /// Hands back the trace's draws. A generator that the function made and dropped starts afresh at each call, so
    /// its draws stay as they were.
    pub fn close(&mut self) {
        for step in &mut self.steps {
            if let HostStep::Draw(generator, number) = *step
                && Arc::strong_count(&self.generators[generator].counter) == 1
            {
                *step = HostStep::Constant(Scalar::new(number));
            }
        }
        for Drawn { counter, count } in &mut self.generators {
            counter.fetch_sub(std::mem::take(count), Relaxed);
        }
    }

    /// The value of each step for one call.
    #[inline]
    pub fn run(&self, arguments: &[Argument]) -> Result<SmallVec<[Scalar; 16]>> {
        let mut values: SmallVec<[Scalar; 16]> = SmallVec::with_capacity(self.steps.len());
        for step in &self.steps {
            values.push(match step {
                HostStep::Argument(number) => match arguments[*number] {
                    Argument::Number(value) => value,
                    Argument::Array(_) => unreachable!("the signature was checked"),
                },
                HostStep::Constant(value) => *value,
                HostStep::Apply(op, steps, dtype) => {
                    let value = compute(*op, &steps.iter().map(|&step| values[step]).collect::<SmallVec<[_; 3]>>())?;
                    let (name, now) = (op.name(), value.dtype());
                    ensure!(
                        now == *dtype,
                        Value,
                        "fuse: {name} of numbers gave {dtype} when traced, but now {now}; pass floats"
                    );
                    value
                }
                HostStep::Cast { step, weak, dtype } => cast_number(values[*step], *weak, *dtype)?,
                HostStep::Draw(generator, _) => Scalar::new(self.generators[*generator].counter.fetch_add(1, Relaxed)),
            });
        }
        Ok(values)
    }
}

/// `op` on numbers with no dtype. A `bool` counts as an integer, and what Python would raise or grow is an error.
fn compute(op: Op, operands: &[Scalar]) -> Result<Scalar> {
    let name = op.name();
    let common = promote::result_type(operands.iter().map(|value| (value.dtype(), true))).unwrap_or(DType::F64);
    let logical = op.yields() == Yields::Bool || matches!(op, Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor);
    let common = match common {
        _ if op == Op::Pow && !common.is_float() && operands[1].to::<f64>() < 0.0 => DType::F64,
        DType::Bool if !logical => DType::I64,
        other => other,
    };
    let dtype = promote::operand_type(op, common).ok_or_else(|| error!(DType, "{name}: not defined for {common}"))?;
    let divides = matches!(op, Op::Divide | Op::FloorDivide | Op::Remainder);
    ensure!(!divides || operands[1].to::<bool>(), Value, "{name}: division of a number by zero");
    let apply =
        |dtype| Scalar::apply(op, &operands.iter().map(|value| value.cast(dtype)).collect::<SmallVec<[_; 3]>>());
    let value = match (op, dtype) {
        // Python's own, from the C library, which may differ from the arrays' in the last place.
        (Op::Pow, DType::F64) => Scalar::new(operands[0].to::<f64>().powf(operands[1].to())),
        _ => apply(dtype).expect("it takes this dtype"),
    };
    let grows =
        value.dtype().is_integer() && matches!(op, Op::Add | Op::Subtract | Op::Multiply | Op::Pow | Op::Negative);
    let wrapped = grows && apply(DType::F64).is_some_and(|near| (near.to::<f64>() - value.to::<f64>()).abs() > 1e18);
    ensure!(!wrapped, Value, "{name}: the integer result does not fit {dtype}");
    Ok(value)
}
