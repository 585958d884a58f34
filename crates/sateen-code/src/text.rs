//! Lines of source code.

/// Source code that indents itself by its braces.
#[derive(Default)]
pub struct Text {
    text: String,
    depth: usize,
}

impl Text {
    /// Adds a line.
    pub fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("    ", if line.is_empty() { 0 } else { self.depth }).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
    }

    /// Adds another text's lines at this one's depth.
    pub fn append(&mut self, other: &Text) {
        other.text.lines().for_each(|line| self.line(line.trim_start()));
    }

    /// All the lines.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// Adds a formatted line to a [`Text`].
#[macro_export]
macro_rules! put {
    ($text:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $text.line(line)
    }};
}
