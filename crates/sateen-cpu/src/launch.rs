//! One launch's memory and threads.

use sateen_math::Scalar;
use sateen_plan::Result;

use crate::hardware::span::{Pointer, Span, SpanMut};
use crate::workers::{Jobs, Workers};

/// What a program runs on. Its spans keep it on its thread, unless it is [shared](Launch::share).
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub pointers: &'a [Pointer<'a>],
    pub scalars: &'a [Scalar],
    pub workspace: SpanMut<'a>,
    pub workers: &'a Workers<'a>,
}

impl<'a> Launch<'a> {
    #[inline(always)]
    pub fn readable(&self, pointer: usize) -> Span<'a> {
        self.pointers[pointer].readable()
    }

    #[inline(always)]
    pub fn writable(&self, pointer: usize) -> SpanMut<'a> {
        self.pointers[pointer].writable()
    }

    /// As [`Workers::run`], and gives each thread the launch.
    ///
    /// # Safety
    /// No job touches bytes of the launch that another job writes.
    #[inline]
    pub unsafe fn share(
        self,
        [threads, jobs, scratch]: [usize; 3],
        work: impl for<'b> Fn(Launch<'b>, SpanMut<'b>, Jobs<'_>) + Sync,
    ) -> Result<()> {
        struct Shared<'a>(Launch<'a>);
        // SAFETY: the caller's promise.
        unsafe impl Sync for Shared<'_> {}
        let shared = &Shared(self);
        self.workers.run(threads, jobs, scratch, move |scratch, jobs| work({ shared }.0, scratch, jobs))
    }
}
