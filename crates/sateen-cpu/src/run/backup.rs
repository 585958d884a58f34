//! Keeps the old contents of what a long launch overwrites, so that a launch that is stopped can put them back.

use sateen_plan::backend::Address;

use crate::loops::copy::Dim;
use crate::loops::offset;
use crate::prepare::backup::Region;

/// Each region with its address, and its old elements in the spare capacity of a vector.
pub struct Backup<'a>(Vec<(&'a Region, Address, Vec<u8>)>);

impl<'a> Backup<'a> {
    /// `None` if memory has run out.
    ///
    /// # Safety
    /// The regions are a task's, and the pointers are valid for a launch of that task while the backup lives.
    pub unsafe fn take(regions: &'a [Region], pointers: &[Address]) -> Option<Backup<'a>> {
        let copy = |region: &'a Region| {
            let (address, mut old) = (offset(pointers[region.pointer], region.first, region.copier.size), Vec::new());
            old.try_reserve_exact(region.bytes).ok()?;
            // SAFETY: the caller's promise, and the vector has room for the region.
            unsafe { region.copier.copy(address, old.as_mut_ptr() as Address, &mut region.dims.clone()) };
            Some((region, address, old))
        };
        regions.iter().map(copy).collect::<Option<_>>().map(Backup)
    }

    pub fn restore(self) {
        for (region, address, old) in self.0 {
            let mut dims = region.dims.clone();
            dims.iter_mut().for_each(Dim::reverse);
            // SAFETY: the promise of `take`, which made the same copy the other way.
            unsafe { region.copier.copy(old.as_ptr() as Address, address, &mut dims) };
        }
    }
}
