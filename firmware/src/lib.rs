//! What the programs share.

#![no_std]

pub mod board;
