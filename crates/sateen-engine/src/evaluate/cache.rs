//! Plans that are ready to launch, found by the structure, layouts and aliasing of their terms.
//!
//! A new shape makes a new plan, which takes microseconds. It compiles nothing, as back ends cache code by its body.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sateen_math::DType;
use sateen_plan::backend::Prepared;
use sateen_plan::graph::Target;
use sateen_plan::plan::{Slot, Step};
use sateen_plan::{Plan, Result, Shape, Task, fusion};

use super::flatten::{Flat, alignment};
use crate::device::Counter;
use crate::{Array, Device};

/// The most plans in one generation of the cache, and the most words of their keys.
const PLANS: usize = 1024;
const WORDS: usize = 1 << 19;
/// The longest key of a plan that stays with a thread.
const RECENT_WORDS: usize = 64;

/// A plan, prepared for one device.
pub(crate) struct Executable {
    pub plan: Plan,
    /// One for each launch.
    pub prepared: Vec<Box<dyn Prepared>>,
    /// For each output, the shape and dtype of the array to make, unless it is given one.
    pub fresh: Vec<Option<(Shape, DType)>>,
    /// The most scratch memory that a launch needs.
    pub workspace: usize,
}

/// Two generations of plans. When the young one is full the old one goes, so a plan in use always stays.
pub(crate) struct PlanCache {
    /// What tells it from every other.
    number: u64,
    plans: Mutex<Generations>,
}

#[derive(Default)]
struct Generations {
    young: FxHashMap<Box<[u64]>, Arc<Executable>>,
    old: FxHashMap<Box<[u64]>, Arc<Executable>>,
    words: usize,
}

/// A plan that this thread ran lately.
struct Recent {
    cache: u64,
    key: Box<[u64]>,
    executable: Arc<Executable>,
}

thread_local! {
    /// By their keys' hashes. A plan found here costs no lock and no count, which threads would contend for.
    static RECENT: [Cell<Option<Box<Recent>>>; 64] = const { [const { Cell::new(None) }; 64] };
}

impl Default for PlanCache {
    fn default() -> PlanCache {
        static CACHES: AtomicU64 = AtomicU64::new(0);
        PlanCache { number: CACHES.fetch_add(1, Relaxed), plans: Mutex::default() }
    }
}

impl PlanCache {
    pub fn find(&self, flat: &Flat<'_>, device: &Device) -> Result<Arc<Executable>> {
        self.find_or(&flat.key.0, || Executable::new(flat, device))
    }

    /// Calls `run` with the plan of `key`. Only small plans of the CPU stay with the thread, as they hold next to nothing.
    #[inline(always)]
    pub(super) fn with<R>(
        device: &Device,
        key: &[u64],
        make: impl FnOnce() -> Result<Executable>,
        run: impl FnOnce(&Arc<Executable>) -> Result<R>,
    ) -> Result<R> {
        let (cache, kept) = (device.plans(), device.is_cpu() && key.len() <= RECENT_WORDS);
        let hash = key.iter().fold(0, |hash: u64, word| hash.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let swap = |recent| RECENT.try_with(|all| all[(hash >> 58) as usize].replace(recent)).ok().flatten();
        let is_it = |recent: &Recent| recent.cache == cache.number && *recent.key == *key;
        let recent = match kept.then(|| swap(None)).flatten().filter(|recent| is_it(recent)) {
            Some(recent) => recent,
            None if kept => {
                Box::new(Recent { cache: cache.number, key: key.into(), executable: cache.find_or(key, make)? })
            }
            None => return run(&cache.find_or(key, make)?),
        };
        let result = run(&recent.executable);
        swap(Some(recent));
        result
    }

    fn find_or(&self, key: &[u64], make: impl FnOnce() -> Result<Executable>) -> Result<Arc<Executable>> {
        let found = self.plans.lock().young.get(key).cloned();
        found.map_or_else(|| self.add(key, make), Ok)
    }

    #[cold]
    fn add(&self, key: &[u64], make: impl FnOnce() -> Result<Executable>) -> Result<Arc<Executable>> {
        let old = self.plans.lock().old.remove(key);
        let executable = old.map_or_else(|| make().map(Arc::new), Ok)?;
        let mut cache = self.plans.lock();
        let mut evicted = FxHashMap::default();
        if cache.young.len() >= PLANS || cache.words >= WORDS {
            let young = std::mem::take(&mut cache.young);
            (evicted, cache.words) = (std::mem::replace(&mut cache.old, young), 0);
        }
        cache.words += key.len();
        cache.young.insert(key.into(), executable.clone());
        // Unloading code may wait for a device, which other threads need not.
        drop(cache);
        drop(evicted);
        Ok(executable)
    }
}

/// Each task of a plan, with the alignment of each of its pointers.
pub(super) fn launches<'p>(plan: &'p Plan, flat: &Flat<'_>) -> impl Iterator<Item = (&'p Task, Vec<usize>)> {
    let destinations: Vec<_> = flat.destinations().collect();
    plan.steps.iter().filter_map(move |step| {
        let Step::Launch { task, pointers, .. } = step else { return None };
        let address = |slot: &Slot| match *slot {
            Slot::Input(number) => flat.inputs[number].address,
            Slot::Output(number) => destinations[number].map_or(0, |array| array.address),
            Slot::Temporary(_) => 0,
        };
        Some((task, pointers.iter().map(address).map(alignment).collect()))
    })
}

impl Executable {
    /// The kernels and their loops, as text.
    pub fn describe(&self, device: &Device) -> String {
        let (count, bytes) = (self.prepared.len(), self.plan.arena);
        let title =
            format!("{count} kernel{} on {device}, {bytes} bytes of temporaries\n", if count == 1 { "" } else { "s" });
        let mut prepared = self.prepared.iter().zip(1..);
        let steps = self.plan.steps.iter().map(|step| match step {
            Step::Launch { task, pointers, .. } => {
                let (prepared, number) = prepared.next().expect("each launch is prepared");
                let pointers: Vec<String> =
                    pointers.iter().zip(0..).map(|(slot, number)| format!("p{number} = {slot}")).collect();
                format!("kernel {number} ({}): {}\n{task}", prepared.strategy(), pointers.join(", "))
            }
            Step::Check { .. } => "wait, and check that the indices are in range\n".into(),
        });
        std::iter::once(title).chain(steps).collect()
    }

    pub(super) fn new(flat: &Flat<'_>, device: &Device) -> Result<Executable> {
        let graph = flat.graph();
        let plan = fusion::plan(&graph);
        let fresh = graph.outputs.iter().map(|output| {
            let node = &graph.nodes()[output.node];
            (output.target == Target::Fresh).then(|| (node.shape.clone(), node.dtype))
        });
        let fresh: Vec<_> = fresh.collect();
        // Where a kernel is too large to launch because its result is too large to hold, that is the cause to report.
        let cause = |error| {
            let mut results = fresh.iter().flatten();
            results.find_map(|(shape, dtype)| Array::unwritten(shape, *dtype, device).err()).unwrap_or(error)
        };
        let mut prepared = Vec::new();
        for (task, alignments) in launches(&plan, flat) {
            let ready = device.backend()?.prepare(task, &alignments).map_err(cause)?;
            device.count(Counter::Compilations, ready.compiled().into());
            prepared.push(ready);
        }
        let workspace = prepared.iter().map(|ready| ready.workspace()).max().unwrap_or(0);
        Ok(Executable { plan, prepared, fresh, workspace })
    }
}
