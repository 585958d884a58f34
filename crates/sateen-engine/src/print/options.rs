//! How arrays are laid out as text.

/// NumPy's options for printing.
#[derive(Clone, Copy)]
pub struct Options {
    /// The most digits after the point.
    pub precision: usize,
    /// Whether small numbers are rounded rather than written with an exponent.
    pub suppress: bool,
    /// An array with more elements than this has its long axes elided.
    pub threshold: usize,
    /// The elements that are shown at each end of an elided axis, at least 1.
    pub edge: usize,
    /// The width of a line.
    pub width: usize,
}

impl Options {
    /// NumPy's defaults.
    pub const DEFAULT: Options = Options { precision: 8, suppress: false, threshold: 1000, edge: 3, width: 75 };
}
