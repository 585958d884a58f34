//! Packs neighbouring launches of a plan that keeps running into bundles, which a GPU takes in one call each.

use std::sync::atomic::Ordering::Relaxed;

use sateen_plan::backend::Member;
use sateen_plan::plan::Step;
use sateen_plan::{Backend, Plan};

use crate::plans::{Bundle, Executable};

/// How often a plan runs launch by launch first, since packing it costs as much as several runs.
const PLAIN_RUNS: usize = 8;
/// The fewest kernels of a bundle. It saves the host 2 µs for each, and costs the GPU about 1.5 µs in all.
const MIN_KERNELS: usize = 3;
/// The most launches of a bundle, so that the GPU need not wait long for the first.
const MAX_LAUNCHES: usize = 128;

impl Executable {
    /// Counts a run, and gives the bundle that starts with each prepared task. The list is empty until there are any.
    #[inline]
    pub(super) fn bundles(&self, backend: &dyn Backend) -> &[Option<Bundle>] {
        self.bundles.get().map_or_else(|| self.count_run(backend), Vec::as_slice)
    }

    #[cold]
    fn count_run(&self, backend: &dyn Backend) -> &[Option<Bundle>] {
        let is_long_loop = |step: &Step| matches!(step, Step::Repeat(repeat) if repeat.count > 4 * PLAIN_RUNS);
        if self.runs.fetch_add(1, Relaxed) < PLAIN_RUNS && !self.plan.steps.iter().any(is_long_loop) {
            return &[];
        }
        self.bundles.get_or_init(|| {
            let mut bundles = Vec::new();
            self.pack(backend, &self.plan, &mut bundles);
            bundles
        })
    }

    /// Adds an entry to `bundles` for each task of `plan`, which is the executable's own or a loop's body.
    fn pack(&self, backend: &dyn Backend, plan: &Plan, bundles: &mut Vec<Option<Bundle>>) {
        let mut steps = &plan.steps[..];
        while let Some(first) = steps.first() {
            let (mut members, mut all_pointers, mut all_scalars) = (Vec::new(), Vec::new(), Vec::new());
            for (step, prepared) in steps.iter().zip(&self.prepared[bundles.len()..]).take(MAX_LAUNCHES) {
                let (Step::Launch { pointers, scalars, .. }, 1..) = (step, prepared.kernels()) else { break };
                members.push(Member { prepared: &**prepared, pointers: pointers.len(), scalars: scalars.len() });
                all_pointers.extend_from_slice(pointers);
                all_scalars.extend_from_slice(scalars);
            }
            let launches = members.len().max(1);
            match first {
                Step::Launch { .. } => {
                    let is_worth_it =
                        members.iter().map(|member| member.prepared.kernels()).sum::<usize>() >= MIN_KERNELS;
                    let prepared = is_worth_it.then(|| backend.bundle(&members)).flatten();
                    bundles.push(prepared.map(|prepared| Bundle {
                        launches,
                        prepared,
                        pointers: all_pointers,
                        scalars: all_scalars,
                    }));
                    bundles.extend((1..launches).map(|_| None));
                }
                Step::Repeat(repeat) => self.pack(backend, &repeat.body, bundles),
                Step::Check { .. } => {}
            }
            steps = &steps[launches..];
        }
    }
}
