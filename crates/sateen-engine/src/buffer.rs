//! Memory on a device, ours or a foreign owner's, and the claims that keep its uses in order.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use parking_lot::lock_api::RawRwLock as _;
use parking_lot::{Mutex, RawRwLock};
use sateen_plan::backend::{ALIGNMENT, Address};
use sateen_plan::{Error, ErrorKind, Result, error};

use crate::device::Device;
use crate::marks::{Access, Marks};

/// Counts the times that memory is shared or a recording starts, to tell what came before what.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// The present time by that count.
#[inline]
pub(crate) fn now() -> u64 {
    CLOCK.load(Ordering::Relaxed)
}

/// Advances the count, and gives a time that is later than any before.
pub(crate) fn tick() -> u64 {
    CLOCK.fetch_add(1, Ordering::Relaxed) + 1
}

/// Memory that arrays view. Every position of every array on it is valid while it lives, once it has its values. The
/// result of a deferred operation has none at first, and cannot be claimed until then.
pub(crate) struct Buffer {
    owner: Owner,
    /// The lowest address, or 0 while it has no memory.
    start: AtomicUsize,
    bytes: AtomicUsize,
    /// Why it will never have its values.
    failure: OnceLock<Error>,
    /// The deferred work that reads or writes it.
    pub marks: Marks,
    /// When it was made, and when it was last shared with another library, or 0 if it never was.
    pub made_at: u64,
    shared_at: AtomicU64,
    /// What [`Buffer::stamp`] gave since the last write on a GPU, or 0.
    stamp: AtomicU64,
    /// The queue that used it last, which all earlier uses are ordered before.
    queue: Mutex<Device>,
    /// Held while work is launched on it, which on the CPU is until the work is done.
    lock: RawRwLock,
    /// How many recordings will use it when they are replayed.
    pub recordings: AtomicUsize,
    /// Whether another library may use it on streams that Sateen does not know.
    pub on_other_streams: AtomicBool,
    /// Whether Sateen made it for complex elements. A view of their real parts does not tell.
    pub holds_complex: AtomicBool,
    /// The outermost tape on which its elements have a derivative, or 0 if there is none.
    pub tape: AtomicUsize,
}

enum Owner {
    /// Sateen. If it was made with no memory, this is its number among the results that were deferred with it.
    Device(usize),
    /// Whatever keeps foreign memory alive. For memory that went to another library and came back, that is a buffer.
    Foreign(Box<dyn Any + Send + Sync>),
    Borrowed,
}

/// The first element of an array, and what keeps it alive.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    pub buffer: &'a Arc<Buffer>,
    pub offset: usize,
}

impl Memory<'_> {
    #[inline]
    pub fn address(self) -> Address {
        self.buffer.start().wrapping_add(self.offset)
    }
}

impl Buffer {
    #[inline(always)]
    fn new(device: &Device, owner: Owner, start: Address, bytes: usize, marks: Marks) -> Arc<Buffer> {
        Arc::new(Buffer {
            owner,
            start: start.into(),
            bytes: bytes.into(),
            failure: OnceLock::new(),
            marks,
            made_at: now(),
            shared_at: 0.into(),
            stamp: 0.into(),
            queue: Mutex::new(device.clone()),
            lock: RawRwLock::INIT,
            recordings: 0.into(),
            on_other_streams: false.into(),
            holds_complex: false.into(),
            tape: 0.into(),
        })
    }

    /// New memory with unspecified contents.
    pub fn allocate(device: &Device, bytes: usize) -> Result<Arc<Buffer>> {
        let start = if bytes > 0 { device.allocate(bytes)? } else { device.backend().map(|_| ALIGNMENT)? };
        Ok(Buffer::new(device, Owner::Device(usize::MAX), start, bytes, Marks::default()))
    }

    /// As [`Buffer::allocate`] for 1 byte or more, but uncounted, and as if it had been made at the start of the process.
    pub fn long_made(device: &Device, bytes: usize) -> Result<Arc<Buffer>> {
        let start = device.backend()?.allocate(bytes)?;
        let mut buffer = Buffer::new(device, Owner::Device(usize::MAX), start, bytes, Marks::default());
        Arc::get_mut(&mut buffer).expect("it is new").made_at = 0;
        Ok(buffer)
    }

