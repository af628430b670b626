"""The monitor's page in a real browser, at the sizes of a desktop and of a phone."""

import os
import sqlite3
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import numpy as np
import pytest
from ruamel.yaml import YAML
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import edgerun
from edgerun.deployment.monitor import pictures
from tests.support.footage import PATIENCE, pipeline, python_step, write_clip, write_movie
from tests.support.servers import HOST, dead_port, free_port

NAME = '<b id="markup">door</b> "é" \\'
LABEL = '<i id="markup">cat</i>'
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
SIZES = {"desktop": (1400, 900), "phone": (390, 800)}
WALKER = f"x = 8 + record['frame'] % 50; record['objects'].append({{'label': {LABEL!r}, 'box': [x - 8, 9, x + 8, 40]}})"
DOOR = {"type": "lines", "lines": {"gate": [[0.5, 1], [0.5, 0]]}}


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, url, size="desktop"):
        width, height = SIZES[size]
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": size == "phone"}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.browser.get("about:blank")
        self.browser.get_log("browser")
        self.browser.get(url)

    def value(self, script):
        return self.browser.execute_script(f"return {script}")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(one => one.textContent)")

    def find(self, selector):
        return self.until(lambda: self.browser.find_element("css selector", selector))

    def box(self, selector):
        return self.value(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def until(self, condition):
        return WebDriverWait(self.browser, PATIENCE, 0.05).until(lambda _: condition())

    def tap(self, across, down, kind):
        area = self.box("#enlarged .picture")
        actions = ActionBuilder(self.browser, PointerInput(kind, kind), duration=0)
        actions.pointer_action.move_to_location(area["x"] + across * area["width"], area["y"] + down * area["height"])
        actions.pointer_action.pointer_down().pointer_up()
        actions.perform()


@pytest.fixture(scope="module")
def page(program):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as browser:
        yield Page(browser)


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_movie(tmp_path / "movie.mp4", frames=50)


@contextmanager
def running(pipelines, port=0, password=None, **top):
    monitor = {"port": port} | ({"password": password} if password else {})
    with edgerun.start_deployment({"pipelines": pipelines, "monitor": monitor, **top}) as deployment:
        yield deployment


def camera(*sinks, steps=(), **keys):
    return pipeline("movie.mp4", *sinks, steps=steps, loop=True, realtime=True, **keys)


@pytest.mark.parametrize("size", SIZES)
def test_each_camera_is_shown_legibly_and_names_stay_text(tmp_path, page, size):
    walker = python_step(tmp_path, WALKER) | {"every": 10}
    with running({NAME: camera(steps=[walker]), "garden": pipeline(f"rtsp://{HOST}:{dead_port()}/")}) as deployment:
        page.open(deployment.monitor_url, size)
        page.until(
            lambda: page.texts("article .caption") == [LABEL] and page.texts("article .state")[1] == "reconnecting"
        )
        assert page.texts("article h2") == [NAME, "garden"]
        for _ in range(20):
            assert page.texts("article .labels") == [LABEL, ""]
        assert page.texts("article .problem")[1].endswith("Connection refused")
        assert page.texts("article .limit")[1] == "There has been no frame yet."
        assert page.box("article .caption")["height"] >= 16
        assert page.box("article:last-child")["right"] > SIZES[size][0] - 40
        assert page.value("document.documentElement.scrollWidth") <= SIZES[size][0]
        assert "decoding (h264)" in page.texts("#tables td")[0]
        assert page.browser.find_elements("id", "markup") == page.browser.get_log("browser") == []
        page.value("scrollTo(0, 9999)")
    page.until(lambda: page.texts("#offline")[0].startswith("No answer from edgerun since"))
    assert 0 <= page.box("#offline")["top"] < 100
    assert "running" not in page.texts("article .state")
    assert page.texts("article .fps") == ["–"] * 2  # noqa: RUF001


def test_cards_follow_names_over_a_restart_and_a_turned_camera_fills_its_own(tmp_path, page):
    port = free_port()
    with running({"a": camera(), "b": camera(rotate=90), "c": camera()}, port) as deployment:
        page.open(deployment.monitor_url, "phone")
        page.until(lambda: len(page.texts("article img[src]")) == 3)
    with running({"b": camera(rotate=90), "a": camera()}, port):
        page.until(lambda: page.texts("article h2") == ["b", "a"] and page.texts("article .state") == ["running"] * 2)
        assert page.value("[...document.querySelectorAll('article img')].map(one => one.naturalWidth)") == [48, 64]
        assert page.box("article .picture")["width"] == page.box("article")["width"]


def test_a_file_that_ends_the_run_shows_as_finished(tmp_path, page):
    write_clip(tmp_path / "long.mp4", 40)
    with running({"file": pipeline("long.mp4", realtime=True)}) as deployment:
        page.open(deployment.monitor_url)
        page.until(lambda: page.texts("article .state"))
        deployment.wait()
    page.until(lambda: page.texts("#offline:not([hidden])"))
    assert page.texts("article .state") == ["finished"]


def test_a_picture_that_hangs_is_reported_and_tried_again(page, monkeypatch):
    released, framed = threading.Event(), pictures._framed
    monkeypatch.setattr(pictures, "_framed", lambda *given: released.wait(PATIENCE) and framed(*given))
    with running({"a": camera()}) as deployment:
        page.open(deployment.monitor_url)
        page.until(lambda: page.texts("article .problem") == ["The picture is not arriving; trying again."])
        released.set()
        page.until(lambda: page.texts("article img[src]") and page.texts("article .problem") == [""])


@pytest.mark.parametrize("history", [{"history": {"path": "h.db"}}, {}], ids=["history", "memory"])
def test_an_event_has_its_thumbnail_and_its_clip_plays_behind_a_password(tmp_path, page, history):
    steps = [python_step(tmp_path, WALKER), {"type": "track"}, DOOR]
    door = pipeline("movie.mp4", {"type": "clip", "path": "{time}.mp4"}, steps=steps)
    with running({NAME: door, "yard": camera()}, password="sesame", **history) as deployment:
        page.open(deployment.monitor_url.replace("//", "//owner:sesame@"), "phone")
        page.until(lambda: page.texts("#rows p")[:1] == [f"{LABEL} #1 crossed gate to the right"])
        page.value("document.querySelector('#rows').scrollIntoView()")
        page.until(lambda: page.value("document.querySelector('#rows img')?.naturalWidth"))
        assert "".join(page.texts("#hours span:first-child")) == "1"
        assert ("from memory" in page.texts("#history-note")[0]) == (not history)
        page.find("#rows button").click()
        page.until(lambda: page.value("document.querySelector('video').currentTime") > 0.2)
        page.find("#player .close").click()
        Select(page.find("[name=camera]")).select_by_visible_text("yard")
        page.until(lambda: not page.texts("#rows li"))


@pytest.mark.parametrize(("size", "pointer"), [("desktop", "mouse"), ("phone", "touch")])
def test_drawn_zones_and_lines_give_yaml_that_edgerun_takes(tmp_path, page, size, pointer):
    steps = [python_step(tmp_path, WALKER), {"type": "track"}, DOOR | {"anchor": "center"}]
    with running({"a": camera(steps=steps)}) as deployment:
        page.open(deployment.monitor_url, size)
        page.find("article img[src]")
        page.find("article .picture").click()
        page.find("#enlarged img[src]")
        page.find("#shape-name").send_keys('no: "till" #1')
        corners = [(0.2, 0.2), (0.995, 0.2), (0.5, 0.8)]
        for button, places in (("#draw-zone", [*corners, corners[0]]), ("#draw-line", corners[::2])):
            page.find(button).click()
            for place in places:
                page.tap(*place, pointer)
        page.find("#copy").click()
        assert page.texts("#copy") == ["Copied"]
        zones, lines = drawn = YAML(typ="safe").load(page.find("#yaml").get_property("value"))
        np.testing.assert_allclose(zones["polygons"]['no: "till" #1'], [(0.2, 0.2), (1, 0.2), (0.5, 0.8)], atol=0.01)
        assert list(lines["lines"]) == ["line1"]
        assert (lines["name"], lines["anchor"], zones["anchor"]) == ("lines2", "center", "center")
        deployment.apply({"pipelines": {"a": camera(steps=steps + drawn)}, "monitor": {"port": 0}})
        page.until(lambda: "line1: " in page.texts("article .counts")[0])


def test_drawn_yaml_can_be_pasted_into_the_file(tmp_path, page):
    path = tmp_path / "d.yaml"
    python_step(tmp_path, WALKER)
    path.write_text("""monitor: {port: 0}
pipelines:
    a:
        source: {uri: movie.mp4, loop: true, realtime: true}
        steps:
        - {type: python, call: "step.py:step"}
        - type: zones
          polygons: {hall: [[0, 0], [1, 0], [1, 1]]}
""")
    with edgerun.start_deployment(path) as deployment:
        page.open(deployment.monitor_url)
        page.find("article img[src]")
        page.find("article .picture").send_keys("\n")
        page.find("#enlarged[open] img[src]")
        page.find("#shape-name").send_keys("hall")
        page.find("#draw-zone").click()
        for place in [(0.2, 0.2), (0.9, 0.2), (0.5, 0.8), (0.2, 0.2)]:
            page.tap(*place, "mouse")
        path.write_text(path.read_text() + page.find("#yaml").get_property("value"))
        deployment.apply(path)
        page.until(lambda: page.texts("article .counts bdi") == ["hall", "hall2"])
        page.find("#yaml[hidden]")


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_row_opens_at_its_moment_in_a_long_clip_with_its_box(tmp_path, page, codec):
    write_movie(tmp_path / "long.mp4", frames=1500, codec=codec, sound="aac")
    box = "[(n - 1000) / 2, 9, (n - 1000) / 2 + 16, 40]"
    walker = python_step(tmp_path, f"n = record['frame']; record['objects'] += [{{'box': {box}}}] * (1000 <= n < 1090)")
    door = pipeline(
        "long.mp4", {"type": "clip", "path": "{time}.mp4", "emit": "frames"}, steps=[walker, {"type": "track"}, DOOR]
    )
    with running({"door": door, "yard": camera()}, history={"path": "h.db"}) as deployment:
        page.until(lambda: deployment.status().pipelines["door"].state == "finished")
        page.open(deployment.monitor_url)
        page.find("#rows li p").click()
        if codec == "libx265" and not page.value(
            "document.querySelector('video').canPlayType('video/mp4; codecs=hvc1.1.6.L93.B0')"
        ):
            page.until(lambda: "H.265" in page.texts("#player .problem")[0])
            return
        # The walker is in the middle 42.2 s into the clip, and the excerpt starts at the key frame at 40 s.
        page.until(lambda: page.value("document.querySelector('video').currentTime") > 0.3)
        assert page.value("document.querySelector('video').duration") < 20
        page.value("(video => { video.pause(); video.currentTime = 1.92; })(document.querySelector('video'))")
        page.until(lambda: page.value("Math.abs(document.querySelector('#player path')?.getBBox().x - 0.375) < 0.01"))


def test_a_long_day_has_all_its_events_and_the_filters_last(tmp_path, page):
    """London's clocks go back on that day."""
    midnight = datetime(2026, 10, 24, 23, tzinfo=UTC).timestamp()
    times = [midnight - 1, *[midnight] * 150, midnight + 25 * 3600 - 1, midnight + 25 * 3600]
    page.browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Europe/London"})
    with running({"a": camera()}, history={"path": "h.db"}) as deployment, closing(sqlite3.connect("h.db")) as history:
        insert = "INSERT INTO events (camera, time, type, label) VALUES ('a', ?, 'sound', 'Barking dog')"
        with history:
            history.executemany(insert, [[time] for time in times])
        page.open(deployment.monitor_url)
        page.value("document.querySelector('[name=day]').value = '2026-10-25'")
        page.find("[name=label]").send_keys("DOG")
        page.browser.refresh()
        page.until(lambda: page.texts("#hours span:first-child") == ["150", *[""] * 23, "1"])
        assert page.find("[name=label]").get_property("value") == "DOG"

        ActionChains(page.browser, duration=0).move_to_element(page.find("#rows li")).perform()
        before = page.texts("#rows li")
        with history:
            history.execute(insert, [midnight + 7200])
        page.until(lambda: page.texts("#hours span:first-child")[2] == "1")
        assert page.texts("#rows li") == before

        for count in (120, 151):
            page.find("#more").click()
            page.until(lambda count=count: len(page.texts("#rows li")) == count)
        page.find("#more[hidden]")


def test_captions_keep_apart_and_cameras_out_of_sight_are_not_fetched(tmp_path, page):
    crowd = python_step(
        tmp_path, "record['objects'] += [{'label': 'a long label', 'box': [x, 20, 64, 40]} for x in (50, 52, 60)]"
    )
    with running({str(i): camera(steps=[crowd]) for i in range(5)}) as deployment:
        page.open(deployment.monitor_url, "phone")
        fetches = "performance.getEntriesByType('resource').filter(one => one.name.includes('frame?camera={}')).length"
        page.until(lambda: page.value(fetches.format(0)) > 5)
        assert page.value(fetches.format(4)) == 1
        boxes = page.value(
            "[...document.querySelectorAll('article:first-child .caption')]"
            ".map(one => one.getBoundingClientRect().toJSON())"
        )
        assert max(box["right"] for box in boxes) <= page.box("article .picture")["right"] + 1
        assert len(boxes) == 3 and np.diff(sorted(box["top"] for box in boxes)).min() > 17
