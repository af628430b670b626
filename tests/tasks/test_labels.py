"""The forms that label files come in."""

import pytest

from edgerun import ConfigError
from edgerun.vision.decoders.labels import parse_labels, read_labels

NAMES = {0: "person", 1: "traffic light", 2: "crème brûlée"}
CSV_FORMS = ['"{0}","{1}"', '{0},"{1}"', "{0},{1},", '{0};"{1}";;', '"{1}"', "{1},,", "{0}.0,{1}"]
TYPED_FORMS = ["{0}. {1}", "{0} - {1}", "{0}={1}", "{0}|{1}", "{0}\uff0c{1}", "{0}: {1!r},", "{0}: {1!a}"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("newline", "end"), [("\n", ""), ("\n", "\n"), ("\r\n", "\r\n\r\n"), ("\r", "\r")])
@pytest.mark.parametrize(
    "form", ["{1}", "  {1}\t", "{0} {1}", " {0}  {1}", "{0}\t{1}", "{0}: {1}", "{0},{1}", *CSV_FORMS, *TYPED_FORMS]
)
def test_the_usual_forms(form, newline, end, encoding):
    text = newline.join(form.format(*pair) for pair in NAMES.items()) + end
    assert parse_labels(text.encode(encoding), "labels.txt") == NAMES


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("0 person\n\n12 stop sign\n2 car", {0: "person", 2: "car", 12: "stop sign"}),
        ("7\n8\n9", {0: "7", 1: "8", 2: "9"}),
        ("stop\n30 km/h\nyield", {0: "stop", 1: "30 km/h", 2: "yield"}),
        ("0 30 km/h\n1 50 km/h", {0: "30 km/h", 1: "50 km/h"}),
        ("tench, Tinca tinca\n???\n???", {0: "tench, Tinca tinca", 1: "???", 2: "???"}),
        ('id,name\n0,"tench, Tinca"\n1,"5"" nail"\n,\n', {0: "tench, Tinca", 1: '5" nail'}),
        ("sep=;\n0;猫\n1;٣ a\u2028b", {0: "猫", 1: "٣ a\u2028b"}),
        ('a\n,\n"\n;\n"big" cat', {0: "a", 1: ",", 2: '"', 3: ";", 4: '"big" cat'}),
    ],
    ids=[
        "gaps",
        "digits",
        "one starts with a number",
        "numbered numbers",
        "commas and placeholders",
        "heading",
        "Excel",
        "marks",
    ],
)
def test_numbers_and_names_are_told_apart(text, labels):
    assert parse_labels(text.encode(), "labels.txt") == labels


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b" \n", "labels.txt has no labels"),
        (b"cat\n\ndog", "labels.txt:2: an empty line may or may not be a class"),
        (b"0 cat\n1 dog\nbird", "labels.txt:3: the other lines start with a class number"),
        (b"0 cat\n0 dog", "labels.txt:2: class 0 is listed twice"),
        (b"1 cat\n2 dog", "labels.txt: its lowest class number is 1, but a model counts from 0"),
        (b"30 km/h\n50 km/h", "labels.txt: its lowest class number is 30"),
        (b"\xef\xbb\xbfcat\n\xe9lan", "labels.txt:2: this is not text in UTF-8"),
        (b"cat,0\ndog,1", "labels.txt: its lines end in numbers"),
        (b"0,/m/01,cat\n1,/m/02,dog", "labels.txt:1: it has more than two columns"),
        (b"index,mid,name\n0,/m/01,cat\n1,/m/02,dog", "labels.txt:1: keep only two columns"),
        (b'0,"cat","Katze"\n1,"dog","Hund"', "labels.txt:1: it has a column after the name"),
        (b'"big\ncat"', "labels.txt:1: a quote is not closed"),
        (b'["cat", "dog"]', "labels.txt looks like JSON"),
        (b"names:\n  0: cat", "labels.txt looks like JSON, YAML"),
        (b"item {\n  id: 1\n}", "labels.txt looks like JSON, YAML or a protobuf label map"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(data, problem):
    with pytest.raises(ConfigError) as caught:
        parse_labels(data, "labels.txt")
    assert str(caught.value).startswith(problem)


def test_a_missing_file_and_a_huge_one(tmp_path):
    path = tmp_path / "labels.txt"
    with pytest.raises(ConfigError, match=r"cannot read .*labels\.txt: No such file"):
        read_labels(str(path))
    path.write_bytes(b"a" * (16 << 20) + b"\n")
    with pytest.raises(ConfigError, match="past the limit of 16 MiB"):
        read_labels(str(path))


def test_a_heading_in_any_language_is_passed_over():
    assert parse_labels(b"Nr;Klasse\n0;Hund\n1;Katze", "labels.csv") == {0: "Hund", 1: "Katze"}


@pytest.mark.parametrize(
    ("data", "message"),
    [("cat\ndog".encode("utf-16-le"), "is not text in UTF-8"), (b"0,cat,pet\n1,fox,", "more than two columns")],
)
def test_what_would_spoil_the_names_is_refused(data, message):
    with pytest.raises(ConfigError, match=message):
        parse_labels(data, "labels.csv")
