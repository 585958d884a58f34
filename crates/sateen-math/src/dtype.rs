//! The 16 element types as run-time values.

use core::fmt;

/// The family that a dtype belongs to, in the order in which NumPy promotes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// `bool`.
    Bool,
    /// `u8` to `u64`.
    Unsigned,
    /// `i8` to `i64`.
    Signed,
    /// `bf16`, `f16`, `f32` and `f64`.
    Real,
    /// Complex numbers.
    Complex,
}

macro_rules! dtypes {
    ($($variant:ident $name:literal $size:literal $kind:ident $compute:ident,)*) => {
        /// An element type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl DType {
            /// Every dtype.
            pub const ALL: &[DType] = &[$(DType::$variant),*];

            /// The name that NumPy and the Python package use, such as `float32`.
            pub const fn name(self) -> &'static str {
                match self { $(DType::$variant => $name,)* }
            }

            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self { $(DType::$variant => $size,)* }
            }

            /// The family of this dtype.
            pub const fn kind(self) -> Kind {
                match self { $(DType::$variant => Kind::$kind,)* }
            }

            /// The dtype that holds this one's values, exactly, while they are computed with.
            #[doc(hidden)]
            pub const fn compute(self) -> DType {
                match self { $(DType::$variant => DType::$compute,)* }
            }
        }
    };
}

dtypes! {
    Bool "bool" 1 Bool Bool,
    I8 "int8" 1 Signed I32,
    I16 "int16" 2 Signed I32,
    I32 "int32" 4 Signed I32,
    I64 "int64" 8 Signed I64,
    U8 "uint8" 1 Unsigned I32,
    U16 "uint16" 2 Unsigned I32,
    U32 "uint32" 4 Unsigned U32,
    U64 "uint64" 8 Unsigned U64,
    BF16 "bfloat16" 2 Real F32,
    F16 "float16" 2 Real F32,
    F32 "float32" 4 Real F32,
    F64 "float64" 8 Real F64,
    Complex32 "complex32" 4 Complex Complex64,
    Complex64 "complex64" 8 Complex Complex64,
    Complex128 "complex128" 16 Complex Complex128,
}

impl DType {
    /// Whether this is a signed or an unsigned integer.
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// Whether this is a real or a complex floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Real | Kind::Complex)
    }

    /// Whether this is a complex type.
    pub const fn is_complex(self) -> bool {
        matches!(self.kind(), Kind::Complex)
    }

    /// The dtype of each part of a complex number; any other dtype is its own.
    pub const fn real(self) -> DType {
        match self {
            DType::Complex32 => DType::F16,
            DType::Complex64 => DType::F32,
            DType::Complex128 => DType::F64,
            other => other,
        }
    }

    /// The default dtype of a sum or product: integers and `bool` widen to 64 bits.
    pub const fn sum(self) -> DType {
        match self.kind() {
            Kind::Bool | Kind::Signed => DType::I64,
            Kind::Unsigned => DType::U64,
            Kind::Real | Kind::Complex => self,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