    /// The buffer of a deferred result of 1 byte or more, with no memory yet. Its maker finds it again by `number`.
    #[inline]
    pub fn promised(device: &Device, bytes: usize, number: usize, marks: Marks) -> Arc<Buffer> {
        Buffer::new(device, Owner::Device(number), 0, bytes, marks)
    }

    /// The bytes of another library's memory at these addresses. With no `keeper` they are only borrowed.
    pub fn foreign(device: &Device, span: Range<Address>, keeper: Option<Box<dyn Any + Send + Sync>>) -> Arc<Buffer> {
        let owner = keeper.map_or(Owner::Borrowed, Owner::Foreign);
        let buffer = Buffer::new(device, owner, span.start, span.len(), Marks::default());
        buffer.note_shared();
        buffer
    }

    /// The number that it was promised under. Any other buffer gives one that no result has.
    #[inline]
    pub fn number(&self) -> usize {
        if let Owner::Device(number) = self.owner { number } else { usize::MAX }
    }

    /// Makes a promised buffer that no array views serve another result of the same work.
    #[inline]
    pub fn promise_again(&self, bytes: usize) {
        assert_eq!(self.start(), 0, "the buffer has no memory yet");
        self.bytes.store(bytes, Ordering::Relaxed);
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// Gives a promised buffer its memory. The caller then writes all of it, or calls [`Buffer::fail`].
    #[inline]
    pub fn fulfil(&self, device: &Device) -> Result<()> {
        assert_eq!(self.start(), 0, "a buffer is given memory once");
        self.start.store(device.allocate(self.bytes())?, Ordering::Release);
        Ok(())
    }

    /// Takes back what [`Buffer::fulfil`] gave, if it did.
    ///
    /// It must still bear the mark of the work that was to write it, which keeps all others from its memory.
    pub fn unfulfil(&self, device: &Device) {
        assert!(self.is_ours() && self.marks.bar(Access::Read, 0), "only unfinished work knows of this memory");
        let start = self.start.swap(0, Ordering::AcqRel);
        if start != 0 {
            // SAFETY: it is the allocation's address, and the one piece of work that had it has ended.
            unsafe { device.free(start, self.bytes(), false) };
        }
    }

    /// Makes every later use of the buffer an error.
    #[cold]
    pub fn fail(&self, cause: &Error) {
        let kind = if cause.kind() == ErrorKind::Memory { ErrorKind::Memory } else { ErrorKind::Value };
        self.failure.get_or_init(|| Error::new(kind, format!("fuse: this array was never computed: {cause}")));
    }

    /// Whether its elements lie in memory.
    #[inline]
    pub fn has_values(&self) -> bool {
        self.start() != 0 && self.failure.get().is_none()
    }

    /// Whether it has no values though no work on it has failed. Once deferred work has run, that is a trace's variable.
    pub fn is_traced(&self) -> bool {
        self.start() == 0 && self.failure.get().is_none()
    }

    /// Fails unless its elements lie in memory.
    #[inline]
    pub fn require_values(&self) -> Result<()> {
        let traced = || {
            error!(
                Value,
                "trace: an array within a traced function, as in `scan`, `vmap` or `export`, has no values to branch \
                 on or to read; choose with `where`, and return what is needed outside its trace"
            )
        };
        if self.has_values() { Ok(()) } else { Err(self.failure.get().cloned().unwrap_or_else(traced)) }
    }

    #[inline]
    pub fn start(&self) -> Address {
        self.start.load(Ordering::Acquire)
    }

    /// Its addresses.
    pub fn span(&self) -> Range<Address> {
        self.start()..self.start() + self.bytes()
    }

    /// Whether Sateen allocated it, so that it overlaps no other buffer of which that holds.
    #[inline]
    pub fn is_ours(&self) -> bool {
        matches!(self.owner, Owner::Device(_))
    }

    /// The buffer that keeps this one's memory alive: itself, unless the memory came back from another library.
    pub fn holder(self: &Arc<Buffer>) -> &Arc<Buffer> {
        if let Owner::Foreign(keeper) = &self.owner { keeper.downcast_ref().unwrap_or(self) } else { self }
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self.owner, Owner::Borrowed)
    }

    /// When it was last shared with another library, or 0. Buffers that were never shared overlap no others.
    #[inline]
    pub fn shared_at(&self) -> u64 {
        self.shared_at.load(Ordering::Relaxed)
    }

    pub fn note_shared(&self) {
        self.shared_at.store(tick(), Ordering::Relaxed);
    }

