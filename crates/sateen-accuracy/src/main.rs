//! The sweep of errors and digests. `--help` lists its options.

#[cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]
use sateen_accuracy::command::main;

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")))]
fn main() -> Result<(), &'static str> {
    Err("the sweep's reference is the GNU C library on x86-64 Linux")
}
