//! Keeps other libraries' memory alive until the work queued on it is done, so that dropping a view need not wait.
//!
//! A thread polls the events while there are any. A callback in the stream would stall the work behind it, and could not
//! call a deleter that calls CUDA.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use sateen_plan::Result;
use smallvec::SmallVec;

use super::device::Device;
use super::driver;
use super::library::Handle;
use super::stream::Event;

const INTERVAL: Duration = Duration::from_millis(1);

struct Watched {
    /// The stream that the event was recorded on, which may be gone.
    stream: Handle,
    event: Event,
    bytes: usize,
    _keeper: Box<dyn Send>,
}

/// What is watched, oldest first, and whether the thread is running.
static WATCHED: Mutex<(Vec<Watched>, bool)> = Mutex::new((Vec::new(), false));
/// Held during a poll, until its keepers are dropped. It is true once the process is exiting.
static POLLING: Mutex<bool> = Mutex::new(false);

/// Drops `keeper`, which holds `bytes` of the device's memory, once an event of `stream` has fired.
pub fn watch(stream: Handle, event: Event, keeper: Box<dyn Send>, bytes: usize) {
    event.device.watched_bytes.fetch_add(bytes, Relaxed);
    let (watched, running) = &mut *WATCHED.lock();
    watched.push(Watched { stream, event, bytes, _keeper: keeper });
    if !*running {
        #[cfg(unix)]
        stop_at_exit();
        // Without the thread, the next wait for a stream polls.
        *running = std::thread::Builder::new().name("sateen-cuda".into()).spawn(keep_polling).is_ok();
    }
}

fn keep_polling() {
    loop {
        std::thread::sleep(INTERVAL);
        poll();
        let (watched, running) = &mut *WATCHED.lock();
        if watched.is_empty() {
            return *running = false;
        }
    }
}

/// The driver takes itself apart when the process exits, and must not be called meanwhile. Exit handlers run in reverse
/// order, so this one runs before the driver's.
#[cfg(unix)]
fn stop_at_exit() {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    extern "C" fn stop() {
        if driver::ensure_not_forked().is_ok() {
            *POLLING.lock() = true;
        }
    }
    // SAFETY: the handler only takes a lock, which no thread holds for long.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(stop) });
}

/// Drops the keepers whose events have fired.
pub fn poll() {
    let exiting = POLLING.lock();
    if *exiting {
        return;
    }
    // A stream's events fire in order, so only its oldest need be asked.
    let mut busy = SmallVec::<[(usize, Handle); 8]>::new();
    let has_fired = |Watched { stream, event, .. }: &mut Watched| {
        let stream = (event.device.ordinal, *stream);
        if busy.contains(&stream) {
            return false;
        }
        let fired = event.device.enter().is_ok_and(|_current| event.has_fired());
        busy.extend((!fired).then_some(stream));
        fired
    };
    let done: Vec<Watched> = WATCHED.lock().0.extract_if(.., has_fired).collect();
    for watched in done {
        watched.event.device.watched_bytes.fetch_sub(watched.bytes, Relaxed);
    }
}

/// Whether more than a sixteenth of a device's memory is being kept. The host can run a thousand launches ahead of the
/// GPU, and each may keep an array that its library would otherwise have reused.
pub fn keeps_too_much(device: &Device) -> bool {
    device.watched_bytes.load(Relaxed) > device.capacity / 16
}

/// Waits until [`keeps_too_much`] is false.
pub fn catch_up(device: &Device) -> Result<()> {
    driver::ensure_not_forked()?;
    poll();
    while keeps_too_much(device) {
        std::thread::sleep(INTERVAL / 10);
        poll();
    }
    Ok(())
}
