//! A kernel's parameters: their declarations, and their bytes as the driver takes them.

use sateen_math::DType;
use sateen_plan::backend::Arguments;
use smallvec::SmallVec;

use super::alignment_of;
use super::text::{stored_type_of, type_of};

/// Sizes past this many bytes of parameters are compiled in, which leaves the rest of CUDA's 4 KiB to pointers.
const SIZE_BYTES: usize = 1024;

/// A value that changes from launch to launch.
#[derive(Clone, Copy)]
pub enum Argument {
    /// The task's pointer with this number.
    Pointer(usize),
    /// The address of its scratch memory.
    Workspace,
    /// Its scalar with this number.
    Scalar(usize),
}

/// An address: some bytes on from one of the launch's pointers, or from its workspace.
#[derive(Clone, Copy)]
pub struct Place {
    base: Argument,
    offset: isize,
    /// A power of two up to 16 that divides the address.
    pub alignment: usize,
}

impl Place {
    pub(super) fn pointer(number: usize, alignment: usize) -> Place {
        Place { base: Argument::Pointer(number), offset: 0, alignment }
    }

    pub(super) fn workspace(offset: usize) -> Place {
        Place { base: Argument::Workspace, offset: offset as isize, alignment: 16 }
    }

    pub(super) fn aligned_to(self, alignment: usize) -> Place {
        Place { alignment: self.alignment.min(alignment), ..self }
    }

    /// The address `elements` of `dtype` further on.
    pub(super) fn advanced(self, elements: isize, dtype: DType) -> Place {
        let bytes = elements * dtype.size() as isize;
        Place { offset: self.offset + bytes, alignment: self.alignment.min(alignment_of(bytes)), ..self }
    }
}

/// The parameters of one kernel. Each method declares one, and gives the expression for it.
#[derive(Default)]
pub struct Parameters {
    declarations: Vec<(String, String)>,
    bytes: Vec<u8>,
    /// Where in `bytes` each launch puts its own values.
    blanks: Vec<(usize, Argument)>,
    /// Which of the launch's scalars is the kernel's first.
    first_scalar: usize,
}

impl Parameters {
    pub(super) fn with_scalars_from(first_scalar: usize) -> Parameters {
        Parameters { first_scalar, ..Parameters::default() }
    }

    /// The bytes for one launch.
    #[inline]
    pub fn fill(&self, arguments: Arguments<'_>) -> SmallVec<[u8; 512]> {
        let mut bytes = SmallVec::from_slice(&self.bytes);
        for &(at, argument) in &self.blanks {
            let base = match argument {
                Argument::Pointer(number) => arguments.pointers[number],
                Argument::Workspace => arguments.workspace,
                Argument::Scalar(number) => {
                    let (scalar, size) = (arguments.scalars[number], arguments.scalars[number].dtype().size());
                    bytes[at..][..size].copy_from_slice(&scalar.to_bytes()[..size]);
                    continue;
                }
            };
            let address: &mut [u8; 8] = bytes[at..].first_chunk_mut().expect("an address has eight bytes");
            *address = u64::from_le_bytes(*address).wrapping_add(base as u64).to_le_bytes();
        }
        bytes
    }

    /// The values that each launch gives it.
    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = Argument> {
        self.blanks.iter().map(|&(_, argument)| argument)
    }

    pub(super) fn declarations(&self) -> String {
        super::text::list(self.declarations.iter().map(|(kind, name)| format!("{kind} {name}")))
    }

    /// The type and the name of each.
    pub(super) fn fields(&self) -> &[(String, String)] {
        &self.declarations
    }

    /// The bytes of a structure with these fields.
    pub(super) fn row_size(&self) -> usize {
        self.bytes.len().next_multiple_of(8)
    }

    /// A structure of type `kind` that holds only an array, with an element for each of `rows`. Threads read it where it
    /// lies, at any index.
    pub(super) fn table(&mut self, kind: &str, name: &str, rows: &[Parameters]) {
        self.declare(&format!("const __grid_constant__ {kind}"), name, 8, &[], None);
        for row in rows {
            let start = self.bytes.len();
            self.blanks.extend(row.blanks.iter().map(|&(at, argument)| (start + at, argument)));
            self.bytes.extend(&row.bytes);
            self.bytes.resize(start + row.row_size(), 0);
        }
    }

    /// An integer that is never compiled in.
    pub(super) fn word(&mut self, name: &str, value: u32) {
        self.declare("u32", name, 4, &value.to_le_bytes(), None);
    }

    /// A name that is already declared stands for the same value.
    fn declare(&mut self, kind: &str, name: &str, alignment: usize, bytes: &[u8], blank: Option<Argument>) -> String {
        if self.declarations.iter().all(|(_, declared)| declared != name) {
            self.declarations.push((kind.into(), name.into()));
            self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
            self.blanks.extend(blank.map(|argument| (self.bytes.len(), argument)));
            self.bytes.extend(bytes);
        }
        name.into()
    }

    pub(super) fn pointer(&mut self, name: &str, dtype: DType, place: Place) -> String {
        let kind = format!("{}*", stored_type_of(dtype));
        self.declare(&kind, name, 8, &(place.offset as i64).to_le_bytes(), Some(place.base))
    }

    pub(super) fn scalar(&mut self, number: usize, dtype: DType) -> String {
        let (name, zeros) = (format!("scalar{number}"), &[0; 16][..dtype.size()]);
        self.declare(
            type_of(dtype),
            &name,
            dtype.real().size(),
            zeros,
            Some(Argument::Scalar(self.first_scalar + number)),
        )
    }

    /// An integer of `dtype`.
    pub(super) fn size(&mut self, name: &str, dtype: DType, value: i64) -> String {
        if self.bytes.len() > SIZE_BYTES {
            return format!("{}({value}ll)", type_of(dtype));
        }
        self.declare(type_of(dtype), name, dtype.size(), &value.to_le_bytes()[..dtype.size()], None)
    }

    /// A `Divisor` for dividends of the signed `dtype`.
    pub(super) fn divisor(&mut self, name: &str, dtype: DType, extent: usize) -> String {
        let (bits, shift) = (8 * dtype.size(), extent.next_power_of_two().ilog2());
        let (extent, power) = (extent as u128, 1u128 << shift);
        let fields = [extent, ((power - extent) << bits) / extent + 1, shift.into()];
        self.record(&format!("Divisor<i{bits}, u{bits}>"), name, dtype, fields)
    }

    /// The divisor that takes the fewest instructions. Products keep to [`Parameters::divisor`]: a `ShortDivisor` changes
    /// how their registers are allocated, which costs a large `f32` product 4%.
    pub(super) fn quickest_divisor(&mut self, name: &str, dtype: DType, extent: usize) -> String {
        if dtype != DType::I32 {
            return self.divisor(name, dtype, extent);
        }
        let (extent, shift) = (extent as u128, extent.next_power_of_two().ilog2() + 31);
        let fields = [extent.wrapping_neg(), (1u128 << shift).div_ceil(extent), shift.into()];
        self.record("ShortDivisor", name, dtype, fields)
    }

    /// A struct whose `fields` all have the size of `dtype`.
    fn record(&mut self, kind: &str, name: &str, dtype: DType, fields: [u128; 3]) -> String {
        let bytes: Vec<u8> =
            fields.iter().flat_map(|field| field.to_le_bytes().into_iter().take(dtype.size())).collect();
        self.declare(kind, name, dtype.size(), &bytes, None)
    }
}
