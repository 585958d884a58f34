//! Finds the GPU, makes inputs, and runs a task on copies of them.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use sateen_cuda::Cuda;
use sateen_math::{Complex, DType, Op, Scalar};
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::reference::Memory;
use sateen_plan::{Backend, Task};

/// Says that the calling test is skipped, or fails it if `variable` is 1.
pub fn skip(variable: &str, reason: &str) {
    assert!(std::env::var(variable).as_deref() != Ok("1"), "{variable}=1, but {reason}");
    // The test harness would hide `eprintln!`.
    let line = format!("{} was skipped: {reason}\n", std::thread::current().name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

pub fn gpu() -> Option<Cuda> {
    Cuda::open(0).inspect_err(|error| skip("SATEEN_REQUIRE_CUDA", &error.to_string())).ok()
}

/// Runs numbered cases on every core. `SATEEN_CASES=START..END` chooses other numbers.
pub fn each_case(count: usize, run: impl Fn(usize) + Sync) {
    let chosen = std::env::var("SATEEN_CASES").unwrap_or(format!("0..{count}"));
    let (start, end) = chosen.split_once("..").expect("SATEEN_CASES is START..END");
    let (next, end) = (AtomicUsize::new(start.parse().unwrap()), end.parse().unwrap());
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&n| n < end).for_each(&run)
            });
        }
    });
}

/// Mostly numbers of mixed sizes and signs, whose sums depend on their order; some zeros of both signs.
pub fn random_value(rng: &mut fastrand::Rng, dtype: DType) -> Scalar {
    let mut part = || match rng.u8(..32) {
        0 => 0.0,
        1 => -0.0,
        _ => (rng.f64() - 0.5) * f64::from(1 << rng.u8(..4)),
    };
    match dtype.is_float() {
        true => Scalar::new(Complex { re: part(), im: part() }).cast(dtype),
        false if dtype == DType::Bool => Scalar::new(rng.bool()),
        false => Scalar::new(rng.i64(..)).cast(dtype),
    }
}

/// Memory that holds `values` after `origin` bytes.
pub fn memory_of(origin: usize, values: impl IntoIterator<Item = Scalar>) -> Memory {
    let bytes = values.into_iter().flat_map(|value| value.to_bytes().into_iter().take(value.dtype().size()));
    Memory { bytes: std::iter::repeat_n(0, origin).chain(bytes).collect(), origin }
}

/// Random elements, now and then at an address that only their parts' size divides.
pub fn random_memory(rng: &mut fastrand::Rng, dtype: DType, count: usize) -> Memory {
    let origin = if rng.u8(..6) == 0 { dtype.real().size() } else { 0 };
    memory_of(origin, (0..count).map(|_| random_value(rng, dtype)))
}

pub fn element(memory: &Memory, dtype: DType, position: isize) -> Scalar {
    Scalar::from_bytes(dtype, &memory.bytes[memory.origin.wrapping_add_signed(position * dtype.size() as isize)..])
}

pub fn alignments(memory: &[Memory]) -> Vec<usize> {
    memory.iter().map(|memory| 1 << (memory.origin | 16).trailing_zeros()).collect()
}

/// An allocation, which is freed on its queue.
pub struct Block<'a> {
    pub address: Address,
    bytes: usize,
    cuda: &'a Cuda,
}

impl Block<'_> {
    pub fn new(cuda: &Cuda, bytes: usize) -> Block<'_> {
        Block { address: cuda.allocate(bytes.max(1)).unwrap(), bytes, cuda }
    }

    pub fn holding<'a>(cuda: &'a Cuda, bytes: &[u8]) -> Block<'a> {
        let block = Block::new(cuda, bytes.len());
        // SAFETY: the block is new, and of that size.
        unsafe { cuda.upload(bytes, block.address) }.unwrap();
        block
    }

    pub fn read(&self, range: std::ops::Range<usize>) -> Vec<u8> {
        assert!(range.end <= self.bytes);
        let mut bytes = vec![0; range.len()];
        // SAFETY: the range lies in the block.
        unsafe { self.cuda.download(self.address + range.start, &mut bytes) }.unwrap();
        bytes
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        // SAFETY: the block came from this queue, and is not used again.
        unsafe { self.cuda.free(self.address, self.bytes.max(1)) }
    }
}

/// Launches a task, with a workspace full of ones, and gives its strategy. The task must stay within its pointers.
pub fn launch(cuda: &Cuda, task: &Task, pointers: &[Address], scalars: &[Scalar]) -> String {
    let alignments: Vec<usize> = pointers.iter().map(|address| 1 << (address | 16).trailing_zeros()).collect();
    let prepared = cuda.prepare(task, &alignments).unwrap_or_else(|error| panic!("{error}\n{task:?}"));
    let workspace = Block::holding(cuda, &vec![0xff; prepared.workspace().max(1)]);
    // SAFETY: each test sizes its memory for its task.
    unsafe { cuda.launch(&*prepared, Arguments { pointers, scalars, workspace: workspace.address }) }.unwrap();
    prepared.strategy()
}

/// Runs a task on the GPU's copies of `memory`, and gives what they then hold, and its strategy.
pub fn run(cuda: &Cuda, task: &Task, memory: &[Memory], scalars: &[Scalar]) -> (Vec<Memory>, String) {
    let blocks: Vec<Block> = memory.iter().map(|memory| Block::holding(cuda, &memory.bytes)).collect();
    let pointers: Vec<Address> =
        blocks.iter().zip(memory).map(|(block, memory)| block.address + memory.origin).collect();
    let strategy = launch(cuda, task, &pointers, scalars);
    let read = |(block, memory): (&Block, &Memory)| Memory { bytes: block.read(0..block.bytes), origin: memory.origin };
    (blocks.iter().zip(memory).map(read).collect(), strategy)
}

/// The first element whose bits differ, unless both are NaN.
pub fn first_difference(dtype: DType, got: &Memory, expected: &Memory) -> Option<String> {
    let (part, nan) = (dtype.real(), |value| Scalar::apply(Op::IsNan, &[value]).unwrap().to::<bool>());
    let pairs = got.bytes.chunks(part.size()).zip(expected.bytes.chunks(part.size()));
    pairs.enumerate().filter(|(_, (got, expected))| got != expected).find_map(|(at, (got, expected))| {
        let [got, expected] = [got, expected].map(|bytes| Scalar::from_bytes(part, bytes));
        (!(nan(got) && nan(expected))).then(|| format!("part {at} is {got:?}, not {expected:?}"))
    })
}
