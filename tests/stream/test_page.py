"""The viewer page in headless Chromium, against real runs."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gymnasium
import numpy as np
import pytest
from playwright.sync_api import expect

from fakes import ScriptedEnv
from rlcallbacks import CheckpointSaver
from stream.scenes import BlindEnv, OpenAgent, steps_pass, training

expect.set_options(timeout=20_000)

READ_SCREEN = """() => {
    const canvas = document.getElementById("screen");
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return [document.getElementById("step").textContent, canvas.height, canvas.width, Array.from(pixels)];
}"""


class NamedEnv(ScriptedEnv):
    game_name = "<b>space</b>_game"

    def get_action_meanings(self):
        return ["NOOP", "FIRE", "<img src=x>"]


def shown(page):
    step, height, width, pixels = page.evaluate(READ_SCREEN)
    return int(step.replace(",", "")), np.reshape(pixels, (height, width, 4))[..., :3]


def frames_pass(page, count=1):
    for _ in range(count):
        expect(page.locator("#step")).not_to_have_text(page.inner_text("#step"))


def test_the_picture_moves_pixel_for_pixel_with_nothing_fetched_from_elsewhere(page, streamer):
    env, requests = ScriptedEnv(length=10**6), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(streamer.url)
    expect(page.locator("#status")).to_have_text("Waiting for the run")
    with training(streamer, env=env):
        expect(page.locator("#screen")).to_be_visible()
        for _ in range(3):
            frames_pass(page)
            step, picture = shown(page)
            np.testing.assert_array_equal(picture, env.picture(step))
        # More frames than a viewer gets without confirming any.
        expect(page.locator("#scrub")).to_have_attribute("max", re.compile(r"^[2-9]\d+$"))
        expect(page.locator("#epsilon")).to_have_text("0.100")
        expect(page.locator("#speed")).to_have_text(re.compile(r"^\d+$"))
        assert page.locator("#recent-chart polyline").count() == 1
        assert page.locator("#recent-chart rect.gain").count() >= 20
    expect(page.locator("#status")).to_have_text("Run ended")
    assert all(url.startswith(streamer.url) for url in requests)


@pytest.mark.parametrize(
    ("kind", "heading", "best", "shares"),
    [
        ("Q-values", "Q-values", "0.700", [6, 21.67, 100]),
        ("probabilities", "Action probabilities", "70%", [10, 20, 70]),
    ],
)
def test_bars_are_named_sized_and_marked(page, streamer, kind, heading, best, shares):
    with training(streamer, OpenAgent(value_kind=kind), NamedEnv()):
        page.goto(streamer.url)
        expect(page.locator("#bars .name")).to_have_text(["NOOP", "FIRE", "<img src=x>"])
        expect(page.locator("#game")).to_have_text("<b>space</b> Game")
        expect(page.locator("#value-kind")).to_have_text(heading)
        expect(page.locator("#bars .chosen .number")).to_have_text(best)
        widths = page.eval_on_selector_all("#bars .fill", "bars => bars.map(bar => parseFloat(bar.style.width))")
        assert sorted(widths) == pytest.approx(shares, abs=0.01)


def test_pausing_and_scrubbing_leave_the_run_going(page, streamer):
    env = ScriptedEnv(length=10**6)
    with training(streamer, env=env) as agent:
        page.goto(streamer.url)
        frames_pass(page, 5)
        page.click("#pause")
        expect(page.locator("#status")).to_have_text("View paused")
        steps_pass(agent, 30)
        paused_at, _ = shown(page)
        steps_pass(agent, 30)
        assert shown(page)[0] == paused_at

        page.locator("#scrub").fill("0")
        expect(page.locator("#step")).not_to_have_text(f"{paused_at:,}")
        first, picture = shown(page)
        np.testing.assert_array_equal(picture, env.picture(first))
        page.keyboard.press("ArrowRight")
        expect(page.locator("#step")).not_to_have_text(f"{first:,}")
        second, _ = shown(page)
        assert first < second < paused_at

        page.keyboard.press("Space")
        expect(page.locator("#step")).not_to_have_text(f"{second:,}")
        assert shown(page)[0] > paused_at


def test_saliency_lights_up_the_right_corner(page, streamer):
    with training(streamer) as agent:
        page.goto(streamer.url)
        expect(page.locator("#input .tile")).to_have_count(4)
        assert not agent.asked["saliency"]
        page.click("#saliency")
        expect(page.locator("#heat")).to_be_visible()
        red = "(heat, at) => heat.getContext('2d').getImageData(at, at, 1, 1).data[0]"
        assert page.locator("#heat").evaluate(red, 0) > 240 > 20 > page.locator("#heat").evaluate(red, 41)
        page.click("#saliency")
        expect(page.locator("#heat")).to_be_hidden()
        frames_pass(page, 2)
        count = agent.asked["saliency"]
        frames_pass(page, 2)
        assert agent.asked["saliency"] == count


def test_it_reconnects_across_a_resume_with_its_token(page, make_streamer, tmp_path):
    def session():
        agent, streamer = OpenAgent(), make_streamer(host="0.0.0.0")
        return streamer, training(streamer, agent, callbacks=[CheckpointSaver(agent, tmp_path, 10**6)])

    streamer, run = session()
    with run as agent:
        steps_pass(agent, 30)
        page.goto(f"http://localhost:{streamer.port}/?{streamer.url.partition('?')[2]}")
        expect(page.locator("#screen")).to_be_visible()
    expect(page.locator("#status")).to_have_text("Run ended")
    with session()[1]:
        expect(page.locator("#status")).to_have_text("Training")
        frames_pass(page)
        assert shown(page)[0] > agent.step
        assert page.locator("#scores-chart circle.game").count() >= agent.step // 10


def test_numbers_alone_on_a_phone(page, streamer):
    page.set_viewport_size({"width": 340, "height": 700})
    with training(streamer, OpenAgent(input_shape=(1, 3)), BlindEnv()):
        page.goto(streamer.url)
        expect(page.locator("#input .cell")).to_have_text(["0.000", "1.000", "2.000"])
        expect(page.locator("#no-picture")).to_have_text("This environment draws no picture")
        expect(page.locator("#scores-note")).to_contain_text("best 10")
        assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_atari_inside_a_notebook_page_on_another_port(page, streamer):
    class Notebook(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{frame}".encode())

    frame = streamer._repr_html_()
    env = gymnasium.make("ale_py:ALE/Pong-v5")
    with ThreadingHTTPServer(("127.0.0.1", 0), Notebook) as notebook, training(streamer, env=env):
        threading.Thread(target=notebook.serve_forever, args=[0.05], daemon=True).start()
        page.goto(f"http://localhost:{notebook.server_port}")
        viewer = page.frame_locator("iframe")
        expect(viewer.locator("#game")).to_have_text("Pong")
        expect(viewer.locator("#screen")).to_have_attribute("height", "210")
        notebook.shutdown()
