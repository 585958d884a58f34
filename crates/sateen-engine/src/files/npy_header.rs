//! The Python dictionary at the head of a `.npy` file, read in one pass with no recursion.

use sateen_plan::shape::MAX_RANK;
use sateen_plan::{Error, Result, ensure, error};

pub struct Header {
    pub descr: String,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
}

/// The text that is still to be read.
struct Parser<'t>(&'t str);

impl Header {
    pub fn parse(text: &str) -> Result<Header> {
        let (mut parser, mut descr, mut fortran_order, mut shape) = (Parser(text), None, None, None);
        parser.list("{", "}", |parser| {
            let key = parser.string()?;
            parser.expect(":")?;
            match key {
                "descr" if parser.take("[") => return Err(error!(DType, "structured dtypes are not supported")),
                "descr" => descr = Some(parser.string()?.to_owned()),
                "fortran_order" => fortran_order = Some(parser.truth()?),
                "shape" => shape = Some(parser.shape()?),
                _ => return Err(error!(Format, "the header has the unknown key {key:?}")),
            }
            Ok(())
        })?;
        if !parser.0.trim_start().is_empty() {
            return Err(parser.unexpected("its end"));
        }
        let missing = |key: &str| error!(Format, "the header has no {key:?}");
        Ok(Header {
            descr: descr.ok_or_else(|| missing("descr"))?,
            fortran_order: fortran_order.ok_or_else(|| missing("fortran_order"))?,
            shape: shape.ok_or_else(|| missing("shape"))?,
        })
    }
}

impl<'t> Parser<'t> {
    /// Passes `token` if it comes next.
    fn take(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(self.unexpected(&format!("{token:?}"))) }
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let found: String = self.0.trim().chars().take(24).collect();
        error!(Format, "the header has {found:?} where {wanted} should be")
    }

    /// Items between brackets, with a comma after each but perhaps the last.
    fn list(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        while !self.take(close) {
            item(self)?;
            if !self.take(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn string(&mut self) -> Result<&'t str> {
        // Python 2 marks text with a `u`.
        self.take("u");
        let quote = ["'", "\""].into_iter().find(|quote| self.take(quote));
        let (string, rest) =
            quote.and_then(|quote| self.0.split_once(quote)).ok_or_else(|| self.unexpected("a string"))?;
        self.0 = rest;
        Ok(string)
    }

    fn truth(&mut self) -> Result<bool> {
        if self.take("True") { Ok(true) } else { self.expect("False").map(|()| false) }
    }

    fn shape(&mut self) -> Result<Vec<usize>> {
        let mut shape = Vec::new();
        self.list("(", ")", |parser| {
            ensure!(shape.len() < MAX_RANK, Format, "the header's rank is over the limit of {MAX_RANK}");
            let (digits, rest) = parser.0.split_at(parser.0.bytes().take_while(u8::is_ascii_digit).count());
            shape.push(digits.parse().map_err(|_| parser.unexpected("an extent"))?);
            // Python 2 marks a long integer with an `L`.
            parser.0 = rest.strip_prefix('L').unwrap_or(rest);
            Ok(())
        })?;
        Ok(shape)
    }
}
