//! Keeps the old contents of what a long launch overwrites, so that a launch that is stopped can put them back.

use crate::hardware::span::{Pointer, Span, SpanMut};
use crate::isa::Isa;
use crate::loops::copy::{Copier, Dim};
use crate::prepare::regions::Region;

/// Each region's place, the copy from there to a dense array, and that array.
pub struct Backup<'a>(Vec<(SpanMut<'a>, Copier, Vec<Dim>, Vec<u8>)>);

impl<'a> Backup<'a> {
    /// `None` if memory has run out.
    pub fn take(regions: &[Region], pointers: &[Pointer<'a>], isa: Isa) -> Option<Backup<'a>> {
        let copy = |region: &Region| {
            let (place, copier) =
                (pointers[region.pointer].writable().offset(region.first, region.size), Copier::new(region.size, isa));
            let after = |axis: usize| region.axes[axis + 1..].iter().map(|&(extent, _)| extent as isize).product();
            let dims =
                region.axes.iter().enumerate().map(|(axis, &(extent, stride))| Dim::new(extent, stride, after(axis)));
            let (dims, mut old) = (Vec::from_iter(dims), Vec::new());
            old.try_reserve_exact(region.bytes()).ok()?;
            old.resize(region.bytes(), 0);
            copier.copy(place.read_only(), SpanMut::of_mut(&mut old), &mut dims.clone());
            Some((place, copier, dims, old))
        };
        regions.iter().map(copy).collect::<Option<_>>().map(Backup)
    }

    pub fn restore(self) {
        for (place, copier, mut dims, old) in self.0 {
            dims.iter_mut().for_each(Dim::reverse);
            copier.copy(Span::of(&old), place, &mut dims);
        }
    }
}
