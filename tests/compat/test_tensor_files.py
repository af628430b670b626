import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from edgerun import InputError, TensorSpec
from edgerun.compat.armnn.tensor_files import read_tensor, write_tensor


def read(path, dtype="float32", shape=(2, 2)):
    return read_tensor(str(path), TensorSpec("x", shape, np.dtype(dtype), 0, 0), np.dtype(dtype))


@pytest.mark.parametrize(
    "content",
    [
        b"1 2 3 4",
        b"1\n2\n3\n4\n\n",
        b"\xef\xbb\xbf1,2\r\n3,4\r\n",
        b"1: 2: 3: 4",
        b" 1.0\t+2:3e0,\xc2\xa04. ",
        b"out:0: 1 2 3 4 ",
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64"])
def test_text_as_people_save_it(tmp_path, content, dtype):
    (tmp_path / "x").write_bytes(content)
    np.testing.assert_array_equal(read(tmp_path / "x", dtype), np.array([[1, 2], [3, 4]], dtype), strict=True)


@pytest.mark.parametrize(
    ("content", "dtype", "message"),
    [
        (b"1 2 3", "float32", r"x: it has 3 values, but 'x' of shape \[2, 2\] takes 4"),
        (b"out: 1 2 3 4 5 ", "float32", "it has 5 values"),
        (b"", "int8", "it has 0 values"),
        (b"1 2\n3 four", "float32", "x:2:3: value 4, 'four', is not a number"),
        (b"1;2;3;4", "float32", "x:1:1: value 1, '1;2;3;4', is not a number"),
        (b"1 2 256 4", "uint8", "x:1:5: value 3, '256', is out of range for uint8"),
        (b"1 2 1e39 4", "float32", "out of range for float32"),
        (b"1 0.5 3 4", "int8", "value 2, '0.5', is not a whole number"),
        (b"1 nan 3 4", "int8", "value 2, 'nan', is not a whole number"),
        ("1 2 3 4".encode("utf-16"), "int8", "byte 0 is not text in UTF-8"),
        (b"0 " * 600_000, "int8", "past the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_text_is_named_with_its_place(tmp_path, content, dtype, message):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "x", dtype)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["", "12", "a: b", "StatefulPartitionedCall:0", "sortie/é;1"]),
    arrays.arrays(st.sampled_from(["float32", "int8", "int64", "bool"]), arrays.array_shapes(min_dims=0, max_side=3)),
    st.sampled_from(["txt", "npy"]),
)
def test_what_is_written_reads_back(tmp_path_factory, name, array, suffix):
    path = tmp_path_factory.getbasetemp() / f"round.{suffix}"
    write_tensor(str(path), name, array)
    np.testing.assert_array_equal(read(path, array.dtype, array.shape), array, strict=True)


def test_bad_npy_files(tmp_path):
    np.save(path := tmp_path / "x.npy", np.zeros((2, 2), np.int32))
    with pytest.raises(InputError, match="it holds int32 values, but float32 ones are needed"):
        read(path)
    for content in (path.read_bytes()[:-1], b"", b"1 2 3 4"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"not a whole \.npy file"):
            read(path, "int32")
