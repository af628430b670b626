"""Models that take sound: as tasks, and in the `listen` step."""

import json
import subprocess
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
import trio

import edgerun
from edgerun.media import sound_feed
from edgerun.sound.windows import Windows
from tests.onnx.models import parse, save
from tests.support.command import command
from tests.support.footage import PATIENCE, grey_picture, pipeline, run, take, write_clip, write_deployment
from tests.support.servers import RtspServer

LISTEN = [{"type": "listen", "model": "ear"}]


@pytest.fixture
def ear(tmp_path):
    """It hears `loud` when a window of 0.5 s has a mean size of over 0.05."""
    graph = """net (float[1, 8000] x) => (float[1, 1] y) {
        size = Abs(x) mean = ReduceMean <axes = [1]> (size) over = Sub(mean, least) z = Mul(over, gain) y = Sigmoid(z)
    }"""
    (tmp_path / "ear.txt").write_text("loud")
    path = save(parse(graph, least=np.float32(0.05), gain=np.float32(100)), tmp_path / "ear.onnx")
    return {"path": path, "output": {"labels": str(tmp_path / "ear.txt")}, "backends": ["CpuRef"]}


def tones(seconds, rate, *spans):
    time = np.arange(seconds * rate) / rate
    return (0.5 * np.sin(2000 * time) * sum((start <= time) & (time < end) for start, end in spans)).astype(np.float32)


def write_wav(path, samples, rate):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path


def write_recording(path, right, rate=48_000):
    """Five pictures a second, with sound in the right channel alone."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 5, {"g": "5"})
        video.codec_context.width, video.codec_context.height = 64, 48
        audio = container.add_stream("aac", rate, layout="stereo")
        for i, part in enumerate(right.reshape(-1, rate // 5)):
            picture = grey_picture(i)
            picture.pts, picture.time_base = i, Fraction(1, 5)
            sound = av.AudioFrame.from_ndarray(np.stack([0 * part, part]), "fltp", "stereo")
            sound.sample_rate, sound.pts = rate, i * len(part)
            container.mux([*video.encode(picture), *audio.encode(sound)])
        container.mux([*video.encode(), *audio.encode()])
    return path


def heard(records):
    return [(record["media_time"], one["label"]) for record in records for one in record.get("events", [])]


@pytest.mark.parametrize("seed", range(5))
def test_windows_are_the_same_however_the_samples_arrive(seed):
    samples = np.arange(1, 1004, dtype=np.float32)
    windows = Windows(100, 40)
    parts = np.split(samples, np.sort(np.random.default_rng(seed).integers(0, 1003, 30)))
    found = [*(window for part in parts for window in windows.add(part)), *windows.finish()]
    padded = np.pad(samples, (0, 100))
    np.testing.assert_array_equal(found, [padded[start : start + 100] for start in range(0, 921, 40)])


async def test_each_occurrence_is_one_event_and_starts_a_clip(tmp_path, ear):
    recording = write_recording(tmp_path / "a.mp4", tones(16, 48_000, (3, 4), (4.8, 6), (12, 12.4)))
    clip = {"type": "clip", "path": "clips/{time}-{frame}.mp4", "before": 1, "after": 1}
    records = await run(tmp_path, pipeline(recording, clip, steps=LISTEN, max_fps=1), models={"ear": ear})
    assert heard(records) == [(pytest.approx(3.6, abs=0.6), "loud"), (pytest.approx(12.6, abs=0.6), "loud")]
    assert len(list(tmp_path.glob("clips/*.mp4"))) == 2


async def test_a_file_of_sound_alone_is_heard_to_its_end(tmp_path, ear):
    path = write_wav(tmp_path / "a.wav", tones(3, 44_100, (2.85, 3)), 44_100)
    assert heard(await run(tmp_path, pipeline(path, steps=LISTEN), models={"ear": ear})) == [
        (pytest.approx(2.8, abs=0.2), "loud")
    ]
    with pytest.raises(edgerun.EdgerunError, match="has no video"):
        await run(tmp_path, pipeline(path))


@pytest.mark.parametrize("realtime", [False, True])
async def test_a_clip_of_sound_alone_holds_the_sound(tmp_path, ear, realtime):
    path = write_wav(tmp_path / "a.wav", tones(3, 22_050, (1, 1.6)), 22_050)
    clip = {"type": "clip", "path": "clips/{time}.mp4", "before": 1, "after": 1}
    await run(tmp_path, pipeline(path, clip, steps=LISTEN, realtime=realtime), models={"ear": ear})
    [written] = tmp_path.glob("clips/*.mp4")
    with av.open(str(written)) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert np.abs(samples).sum() / 22_050 == pytest.approx(0.6 * 0.5 * 2 / np.pi, rel=0.05)


async def test_dropped_frames_lose_no_sound_and_a_state_gets_it_in_order(tmp_path):
    """The model's score counts its windows, for as long as each is louder than the one before."""
    graph = """net (float[1600] x, float[1] count, float[1] last) => (float[1, 1] y, float[1] next, float[1] level) {
        level = ReduceMean(x) rises = Greater(level, last) step = Cast <to = 1> (rises) next = Add(count, step)
        share = Mul(next, scale) y = Unsqueeze(share, zero)
    }"""
    model = {"path": save(parse(graph, scale=np.float32(0.01), zero=[0]), tmp_path / "m.onnx"), "backends": ["CpuRef"]}
    path = write_wav(tmp_path / "a.wav", np.linspace(0.1, 0.9, 32_000), 16_000)
    (tmp_path / "slow.py").write_text("import time\ndef step(frame, record):\n    time.sleep(0.6)\n")
    cam = pipeline(path, steps=[{"type": "python", "call": "slow.py:step"}, *LISTEN], realtime=True)
    records = await run(tmp_path, cam, models={"ear": model})
    assert any("dropped" in record for record in records)
    assert records[-1]["results"]["ear"]["classes"][0]["score"] == 0.2


