//! Running sums and products.
//!
//! Element `i` must have the bits of the tree over elements `0..=i`. So there is one carry for each set bit of `i`,
//! holding the subtree that the bit stands for, and they are combined with the element smallest first.

use std::marker::PhantomData;
use std::ops::Range;

use sateen_math::Op;
use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::task::Scan;

use crate::isa::{Compiled, Loop, Target};
use crate::loops::numbers::{Arithmetic, with_arithmetic};
use crate::workers::{self, Workers};
use crate::{Isa, Runnable};

/// The lanes that are scanned at once.
const LANES: usize = 16;
/// The most columns of one job.
const STRIP: usize = 1024;
/// The rows that are scanned between two polls of the stop, a multiple of [`LANES`].
const BATCH: usize = 1 << 12;

/// `width` columns of rows that lie `pitch` elements apart, readable at `from` and writable at `to`.
struct Columns {
    from: Address,
    to: Address,
    /// The rows to scan now. The carries are those that the rows before them left.
    rows: Range<usize>,
    pitch: usize,
    width: usize,
    /// Room for a row of `STRIP` carries for each bit of the length.
    carries: Address,
}

struct Running<T, const PRODUCT: bool>(PhantomData<T>);

impl<T: Arithmetic, const PRODUCT: bool> Running<T, PRODUCT> {
    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        if PRODUCT { T::multiply(a, b) } else { T::add(a, b) }
    }

    /// Combines lanes with the carries of `index`, and saves the carry that this completes.
    #[inline(always)]
    fn carry(
        mut lanes: [T; LANES],
        index: usize,
        carry: impl Fn(u32) -> [T; LANES],
        save: impl FnOnce(u32, [T; LANES]),
    ) -> [T; LANES] {
        let apply = |lanes: &mut [T; LANES], mut bits: usize| {
            while bits != 0 {
                let carry = carry(bits.trailing_zeros());
                (0..LANES).for_each(|lane| lanes[lane] = Self::combine(carry[lane], lanes[lane]));
                bits &= bits - 1;
            }
        };
        let higher = index & (index + 1);
        apply(&mut lanes, index ^ higher);
        save(index.trailing_ones(), lanes);
        apply(&mut lanes, higher);
        lanes
    }

    /// Combines the upper half of each group of `2 × HALF` lanes with the last lane of its lower half.
    #[inline(always)]
    fn spread<const HALF: usize>(lanes: [T; LANES]) -> [T; LANES] {
        let mut result = lanes;
        for lane in 0..LANES {
            let combined = Self::combine(lanes[(lane & !(2 * HALF - 1)) + HALF - 1], lanes[lane]);
            result[lane] = if lane & HALF == 0 { lanes[lane] } else { combined };
        }
        result
    }

    /// Scans one column, with lanes along it.
    #[inline(always)]
    unsafe fn along(from: *const T, to: *mut T, rows: &Range<usize>, pitch: usize, carries: *mut T) {
        for start in rows.clone().step_by(LANES) {
            let count = LANES.min(rows.end - start);
            // SAFETY: `Columns` promises these elements and carries.
            unsafe {
                let (from, to) = (from.add(start * pitch), to.add(start * pitch));
                let lanes = Self::spread::<2>(Self::spread::<1>(read(from, pitch, count)));
                let lanes = Self::spread::<8>(Self::spread::<4>(lanes));
                let carry = |bit: u32| [carries.add(bit as usize).read(); LANES];
                let save = |bit: u32, lanes: [T; LANES]| carries.add(bit as usize).write(lanes[LANES - 1]);
                write(Self::carry(lanes, start / LANES, carry, save), to, pitch, count);
            }
        }
    }
}

/// Reads `count` lanes that lie `pitch` apart.
#[inline(always)]
unsafe fn read<T: Arithmetic>(from: *const T, pitch: usize, count: usize) -> [T; LANES] {
    // SAFETY: the caller promises those elements.
    unsafe {
        if (pitch, count) == (1, LANES) {
            return from.cast::<[T; LANES]>().read();
        }
        let mut lanes = [T::default(); LANES];
        (0..count).for_each(|lane| lanes[lane] = from.add(lane * pitch).read());
        lanes
    }
}

