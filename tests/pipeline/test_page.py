"""The monitor's page in a real browser, at the sizes of a desktop and of a phone."""

import os
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from ruamel.yaml import YAML
from selenium import webdriver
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
    steps = [python_step(tmp_path, WALKER), {"type": "track"}]
    with running({"a": camera(steps=[*steps, DOOR])}) as deployment:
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
        assert list(lines["lines"]) == ["gate", "line1"]
        deployment.apply({"pipelines": {"a": camera(steps=steps + drawn)}, "monitor": {"port": 0}})
        page.until(lambda: "line1: " in page.texts("article .counts")[0])