async def test_a_source_without_sound_is_reported_once_and_goes_on(tmp_path, ear, caplog):
    clip = write_clip(tmp_path / "a.mp4", frames=30, rate=2)
    assert len(await run(tmp_path, pipeline(clip, steps=LISTEN), models={"ear": ear})) == 30
    assert caplog.text.count("has no sound") == 1


def test_a_microphone(tmp_path, ear, monkeypatch):
    """ALSA's own `file` plug-in stands in for a sound card."""
    (tones(60, 48_000, (1, 2)).repeat(2) * 32767).astype("<i2").tofile(tmp_path / "raw")
    device = f'pcm.fake {{ type file slave.pcm {{ type null }} file "/dev/null" infile "{tmp_path}/raw" }}'
    (tmp_path / "asound.conf").write_text(device)
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "asound.conf"))
    sink = {"type": "jsonl", "path": "-", "emit": "events"}
    path = write_deployment(tmp_path, pipeline("alsa:fake", sink, steps=LISTEN), models={"ear": ear})
    with subprocess.Popen(["timeout", str(PATIENCE), *command("run", path)], stdout=subprocess.PIPE) as process:
        line = process.stdout.readline()
        process.terminate()
    assert json.loads(line)["events"][0]["label"] == "loud"


async def test_a_cameras_own_connection(tmp_path, ear, program):
    server = RtspServer(program, tmp_path).start()
    recording = write_recording(tmp_path / "a.mp4", tones(4, 48_000, (0, 4)))
    publish = [
        program("ffmpeg"),
        "-v",
        "error",
        "-re",
        "-stream_loop",
        "-1",
        "-i",
        recording,
        "-c",
        "copy",
        "-f",
        "rtsp",
    ]
    publisher = await trio.lowlevel.open_process([*publish, "-rtsp_transport", "tcp", server.url()])
    try:
        path = write_deployment(tmp_path, pipeline(server.url(), steps=LISTEN), models={"ear": ear})
        async with edgerun.open_deployment(path) as deployment:
            assert [label for _, label in heard(await take(deployment.records(), 12))] == ["loud"]
    finally:
        publisher.kill()
        await publisher.wait()
        server.close()


def test_a_task_takes_files_and_arrays(tmp_path, ear):
    path = ear.pop("path")
    task = edgerun.load_task(path, **ear)
    loud = tones(2, 16_000, (1, 1.4))
    stereo = (tones(2, 48_000, (1, 1.4))[:, None].repeat(2, axis=1) * 32767).astype(np.int16)
    for sound in (loud, (stereo, 48_000), write_wav(tmp_path / "a.wav", loud, 16_000)):
        assert [(one.label, one.score) for one in task(sound).classes] == [("loud", 1)]
    assert task(np.zeros(100)).classes[0].score < 0.01
    with pytest.raises(edgerun.InputError, match="the model takes sound"):
        task(np.zeros((8, 8, 3), np.uint8))
    with edgerun.start_engine() as engine:
        assert engine.load_task(path, **ear).submit(loud).result().classes == task(loud).classes


@pytest.mark.parametrize("model", ["models/yamnet_int8.tflite", "onnx/silero_vad_16k.onnx"])
def test_a_trained_model_needs_only_its_path(corpus, model):
    task = edgerun.load_task(corpus / model)
    best = task(corpus / "audio/yes_16k.wav").classes[0]
    assert (best.label, best.score > 0.8) == ("Speech", True)
    assert not any(one.label == "Speech" and one.score > 0.3 for one in task(np.zeros(16_000)).classes)


async def test_a_model_in_the_wrong_step_is_refused(tmp_path, ear):
    with pytest.raises(edgerun.ConfigError, match="needs a `listen` step"):
        await run(tmp_path, pipeline("push:", steps=[{"type": "infer", "model": "ear"}]), models={"ear": ear})


async def test_sound_that_is_lost_for_want_of_frames_is_reported(tmp_path, ear, monkeypatch, caplog):
    monkeypatch.setattr(sound_feed, "_MOST_SECONDS", 1)
    recording = write_recording(tmp_path / "a.mp4", tones(4, 48_000, (3, 4)))
    await run(tmp_path, pipeline(recording, steps=LISTEN, max_fps=0.1), models={"ear": ear})
    assert caplog.text.count("not all is heard") == 1


def test_a_sample_that_is_no_number_is_silence(ear):
    samples = tones(1, 16_000, (0, 1))
    samples[::1000] = np.nan
    assert edgerun.load_task(ear.pop("path"), **ear)(samples).classes[0].score == 1


def test_a_row_with_an_axis_for_its_channel_is_sound_and_a_row_of_tokens_is_not(tmp_path):
    graph = "net (float[b, 1, n] x) => (float[b, 1] y) { y = ReduceMax <axes = [2], keepdims = 0> (x) }"
    task = edgerun.load_task(save(parse(graph), tmp_path / "m.onnx"), backends=["CpuRef"])
    assert task(tones(1, 16_000, (0, 1))).classes[0].score == 0.5
    tokens = save(parse("net (int64[1, n] x) => (float[1, n] y) { y = Cast <to = 1> (x) }"), tmp_path / "tokens.onnx")
    with pytest.raises(edgerun.ConfigError, match="give its shape with input_shapes"):
        edgerun.load_task(tokens)
