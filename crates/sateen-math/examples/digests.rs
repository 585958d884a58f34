//! Prints the file of digests: `cargo run -p sateen-math --example digests > crates/sateen-math/digests.txt`.

fn main() {
    for case in sateen_math::digests::Case::all() {
        println!("{:016x} {case}", case.digest());
    }
}
