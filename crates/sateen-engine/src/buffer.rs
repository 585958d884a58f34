//! Memory on a device, ours or a foreign owner's, and the claims that keep its uses in order.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::lock_api::RawRwLock as _;
use parking_lot::{Mutex, RawRwLock};
use sateen_math::DType;
use sateen_plan::backend::{ALIGNMENT, Address};
use sateen_plan::{Layout, Result, ensure};

use crate::array::Elements;
use crate::exports::{self, Export};
use crate::trace::{self, Role};
use crate::{Array, Device};

/// Memory that arrays view. Every position of every array on it is valid while it lives, unless it is traced, and then
/// it cannot be claimed.
pub(crate) struct Buffer {
    owner: Owner,
    /// The queue that used it last, which all earlier uses are ordered before.
    queue: Mutex<Device>,
    /// Held while work is launched on it, which on the CPU is until the work is done.
    lock: RawRwLock,
    /// How many recordings will use it when they are replayed.
    pub recordings: AtomicUsize,
    /// Whether another library may use it on streams that Sateen does not know.
    on_other_streams: AtomicBool,
}

enum Owner {
    Device {
        address: Address,
        bytes: usize,
    },
    Foreign {
        keeper: Box<dyn Any + Send + Sync>,
        bytes: usize,
    },
    Borrowed,
    /// No memory: it stands for some in the trace with this number.
    Traced(u64, Role),
}

impl Buffer {
    fn new(device: &Device, owner: Owner) -> Arc<Buffer> {
        let (queue, lock) = (Mutex::new(device.clone()), RawRwLock::INIT);
        Arc::new(Buffer { owner, queue, lock, recordings: 0.into(), on_other_streams: false.into() })
    }

    /// New memory with unspecified contents, and its address.
    pub fn allocate(device: &Device, bytes: usize) -> Result<(Arc<Buffer>, Address)> {
        let address = if bytes > 0 { device.allocate(bytes)? } else { device.backend().map(|_| ALIGNMENT)? };
        Ok((Buffer::new(device, Owner::Device { address, bytes }), address))
    }

    pub fn traced(device: &Device, trace: u64, role: Role) -> Arc<Buffer> {
        Buffer::new(device, Owner::Traced(trace, role))
    }

    #[inline]
    pub fn role(&self) -> Option<(u64, Role)> {
        if let Owner::Traced(trace, role) = self.owner { Some((trace, role)) } else { None }
    }

    /// Whether Sateen allocated it, so that it overlaps no other buffer of which that holds.
    #[inline]
    pub fn is_ours(&self) -> bool {
        matches!(self.owner, Owner::Device { .. })
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self.owner, Owner::Borrowed)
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
        let (queue, shared) = (self.queue.get_mut(), *self.on_other_streams.get_mut());
        match std::mem::replace(&mut self.owner, Owner::Borrowed) {
            // SAFETY: the address is the allocation's, and with the last reference gone no later work can name it.
            Owner::Device { address, bytes: bytes @ 1.. } => unsafe { queue.free(address, bytes, shared) },
            Owner::Foreign { keeper, bytes } => queue.drop_after_work(keeper, bytes, shared),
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
        buffers.sort_unstable_by_key(|&(buffer, _)| std::ptr::from_ref(buffer));
        let (mut claim, queued) = (Claim { buffers, locked: 0 }, !device.is_cpu());
        let buffers = &mut *claim.buffers;
        for next in 0..buffers.len() {
            let (buffer, exclusive) = (buffers[next].0, buffers[next].1 || queued);
            if let Some(same) = buffers.get_mut(next + 1).filter(|(other, _)| std::ptr::eq(*other, buffer)) {
                same.1 |= exclusive;
                continue;
            }
            if buffer.role().is_some() {
                return Err(trace::escaped());
            }
            if exclusive {
                buffer.lock.lock_exclusive()
            } else {
                buffer.lock.lock_shared()
            }
            buffers[claim.locked] = (buffer, exclusive);
            claim.locked += 1;
            if queued {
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

/// Memory that is not Sateen's.
pub struct Foreign {
    /// The address of the first element.
    pub address: usize,
    /// The elements' dtype.
    pub dtype: DType,
    /// Where the other elements lie.
    pub layout: Layout,
    /// The device, whose stream is ordered after the owner's last use of the memory.
    pub device: Device,
    /// Whether Sateen may write to it. It will not if two elements share a position.
    pub writable: bool,
    /// What keeps the memory alive, or `None` if it is only borrowed. It is dropped once the last view has gone and the
    /// work queued on it is done: on any thread, under any of the engine's locks.
    pub owner: Option<Box<dyn Any + Send + Sync>>,
}

impl Array {
    /// Views foreign memory with no copy. The address must be a multiple of the size of one real part. Memory of a live
    /// [`Export`] needs no owner: the result is a view of the exported array's buffer.
    ///
    /// # Safety
    /// Every element is valid memory of the device until the owner is dropped, or if there is none, whenever the array,
    /// a view of it or a term on it is used. Nothing else writes it while Sateen reads, or touches it while Sateen writes.
    pub unsafe fn from_foreign(foreign: Foreign) -> Result<Array> {
        let Foreign { address, dtype, layout, device, writable, owner } = foreign;
        let address = if layout.size() == 0 { ALIGNMENT } else { address };
        let aligned = address != 0 && address.is_multiple_of(dtype.real().size());
        ensure!(aligned, Value, "cannot view {dtype} elements at the misaligned address {address:#x} without a copy");
        device.backend()?;
        let (reach, size) = (layout.reach(), dtype.size() as isize);
        let span = address.wrapping_add_signed(reach.start * size)..address.wrapping_add_signed(reach.end * size);
        // An empty array needs no memory.
        let owner = if span.is_empty() { owner.map(|_| Box::new(()) as _) } else { owner };
        let buffer = match (owner.as_ref().and_then(|_| exports::covering(&device, span.clone())), owner) {
            (Some(buffer), _) if device.is_cpu() => buffer,
            // The buffer's next use, on whatever stream, must follow the other library's work.
            (Some(buffer), _) => Claim::new(&device, &mut [(&*buffer, false)]).map(drop).map(|()| buffer.clone())?,
            (None, Some(keeper)) => Buffer::new(&device, Owner::Foreign { keeper, bytes: span.len() }),
            (None, None) => Buffer::new(&device, Owner::Borrowed),
        };
        Ok(Elements { buffer, address, dtype, writable: writable && layout.is_injective(), layout, device }.into())
    }

    /// Keeps the elements alive for another library. If Sateen allocated them on a GPU, they are not reused until every
    /// stream has done the work that it had when they were let go. Foreign memory is kept that long only for a consumer
    /// that is known to be `on_own_stream`: otherwise it goes back to its owner without delay.
    pub fn export(&self, on_own_stream: bool) -> Export {
        self.buffer.on_other_streams.fetch_or(on_own_stream || self.buffer.is_ours(), Ordering::Relaxed);
        Export::new(&self.buffer, &self.device, self.span())
    }
}
