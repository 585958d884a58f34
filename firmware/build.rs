//! Gives each program its flash and RAM. The linker refuses one that does not fit.

fn main() {
    println!("cargo::rerun-if-changed=memory.x");
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    for (program, flash, ram) in
        [("pendulum", 32, 8), ("by_hand", 64, 16), ("instructions", 256, 256), ("digests", 2048, 64)]
    {
        println!("cargo::rustc-link-arg-bin={program}=--defsym=FLASH_KILOBYTES={flash}");
        println!("cargo::rustc-link-arg-bin={program}=--defsym=RAM_KILOBYTES={ram}");
    }
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
}
