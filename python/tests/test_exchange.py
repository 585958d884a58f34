"""Sharing memory with other libraries, pickles and files."""

import array
import ctypes
import gc
import hashlib
import io
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from checks import same, tensor_in

import sateen as st

DTYPES = [value for value in vars(st).values() if isinstance(value, st.DType)]
NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype not in (st.bfloat16, st.complex32)]


class Producer:
    """Passes DLPack on to an array, and nothing else. With `old`, it knows only the unversioned protocol."""

    def __init__(self, array, old=False):
        self.__dlpack_device__ = array.__dlpack_device__
        self.__dlpack__ = (lambda stream=None: array.__dlpack__(stream=stream)) if old else array.__dlpack__


def flags_of(capsule):
    return ctypes.c_uint64.from_address(tensor_in(capsule) + 24).value


@pytest.mark.parametrize("dtype", NUMPY_DTYPES, ids=str)
@pytest.mark.parametrize(("inward", "outward"), [(st.asarray, np.asarray), (st.from_dlpack, np.from_dlpack)])
def test_numpy_shares_memory_both_ways(dtype, inward, outward):
    for key in [np.s_[...], np.s_[::-1, 1::2], np.s_[1, 2, ...], np.s_[:0]]:
        values = np.arange(12).reshape(3, 4).astype(dtype)[key].T
        x = inward(values)
        back = outward(x)
        same(x, values)
        x[...] = 1
        assert (values == 1).all() and (back == 1).all() and back.dtype == values.dtype and back.shape == values.shape


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_dlpack_carries_every_dtype_on_every_device(device, dtype, old):
    x = st.zeros((2, 3), dtype, device=device)
    y = st.from_dlpack(Producer(x[:, ::-2], old))
    y.fill(1)
    assert (y.dtype, y.device, x.tolist()) == (dtype, device, [[1, 0, 1]] * 2)


def test_read_only_memory_stays_read_only():
    values = np.arange(3)
    values.flags.writeable = False
    for x in (st.asarray(values), st.from_dlpack(values), st.asarray(b"abc"), st.broadcast_to(st.ones(1), (3,))):
        with pytest.raises(ValueError, match="read-only"):
            x[0] = 1
        assert not np.asarray(x).flags.writeable and not np.from_dlpack(x).flags.writeable
        with pytest.raises(BufferError, match="read-only"):
            x.__dlpack__()
        with pytest.raises(TypeError):
            io.BytesIO(b"x").readinto(x)


def test_dlpack_copies_as_asked_and_says_so(device):
    x = st.broadcast_to(st.ones(1, device=device), (2,))
    assert [flags_of(x.__dlpack__(max_version=(1, 1), copy=copy)) for copy in (None, False, True)] == [1, 1, 2]
    st.from_dlpack(Producer(x), copy=True).fill(5)
    same(st.from_dlpack(Producer(x), device="cpu"), [1.0, 1.0])
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 1]
    with pytest.raises(BufferError, match="neither the CPU"):
        x.__dlpack__(dl_device=(7, 0))
    with pytest.raises(ValueError, match="not a stream"):
        x.__dlpack__(max_version=(1, 0), stream=0)


def test_dlpack_gives_no_memory_but_the_kind_asked_for():
    for pinned_or_numbered in ((3, 0), (1, 1)):
        with pytest.raises(BufferError, match="no memory of device"):
            st.ones(2).__dlpack__(dl_device=pinned_or_numbered)


def test_a_negative_stride_that_was_divided_as_unsigned_is_understood():
    class Unsigned:
        def __init__(self, array):
            capsule = array.__dlpack__(max_version=(1, 0))
            strides = ctypes.c_void_p.from_address(tensor_in(capsule) + 64).value
            ctypes.c_int64.from_address(strides).value = array.strides[0] % 2**64 // array.itemsize
            self.__dlpack__, self.__dlpack_device__ = lambda **_: capsule, array.__dlpack_device__

    same(st.from_dlpack(Unsigned(np.arange(4.0)[::-2])), [3.0, 1.0])


def test_a_producer_is_asked_to_copy_what_cannot_be_shared():
    split, misaligned = np.ones(3, "u1,f8")["f1"], np.ones(25, "u1")[1:].view("f8")
    for values in (split, misaligned):
        for copy in (None, True):
            same(st.from_dlpack(values, copy=copy), values)
        same(st.asarray(Producer(values)), values)
        with pytest.raises(BufferError):
            st.from_dlpack(values, copy=False)
        with pytest.raises(ValueError, match="without a copy"):
            st.asarray(Producer(values), copy=False)


