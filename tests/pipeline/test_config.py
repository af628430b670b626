"""Reading a deployment file: what is accepted, and what each mistake is told."""

import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from edgerun import ConfigError
from edgerun.config.document import read_document
from edgerun.config.where import Where
from edgerun.deployment.schema import DeploymentConfig, json_schema
from edgerun.errors import DeviceLost

GOOD = """\
models:
  face:
    path: face.tflite
    input: {range: [-1, 1], resize: letterbox}
    output: {type: blazeface, threshold: 0.5}
pipelines:
  entrée:
    source: {uri: clip.mp4}
    steps:
      - {type: infer, model: face}
      - type: track
        max_age: 2
    sinks:
      - {type: jsonl, path: out/café.jsonl}
"""
MQTT = GOOD + "      - type: mqtt\n        uri: localhost\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text, name="door.yaml"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_document(Path(name), DeploymentConfig)[0]


def refusal(text):
    with pytest.raises(ConfigError) as caught:
        load(text)
    return str(caught.value)


def pipeline(text):
    return load(text).pipelines["entrée"]


# What to replace, with what, the start of the message, and its advice.
MISTAKES = [
    ("threshold", "treshold", "5: models.face.output.treshold: unknown key", "Did you mean 'threshold'?"),
    ("blazeface", "blazface", "5: models.face.output.type: unknown type", "Did you mean 'blazeface'?"),
    ("letterbox", "Letterbox", "4: models.face.input.resize: unknown value", "Did you mean 'letterbox'?"),
    ("pipelines", "pipeline", "6: pipeline: unknown key", "Did you mean 'pipelines'?"),
    ("max_age: 2", "maxage: 2", "12: pipelines.entrée.steps[1].maxage: unknown key", "Did you mean 'max_age'?"),
    ("max_age: 2", "max_age: 2s", "12: pipelines.entrée.steps[1].max_age: ", "expected a number, got text"),
    ("max_age: 2", "max_age: .nan", "12: pipelines.entrée.steps[1].max_age: ", "expected a number > 0"),
    ("max_age: 2", "every: 1.5", "12: pipelines.entrée.steps[1].every: ", "expected a whole number"),
    ("0.5", "50", "5: models.face.output.threshold: ", "expected a number <= 1"),
    ("0.5", "0,5", "5: models.face.output: a key on line 5 has no value", "quotes around a value with a comma"),
    ("[-1, 1]", "[-1, 0, 1]", "4: models.face.input.range: ", "a list of length 2"),
    ("[-1, 1]", "1", "4: models.face.input.range: expected a list", "write a list as [a, b]"),
    ("{uri: clip.mp4}", "clip.mp4", "8: pipelines.entrée.source: expected keys", "write it like {uri: ...}"),
    ("{uri: clip.mp4}", "{uri:clip.mp4}", "8: pipelines.entrée.source: ", "a space after each colon"),
    ("{uri: clip.mp4}", "{uri: ${CLIP}}", "8: ", "put quotes around a value with ${VAR}"),
    ("clip.mp4", "clip.mp4, rotate: 45", "8: pipelines.entrée.source.rotate: ", "Choose from: 0, 90, 180, 270."),
    ("clip.mp4", '"C:\\clips"', "8: ", "use single quotes"),
    ("    path: face.tflite\n", "", "2: models.face: ", "the key 'path' is missing"),
    (
        "type: infer, ",
        "",
        "10: pipelines.entrée.steps[0]: the key 'type' is missing",
        "Choose from: alert, identify, infer",
    ),
    ("- {type: infer, model: face}", "- infer", "10: pipelines.entrée.steps[0]: ", "write it like {type: ...}"),
    ("    input:", "    path: b\n    input:", "4: models.face.path: ", "already given on line 3"),
    ("    input:", "\tinput:", "4: ", "indent with spaces"),
    ("    input:", "\xa0\xa0\xa0\xa0input:", "4: ", "no-break space"),
    ("path: face", "path:\xa0face", "3: ", "no-break space"),
    ("models:", "```yaml\nmodels:", "1: ", "remove the ``` lines"),
    ("    input:", "   input:", "4: ", "not indented like its neighbours"),
    ("    input:", "     input:", "4: ", "check this line's indentation"),
    ("    input:", "    <<: *base\n    input:", "4: ", "no anchor of this name"),
    ("    input:", "    <<: base\n    input:", "4: ", "`<<` takes an anchor"),
    ("face.tflite", "face\x07.tflite", "3: ", "control character U+0007"),
    ("pipelines:", "---\npipelines:", "6: ", "one document"),
    ("models:", "version: 2\nmodels:", "1: version: ", "Choose from: 1."),
    ("models:", "engine: {workers: {CpuAcc: 0}}\nmodels:", "1: engine.workers.CpuAcc: ", ">= 1"),
    ("models:", "monitor: {port: 70000}\nmodels:", "1: monitor.port: ", "<= 65535"),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(("old", "new", "start", "advice"), MISTAKES, ids=[case[1] for case in MISTAKES])
def test_a_mistake_is_told_its_place_and_its_fix(old, new, start, advice, newline):
    message = refusal(GOOD.replace(old, new).replace("\n", newline))
    assert message.startswith(f"door.yaml:{start}")
    assert advice in message
    assert "\n" not in message


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "door.yaml: the file is empty"),
        ("# Nothing yet.\n", "door.yaml: the file is empty"),
        ("- a\n", "door.yaml:1: expected keys and values, got a list"),
        ("models: {}\n", "door.yaml:1: the key 'pipelines' is missing"),
        ("pipelines: {}\n", "door.yaml:1: pipelines: expected an entry"),
        (GOOD.encode("latin-1"), "door.yaml:7: this is not text in UTF-8"),
    ],
)
def test_a_file_that_is_no_deployment(text, problem):
    assert refusal(text).startswith(problem)


