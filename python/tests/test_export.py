"""Exported C and Rust give the host's bits.

SATEEN_EXPORTS sets the number of random programs, and SATEEN_SEED the first.
"""

import ctypes
import functools
import os
import pickle
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from random_programs import ELEMENTWISE, Program, values

import sateen as st

FIRST = int(os.environ.get("SATEEN_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("SATEEN_EXPORTS", "6")))
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wdouble-promotion", "-Werror"]
FAST = "-O3 -march=native -ffp-contract=fast"
COMPILERS = [
    "gcc -std=c99 -O0",
    f"gcc -std=gnu99 {FAST}",
    f"g++ -std=c++11 -xc++ {FAST} -DSATEEN_SOFTWARE_FMA",
    "clang -std=c99 -O0 -march=native -fsanitize=undefined -fsanitize-trap=undefined",
    f"clang++ -std=c++17 -xc++ {FAST}",
]


def tool(name):
    """The program's path. With SATEEN_REQUIRE_COMPILERS=1 a missing one is a failure."""
    if not shutil.which(name) and os.environ.get("SATEEN_REQUIRE_COMPILERS") != "1":
        pytest.skip(f"{name} is not installed")
    return name


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[:3000]


def library(folder, headers, compiler="gcc -std=c99 -O1"):
    """Compile headers, by name, in one file. It has `check_NAME()`, and `call_NAME(pointers)` with scratch first."""
    text = '#ifdef __cplusplus\n#define API extern "C"\n#define AS(type) (type)\n'
    text += "#else\n#define API\n#define AS(type)\n#endif\n"
    for name, header in headers.items():
        (folder / f"{name}.h").write_text(header)
        types = re.findall(r"([\w ]+\*)\w+", re.search(rf"void {name}_with\((.*)\)", header)[1])
        pointers = ", ".join(f"AS({kind}) p[{number}]" for number, kind in enumerate(types))
        text += f'#include "{name}.h"\nAPI int check_{name}(void) {{ return {name}_check(); }}\n'
        text += f"API void call_{name}(void **p) {{ {name}_with({pointers}); }}\n"
    (folder / "all.c").write_text(text)
    program, *flags = compiler.split()
    run(tool(program), *flags, *STRICT, "-shared", "-fPIC", "all.c", "-o", "all.so", cwd=folder)
    return ctypes.CDLL(str(folder / "all.so"))


def memory_of(x):
    """The bytes of an array or a generator, with every NaN alike."""
    if isinstance(x, st.random.Generator):
        return np.frombuffer(x._rng.to_bytes()[8:], np.uint8).copy()
    if st.isdtype(x.dtype, "complex floating"):
        x = st.stack([x.real, x.imag], axis=-1)
    if x.dtype == st.bfloat16:
        return (memory_of(x.astype(st.float32)).view(np.uint32) >> 16).astype(np.uint16).view(np.uint8)
    host = np.array(x, order="C").ravel()
    return (np.where(np.isnan(host), np.nan, host) if host.dtype.kind == "f" else host).view(np.uint8)


def without_payloads(memory, like):
    if not isinstance(like, st.Array) or not st.isdtype(like.dtype, ("real floating", "complex floating")):
        return memory
    if like.dtype == st.bfloat16:
        return np.where(memory.view(np.uint16) & 0x7FFF > 0x7F80, 0x7FC0, memory.view(np.uint16)).view(np.uint8)
    return memory_of(st.asarray(memory.view(f"f{st.finfo(like.dtype).bits // 8}")))


def agrees(compiled, name, header, f, arguments):
    """Assert that the compiled function leaves its arguments and results as `f` does, and keeps within its scratch."""
    given, size = [memory_of(argument) for argument in arguments], scratch_of(header)[0]
    expected = [*arguments, *f(*arguments)]
    given += [np.full_like(memory_of(result), 0xA5) for result in expected[len(given) :]]
    scratch = np.full(size + 64, 0xA5, np.uint8)
    pointers = [memory.ctypes.data for memory in (scratch, *given)]
    getattr(compiled, f"call_{name}")((ctypes.c_void_p * len(pointers))(*pointers))
    for number, (memory, array) in enumerate(zip(given, expected, strict=True)):
        np.testing.assert_array_equal(without_payloads(memory, array), memory_of(array), f"{name}: pointer {number}")
    assert np.all(scratch[size:] == 0xA5)


def scratch_of(text):
    """The bytes of the arena, and the most that are live."""
    return tuple(map(int, re.search(r"needs (\d+) bytes of scratch memory, of which at most (\d+)", text).groups()))


@functools.cache
def exported(seed, language="c"):
    program = Program(seed)
    return program, st.export(program, *program.arguments(0), name=f"p{seed}", language=language)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_random_programs_have_the_hosts_bits_in_c(compiler, tmp_path):
    compiled = library(tmp_path, {f"p{seed}": exported(seed)[1] for seed in SEEDS}, compiler)
    for seed in SEEDS:
        program, header = exported(seed)
        assert getattr(compiled, f"check_p{seed}")() == 1, seed
        for inputs in range(1, 4):
            agrees(compiled, f"p{seed}", header, program, program.arguments(inputs))


@pytest.mark.parametrize("dtype", [st.float32, st.float64, st.complex64, st.int64], ids=str)
def test_every_formula_has_the_hosts_bits_with_fma_in_software(dtype, tmp_path):
    def takes(name):
        try:
            return getattr(st, name)(*[st.ones(1, dtype=dtype)] * ELEMENTWISE[name]).dtype in (dtype, st.bool)
        except TypeError:
            return False

    def f(*operands):
        return [getattr(st, name)(*operands[: ELEMENTWISE[name]]) for name in ELEMENTWISE if takes(name)]

    arguments = [values(np.random.default_rng(seed), (2000,), dtype) for seed in range(3)]
    header = st.export(f, *[st.zeros_like(argument) for argument in arguments], name="f")
    agrees(library(tmp_path, {"f": header}, "gcc -std=c99 -O0 -DSATEEN_SOFTWARE_FMA"), "f", header, f, arguments)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_software_fma_rounds_once_where_terms_cancel_or_underflow(dtype, tmp_path):
    rng, reach, count = np.random.default_rng(0), np.finfo(dtype).maxexp * 0.6, 20_000
    a, b = (
        rng.integers(1, 2 ** rng.integers(1, 54, count)) * 2.0 ** rng.integers(-reach, reach - 53, count) for _ in "ab"
    )
    with np.errstate(all="ignore"):
        c = (
            -a
            * b
            * rng.choice([1, -1], count)
            * 2.0 ** rng.choice([0, 0, 0, 1, -1, 24, -24, 53, -53, 110, -110], count)
        )
        arguments = [st.asarray(operand.astype(dtype)) for operand in (a, b, c)]

    def f(a, b, c):
        return st.fma(a, b, c), st.sqrt(c)

    header = st.export(f, *[st.zeros_like(argument) for argument in arguments], name="f")
    agrees(library(tmp_path, {"f": header}, "gcc -std=c99 -O1 -DSATEEN_SOFTWARE_FMA"), "f", header, f, arguments)


def spectra(x):
    """Fourier transforms that have every kind of step between them, and one with three passes."""
    half, long = st.fft.rfft(x, 74), st.fft.ifft(x[0], 300_000)
    return [half, st.fft.irfft(half.T[::2], 15, 0), st.fft.irfft(half, 24), st.fft.rfft(x, 9), long[::30_001] * 2]


def test_fourier_transforms_have_the_hosts_bits_in_c(tmp_path):
    x = st.random.default_rng(0).standard_normal((2, 80), dtype=st.float32)
    header = st.export(spectra, st.zeros_like(x), name="f")
    agrees(library(tmp_path, {"f": header}, "gcc -std=c99 -O0"), "f", header, spectra, [x])


def test_random_programs_have_the_hosts_bits_in_rust(tmp_path):
    root = Path(__file__).parents[2]
    (tmp_path / "Cargo.toml").write_text(
        '[package]\nname = "exported"\nedition = "2024"\n[[bin]]\nname = "exported"\npath = "main.rs"\n'
        f"[dependencies]\nsateen-fixed = {{ path = '{root / 'crates/sateen-fixed'}' }}\n[profile.dev]\ndebug = false\n"
    )
    shutil.copy(root / "Cargo.lock", tmp_path)
    for seed in SEEDS:
        (tmp_path / f"p{seed}.rs").write_text(exported(seed, "rust")[1])
    modules, checks = "".join(f"mod p{s};\n" for s in SEEDS), "".join(f"assert!(p{s}::p{s}_check());\n" for s in SEEDS)
    (tmp_path / "main.rs").write_text(f"#![deny(warnings)]\n{modules}fn main() {{\n{checks}}}\n")
    run(tool("cargo"), "run", "--quiet", "--target-dir", root / "target/exported", cwd=tmp_path)


@pytest.mark.parametrize("flags", ["-O3", "-O3 --use_fast_math"])
def test_random_programs_have_the_hosts_bits_in_a_cuda_kernel(flags, gpu, tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    (tmp_path / "all.cu").write_text(
        "".join(exported(seed)[1] for seed in SEEDS)
        + f"__global__ void kernel(int *good) {{ *good = {' + '.join(f'p{seed}_check()' for seed in SEEDS)}; }}\n"
        + "int main() { int *there, good = 0; cudaMalloc(&there, 4); kernel<<<1, 1>>>(there);\n"
        + f"cudaMemcpy(&good, there, 4, cudaMemcpyDeviceToHost); return good != {len(SEEDS)}; }}\n"
    )
    run("nvcc", "-arch=native", "-Werror=all-warnings", *flags.split(), "all.cu", "-o", "all", cwd=tmp_path)
    run(tmp_path / "all")


def test_a_header_compiles_without_warnings_in_a_kernel_for_nvrtc():
    paths = sorted(Path(os.environ.get("SATEEN_CUDA_LIBRARIES", "")).glob("libnvrtc.so*"))
    if not paths:
        pytest.skip("SATEEN_CUDA_LIBRARIES has no NVRTC")
    nvrtc, program, log = ctypes.CDLL(str(paths[0])), ctypes.c_void_p(), ctypes.create_string_buffer(1 << 20)
    header = st.export(lambda x: st.sort(st.lgamma(x)).astype(st.float16), st.asarray([np.nan, np.inf, 3]), name="f")
    source = header + "__global__ void kernel(int *good) { *good = f_check(); }"
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"f.cu", 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=compute_75"))
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (status, log.value) == (0, b"")


def test_the_arena_is_little_more_than_what_is_live():
    for seed in range(FIRST, FIRST + 25):
        program = Program(seed, length=60)
        arena, live = scratch_of(st.export(program, *program.arguments(0), name="f"))
        assert 0 < live <= arena <= 1.25 * live, seed


def test_a_long_loop_takes_no_more_text_or_memory_than_a_short_one():
    def simulation(length):
        def f(x, rng):
            return st.scan(lambda x, _: (st.sin(x) + rng.normal(size=4), None), x, length=length)[0]

        return st.export(f, st.ones(4), st.random.default_rng(0), name="f")

    short, long = simulation(10), simulation(100_000)
    assert scratch_of(short) == scratch_of(long) and short.count("\n") == long.count("\n")


def layer(x, state):
    state["count"] += 1
    return {"y": st.tanh(x @ st.asarray([[1.0, 2.0], [3.0, 4.0]], dtype=st.float32, device=x.device))}


def test_the_signature_follows_the_nests_and_the_examples_stay(device):
    state = {"count": st.zeros(1, dtype=st.int32, device=device)}
    header = st.export(layer, st.ones(2, dtype=st.float32, device=device), state, name="layer")
    assert "void layer(const float *x0, int32_t *x1, float *result0)" in header
    assert state["count"].item() == 0


def test_one_header_serves_two_files_and_its_check_notices_other_bits(tmp_path):
    header = st.export(lambda x: 3 * x, np.float32(1.25), name="triple")
    (tmp_path / "one.c").write_text(
        '#include "triple.h"\nfloat nine(void) { float x = 3, y; triple(&x, &y); return y; }\n'
    )
    (tmp_path / "two.c").write_text(
        '#include "triple.h"\n#include "triple.h"\nfloat nine(void);\n'
        "int main(void) { return nine() != 9 ? 2 : !triple_check() + TRIPLE_SCRATCH_BYTES; }\n"
    )
    for text, status in ((header, 0), (header.replace("3.75f", "3.7500002f"), 1)):
        (tmp_path / "triple.h").write_text(text)
        run(tool("gcc"), "-std=c99", *STRICT, "one.c", "two.c", "-o", "both", cwd=tmp_path)
        assert subprocess.run(tmp_path / "both").returncode == status


def test_small_solves_and_factors_have_the_hosts_bits_and_give_nan_where_it_would_raise(tmp_path):
    def f(a, b):
        return [st.linalg.solve(a, b), st.linalg.cholesky(a @ a.T), st.linalg.det(a), *st.linalg.eigh(a[:3, :3])]

    arguments = [st.random.default_rng(0).normal(size=shape) for shape in ((4, 4), (4, 2))]
    header = st.export(f, st.eye(4), st.ones((4, 2)), name="f")
    singular = st.export(st.linalg.inv, st.zeros((2, 2)), name="g")
    compiled = library(tmp_path, {"f": header, "g": singular})
    agrees(compiled, "f", header, f, arguments)
    assert compiled.check_g() == 1
    agrees(compiled, "g", singular, lambda a: [a + st.nan], [st.ones((2, 2))])


@pytest.mark.parametrize("compiler", ["gcc -ffast-math", "clang -Ofast", "gcc -funsafe-math-optimizations"])
def test_the_header_refuses_fast_math(compiler, tmp_path):
    with pytest.raises(AssertionError, match="keeps its bits only without -ffast-math"):
        library(tmp_path, {"f": st.export(st.exp, 1.0, name="f")}, compiler)


@pytest.mark.parametrize(
    "name", ["", "1st", "a b", "f(){}", "f*/", "é", "int", "fn", "main", "_f", "a__b", "sin", "f" * 99]
)
def test_a_name_must_suit_every_language(name):
    with pytest.raises(ValueError, match="export: the name"):
        st.export(st.exp, 1.0, name=name)


CAPTURED = st.random.default_rng(0)
REFUSED = {
    "has no values to branch": lambda x, rng: x if x[0] > 0 else -x,
    "no values": lambda x, rng: x[x > 0],
    "mode `clip` or `wrap`": lambda x, rng: x[x.astype(st.int64)],
    "generator that it captures": lambda x, rng: x + CAPTURED.normal(size=3),
    "no state to save": lambda x, rng: x + pickle.loads(pickle.dumps(rng)).normal(size=3),
    "cannot write to an array that it captures": lambda x, rng, kept=st.ones(3): kept.__iadd__(x),  # noqa: B008
    "export: expm of shape": lambda x, rng: st.linalg.expm(x[:, None] * x),
    "result 0 has no elements": lambda x, rng: x[:0],
    "over the limit": lambda x, rng: st.zeros((2**20, 2**20)) + x[0],
    "bytes of scratch memory": lambda x, rng: st.sort(st.arange(2**34) * x[0])[0],
    "within a traced function": lambda x, rng: st.export(st.exp, x, name="g"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_exported_is_refused_by_name(cause):
    before = pickle.dumps(CAPTURED)
    with pytest.raises(ValueError, match=cause):
        st.export(REFUSED[cause], st.ones(3), st.random.default_rng(1), name="f")
    assert pickle.dumps(CAPTURED) == before


def test_a_wrong_call_names_its_cause():
    with pytest.raises(ValueError, match='the language is "c" or "rust"'):
        st.export(st.exp, 1.0, name="f", language="go")
    with pytest.raises(ValueError, match="returns no array"):
        st.export(lambda x: None, 1.0, name="f")
    with pytest.raises(ZeroDivisionError):
        st.export(lambda x: 1 / 0, 1.0, name="f")
