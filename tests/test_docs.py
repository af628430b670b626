"""The manual's examples run as they stand, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import av
import pytest

from scripts import api_reference
from tests.support.footage import read_lines
from tests.support.vision import FACE, FACE_CLIP

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    f"{page.stem}-{i}": code
    for page in PAGES
    for i, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))
}
DEPLOYMENT = """
models:
  face: {path: model.tflite, input: {range: [-1, 1]}, output: {type: blazeface}}
pipelines:
  door: {source: {uri: clip.mp4}, steps: [{type: infer, model: face}]}
"""


@pytest.fixture
def folder(assets, tmp_path):
    """The files that the examples name, in a folder of a clone."""
    (tmp_path / "assets").symlink_to(assets)
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    tmp_path /= "tutorial"
    tmp_path.mkdir()
    shutil.copy(assets / FACE, tmp_path / "model.tflite")
    shutil.copy(assets / FACE_CLIP, tmp_path / "clip.mp4")
    with av.open(str(assets / FACE_CLIP)) as clip:
        next(clip.decode(video=0)).to_image().save(tmp_path / "photo.jpg")
    (tmp_path / "deployment.yaml").write_text(DEPLOYMENT)
    return tmp_path


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, folder):
    done = subprocess.run([sys.executable, "-c", EXAMPLES[name]], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("page", ["tutorial.md", "tasks.md", "models.md", "quantizing.md"])
def test_the_commands_run_but_for_those_that_need_a_camera(page, folder):
    text = (ROOT / "docs" / page).read_text()
    for name, content in re.findall(r"^```yaml\n# (\S+)\n(.*?)^```", text, re.S | re.M):
        (folder / name).write_text(content)
    lines = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M)).splitlines()
    commands = [
        line for line in lines if re.match(r"(edgerun|export|cat) (?!.*(/dev/video|run camera|driveway))", line)
    ]
    assert commands
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", "\n".join(commands)], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    if page == "tutorial.md":
        records = read_lines(folder / "../out/door.jsonl")
        assert [event["type"] for record in records for event in record["events"]] == ["enter", "cross", "exit"]


def test_the_api_reference_is_up_to_date():
    assert api_reference.PAGE.read_text() == api_reference.render(), "run python -m scripts.api_reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]
