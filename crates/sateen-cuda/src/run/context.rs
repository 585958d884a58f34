//! The state that the driver keeps for each thread. Other libraries rely on it, so each change is undone.

use std::ffi::c_int;
use std::marker::PhantomData;

use sateen_plan::Result;

use super::driver::{self, Driver, call};
use super::library::Handle;

/// While it lives, a context is current. The thread's own, which is another library's choice of GPU, is then put back;
/// a thread that had none has none again.
pub struct Current {
    driver: &'static Driver,
    pushed: bool,
    /// The `CUstreamCaptureMode` to put back.
    mode: Option<c_int>,
    _this_thread: PhantomData<*const ()>,
}

impl Current {
    #[inline]
    pub fn enter(driver: &'static Driver, context: Handle) -> Result<Current> {
        driver::ensure_not_forked()?;
        let mut before = Handle::default();
        // SAFETY: the pointer is to a local, and the context is retained for good.
        unsafe {
            call!(driver, cuCtxGetCurrent(&mut before))?;
            if before != context {
                call!(driver, cuCtxPushCurrent_v2(context))?;
            }
        }
        Ok(Current { driver, pushed: before != context, mode: None, _this_thread: PhantomData })
    }

    /// Lets this thread allocate, load code and wait for a stream while another library captures a different stream.
    /// By default the driver fails such a call, and the capture with it.
    pub fn beside_captures(mut self) -> Result<Current> {
        const RELAXED: c_int = 2;
        let mut mode = RELAXED;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.driver, cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        self.mode.get_or_insert(mode);
        Ok(self)
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this thread had that mode a moment ago, and pushed the context that it pops.
        unsafe {
            if let Some(mode) = &mut self.mode {
                (self.driver.cuThreadExchangeStreamCaptureMode)(mode);
            }
            if self.pushed {
                (self.driver.cuCtxPopCurrent_v2)(&mut Handle::default());
            }
        }
    }
}
