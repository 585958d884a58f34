//! Runs the pieces of a kernel, one after another.

use std::ops::Range;

use sateen_plan::Result;
use sateen_plan::backend::Arguments;
use sateen_plan::task::Piece;

use crate::workers::Workers;
use crate::{Cpu, Runnable, kernel};

/// Each piece, with which of the task's pointers and scalars are its own.
pub struct Pieces {
    pieces: Vec<(Box<dyn Runnable>, Range<usize>, Range<usize>)>,
    largest: usize,
}

impl Pieces {
    pub fn new(pieces: &[Piece], cpu: &Cpu) -> Pieces {
        let largest = (0..pieces.len()).max_by_key(|&number| pieces[number].kernel.iterations(0)).unwrap_or(0);
        let prepare = |Piece { kernel, pointers, scalars, .. }: &Piece| {
            (kernel::prepare(kernel, cpu), pointers.clone(), scalars.clone())
        };
        Pieces { pieces: pieces.iter().map(prepare).collect(), largest }
    }
}

impl Runnable for Pieces {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        self.pieces.iter().try_for_each(|(kernel, pointers, scalars)| {
            let (pointers, scalars) = (&arguments.pointers[pointers.clone()], &arguments.scalars[scalars.clone()]);
            // SAFETY: the caller's promise covers every piece, and the workspace is as large as any needs.
            unsafe { kernel.run(workers, Arguments { pointers, scalars, ..arguments }) }
        })
    }

    fn workspace(&self) -> usize {
        self.pieces.iter().map(|(kernel, ..)| kernel.workspace()).max().unwrap_or(0)
    }

    fn strategy(&self) -> String {
        format!("{} pieces, the largest in {}", self.pieces.len(), self.pieces[self.largest].0.strategy())
    }
}
