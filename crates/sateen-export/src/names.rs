//! Which names an exported function may have. The name is the only text of the user's that becomes code.

use sateen_plan::{Result, ensure};

const MAX_LENGTH: usize = 48;

/// The keywords of C, C++ and Rust, names that exported code or its headers use, and the functions of C's library that
/// compilers know without a header.
const TAKEN: &str = "abstract alignas alignof and and_eq as asm async auto await become bitand bitor bool box break case \
    catch char class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue \
    crate decltype default delete do double dyn dynamic_cast else enum explicit export extern false final float fn for \
    friend gen goto if impl in inline int let long loop macro match mod move mut mutable namespace new noexcept not \
    not_eq nullptr operator or or_eq override priv private protected pub public ref register reinterpret_cast requires \
    restrict return self Self short signed sizeof static static_assert static_cast struct super switch template this \
    thread_local throw trait true try type typedef typeid typename typeof union unsafe unsigned unsized use using \
    virtual void volatile where while xor xor_eq yield \
    main std core linux unix NULL offsetof \
    abort abs calloc exit free index malloc memcmp memcpy memmove memset printf puts realloc rindex strlen \
    acos acosh asin asinh atan atan2 atanh cbrt ceil conj copysign cos cosh erf erfc exp exp2 expm1 fabs finite floor fma \
    fmax fmin fmod gamma hypot isinf isnan j0 j1 jn lgamma log log10 log1p log2 logb max min nan nextafter norm pow \
    remainder rint round signbit sin sinh sqrt tan tanh tgamma trunc y0 y1 yn";

/// Fails unless `name` can name a function in C, C++ and Rust.
pub fn check_name(name: &str) -> Result<()> {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    ensure!(
        is_word && name.len() <= MAX_LENGTH && !name.contains("__") && !name.ends_with('_'),
        Value,
        "export: the name {name:?} must be a letter and then up to {} letters and digits, with single underscores between",
        MAX_LENGTH - 1
    );
    let is_taken = TAKEN.split(' ').any(|taken| taken == name) || name.ends_with("_t") || name.starts_with("st_");
    ensure!(!is_taken, Value, "export: the name {name:?} means something else in C, C++ or Rust");
    Ok(())
}