    /// For a GPU's buffer, a number that stands for its present values: no other buffer has it, nor this one after a write.
    /// There is none if another library or a recording could write to it.
    pub fn stamp(&self) -> Option<u64> {
        static LAST: AtomicU64 = AtomicU64::new(0);
        if self.shared_at() > 0 || self.recordings.load(Ordering::Acquire) > 0 || !self.has_values() {
            return None;
        }
        let new = LAST.fetch_add(1, Ordering::Relaxed) + 1;
        Some(self.stamp.compare_exchange(0, new, Ordering::AcqRel, Ordering::Acquire).err().unwrap_or(new))
    }

    /// Calls `act`, which must not panic, under a claim on this one buffer of the CPU's, unless it has no values.
    #[inline(always)]
    pub fn briefly<R>(&self, exclusive: bool, act: impl FnOnce() -> R) -> Option<R> {
        if !self.has_values() {
            return None;
        }
        if exclusive {
            self.lock.lock_exclusive()
        } else {
            self.lock.lock_shared()
        }
        let result = act();
        // SAFETY: it was just locked in this way.
        unsafe { if exclusive { self.lock.unlock_exclusive() } else { self.lock.unlock_shared() } }
        Some(result)
    }

    /// Orders `device`'s later work after every earlier use of this buffer.
    pub fn move_to(&self, device: &Device) -> Result<()> {
        let mut queue = self.queue.lock();
        if !queue.is_same_queue(device) {
            device.backend()?.follow(queue.backend()?)?;
            *queue = device.clone();
        }
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let (queue, start, bytes) = (self.queue.get_mut(), *self.start.get_mut(), *self.bytes.get_mut());
        let shared = *self.on_other_streams.get_mut();
        match std::mem::replace(&mut self.owner, Owner::Borrowed) {
            // SAFETY: the address is the allocation's, and with the last reference gone no later work can name it.
            Owner::Device(_) if start != 0 && bytes > 0 => unsafe { queue.free(start, bytes, shared) },
            Owner::Foreign(keeper) => queue.drop_after_work(keeper, bytes, shared),
            // The lender may reuse its memory at once, on any stream. If the device has failed, nothing is running.
            Owner::Borrowed if !queue.is_cpu() => drop(queue.synchronize()),
            _ => {}
        }
    }
}

/// The right to launch work on some buffers from one queue.
pub(crate) struct Claim<'a, 'b> {
    /// Each buffer, and whether the claim on it is exclusive.
    buffers: &'a mut [(&'b Buffer, bool)],
    /// How many of the first are locked.
    locked: usize,
}

impl<'a, 'b> Claim<'a, 'b> {
    /// Claims each buffer, for writing if any entry says so. Locking in order of address rules out deadlock. On a GPU
    /// every claim is exclusive, since a buffer follows one queue at a time.
    #[inline(always)]
    pub fn new(device: &Device, buffers: &'a mut [(&'b Buffer, bool)]) -> Result<Self> {
        let address = |&(buffer, _): &(&Buffer, bool)| std::ptr::from_ref(buffer);
        match buffers {
            [a, b] if address(a) > address(b) => std::mem::swap(a, b),
            [] | [_] | [_, _] => {}
            _ => buffers.sort_unstable_by_key(address),
        }
        let (mut claim, queued) = (Claim { buffers, locked: 0 }, !device.is_cpu());
        let buffers = &mut *claim.buffers;
        for next in 0..buffers.len() {
            let (buffer, writes) = buffers[next];
            if let Some(same) = buffers.get_mut(next + 1).filter(|(other, _)| std::ptr::eq(*other, buffer)) {
                same.1 |= writes;
                continue;
            }
            buffer.require_values()?;
            let exclusive = writes || queued;
            if exclusive {
                buffer.lock.lock_exclusive()
            } else {
                buffer.lock.lock_shared()
            }
            buffers[claim.locked] = (buffer, exclusive);
            claim.locked += 1;
            if queued {
                if writes {
                    buffer.stamp.store(0, Ordering::Release);
                }
                buffer.move_to(device)?;
            }
        }
        Ok(claim)
    }
}

impl Drop for Claim<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        for &(buffer, exclusive) in &self.buffers[..self.locked] {
            // SAFETY: this claim locked it in this way.
            unsafe { if exclusive { buffer.lock.unlock_exclusive() } else { buffer.lock.unlock_shared() } }
        }
    }
}
