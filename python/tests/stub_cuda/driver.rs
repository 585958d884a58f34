//! A stand-in for NVIDIA's driver, NVRTC and cuBLAS, which computes nothing and checks how it is called.
//!
//! It has three GPUs of 1 GiB, the last without memory pools. Queued work ends only when something waits for it. Each
//! stream has a vector clock, so two uses of an allocation that nothing orders are caught, however they are timed. Any
//! fault aborts the process with a message. With `--cfg cuda_12_0` the functions of later versions are missing.

#![allow(non_snake_case)]

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::{LazyLock, Mutex};

const GPUS: usize = 3;
const NO_POOLS: usize = 2;
const CAPACITY: usize = 1 << 30;
const FIRST_ADDRESS: usize = 0x7000_0000_0000;
/// The handle of GPU 0's context, which also names its legacy stream here. Those of the other GPUs follow.
const FIRST_CONTEXT: usize = 0x100;

const INVALID_VALUE: i32 = 1;
const OUT_OF_MEMORY: i32 = 2;
const NOT_READY: i32 = 600;
const RELAXED: i32 = 2;

/// For each stream, how many of its operations are known to be done.
type Clock = BTreeMap<usize, u64>;

fn join(clock: &mut Clock, other: &Clock) {
    for (&stream, &time) in other {
        clock.entry(stream).and_modify(|own| *own = time.max(*own)).or_insert(time);
    }
}

fn covers(clock: &Clock, other: &Clock) -> bool {
    other.iter().all(|(stream, time)| clock.get(stream) >= Some(time))
}

#[derive(Default)]
struct Stream {
    gpu: usize,
    clock: Clock,
    /// Whether it and the legacy stream wait for each other.
    blocking: bool,
    captured: bool,
    destroyed: bool,
}

#[derive(Default)]
struct Allocation {
    gpu: usize,
    size: usize,
    last_use: Clock,
    freed: bool,
    uploaded: Vec<u8>,
}

#[repr(C)]
struct KernelNode<'a> {
    _before: [usize; 6],
    extra: &'a [usize; 4],
}

#[derive(Default)]
struct State {
    streams: BTreeMap<usize, Stream>,
    events: BTreeMap<usize, (usize, Clock)>,
    allocations: BTreeMap<usize, Allocation>,
    /// The addresses that each node of each graph uses, and the graph's nodes less its edges.
    graphs: BTreeMap<usize, (BTreeMap<usize, Vec<usize>>, usize)>,
    modules: BTreeMap<usize, Clock>,
    /// What the host has waited for.
    done: Clock,
    handles: usize,
    blas_stream: usize,
    calls: BTreeMap<&'static str, usize>,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    let legacy = (0..GPUS).map(|gpu| (FIRST_CONTEXT + gpu, Stream { gpu, ..Stream::default() }));
    Mutex::new(State { streams: legacy.collect(), handles: 0x1000, ..State::default() })
});

thread_local! {
    static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static CAPTURE_MODE: Cell<i32> = const { Cell::new(0) };
    static OWN_STREAMS: [Cell<usize>; GPUS] = const { [const { Cell::new(0) }; GPUS] };
}

fn gpu() -> usize {
    CONTEXTS.with_borrow(|stack| stack.last().expect("no context is current") - FIRST_CONTEXT)
}

impl State {
    fn handle(&mut self) -> usize {
        self.handles += 16;
        self.handles
    }

    fn new_stream(&mut self, blocking: bool) -> usize {
        let handle = self.handle();
        self.streams.insert(handle, Stream { gpu: gpu(), blocking, ..Stream::default() });
        handle
    }

    fn resolve(&mut self, handle: usize) -> usize {
        let stream = match handle {
            0 | 1 => FIRST_CONTEXT + gpu(),
            2 => OWN_STREAMS.with(|own| {
                if own[gpu()].get() == 0 {
                    own[gpu()].set(self.new_stream(true));
                }
                own[gpu()].get()
            }),
            _ => handle,
        };
        assert!(!self.streams[&stream].destroyed, "a destroyed stream was used");
        assert_eq!(self.streams[&stream].gpu, gpu(), "the stream is not the current context's");
        stream
    }

