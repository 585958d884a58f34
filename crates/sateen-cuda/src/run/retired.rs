//! What the host has let go of, and a GPU may still be using.
//!
//! Letting go calls nothing in the driver: it can happen at any moment, when the stream is being captured or has been
//! destroyed. What only one queue used waits in that queue for its next work. All else goes to the device's
//! [`Quarantine`], such as memory that another library reads on streams of its own.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use sateen_plan::Result;
use sateen_plan::backend::Address;

use super::driver::call;
use super::library::Handle;
use super::stream::{Event, Stream};
use super::watcher;

/// A quarantine is emptied when it holds this many bytes.
const LIMIT: usize = 256 << 20;

/// What keeps another library's memory alive. Any thread may drop it.
pub type Keeper = Box<dyn Any + Send + Sync>;

pub enum Retired {
    /// A block of ours, and its bytes.
    Block(Address, usize),
    /// Another library's memory, and its bytes.
    Foreign(Keeper, usize),
    Module(Handle),
}

impl Retired {
    /// What it counts for towards `LIMIT`: a quarantine holds at most 4,096 blocks or 512 modules, and another
    /// library's memory only until the next work.
    fn weight(&self) -> usize {
        match *self {
            Retired::Block(_, bytes) => bytes.max(LIMIT / 4096),
            Retired::Foreign(..) => LIMIT,
            Retired::Module(_) => LIMIT / 512,
        }
    }

    /// Releases it once the work given to `stream` so far is done. The context must be current.
    ///
    /// # Safety
    /// Every use of it is ordered before the stream's next work. If it is a module, or a block of a GPU with no pool,
    /// every use has ended.
    pub unsafe fn release(self, stream: &Stream) {
        let driver = stream.device.driver;
        // SAFETY: the caller vouches for the order. An error means that the device has failed, and its memory is lost.
        drop(unsafe {
            match self {
                Retired::Block(address, _) if stream.device.pool.is_some() => {
                    stream.submit(|stream| call!(driver, cuMemFreeAsync(address, stream)))
                }
                Retired::Block(address, _) => call!(driver, cuMemFree_v2(address)),
                Retired::Module(module) => call!(driver, cuModuleUnload(module)),
                Retired::Foreign(keeper, bytes) => match stream.is_idle() {
                    Ok(false) => stream.mark().map(|event| watcher::watch(stream.handle, event, keeper, bytes)),
                    idle => idle.map(drop),
                },
            }
        });
    }
}

/// What any stream of a GPU may still be using. Only a wait for the whole device makes it safe to release. That holds
/// streams up, and the driver fails any capture that is under way, so it is done seldom, for many things at once.
#[derive(Default)]
pub struct Quarantine {
    /// Each thing, and their total weight.
    held: Mutex<(Vec<Retired>, usize)>,
    full: AtomicBool,
}

impl Quarantine {
    pub fn admit(&self, things: impl IntoIterator<Item = Retired>) {
        let (held, weight) = &mut *self.held.lock();
        for thing in things {
            *weight = weight.saturating_add(thing.weight());
            held.push(thing);
        }
        self.full.store(*weight >= LIMIT, Relaxed);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.full.load(Relaxed)
    }

    pub fn is_empty(&self) -> bool {
        self.held.lock().0.is_empty()
    }

    /// Makes `stream` wait for every stream of the device, and releases everything behind that. The host waits too if
    /// it is asked to, or if it must. The context must be current, and the stream not captured.
    pub fn empty(&self, stream: &Stream, host_waits: bool) -> Result<()> {
        let things = {
            let mut held = self.held.lock();
            self.full.store(false, Relaxed);
            std::mem::take(&mut *held).0
        };
        let device = stream.device;
        let host_waits =
            host_waits || device.pool.is_none() || things.iter().any(|thing| matches!(thing, Retired::Module(_)));
        // SAFETY: the context and the event are alive.
        let waited = unsafe {
            match device.driver.cuCtxRecordEvent.filter(|_| !host_waits) {
                Some(record) => Event::new(device).and_then(|event| {
                    device.driver.check(record(device.context, event.handle), "cuCtxRecordEvent")?;
                    stream.follow(&event)
                }),
                None => call!(device.driver, cuCtxSynchronize()),
            }
        };
        match waited {
            // SAFETY: their uses came before that wait.
            Ok(()) => things.into_iter().for_each(|thing| unsafe { thing.release(stream) }),
            Err(_) => self.admit(things),
        }
        waited
    }
}