@pytest.mark.parametrize(("name", "reason"), [("absent.yaml", "No such file"), (".", "Is a directory")])
def test_a_file_that_cannot_be_read(name, reason):
    with pytest.raises(ConfigError, match=f"^{name}: cannot read the file: {reason}"):
        read_document(Path(name), DeploymentConfig)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(encoding, newline):
    config = load(GOOD.replace("\n", newline).encode(encoding))
    assert config == load(GOOD)
    assert config.pipelines["entrée"].sinks[0].path == "out/café.jsonl"


def test_json_is_yaml():
    assert load(json.dumps(YAML(typ="safe").load(GOOD))) == load(GOOD)


def test_scalars_are_read_as_yaml_1_2():
    output = load(GOOD.replace("threshold: 0.5", "threshold: 1e-3, classes: [yes, no, on, off, true, 7]"))
    assert output.models["face"].output.threshold == 0.001
    assert output.models["face"].output.classes == ("yes", "no", "on", "off", "true", 7)


@pytest.mark.parametrize(("word", "meaning"), [("yes", True), ("On", True), ("TRUE", True), ("no", False)])
def test_a_switch_takes_the_usual_words(word, meaning):
    assert pipeline(GOOD.replace("clip.mp4", f"clip.mp4, realtime: {word}")).source.realtime is meaning


@pytest.mark.parametrize("password", ["007", "1.10", "1e3", "0x1F", "true", "2024-01-01", "a#b", "pa$$word", "$HOME"])
def test_text_stays_as_it_was_typed(password):
    assert pipeline(f"{MQTT}        password: {password}\n").sinks[1].password == password


def test_an_empty_key_keeps_its_default():
    assert pipeline(GOOD.replace("max_age: 2", "max_age:")).steps[1].max_age == 1


def test_paths_are_relative_to_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    (tmp_path / "site").mkdir()
    text = GOOD.replace("path: face.tflite", "path: ../face.tflite\n    cache: ~/code\n    gpu_tuning_file: /a/b")
    config = load(text, "site/door.yaml")
    face = config.models["face"]
    assert (face.path, face.cache, face.gpu_tuning_file) == ("face.tflite", "/home/someone/code", "/a/b")
    assert config.pipelines["entrée"].source.uri == "site/clip.mp4"


