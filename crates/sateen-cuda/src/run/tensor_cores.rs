//! Finds out whether a GPU's tensor cores multiply `f64` in the one order.

use sateen_plan::backend::Arguments;
use sateen_plan::{Backend, Result};

use super::device::Device;
use super::prepared::Ready;
use super::queue::Cuda;
use crate::print::Program;

impl Device {
    /// Whether the tensor cores give the bits of a chain of `fma`. The first call tries them, on a stream of its own, so
    /// that it waits for no other work. The context must be current.
    pub fn has_exact_tensor_cores(&'static self) -> Result<bool> {
        if let Some(&known) = self.exact_tensor_cores.get() {
            return Ok(known);
        }
        let check = Ready::of_program(self, Program::tensor_core_check(self.architecture)?)?;
        let (queue, mut verdicts) = (Cuda::open(self.ordinal)?.new_stream()?, vec![0; Program::VERDICTS]);
        let address = queue.allocate(verdicts.len())?;
        // SAFETY: the check writes just these bytes, which nothing else knows of.
        unsafe {
            let launched = queue.launch(&check, Arguments { pointers: &[address], ..Arguments::default() });
            let read = launched.and_then(|()| queue.download(address, &mut verdicts));
            queue.free(address, verdicts.len());
            read?;
        }
        Ok(*self.exact_tensor_cores.get_or_init(|| verdicts.iter().all(|&verdict| verdict == 1)))
    }
}
