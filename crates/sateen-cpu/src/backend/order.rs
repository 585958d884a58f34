//! Makes the slices that a sort, a search, a scatter or a long running sum works on.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use sateen_plan::backend::Arguments;
use sateen_plan::{Result, error};
use smallvec::SmallVec;

use crate::hardware::slices::cast_slice_mut;
use crate::order::{Operand, OrderProgram};
use crate::workers::Workers;

/// # Safety
/// As for `Backend::launch`.
pub unsafe fn run(program: &OrderProgram, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    let span = |Operand { pointer, bytes }: &Operand| {
        let start = arguments.pointers[*pointer].wrapping_add_signed(bytes.start);
        start..start + bytes.len()
    };
    let (destination, sources) = program.operands();
    let (written, mut copies) = (span(&destination), [Vec::<u64>::new(), Vec::new()]);
    let mut slices = SmallVec::<[&[u8]; 2]>::new();
    for (read, copy) in sources.iter().map(span).zip(&mut copies) {
        // SAFETY: the caller promises these bytes. The slice is kept only if none of them is in the destination's.
        let bytes = unsafe { from_raw_parts(read.start as *const u8, read.len()) };
        slices.push(if read.end <= written.start || written.end <= read.start {
            bytes
        } else if program.works_in_place() {
            &bytes[..0]
        } else {
            // The source lies in a gap of a strided destination.
            let words = bytes.len().div_ceil(size_of::<u64>());
            copy.try_reserve_exact(words).map_err(|_| error!(Memory, "put: out of memory for a copy of an operand"))?;
            copy.resize(words, 0);
            let copy = &mut cast_slice_mut(copy)[..bytes.len()];
            copy.copy_from_slice(bytes);
            copy
        });
    }
    // SAFETY: the caller promises the workspace and the destination, whose gaps are neither read nor written.
    let (destination, workspace) = unsafe {
        let workspace = match program.workspace() {
            0 => &mut [],
            bytes => from_raw_parts_mut(arguments.workspace as *mut u8, bytes),
        };
        (from_raw_parts_mut(written.start as *mut u8, written.len()), workspace)
    };
    let mut done = Ok(());
    workers.alone(0, |_| done = program.run(workers, destination, &slices, workspace))?;
    done
}
