"""Normalisation and labels that are packed with a model."""

import io
import zipfile

import flatbuffers
import numpy as np
import pytest

import edgerun
from edgerun.formats.tflite import metadata, read_module, write_module
from edgerun.formats.tflite.metadata import Metadata, read_metadata
from edgerun.graph import Module
from edgerun.ops.activations import Relu
from tests.support.builder import Builder

LABELS = b"cat\ndog\nbird\n"


def description(label_file):
    """A flatbuffer of the metadata schema: the input's normalisation, and the output's file of axis labels."""
    b = flatbuffers.Builder()

    def table(offsets, small=None):
        b.StartObject(8)
        for field, offset in offsets.items():
            b.PrependUOffsetTRelativeSlot(field, offset, 0)
        for field, value in (small or {}).items():
            b.PrependUint8Slot(field, value, 0)
        return b.EndObject()

    def only(offset):
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(offset)
        return b.EndVector()

    normalization = table({0: b.CreateNumpyVector(np.float32([1, 2, 3])), 1: b.CreateNumpyVector(np.float32([127.5]))})
    image = table({4: only(table({1: normalization}, {0: 1}))})
    scores = table({6: only(table({0: b.CreateString(label_file)}, {2: 2}))})
    b.Finish(table({3: only(table({2: only(image), 3: only(scores)}))}), b"M001")
    return bytes(b.Output())


def packed_model(files, label_file="names.txt", raw=None):
    b, archive = Builder(), io.BytesIO()
    entries = {"TFLITE_METADATA": memoryview(raw or description(label_file))}
    archive.write(write_module(Module((b.graph(b.op(Relu(), b.input((1, 3)))),), (), entries)))
    with zipfile.ZipFile(archive, "a", zipfile.ZIP_DEFLATED) as packed:
        for name, contents in files.items():
            packed.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def read(data):
    return read_metadata(read_module(data), data)


def test_normalisation_and_the_listed_label_file():
    data = packed_model({"labels_fr.txt": b"chat", "names.txt": LABELS})
    assert read(data) == Metadata((1, 2, 3), (127.5,), LABELS)
    assert edgerun.load(data).run(np.float32([[-1, 0, 1]]))[0].tolist() == [[0, 0, 1]]


def test_a_label_file_that_is_not_listed_is_found_by_its_name():
    assert read(packed_model({"vocab.txt": b"a", "LabelMap.txt": LABELS})).labels == LABELS
    assert read(packed_model({"vocab.txt": b"a"})).labels is None


def test_a_model_with_nothing_packed():
    b = Builder()
    assert read(b.build(b.op(Relu(), b.input((1, 3))))) == Metadata()


def test_labels_have_a_size_limit():
    with pytest.raises(edgerun.ModelError, match=r"its packed file 'names\.txt' is past the limit of 16 MiB"):
        read(packed_model({"names.txt": bytes(metadata.MAX_LABELS_BYTES + 1)}))


def test_damage_to_any_byte_is_harmless_or_a_model_error():
    data = packed_model({"names.txt": LABELS * 9})
    described = data.index(description("names.txt"))
    places = [*range(described, described + len(description("names.txt"))), *range(data.index(b"PK\3\4"), len(data))]
    messages = set()
    for at in places:
        for value in (0, 6, 12, 14, 0x80, 0xFF):  # 12 and 14 stand for bzip2 and LZMA as a method of compression.
            try:
                read(data[:at] + bytes([value]) + data[at + 1 :])
            except edgerun.ModelError as error:
                messages.add(str(error).partition(":")[0])
    assert messages >= {"the model's metadata", "the files packed in the model are damaged"}
