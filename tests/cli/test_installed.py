"""The commands as users get them: built, installed outside the checkout, and next to a plugin package."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from playwright.sync_api import expect

from outputs import curves, decoded_frames, json_lines

CHECKOUT = Path(__file__).parents[2]
PLUGIN = {
    "pyproject.toml": """
[project]
name = "cheering"
version = "1"
entry-points."rlcallbacks.callbacks" = {Cheer = "cheering:Cheer", Broken = "missing_module:Broken"}
""",
    "cheering.py": '''
from rlcallbacks import Callback

class Cheer(Callback):
    """Cheers at the end."""

    def __init__(self, word="Bravo"):
        self.word = word

    def on_train_end(self, logs):
        print(f"{self.word} at step {self.run.step}")
''',
}
RECEIVING = """
    import sys
    sys.modules["cv2"] = None
    from rlcallbacks import FrameReceiver
    with FrameReceiver(sys.argv[1]) as frames:
        assert next(iter(frames)).frame.shape == (210, 160, 3)
"""


def _left_out(folder, names):
    patterns = (".*", "runs", "build", "*.egg-info") if Path(folder) == CHECKOUT else ()
    return shutil.ignore_patterns(*patterns)(folder, names)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    shutil.copytree(CHECKOUT, root / "source", ignore=_left_out)
    (root / "plugin").mkdir()
    for name, text in PLUGIN.items():
        (root / "plugin" / name).write_text(text)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target=site", "./source", "./plugin"]
    subprocess.run(command, cwd=root, check=True)
    # Users need no OpenCV.
    (root / "site" / "cv2.py").write_text("raise ImportError('No module named cv2')")
    return root / "site"


@pytest.fixture
def start(site, tmp_path):
    started = []

    def start(program, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        variables = os.environ | {"PYTHONPATH": str(site)}
        started.append(subprocess.Popen([site / "bin" / program, *arguments], cwd=tmp_path, env=variables, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finished(process, status=0):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == status, output + errors
    return output, errors


def test_every_module_is_packaged(site):
    for source, installed in (("agents", "rlagents"), ("rlcallbacks", "rlcallbacks")):
        files = [path for path in (CHECKOUT / source).rglob("*.*") if "__pycache__" not in path.parts]
        assert [path for path in files if not (site / installed / path.relative_to(CHECKOUT / source)).exists()] == []


def test_the_gpu_extra_asks_for_cuda_and_nothing_asks_for_opencv(site):
    (package,) = metadata.distributions(name="rlcallbacks", path=[str(site)])
    assert any(need.startswith("tensorflow[and-cuda]") and 'extra == "gpu"' in need for need in package.requires)
    assert not [need for need in package.requires if "opencv" in need and 'extra == "dev"' not in need]


def test_plugins_are_listed_and_a_broken_one_harms_no_other(start):
    output, _ = finished(start("rlcallbacks", "list"))
    assert re.search(r"Cheer +cheering +Cheers at the end", output)
    assert re.search(r"Broken +cheering +BROKEN.*missing_module", output) and "VideoRecorder" in output


def test_train_watch_interrupt_continue_and_play(start, python, page, tmp_path):
    run, command = tmp_path / "runs" / "Breakout", ["rlagents", "train", "breakout", "--port=0"]
    first = start(*command, "--callback=cheer", "--seed=0", "--envs=2", "--set=nb_steps_warmup=50")
    page.goto(address := next(line for line in first.stdout if line.startswith("Watch live")).split()[-1])
    expect(page.locator(".screen")).to_be_visible(timeout=60_000)
    read_picture = "document.querySelector('.screen').toDataURL()"
    pictures = set()
    while len(pictures) < 3:
        assert first.poll() is None
        pictures.add(page.evaluate(read_picture))
    python(RECEIVING, address)
    first.send_signal(signal.SIGINT)
    output, errors = finished(first)
    stop = int(re.search(r"Bravo at step (\d+)", output)[1])
    assert errors == "" and "The same command continues" in output and "\r" not in output
    assert decoded_frames(run / "videos" / "episode_0.avi")[0].shape == (210, 160, 3)

    (tmp_path / "more.toml").write_text('[callbacks]\nCheer.word = "Hurrah"\nEvaluator.interval = 1000')
    output, errors = finished(start(*command, "--config=more.toml", f"--steps={stop + 1000}"))
    assert errors == "" and f"resuming at step {stop}" in output and f"Hurrah at step {stop + 1000}" in output
    assert re.search(r"score \d\.\d +epsilon 0\.\d\d +[\d,]+ steps/s +00:00 left", output)
    logged = curves(run / "tensorboard")
    assert {"train/loss", "train/td_error", "episode/actions", "eval/score", "eval/clip"} <= logged.keys()
    assert logged["episode/score"][-1][0] == json_lines(run / "episodes.jsonl")[-1]["step"]

    _, errors = finished(start("rlagents", "play", run, "--record=x{episode[0]}.gif"), status=1)
    assert errors.count("\n") == 1 and "x{episode[0]}.gif" in errors

    play = start("rlagents", "play", run, "--episodes=2", "--json", "--record=a.mp4", "--seconds=2")
    played = json.loads(finished(play)[0])
    assert len(played["scores"]) == 2 and played["mean"] == sum(played["scores"]) / 2
    assert len(played["lengths"]) == 2 and min(played["lengths"]) > 2 * 15
    assert played["fire_pressed"] and played["weights"] == "best" and stop < played["step"] <= stop + 1000
    assert len(decoded_frames(tmp_path / "a.mp4")) == 2 * 2 * 15
