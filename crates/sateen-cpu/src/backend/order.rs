//! Runs a sort, a search or a scatter.

use sateen_plan::backend::Arguments;
use sateen_plan::reference::Memory;
use sateen_plan::{Result, Task};

/// # Safety
/// As for `Backend::launch`.
pub unsafe fn run(task: &Task, arguments: Arguments<'_>) -> Result<()> {
    let read = |number: usize, origin: usize, bytes| {
        // SAFETY: the caller promises the task's memory.
        let bytes = unsafe { std::slice::from_raw_parts((arguments.pointers[number] - origin) as *const u8, bytes) };
        Memory { bytes: bytes.to_vec(), origin }
    };
    let write = |number: usize, Memory { bytes, origin }: &Memory| {
        // SAFETY: as above.
        unsafe { bytes.as_ptr().copy_to((arguments.pointers[number] - origin) as *mut u8, bytes.len()) }
    };
    match task {
        Task::Sort(sort) => {
            let (from, to) = (sort.dtype.size(), if sort.positions { 8 } else { sort.dtype.size() });
            let mut memory = [read(0, 0, sort.rows * sort.length * from), read(1, 0, sort.rows * sort.keep * to)];
            sort.run(&mut memory);
            write(1, &memory[1]);
        }
        Task::Search(search) => {
            let (size, count) = (search.dtype.size(), search.rows * search.count);
            let sorted = read(0, 0, search.rows * search.length * size);
            let mut memory = [sorted, read(1, 0, count * size), read(2, 0, count * 8)];
            search.run(&mut memory);
            write(2, &memory[2]);
        }
        Task::Scatter(scatter) => {
            let [bin, row] = [scatter.dtype, scatter.combine.values(scatter.dtype)].map(|it| it.size() * scatter.width);
            let destination = read(0, scatter.reach.start.unsigned_abs() * bin, scatter.reach.len() * bin);
            let mut memory = [destination, read(1, 0, scatter.count * 8), read(2, 0, scatter.count * row)];
            scatter.run(&mut memory);
            write(0, &memory[0]);
        }
        _ => unreachable!("other tasks have other programs"),
    }
    Ok(())
}