def test_numpys_copy_argument_is_obeyed(device):
    x = st.ones(2, device=device)
    assert x.__array__(np.float32).dtype == np.float32
    x.__array__(copy=True).fill(5)
    x.__array__(np.float64, copy=True).fill(5)
    same(x, [1.0, 1.0])
    with pytest.raises(ValueError, match="without a copy"):
        x.__array__(np.float32, copy=False)
    if device == "cpu":
        x.__array__("f8", copy=False).fill(5)
        same(x, [5.0, 5.0])


@pytest.mark.parametrize("inward", [st.asarray, st.from_dlpack])
@pytest.mark.parametrize("outward", [np.asarray, np.from_dlpack, memoryview, lambda x: x.__dlpack__(), lambda x: x])
def test_memory_lives_as_long_as_its_last_view_and_no_longer(inward, outward):
    values = np.arange(1000.0)
    alive, view = weakref.ref(values), outward(inward(values)[10:])
    del values
    gc.collect()
    st.synchronize()
    assert alive() is not None
    del view
    st.synchronize()
    assert alive() is None


def test_buffers_come_in_with_any_alignment_and_byte_order():
    numbers, packed = array.array("h", [1, 2]), np.zeros(3, "i1,f8")
    packed["f1"] = 1.5
    x = st.asarray(numbers)
    x *= 3
    assert numbers.tolist() == [3, 6]
    with pytest.raises(BufferError):
        numbers.append(0)
    same(st.asarray(packed["f1"]), [1.5] * 3)
    same(st.asarray(np.array([1 + 2j], ">c8")), np.array([1 + 2j], np.complex64))
    same(st.asarray((ctypes.c_float * 2)(1, 2)), np.array([1, 2], np.float32))
    with pytest.raises(ValueError, match="without a copy"):
        st.asarray(packed["f1"], copy=False)


def test_a_buffer_of_structures_is_not_read_as_numbers():
    class Either(ctypes.Union):
        _fields_ = [("whole", ctypes.c_int32), ("real", ctypes.c_float)]

    with pytest.raises(TypeError, match="no dtype"):
        st.asarray((Either * 2)())


def test_a_buffer_whose_rows_are_reached_through_pointers_is_copied():
    buffers = pytest.importorskip("_testbuffer")
    rows = buffers.ndarray(list(range(6)), shape=[2, 3], format="i", flags=buffers.ND_PIL)
    assert st.asarray(rows).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_buffers_go_out_only_as_the_consumer_can_read_them():
    x = st.arange(6, dtype=st.int16).reshape(2, 3)
    view = memoryview(x.T)
    assert (view.format, view.shape, view.strides, view.tolist()) == ("h", (3, 2), (2, 6), x.T.tolist())
    assert hashlib.sha256(x).digest() == hashlib.sha256(x.tobytes()).digest()
    for unfit in (x.T, x.astype(st.bfloat16)):
        with pytest.raises(BufferError):
            hashlib.sha256(unfit)
    with pytest.raises(TypeError, match="NumPy has no bfloat16"):
        np.asarray(x.astype(st.bfloat16))
    assert not hasattr(x, "__cuda_array_interface__")


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickles_keep_dtype_shape_device_and_values(device, protocol):
    for dtype in DTYPES:
        x = st.arange(6, device=device).astype(dtype).reshape(2, 3)
        for view in (x, x.T, x[0, 1], x[:0], st.broadcast_to(x, (2, 2, 3))):
            back = pickle.loads(pickle.dumps(view, protocol))
            assert (back.digest(), back.device, back.writable) == (view.digest(), view.device, True)
    assert pickle.loads(pickle.dumps((st.int8, st.Device(device), st.exp), protocol)) == (st.int8, device, st.exp)


def test_pickles_may_travel_out_of_band():
    x, buffers = st.arange(1000.0), []
    small = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(small) < 200
    same(pickle.loads(small, buffers=[bytes(buffer) for buffer in buffers]), x)


def test_what_the_first_release_pickled_loads():
    stored = pickle.loads((Path(__file__).parent / "data/objects_1.pickle").read_bytes())
    assert stored["array"].tolist()[0][:2] == [1.5, 0.0] and stored["array"].digest() == 0x770A94348CCFE201
    assert (stored["bfloat16"].dtype, stored["bfloat16"].tolist()) == (st.bfloat16, 3.0)
    assert (stored["dtype"], stored["device"], stored["function"]) == (st.uint8, st.Device("cpu"), st.exp)
    assert stored["generator"].integers(1 << 32, size=3, dtype=st.uint32).tolist() == [
        3654806341,
        955157873,
        3144359755,
    ]
    assert isinstance(stored["fused"], st.Fused) and stored["fused"](st.zeros(1)).tolist() == [1]
    assert stored["unique"].counts.tolist() == [2] and stored["finfo"] == st.finfo(st.float32)


