//! Shares the items of an iterator among threads. Items that hold `&mut` slices are how threads write side by side.

use std::sync::{Mutex, OnceLock, PoisonError};

use sateen_plan::{Result, error};

use crate::isa::Isa;
use crate::workers::Workers;

/// The elements that a job takes in a simple pass over memory.
pub const CHUNK: usize = 1 << 15;

/// The threads that may help with some work, and the instructions that they use.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    pub workers: &'a Workers<'a>,
    pub threads: usize,
    pub isa: Isa,
}

impl<'a> Team<'a> {
    /// The team for work within one job.
    pub fn alone(self) -> Team<'a> {
        Team { threads: 1, ..self }
    }

    /// Fails if the launch is to stop.
    #[inline]
    pub fn check(self) -> Result<()> {
        self.workers.stop.check()
    }

    /// Calls `work` on each item. They are taken in order, and one that is taken is worked on at once.
    #[inline]
    pub fn each<I>(self, items: I, work: impl Fn(I::Item) -> Result<()> + Sync) -> Result<()>
    where
        I: ExactSizeIterator + Send,
    {
        let (count, items) = (items.len(), Mutex::new(items));
        self.repeat(count, &|| {
            let item = items.lock().unwrap_or_else(PoisonError::into_inner).next();
            item.map_or(Ok(()), &work)
        })
    }

    /// As [`Team::each`], and lends each job `bytes` of the workspace, which has as many for each thread.
    #[inline]
    pub fn each_with<I>(
        self,
        (workspace, bytes): (&mut [u8], usize),
        items: I,
        work: impl Fn(&mut [u8], I::Item) -> Result<()> + Sync,
    ) -> Result<()>
    where
        I: ExactSizeIterator + Send,
    {
        let free = Mutex::new(Vec::from_iter(workspace.chunks_mut(bytes)));
        let free = || free.lock().unwrap_or_else(PoisonError::into_inner);
        self.each(items, |item| {
            let own = free().pop().unwrap_or_default();
            let done = work(own, item);
            free().push(own);
            done
        })
    }

    /// What `work` gives for each item.
    pub fn map<I, R>(self, items: I, work: impl Fn(I::Item) -> Result<R> + Sync) -> Result<Vec<R>>
    where
        I: ExactSizeIterator + Send,
        R: Default + Send,
    {
        let mut results: Vec<R> = std::iter::repeat_with(R::default).take(items.len()).collect();
        self.each(items.zip(&mut results), |(item, result)| work(item).map(|value| *result = value))?;
        Ok(results)
    }

    /// Sets every byte to 0.
    pub fn clear(self, bytes: &mut [u8]) -> Result<()> {
        self.each(bytes.chunks_mut(8 * CHUNK), |part| {
            part.fill(0);
            Ok(())
        })
    }

    fn repeat(self, count: usize, job: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        if self.threads.min(count) <= 1 {
            return (0..count).try_for_each(|_| self.check().and_then(|()| job()));
        }
        let failure = OnceLock::new();
        self.workers.run(self.threads, count, 0, |_, mut jobs| {
            if let Err(error) = jobs.try_for_each(|_| job()) {
                failure.get_or_init(|| error);
            }
        })?;
        failure.into_inner().map_or(Ok(()), Err)
    }
}

/// Cuts the first `count` elements off a slice.
#[inline]
pub fn take<'a, T>(slice: &mut &'a mut [T], count: usize) -> &'a mut [T] {
    slice.split_off_mut(..count).expect("the parts add up to the whole")
}

/// An empty list with room for `count` items, unless memory has run out.
pub fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let (mut list, bytes) = (Vec::new(), count.saturating_mul(size_of::<T>()));
    list.try_reserve_exact(count)
        .map_err(|_| error!(Memory, "launch: out of memory for {bytes} bytes of scratch on cpu"))?;
    Ok(list)
}

/// The items as a list, unless memory has run out.
pub fn listed<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = reserved(items.len())?;
    list.extend(items);
    Ok(list)
}

/// A list of `count` zeros, unless memory has run out.
pub fn zeros<T: Clone + Default>(count: usize) -> Result<Vec<T>> {
    listed(std::iter::repeat_n(T::default(), count))
}