    /// Queues an operation that uses some addresses, and gives the stream's clock.
    fn queue(&mut self, handle: usize, addresses: &[usize]) -> &mut Clock {
        let (stream, legacy, mut clock) = (self.resolve(handle), FIRST_CONTEXT + gpu(), self.done.clone());
        let blocking = self.streams[&stream].blocking;
        for (&id, other) in self.streams.iter().filter(|(_, other)| other.gpu == gpu()) {
            if id == stream || (stream == legacy && other.blocking) || (id == legacy && blocking) {
                assert!(!other.captured, "work went into another library's capture");
                join(&mut clock, &other.clock);
            }
        }
        *clock.entry(stream).or_default() += 1;
        for &address in addresses {
            let allocation = self.allocation(address).expect("the address was never allocated").1;
            assert!(!allocation.freed, "freed memory was used");
            assert_eq!(allocation.gpu, gpu(), "the memory is another GPU's");
            assert!(covers(&clock, &allocation.last_use), "two streams used memory in no order");
            allocation.last_use = clock.clone();
        }
        let own = &mut self.streams.get_mut(&stream).unwrap().clock;
        *own = clock;
        own
    }

    fn allocation(&mut self, address: usize) -> Option<(usize, &mut Allocation)> {
        let (&start, allocation) = self.allocations.range_mut(..=address).next_back()?;
        (address < start + allocation.size).then_some((address - start, allocation))
    }

    fn in_use(&self, gpu: usize) -> usize {
        self.allocations.values().filter(|each| each.gpu == gpu && !each.freed).map(|each| each.size).sum()
    }

    fn allocate(&mut self, address: &mut usize, size: usize, last_use: Clock) -> i32 {
        self.beside_captures();
        if self.in_use(gpu()) + size > CAPACITY {
            return OUT_OF_MEMORY;
        }
        let end = self.allocations.last_key_value().map_or(FIRST_ADDRESS, |(start, last)| start + last.size);
        *address = (end + 1).next_multiple_of(512);
        self.allocations.insert(*address, Allocation { gpu: gpu(), size, last_use, ..Allocation::default() });
        0
    }

    /// For the calls that the driver forbids, by default, while any stream is captured.
    fn beside_captures(&self) {
        let forbidden = CAPTURE_MODE.get() != RELAXED && self.streams.values().any(|stream| stream.captured);
        assert!(!forbidden, "a call in the default capture mode ended another library's capture");
    }

    fn all_work(&self) -> Clock {
        let mut clock = Clock::new();
        for stream in self.streams.values().filter(|stream| stream.gpu == gpu()) {
            assert!(!stream.captured, "a wait for the whole device ended another library's capture");
            join(&mut clock, &stream.clock);
        }
        clock
    }

    fn wait(&mut self, stream: usize) {
        self.beside_captures();
        let clock = self.queue(stream, &[]).clone();
        join(&mut self.done, &clock);
    }

    fn status_of(&self, clock: &Clock) -> i32 {
        self.beside_captures();
        if covers(&self.done, clock) { 0 } else { NOT_READY }
    }

    /// The device addresses among a kernel's parameters.
    fn addresses_in(&self, &[_, bytes, _, size]: &[usize; 4]) -> Vec<usize> {
        // SAFETY: a launch's `extra` list points to the parameters and to their size.
        let bytes = unsafe { std::slice::from_raw_parts(bytes as *const u8, *(size as *const usize)) };
        let words = bytes.chunks_exact(8).map(|word| usize::from_le_bytes(word.try_into().unwrap()));
        words.filter(|word| word >> 40 == FIRST_ADDRESS >> 40).collect()
    }

    fn add_node(&mut self, graph: usize, addresses: Vec<usize>) -> usize {
        let node = self.handle();
        let (nodes, unlinked) = self.graphs.get_mut(&graph).unwrap();
        nodes.insert(node, addresses);
        *unlinked += 1;
        node
    }

    fn update_node(&mut self, executable: usize, node: usize, addresses: Vec<usize>) {
        let owners = self.graphs.values().filter(|(nodes, _)| nodes.contains_key(&node));
        assert_eq!(owners.count(), 2, "a node was used after its graph was destroyed");
        *self.graphs.get_mut(&executable).unwrap().0.get_mut(&node).unwrap() = addresses;
    }
}

