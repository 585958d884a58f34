//! Prints the reductions of a row that a cluster of blocks shares, with `cluster.cu`.

use sateen_plan::kernel::{Action, Value};

use super::kernel::Printer;
use super::text::put;

impl Printer<'_> {
    /// The kernel's reductions. Each has the barrier with its number in this list.
    fn reductions(&self) -> Vec<Value> {
        let instructions = &self.kernel.body.instructions;
        (0..instructions.len()).filter(|&value| matches!(instructions[value].action, Action::Reduce(..))).collect()
    }

    pub fn start_cluster(&mut self) {
        put!(self.text, "__shared__ u64 barriers[{}];", self.reductions().len());
        self.text.line("announce_start(barriers);");
    }

    /// Gives the cluster's threads the results of one pass over dimension `d`. Each comes with the name of its type.
    pub fn across_cluster(&mut self, d: usize, pass: &[(Value, String)]) {
        self.program.include(include_str!("../cu/cluster.cu"));
        let all = self.reductions();
        let done = all.iter().filter(|&&value| self.known[value]).count();
        if done == 0 {
            self.text.line("await_cluster();");
        }
        // One thread stores a row's results. If that is all that is left, the others make way for new blocks.
        let ends = done + pass.len() == all.len() && self.kernel.body.stores.iter().all(|store| store.level == 0);
        let blocks = self.schedule.cluster();
        let readers = if ends { 1 } else { blocks };
        let arguments = |value: Value| format!("d{d}, r{value}, barriers[{}]", all.partition_point(|&v| v < value));
        for (value, reducer) in pass {
            put!(self.text, "__shared__ ClusterBoard<{reducer}, decltype(d{d}), {blocks}, {readers}> board{value};");
            put!(self.text, "board{value}.post({});", arguments(*value));
        }
        if ends {
            put!(self.text, "if (blockIdx.y != 0 || d{d}.warp != 0) return;");
        }
        pass.iter().for_each(|(value, _)| put!(self.text, "board{value}.collect({});", arguments(*value)));
    }
}
