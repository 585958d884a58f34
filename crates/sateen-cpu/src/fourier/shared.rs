//! Gives equal transforms one program, since its tables take long to compute and may far outweigh the arrays.

use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use rustc_hash::FxHashMap;
use sateen_plan::fourier::Fourier;

use super::FourierProgram;
use crate::isa::Isa;

/// The programs that some plan still has, by their task, instruction set and threads.
type Programs = FxHashMap<(Fourier, Isa, usize), Weak<FourierProgram>>;

static PROGRAMS: LazyLock<Mutex<Programs>> = LazyLock::new(Mutex::default);

/// A task's share of a program, whose source starts at position 0.
pub struct SharedFourier {
    pub program: Arc<FourierProgram>,
    /// The bytes from the task's pointer to its source.
    pub start: isize,
    /// The bytes of the tables that were computed for this task, and not found.
    pub table_bytes: usize,
}

impl SharedFourier {
    pub fn new(task: &Fourier, isa: Isa, threads: usize) -> SharedFourier {
        let (key, start) =
            ((Fourier { offset: 0, ..task.clone() }, isa, threads), task.offset * task.dtype.size() as isize);
        let programs = || PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = programs().get(&key).and_then(Weak::upgrade) {
            return SharedFourier { program, start, table_bytes: 0 };
        }
        let program = Arc::new(FourierProgram::new(&key.0, isa, threads));
        let mut programs = programs();
        if programs.len() == programs.capacity() {
            programs.retain(|_, program| program.strong_count() > 0);
        }
        programs.insert(key, Arc::downgrade(&program));
        SharedFourier { table_bytes: program.table_bytes(), program, start }
    }
}