def test_a_parent_folder_is_found_through_a_link(tmp_path):
    (tmp_path / "real/site").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real/site")
    config = load(GOOD.replace("face.tflite", "../face.tflite"), "link/door.yaml")
    assert Path(config.models["face"].path).resolve() == tmp_path / "real/face.tflite"


def test_urls_and_standard_output_are_not_paths(tmp_path):
    (tmp_path / "site").mkdir()
    text = GOOD.replace("clip.mp4", "'rtsp://localhost//a/../b'").replace("out/café.jsonl", "'-'")
    found = load(text, "site/door.yaml").pipelines["entrée"]
    assert (found.source.uri, found.sinks[0].path) == ("rtsp://localhost//a/../b", "-")


ANCHORS = """\
x-slow: &slow {max_fps: 1, timeout: 30}
x-turned: &turned {max_fps: 2, rotate: 90}
pipelines:
  a:
    source: {timeout: 5, <<: [*slow, *turned], uri: a.mp4}
    steps: &steps [{type: motion}]
  b:
    source: {<<: *turned, uri: b.mp4}
    steps: *steps
"""


def test_merges_give_way_to_own_keys_and_to_earlier_merges():
    a, b = load(ANCHORS).pipelines.values()
    assert (a.source.timeout, a.source.max_fps, a.source.rotate, b.source.max_fps) == (5, 1, 90, 2)
    assert a.steps == b.steps != ()


def test_a_mistake_in_an_anchor_is_blamed_where_it_is_written():
    assert refusal(ANCHORS.replace("rotate", "rotat")).startswith("door.yaml:2: pipelines.a.source.rotat: ")


def test_variables_fill_values_of_any_type(monkeypatch):
    for name, value in {"NAME": "a: ${B}, #c", "N": "90", "ON": "yes"}.items():
        monkeypatch.setenv(name, value)
    keys = "{uri: '${NAME}/$${N}.mp4', rotate: '${N}', loop: '${N}', max_fps: '${N}', realtime: '${ON}'}"
    source = pipeline(GOOD.replace("{uri: clip.mp4}", keys)).source
    assert source.uri == "a: ${B}, #c/${N}.mp4"
    assert (source.rotate, source.loop, source.max_fps, source.realtime) == (90, 90, 90, True)


@pytest.mark.parametrize(
    ("value", "problem"),
    [("${ABSENT}", "the environment variable ABSENT is not set"), ("${ABSENT:-x}", "${...} takes only the name")],
)
def test_a_variable_that_cannot_be_filled(value, problem, monkeypatch):
    monkeypatch.delenv("ABSENT", raising=False)
    message = refusal(GOOD.replace("face.tflite", value))
    assert message.startswith(f"door.yaml:3: models.face.path: {problem}")


@pytest.mark.parametrize(
    "password",
    ["*sesame", "!sesame", "&sesame", "@sesame", "%sesame", "a: sesame", "'sesame", "'a'sesame", "[sesame]", "|sesame"],
)
def test_a_password_that_breaks_the_syntax_is_not_shown(password):
    assert "sesame" not in refusal(f"{MQTT}        password: {password}\n")


def test_a_password_that_a_comma_splits_is_not_shown():
    assert "sesame" not in refusal(GOOD + "      - {type: mqtt, uri: localhost, password: open,sesame}\n")


def with_args(args, anchors=""):
    return anchors + GOOD.replace("{type: infer, model: face}", f"{{type: python, call: 'a:b', args: {args}}}")


def test_args_are_plain_values():
    args = pipeline(with_args("{a: [1, 2.5, true, null, no], b: {c: '1'}, 3: 2024-01-01}")).steps[0].args
    assert args == {"a": [1, 2.5, True, None, "no"], "b": {"c": "1"}, "3": "2024-01-01"}