/// Writes `count` lanes so that they lie `pitch` apart.
#[inline(always)]
unsafe fn write<T: Arithmetic>(lanes: [T; LANES], to: *mut T, pitch: usize, count: usize) {
    // SAFETY: the caller promises those elements.
    unsafe {
        if (pitch, count) == (1, LANES) {
            return to.cast::<[T; LANES]>().write(lanes);
        }
        (0..count).for_each(|lane| to.add(lane * pitch).write(lanes[lane]));
    }
}

impl<T: Arithmetic, const PRODUCT: bool> Loop for Running<T, PRODUCT> {
    type Arguments = Columns;

    #[inline(always)]
    unsafe fn run<S: Target>(columns: &Columns) {
        let Columns { ref rows, pitch, width, .. } = *columns;
        let (from, to, carries) = (columns.from as *const T, columns.to as *mut T, columns.carries as *mut T);
        // SAFETY: `Columns` promises these elements and carries.
        unsafe {
            if width < LANES / 2 {
                for column in 0..width {
                    let carries = carries.add(column * usize::BITS as usize);
                    Self::along(from.add(column), to.add(column), rows, pitch, carries);
                }
                return;
            }
            for row in rows.clone() {
                for column in (0..width).step_by(LANES) {
                    let (at, count) = (row * pitch + column, LANES.min(width - column));
                    let place = |bit: u32| carries.add(bit as usize * STRIP + column).cast::<[T; LANES]>();
                    let (carry, save) = (|bit| place(bit).read(), |bit, lanes| place(bit).write(lanes));
                    write(Self::carry(read(from.add(at), 1, count), row, carry, save), to.add(at), 1, count);
                }
            }
        }
    }
}

pub struct Scanner {
    scan: Scan,
    running: Compiled<Columns>,
    threads: usize,
    /// The columns of one strip.
    width: usize,
}

impl Scanner {
    pub fn new(scan: &Scan, isa: Isa, threads: usize) -> Scanner {
        let running = with_arithmetic!(scan.dtype, T => match scan.op {
            Op::Multiply => isa.compile_narrow::<Running<T, true>>(),
            _ => isa.compile_narrow::<Running<T, false>>(),
        });
        let threads = workers::threads_for(scan.outer * scan.length * scan.inner, threads);
        let width = scan.inner.div_ceil(threads.div_ceil(scan.outer)).next_multiple_of(LANES).min(STRIP);
        Scanner { scan: scan.clone(), running, threads, width }
    }
}

impl Runnable for Scanner {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        let Scan { dtype, outer, length, inner, .. } = self.scan;
        let (from, to, size) = (arguments.pointers[0], arguments.pointers[1], dtype.size());
        let strips = inner.div_ceil(self.width);
        let each = (1usize << 14).div_ceil(length * inner.min(self.width));
        let scratch = (length.ilog2() as usize + 1) * STRIP * size;
        workers.run(self.threads, (outer * strips).div_ceil(each), scratch, |carries, jobs| {
            for strip in jobs.flat_map(|job| job * each..(outer * strips).min((job + 1) * each)) {
                let column = strip % strips * self.width;
                let (start, width) =
                    ((strip / strips * length * inner + column) * size, self.width.min(inner - column));
                for first in (0..length).step_by(BATCH).take_while(|_| !workers.stop.is_due()) {
                    let (from, to, rows) = (from + start, to + start, first..length.min(first + BATCH));
                    // SAFETY: the caller promises the arrays, and each strip belongs to one job.
                    unsafe { (self.running)(&Columns { from, to, rows, pitch: inner, width, carries }) };
                }
            }
        })
    }

    fn strategy(&self) -> String {
        format!("strips of {} columns, threads: {}", self.width.min(self.scan.inner), self.threads)
    }
}