/// Exports functions that are counted, run under the lock, and succeed unless they `return` a status.
macro_rules! functions {
    ($state:ident; $($(#[$attribute:meta])* $name:ident($($parameter:tt: $kind:ty),*) $body:block)*) => {$(
        $(#[$attribute])*
        #[unsafe(no_mangle)]
        #[allow(unreachable_code)]
        extern "C" fn $name($($parameter: $kind),*) -> i32 {
            let $state = &mut *STATE.lock().unwrap();
            *$state.calls.entry(stringify!($name)).or_default() += 1;
            $body;
            0
        }
    )*};
}

functions! { state;
    stub_calls(name: *const c_char) {
        // SAFETY: the test passes a C string.
        return *state.calls.get(unsafe { CStr::from_ptr(name) }.to_str().unwrap()).unwrap_or(&0) as i32
    }
    stub_bytes_in_use(gpu: usize) { return state.in_use(gpu) as i32 }
    stub_capture(stream: usize, captured: bool) {
        let stream = state.resolve(stream);
        state.streams.get_mut(&stream).unwrap().captured = captured
    }

    cuInit() {}
    cuDriverGetVersion(version: &mut i32) { *version = if cfg!(cuda_12_0) { 12000 } else { 13000 } }
    cuGetErrorString() {}
    cuDeviceGetCount(count: &mut i32) { *count = GPUS as i32 }
    cuDeviceGet(device: &mut i32, ordinal: i32) { *device = ordinal }
    cuDeviceGetAttribute(value: &mut i32, attribute: i32, device: i32) {
        *value = match attribute {
            75 => 9,
            76 => 0,
            115 => (device as usize != NO_POOLS).into(),
            _ => return INVALID_VALUE,
        }
    }
    cuDeviceTotalMem_v2(bytes: &mut usize) { *bytes = CAPACITY }
    cuDevicePrimaryCtxRetain(context: &mut usize, device: i32) { *context = FIRST_CONTEXT + device as usize }
    cuCtxGetCurrent(context: &mut usize) { *context = CONTEXTS.with_borrow(|stack| *stack.last().unwrap_or(&0)) }
    cuCtxPushCurrent_v2(context: usize) { CONTEXTS.with_borrow_mut(|stack| stack.push(context)) }
    cuCtxPopCurrent_v2() { CONTEXTS.with_borrow_mut(Vec::pop).expect("no context is current") }
    cuCtxSynchronize() {
        let clock = state.all_work();
        join(&mut state.done, &clock)
    }
    #[cfg(not(cuda_12_0))]
    cuCtxRecordEvent(context: usize, event: usize) {
        assert_eq!(context, FIRST_CONTEXT + gpu());
        state.events.get_mut(&event).unwrap().1 = state.all_work()
    }
    cuThreadExchangeStreamCaptureMode(mode: &mut i32) { *mode = CAPTURE_MODE.replace(*mode) }

    cuPointerGetAttribute(ordinal: &mut i32, _: i32, address: usize) {
        let Some((_, allocation)) = state.allocation(address) else { return INVALID_VALUE };
        *ordinal = allocation.gpu as i32
    }
    cuMemPoolCreate(pool: &mut usize) {
        assert_ne!(gpu(), NO_POOLS, "this GPU has no pools");
        *pool = state.handle()
    }
    cuMemPoolSetAttribute() {}
    cuMemPoolTrimTo() { state.beside_captures() }
    cuMemAlloc_v2(address: &mut usize, size: usize) { return state.allocate(address, size, Clock::new()) }
    cuMemAllocFromPoolAsync(address: &mut usize, size: usize, _: usize, stream: usize) {
        let clock = state.queue(stream, &[]).clone();
        return state.allocate(address, size, clock)
    }
    cuMemFree_v2(address: usize) {
        let status = state.status_of(&state.allocations[&address].last_use);
        let freed = std::mem::replace(&mut state.allocation(address).unwrap().1.freed, true);
        assert!(status == 0 && !freed, "memory was freed twice, or while it was in use")
    }
    cuMemFreeAsync(address: usize, stream: usize) {
        assert_ne!(gpu(), NO_POOLS, "this GPU has no pools");
        state.beside_captures();
        state.queue(stream, &[address]);
        state.allocations.get_mut(&address).unwrap().freed = true
    }
    cuMemcpyHtoDAsync_v2(address: usize, source: *const u8, size: usize, stream: usize) {
        state.queue(stream, &[address]);
        // SAFETY: the caller vouches for its memory.
        state.allocation(address).unwrap().1.uploaded = unsafe { std::slice::from_raw_parts(source, size) }.into()
    }
    cuMemcpyDtoHAsync_v2(destination: *mut u8, address: usize, size: usize, stream: usize) {
        state.queue(stream, &[address]);
        let (offset, allocation) = state.allocation(address).unwrap();
        for index in 0..size {
            // SAFETY: the caller vouches for its memory.
            unsafe { *destination.add(index) = *allocation.uploaded.get(offset + index).unwrap_or(&0) };
        }
    }
    cuMemsetD8Async(address: usize, _: u8, _: usize, stream: usize) { state.queue(stream, &[address]) }

    cuModuleLoadData(module: &mut usize) {
        state.beside_captures();
        *module = state.handle();
        state.modules.insert(*module, Clock::new())
    }
    cuModuleUnload(module: usize) {
        let last_use = state.modules.remove(&module).unwrap();
        assert_eq!(state.status_of(&last_use), 0, "running code was unloaded")
    }
    cuModuleGetGlobal_v2(address: &mut usize, bytes: &mut usize) { (*address, *bytes) = (0, 0) }
    cuModuleGetFunction(function: &mut usize, module: usize) { *function = module }
    cuFuncSetAttribute() {}
    cuLaunchKernelEx(configuration: &[usize; 5], function: usize, _: usize, extra: &[usize; 4]) {
        let clock = state.queue(configuration[4], &state.addresses_in(extra)).clone();
        join(state.modules.get_mut(&function).expect("unloaded code was launched"), &clock)
    }

    cuStreamCreate(stream: &mut usize, flags: u32) { *stream = state.new_stream(flags == 0) }
    cuStreamDestroy_v2(stream: usize) { state.streams.get_mut(&stream).unwrap().destroyed = true }
    cuStreamSynchronize(stream: usize) { state.wait(stream) }
    cuStreamQuery(stream: usize) {
        let stream = state.resolve(stream);
        assert!(!state.streams[&stream].captured, "a query ended another library's capture");
        return state.status_of(&state.streams[&stream].clock)
    }
    cuStreamIsCapturing(stream: usize, captured: &mut i32) {
        let stream = state.resolve(stream);
        if stream == FIRST_CONTEXT + gpu() && state.streams.values().any(|other| other.blocking && other.captured) {
            return 906;
        }
        *captured = state.streams[&stream].captured.into()
    }
    cuStreamWaitEvent(stream: usize, event: usize) {
        let clock = state.events[&event].1.clone();
        join(state.queue(stream, &[]), &clock)
    }
    cuEventCreate(event: &mut usize) {
        *event = state.handle();
        state.events.insert(*event, (gpu(), Clock::new()))
    }
    cuEventRecord(event: usize, stream: usize) {
        assert_eq!(state.events[&event].0, gpu(), "the event is another GPU's");
        state.events.get_mut(&event).unwrap().1 = state.queue(stream, &[]).clone()
    }
    cuEventQuery(event: usize) { return state.status_of(&state.events[&event].1) }
    cuEventDestroy_v2(event: usize) { state.events.remove(&event).unwrap() }

    cuGraphCreate(graph: &mut usize) {
        *graph = state.handle();
        state.graphs.insert(*graph, Default::default())
    }
    cuGraphAddKernelNode_v2(node: &mut usize, graph: usize, _: usize, _: usize, kernel: &KernelNode) {
        *node = state.add_node(graph, state.addresses_in(kernel.extra))
    }
    cuGraphAddDependencies(graph: usize) { state.graphs.get_mut(&graph).unwrap().1 -= 1 }
    #[cfg(not(cuda_12_0))]
    cuGraphAddDependencies_v2(graph: usize) { state.graphs.get_mut(&graph).unwrap().1 -= 1 }
    cuGraphInstantiateWithFlags(executable: &mut usize, graph: usize) {
        assert_eq!(state.graphs[&graph].1, 1, "the graph is not one chain");
        *executable = state.handle();
        state.graphs.insert(*executable, state.graphs[&graph].clone())
    }
    cuGraphExecKernelNodeSetParams_v2(executable: usize, node: usize, kernel: &KernelNode) {
        state.update_node(executable, node, state.addresses_in(kernel.extra))
    }
    cuGraphLaunch(executable: usize, stream: usize) {
        state.queue(stream, &Vec::from_iter(state.graphs[&executable].0.values().flatten().copied()))
    }
    cuGraphDestroy(graph: usize) { state.graphs.remove(&graph).unwrap() }
    cuGraphExecDestroy(executable: usize) { state.graphs.remove(&executable).unwrap() }

    nvrtcVersion(major: &mut i32, minor: &mut i32) { (*major, *minor) = (12, 0) }
    nvrtcGetNumSupportedArchs(count: &mut i32) { *count = 1 }
    nvrtcGetSupportedArchs(architecture: &mut i32) { *architecture = 90 }
    nvrtcCreateProgram() {}
    nvrtcDestroyProgram() {}
    nvrtcCompileProgram() {}
    nvrtcGetProgramLogSize() {}
    nvrtcGetProgramLog() {}
    nvrtcGetCUBINSize(_: usize, size: &mut usize) { *size = 1 }
    nvrtcGetCUBIN() {}
    nvrtcGetPTXSize() {}
    nvrtcGetPTX() {}

    cublasCreate_v2() { state.beside_captures() }
    cublasSetMathMode() {}
    cublasSetStream_v2(_: usize, stream: usize) { state.blas_stream = stream }
    cublasSetWorkspace_v2(_: usize, workspace: usize) { state.queue(state.blas_stream, &[workspace]) }
    cublasGemmEx() { state.beside_captures() }
    cublasGemmStridedBatchedEx() { state.beside_captures() }
}