DOUBLINGS = "x-0: &a0 [0]\n" + "".join(f"x-{i + 1}: &a{i + 1} [{f'*a{i}, ' * 10}]\n" for i in range(9))
PAST_A_LIMIT = {
    "size": (GOOD + "#" * (1 << 20), "limit of 1 MiB"),
    "depth": (with_args("{a: " + "[" * 5000 + "]" * 5000 + "}"), "limit of 32 levels"),
    "expansion": (with_args("{a: *a9}", DOUBLINGS), "limit of 100000 values"),
    "a list in itself": (with_args("{a: &a [*a]}"), "32 levels"),
    "a merge of itself": (with_args("&a {<<: *a}"), "32 levels"),
    "pipelines": ("pipelines:\n" + "".join(f"  p{i}: {{source: {{uri: a}}}}\n" for i in range(257)), "<= 256"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_limits(case):
    text, problem = PAST_A_LIMIT[case]
    assert problem in refusal(text)


def test_blame_keeps_the_kind_of_error_and_is_given_once():
    where = Where(Path("door.yaml"), {("models",): 3})
    with pytest.raises(DeviceLost) as caught, where.blamed(), (where / "models" / "face").blamed():
        raise DeviceLost("GpuAcc", "it is gone")
    assert str(caught.value) == "door.yaml:3: models.face: GpuAcc failed: it is gone"


def schema_errors(text):
    return list(jsonschema.Draft202012Validator(json_schema()).iter_errors(YAML(typ="safe").load(text)))


def test_the_schema_is_one():
    assert jsonschema.Draft202012Validator(jsonschema.Draft202012Validator.META_SCHEMA).is_valid(json_schema())


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        ANCHORS,
        MQTT + "        password: 1234\n        qos: ${N}\n",
        GOOD + "monitor:\n  port: ${N}\n",
        GOOD.replace("clip.mp4", "clip.mp4, options: {probesize: 32}"),
    ],
)
def test_the_schema_accepts_what_loads(text, monkeypatch):
    monkeypatch.setenv("N", "1")
    load(text)
    assert schema_errors(text) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("threshold", "treshold"), ("0.5", "50"), ("0.5", "half"), ("letterbox", "fit"), ("track", "trak")],
)
def test_the_schema_finds_mistakes(old, new):
    assert schema_errors(GOOD.replace(old, new))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            "    steps:\n      - type: motion\n        source: {uri: a.mp4}",
            "5: .*unknown key 'source' here.*indentation",
        ),
        ("    source:\n      uri: a.mp4\n      sinks: []", "5: .*unknown key 'sinks' here.*indentation"),
        (
            "    steps: []\n  source: {uri: a.mp4}",
            "2: .*'source' is missing; check the indentation of the one on line 4",
        ),
        (
            "    steps:\n      - type: python\n        call: a:b\n        args:\n          source: {uri: a.mp4}",
            "2: .*'source' is missing; check the indentation of the one on line 7",
        ),
    ],
    ids=["under a step", "under the source", "beside its pipeline", "among a step's arguments"],
)
def test_a_key_at_the_wrong_depth_is_pointed_at(text, problem):
    Path("yard.yaml").write_text(f"pipelines:\n  yard:\n{text}\n")
    with pytest.raises(ConfigError, match=f"^yard.yaml:{problem}"):
        read_document(Path("yard.yaml"), DeploymentConfig)


@pytest.mark.parametrize("spelling", ["Tür 🐕", '"T\\u00fcr \\ud83d\\udc15"', '"T\\xfcr \\U0001F415"'])
def test_a_name_is_the_same_however_it_is_escaped(spelling):
    Path("d.yaml").write_text(f"pipelines:\n  {spelling}:\n    source:\n      uri: {spelling}\n", "utf-8")
    pipelines = read_document(Path("d.yaml"), DeploymentConfig)[0].pipelines
    assert {name: one.source.uri for name, one in pipelines.items()} == {"Tür 🐕": "Tür 🐕"}


def test_half_a_character_is_refused():
    Path("d.yaml").write_text('pipelines:\n  "a\\ud83d": {source: {uri: a}}')
    with pytest.raises(ConfigError, match="escape on line 2 is only half of a character"):
        read_document(Path("d.yaml"), DeploymentConfig)