def test_the_first_pickle_format_loads_and_a_newer_or_cut_one_is_refused():
    text = b"csateen._native\n_unpickle\n(I%d\nVint16\n(I2\ntVcpu\nC%c%btR."
    assert pickle.loads(text % (1, 4, b"\1\0\2\0")).tolist() == [1, 2]
    with pytest.raises(ValueError, match="newer Sateen"):
        pickle.loads(text % (2, 4, b"\1\0\2\0"))
    with pytest.raises(ValueError, match="needs 2 elements"):
        pickle.loads(text % (1, 2, b"\1\0"))


def test_files_agree_with_numpys(device, tmp_path):
    x = st.arange(6, dtype=st.float32, device=device).reshape(2, 3).T
    st.save(tmp_path / "x.npy", x)
    same(x, np.load(tmp_path / "x.npy"))
    np.savez_compressed(tmp_path / "theirs.npz", a=np.asarray(x))
    assert st.load(str(tmp_path / "theirs.npz"), device=device)["a"].device == device
    for name in ("ours.npz", "ours.safetensors"):
        st.save(tmp_path / name, {"x": x, "naïve name": [1, 2]})
        assert {key: value.tolist() for key, value in st.load(tmp_path / name).items()} == {
            "x": x.tolist(),
            "naïve name": [1, 2],
        }
    with pytest.raises(TypeError, match="bfloat16"):
        st.save(tmp_path / "x.npy", x.astype(st.bfloat16))
    same(st.load(tmp_path / "x.npy"), x)


def test_pytorch_shares_memory_both_ways(device):
    torch = pytest.importorskip("torch")
    if device != "cpu" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    tensor = torch.arange(6, dtype=torch.bfloat16, device=device).reshape(2, 3)
    x = st.asarray(tensor.T)
    x += 1
    torch.from_dlpack(x).mul_(2)
    assert x.device == device and x.T.tolist() == tensor.tolist() == [[2, 4, 6], [8, 10, 12]]


def test_pytorch_gets_a_copy_of_an_array_with_negative_strides(device):
    torch = pytest.importorskip("torch")
    if device != "cpu" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    x = st.arange(6, device=device).reshape(2, 3)
    assert torch.from_dlpack(x[::-1, ::-2]).tolist() == [[5, 3], [2, 0]]
    torch.from_dlpack(x[:1][::-1]).fill_(7)
    assert x.tolist() == [[7, 7, 7], [3, 4, 5]]
    with pytest.raises(BufferError, match="negative strides"):
        torch.from_dlpack(x[::-1], copy=False)


def slow_count(device):
    """An array that a long queue of kernels is still bringing to 200."""
    x = st.zeros(1 << 24, st.float32, device=device)
    for _ in range(200):
        x += 1
    return x


def test_pytorchs_streams_are_ordered_with_ours(gpu):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.from_dlpack(slow_count(gpu.new_stream()))
        assert tensor.min().item() == 200
        for _ in range(200):
            tensor += 1
        x = st.from_dlpack(tensor, device=gpu.new_stream())
    assert x.min().item() == 400


@pytest.mark.parametrize("protocol", ["dlpack", "interface"])
def test_cupy_shares_memory_and_orders_streams(gpu, protocol):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        x = slow_count(gpu.new_stream())[::2]
        theirs = cupy.from_dlpack(x) if protocol == "dlpack" else cupy.asarray(Described(x))
        assert theirs.min().item() == 200
        for _ in range(200):
            theirs += 1
        back = st.from_dlpack(theirs) if protocol == "dlpack" else st.asarray(Described(theirs))
        assert back.min().item() == x.min().item() == 400


class Described:
    """Passes the CUDA array interface on to an array, and nothing else."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


def test_the_cuda_array_interface_describes_views(gpu):
    x = st.zeros((2, 3), st.int16, device=gpu)
    described = x.__cuda_array_interface__
    assert described | {"data": None} == dict(version=3, shape=(2, 3), typestr="<i2", data=None, strides=None, stream=1)
    st.asarray(Described(x[:, ::-2])).fill(1)
    assert x.tolist() == [[1, 0, 1]] * 2
    assert not st.asarray(Described(st.broadcast_to(x, (2, 2, 3)))).writable
    for refused in (lambda: memoryview(x), lambda: x.__dlpack__(dl_device=(1, 0), copy=False)):
        with pytest.raises(BufferError):
            refused()
