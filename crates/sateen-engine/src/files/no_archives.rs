//! Stands in for the archive formats in a build without them.

use sateen_plan::{Error, error};

fn missing(format: &str) -> Error {
    error!(Format, "Sateen was built without its feature `archives`, which {format} needs")
}

pub mod npz {
    use super::super::{Member, Result, Source, Wanted};

    pub fn read(_: &mut dyn Source, _: u64, _: Wanted<'_>) -> Result<Vec<(String, Member)>> {
        Err(super::missing(".npz"))
    }

    pub fn write(_: impl Sized, _: &[(String, Member)], _: bool) -> Result<()> {
        Err(super::missing(".npz"))
    }
}

pub mod safetensors {
    use super::super::{Member, Result, Source, Wanted};

    pub fn read(_: &mut dyn Source, _: u64, _: Wanted<'_>) -> Result<Vec<(String, Member)>> {
        Err(super::missing(".safetensors"))
    }

    pub fn write(_: impl Sized, _: &[(String, Member)]) -> Result<()> {
        Err(super::missing(".safetensors"))
    }
}
