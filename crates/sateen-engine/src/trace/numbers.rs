//! The numbers that a traced function's kernels take, which the host finds anew at each call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sateen_math::{DType, Scalar};
use sateen_plan::Result;
use smallvec::SmallVec;

use super::escaped;
use crate::Term;
use crate::random::{Drawn, Tally};
use crate::term::{Number, cast_number};

pub type Values = SmallVec<[Scalar; 16]>;

/// Which step of which trace gives a number.
#[derive(Clone, Copy)]
pub(crate) struct Traced {
    trace: u64,
    step: usize,
}

pub enum HostStep {
    Argument(usize),
    Constant(Scalar),
    Cast {
        step: usize,
        weak: bool,
        dtype: DType,
    },
    /// The next draw of the generator with this position, and the number that it had in the trace.
    Draw(usize, u64),
}

pub struct Tape {
    trace: u64,
    steps: Vec<HostStep>,
    draws: Tally,
}

impl Drop for Tape {
    fn drop(&mut self) {
        self.hand_back();
    }
}

impl Tape {
    pub fn new(trace: u64) -> Tape {
        Tape { trace, steps: Vec::new(), draws: Tally::default() }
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

    pub fn cast(&mut self, number: &Number, value: Scalar) -> Result<Term> {
        let step = self.step_of(number)?;
        Ok(self.push(HostStep::Cast { step, weak: number.weak, dtype: value.dtype() }, value, false))
    }

    pub fn draw(&mut self, counter: &Arc<AtomicU64>, number: u64) -> Term {
        let (generator, _) = self.draws.note(counter, number);
        self.push(HostStep::Draw(generator, number), Scalar::new(number), false)
    }

    /// Hands back the trace's draws. A generator that the function made and dropped starts afresh at each call, so
    /// its draws stay as they were.
    pub fn close(&mut self) {
        for step in &mut self.steps {
            if let HostStep::Draw(generator, number) = *step
                && Arc::strong_count(&self.draws.0[generator].counter) == 1
            {
                *step = HostStep::Constant(Scalar::new(number));
            }
        }
        self.hand_back();
    }

    /// Tracing draws nothing, even if it is abandoned.
    fn hand_back(&mut self) {
        for Drawn { counter, count, .. } in &mut self.draws.0 {
            counter.fetch_sub(std::mem::take(count), Relaxed);
        }
    }

    /// Appends the value of each step for one call.
    #[inline]
    pub fn run(&self, arguments: &[Scalar], values: &mut Values) -> Result<()> {
        for step in &self.steps {
            values.push(match step {
                HostStep::Argument(number) => arguments[*number],
                HostStep::Constant(value) => *value,
                HostStep::Cast { step, weak, dtype } => cast_number(values[*step], *weak, *dtype)?,
                HostStep::Draw(generator, _) => Scalar::new(self.draws.0[*generator].counter.fetch_add(1, Relaxed)),
            });
        }
        Ok(())
    }
}
