//! The devices that compute the results, through the same engine as users' expressions.

use sateen_engine::{Array, Device, Isa, Result, Term};
use sateen_math::{Element, Op};

/// A device, with a queue for each thread of the sweep.
pub struct Runner {
    /// What the device was asked for as.
    pub name: String,
    queues: Vec<Device>,
}

impl Runner {
    /// The device of this name: an instruction set, `cpu` for the widest one, `cuda` or `cuda:N`.
    pub fn named(name: &str) -> Result<Runner> {
        let isa = Isa::present().into_iter().rev().find(|isa| name == isa.name() || name == "cpu");
        let queue = |_| isa.map_or_else(|| name.parse::<Device>()?.new_stream(), |isa| Device::cpu_with(isa, 1));
        Ok(Runner { name: name.into(), queues: (0..rayon::current_num_threads()).map(queue).collect::<Result<_>>()? })
    }

    /// Applies `op` to operands of one length, and gives the results on the CPU.
    pub fn apply<T: Element>(&self, op: Op, operands: &[&[T]]) -> Result<Array> {
        let device = &self.queues[rayon::current_thread_index().unwrap_or(0)];
        let term = |values: &&[T]| Ok(Array::from_slice(values, &[values.len()], device)?.term());
        let terms = operands.iter().map(term).collect::<Result<Vec<Term>>>()?;
        let results = Term::apply(op, &terms.iter().collect::<Vec<_>>())?.eval()?;
        if device.is_cpu() { Ok(results) } else { results.to_device(&Device::cpu()) }
    }
}
