//! Sets `cortex_m_fpu` on the Cortex-M targets that have a fused multiply-add, which no stable `cfg` tells apart.

fn main() {
    let target = std::env::var("TARGET").expect("cargo names the target");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(cortex_m_fpu)");
    if (target.starts_with("thumbv7em") || target.starts_with("thumbv8m")) && target.ends_with("eabihf") {
        println!("cargo::rustc-cfg=cortex_m_fpu");
    }
}
