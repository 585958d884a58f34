//! Runs the manual's Rust examples as doctests. It is a crate of its own because the pages lie outside every published
//! package. `python/tests/test_manual.py` checks the other snippets, and that no page with Rust in it is missing here.

#![cfg(doctest)]

#[doc = include_str!("../../../README.md")]
struct Readme;
#[doc = include_str!("../../sateen-fixed/README.md")]
struct FixedReadme;
#[doc = include_str!("../../../docs/fft.md")]
struct Fft;
#[doc = include_str!("../../../docs/export.md")]
struct Export;
#[doc = include_str!("../../../docs/files.md")]
struct Files;
#[doc = include_str!("../../../docs/from-ndarray.md")]
struct FromNdarray;
#[doc = include_str!("../../../docs/guide.md")]
struct Guide;
#[doc = include_str!("../../../docs/linalg.md")]
struct Linalg;
#[doc = include_str!("../../../docs/loops.md")]
struct Loops;
#[doc = include_str!("../../../docs/microcontrollers.md")]
struct Microcontrollers;
#[doc = include_str!("../../../docs/training.md")]
struct Training;
#[doc = include_str!("../../../CONTRIBUTING.md")]
struct Contributing;
