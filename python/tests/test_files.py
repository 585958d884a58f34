"""Archives with more than numbers in them, and the errors of the file system."""

import errno
import io
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from checks import same
from scipy import sparse

import sateen as st

TEXT = {
    "label": np.array("größe \U0001f600\u0100"),
    "raw": np.array(b"c\0sr"),
    "nothing": np.array(""),
    "swapped": np.array(["ab", "c"], ">U5"),
    "columns": np.asfortranarray([["a", "bc", ""], ["d", "e", "f"]]),
}


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_text_loads_as_strings_and_is_saved_as_numpy_reads_it(tmp_path, savez):
    savez(tmp_path / "a.npz", x=np.arange(3), **TEXT)
    loaded = st.load(tmp_path / "a.npz")
    st.save(tmp_path / "b.npz", loaded)
    same(loaded["x"], np.arange(3))
    with np.load(tmp_path / "b.npz") as again:
        for name, text in TEXT.items():
            assert loaded[name] == again[name].tolist() == text.tolist()


def test_a_sparse_matrix_survives_loading_and_saving(tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(np.eye(3)))
    parts = st.load(tmp_path / "a.npz")
    parts["data"] *= 2
    st.save(tmp_path / "a.npz", parts)
    assert np.array_equal(sparse.load_npz(tmp_path / "a.npz").toarray(), 2 * np.eye(3))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("a.npz", b"ends\0", "NUL"),
        ("a.npz", ["a", 1], "all str"),
        ("a.npz", [["a"], ["b", "c"]], "shape"),
        ("a.safetensors", "a", "no text"),
    ],
)
def test_text_that_a_file_would_not_keep_is_refused(tmp_path, name, value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        st.save(tmp_path / name, {"x": value})
    assert not os.listdir(tmp_path)


def test_a_file_that_is_no_array_loads_as_bytes_only_beside_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", x=1)
    for name in ("a.npz", "other.zip"):
        with zipfile.ZipFile(tmp_path / name, "a") as archive:
            archive.writestr("notes.txt", b"hello\0")
            archive.writestr("__MACOSX/._x.npy", b"\0\5\x16\7")
            archive.mkdir("folder")
    loaded = st.load(tmp_path / "a.npz")
    assert (list(loaded), loaded["notes.txt"]) == (["x", "notes.txt"], b"hello\0")
    with pytest.raises(ValueError, match=r"notes\.txt"):
        st.load(tmp_path / "other.zip")


def test_an_archive_that_numpy_wrote_to_a_stream_loads(tmp_path):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    np.savez_compressed(pipe := Pipe(), x=np.arange(3), y=np.zeros(0))
    (tmp_path / "a.npz").write_bytes(pipe.getvalue())
    same(st.load(tmp_path / "a.npz")["x"], np.arange(3))


def test_chosen_members_load_whatever_the_others_hold(tmp_path):
    np.savez(tmp_path / "a.npz", x=1, when=np.datetime64("2020"), config=np.array({}))
    assert list(st.load(tmp_path / "a.npz", names=["x"])) == ["x"]
    with pytest.raises(TypeError, match="times"):
        st.load(tmp_path / "a.npz")


def test_an_error_of_the_file_system_has_its_number_and_the_files_name(tmp_path):
    for call, path, kind, number in [
        (st.load, tmp_path / "missing.npy", FileNotFoundError, errno.ENOENT),
        (lambda path: st.save(path, 1), tmp_path / "missing" / "x.npy", FileNotFoundError, errno.ENOENT),
        (lambda path: st.save(path, 1), tmp_path, IsADirectoryError, errno.EISDIR),
    ]:
        with pytest.raises(kind) as raised:
            call(path)
        assert (raised.value.errno, raised.value.filename) == (number, str(path))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/stderr and /proc")
@pytest.mark.parametrize("path", ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"])
def test_saving_to_standard_error_leaves_the_log_that_it_goes_to(tmp_path, path):
    with open(tmp_path / "log", "w") as log:
        print("earlier", file=log, flush=True)
        subprocess.run([sys.executable, "-c", f"import sateen; sateen.save({path!r}, 1)"], stderr=log, check=False)
    text = (tmp_path / "log").read_text()
    assert text.startswith("earlier") and "open stream" in text
