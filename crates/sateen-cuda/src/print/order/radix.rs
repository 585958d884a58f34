//! Lays out the memory of `radix.cu`, and launches its count and its passes.

use sateen_math::DType;
use sateen_plan::Result;

use super::{PREFIX, counter, stretches};
use crate::print::call::Call;
use crate::print::text::type_of;
use crate::print::{Place, Program};

/// The most bits of a digit: a pass has a thread for each value.
const DIGIT_BITS: usize = 8;
/// The threads of a block of a pass.
const THREADS: usize = 1 << DIGIT_BITS;

/// A stable sort of each row by the lowest `bits` of its keys' ranks.
pub struct Radix {
    /// The `Order` of the keys, and the unsigned integer that they are stored as.
    pub order: String,
    pub key: DType,
    pub bits: usize,
    pub rows: usize,
    pub length: usize,
    /// The elements of each row of the results.
    pub keep: usize,
}

/// Where the keys of a sort come from and go to, or the payloads that move with them.
#[derive(Clone, Copy)]
pub struct Route {
    pub dtype: DType,
    /// Without one, each payload is its key's position, and keys are made as they are first read.
    pub source: Option<Place>,
    /// The result's dtype and place, if it is wanted.
    pub result: Option<(DType, Place)>,
}

impl Radix {
    /// Launches the sort. `read` adds the argument that gives the key with a number.
    pub fn print(
        &self,
        program: &mut Program,
        read: impl FnOnce(Call) -> Call,
        keys: Route,
        payloads: Option<Route>,
    ) -> Result<()> {
        let &Radix { key, rows, length, keep, .. } = self;
        let (passes, count) = (self.bits.div_ceil(DIGIT_BITS), counter(length));
        let bits = self.bits.div_ceil(passes);
        // Each thread's keys, and the blocks that share a multiprocessor. A tile takes at most 36 KiB of shared memory.
        let (items, resident) = match payloads {
            // Short tiles spread a small sort over more multiprocessors.
            _ if rows * length <= 1 << 19 => (8, 3),
            Some(payloads) => ((144 / (key.size() + payloads.dtype.size())).min(16), 3),
            None if key.size() <= 4 => (24, 3),
            None => (12, 4),
        };
        let tiles = length.div_ceil(THREADS * items);

        let totals = program.reserve_zeroed(((rows * passes) << bits) * count.size());
        let varying = program.reserve_zeroed(rows * 4);
        let tickets = program.reserve_zeroed(passes * rows * 4);
        let posts = program.reserve_zeroed(((passes * rows * tiles) << bits) * count.size());
        let made = keys.source.is_none().then(|| program.reserve(rows * length * key.size()));
        let keys = Route { source: keys.source.or(made), ..keys };
        let key_buffers = self.buffers(program, keys, passes);
        let payload_buffers = payloads.map_or([None; 2], |payloads| self.buffers(program, payloads, passes));
        program.include(PREFIX);
        program.include(include_str!("../../cu/order/radix.cu"));
        program.strategies.push(format!("radix sort: up to {passes} passes over tiles of {}", THREADS * items));

        let radix = || {
            let kind = format!("Radix<{}, {}, {bits}, {passes}>", self.order, type_of(count));
            let call = Call::default().begin(kind).pointer("totals", count, totals);
            call.pointer("varying", DType::U32, varying).size("length", length).end()
        };
        let (stretch, stretches) = stretches(rows, length, 2048, 512);
        let call = read(radix()).pointer("copy", key, made).size("stretch", stretch).divisor("stretches", stretches);
        call.launch(program, ".count<512>", [rows * stretches, 512])?;

        let sweep = format!(".sweep<{THREADS}, {items}, {}>", payloads.is_some());
        let payloads = payloads.unwrap_or(Route { dtype: count, source: None, result: None });
        for pass in 0..passes {
            payloads
                .add_to(keys.add_to(radix(), "keys", key_buffers), "payloads", payload_buffers)
                .pointer("tickets", DType::U32, tickets.advanced((pass * rows) as isize, DType::U32))
                .pointer("posts", count, posts.advanced(((pass * rows * tiles) << bits) as isize, count))
                .integer("pass", DType::I32, pass as i64)
                .size("keep", keep)
                .divisor("tiles", tiles)
                .resident(resident)
                .launch(program, &sweep, [rows * tiles, THREADS])?;
        }
        Ok(())
    }

    /// The buffers that the passes before the last write. A result that is like them serves as the first.
    fn buffers(&self, program: &mut Program, route: Route, passes: usize) -> [Option<Place>; 2] {
        let mut buffer = |needed: bool| needed.then(|| program.reserve(self.rows * self.length * route.dtype.size()));
        let result = route.result.filter(|&(dtype, _)| dtype == route.dtype && self.keep == self.length);
        [result.map(|(_, place)| place).or_else(|| buffer(passes > 2)), buffer(passes > 1)]
    }
}

impl Route {
    fn add_to(self, call: Call, name: &str, buffers: [Option<Place>; 2]) -> Call {
        let result = self.result.map_or(self.dtype, |(dtype, _)| dtype);
        call.begin(format!("Route<{}, {}>", type_of(self.dtype), type_of(result)))
            .pointer(name, self.dtype, self.source)
            .pointer(&format!("{name}_even"), self.dtype, buffers[0])
            .pointer(&format!("{name}_odd"), self.dtype, buffers[1])
            .pointer(&format!("{name}_sorted"), result, self.result.map(|(_, place)| place))
            .end()
    }
}
