//! Plans that are ready to launch, found by the structure, layouts and aliasing of their terms.
//!
//! A new shape makes a new plan, which takes microseconds. It compiles nothing, as back ends cache code by its body.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sateen_math::DType;
use sateen_plan::backend::Prepared;
use sateen_plan::plan::Pointer;
use sateen_plan::{Plan, Result, Shape};

/// The most plans in one generation of the cache, and the most words that they weigh.
const PLANS: usize = 1024;
const WORDS: usize = 1 << 19;
/// A plan weighs its key, and this for each launch. The key of a call is short however long its callee is.
const WORDS_PER_LAUNCH: usize = 16;
/// Its tables weigh a word for each so many bytes, so those of a generation have about 32 MiB.
const BYTES_PER_WORD: usize = 64;
/// The longest key, and the most launches, of a plan that stays with a thread.
const RECENT_WORDS: usize = 64;
/// How often small work is done without a plan before one is made for it. A loop over `x[:i]` never gets that far.
const UNPLANNED_USES: u64 = 6;

/// A plan, prepared for one device.
pub(crate) struct Executable {
    pub plan: Plan,
    /// One for each launch.
    pub prepared: Vec<Box<dyn Prepared>>,
    /// For each output, the shape and dtype of the array to make, unless it is given one.
    pub fresh: Vec<Option<(Shape, DType)>>,
    /// The most scratch memory that a launch needs.
    pub workspace: usize,
    /// How often it has run on a GPU, until it has `bundles`.
    pub runs: AtomicUsize,
    /// For each launch, the bundle that starts with it.
    pub bundles: OnceLock<Vec<Option<Bundle>>>,
}

/// Neighbouring launches of a plan, as one task.
pub(crate) struct Bundle {
    pub launches: usize,
    pub prepared: Box<dyn Prepared>,
    /// Those of all the launches, in order.
    pub pointers: Vec<Pointer>,
    pub scalars: Vec<usize>,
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
    /// The hashes of keys that had no plan lately, each with its count of uses in place of its lowest byte.
    static UNPLANNED: [Cell<u64>; 64] = const { [const { Cell::new(0) }; 64] };
}

/// Counts a use of the key with this hash, and tells whether it is one of the first few.
fn is_rare(hash: u64) -> bool {
    UNPLANNED.with(|all| {
        let seen = &all[(hash >> 58) as usize];
        let uses = if seen.get() >> 8 == hash >> 8 { seen.get() & 0xff } else { 0 };
        seen.set(hash & !0xff | UNPLANNED_USES.min(uses + 1));
        uses < UNPLANNED_USES
    })
}

impl Default for PlanCache {
    fn default() -> PlanCache {
        static CACHES: AtomicU64 = AtomicU64::new(0);
        PlanCache { number: CACHES.fetch_add(1, Relaxed), plans: Mutex::default() }
    }
}

impl PlanCache {
    /// Calls `run` with the plan of `key`. Only small plans of the CPU stay with the thread, as they hold next to nothing.
    ///
    /// Until a short key has come [a few times](UNPLANNED_USES), `unplanned` may do the work in a plan's place.
    #[inline(always)]
    pub fn with<R>(
        &self,
        on_cpu: bool,
        key: &[u64],
        unplanned: impl FnOnce() -> Option<Result<R>>,
        make: impl FnOnce() -> Result<Executable>,
        run: impl FnOnce(&Arc<Executable>) -> Result<R>,
    ) -> Result<R> {
        let (cache, kept) = (self, on_cpu && key.len() <= RECENT_WORDS);
        let hash = key.iter().fold(0, |hash: u64, word| hash.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let swap = |recent| RECENT.try_with(|all| all[(hash >> 58) as usize].replace(recent)).ok().flatten();
        let is_it = |recent: &Recent| recent.cache == cache.number && *recent.key == *key;
        let recent = match kept.then(|| swap(None)).flatten() {
            Some(recent) if is_it(&recent) => recent,
            other if kept => {
                let found = cache.plans.lock().young.get(key).cloned();
                if let Some(result) = (found.is_none() && is_rare(hash)).then(unplanned).flatten() {
                    swap(other);
                    return result;
                }
                let executable = found.map_or_else(|| cache.add(key, make), Ok)?;
                Box::new(Recent { cache: cache.number, key: key.into(), executable })
            }
            _ => return run(&cache.find_or(key, make)?),
        };
        let result = run(&recent.executable);
        swap((recent.executable.prepared.len() <= RECENT_WORDS).then_some(recent));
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
        cache.words += key.len() + WORDS_PER_LAUNCH * executable.prepared.len();
        cache.words += executable.prepared.iter().map(|task| task.table_bytes() / BYTES_PER_WORD).sum::<usize>();
        cache.young.insert(key.into(), executable.clone());
        // Unloading code may wait for a device, which other threads need not.
        drop(cache);
        drop(evicted);
        Ok(executable)
    }
}
