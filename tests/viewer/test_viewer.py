import io
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime

import numpy as np
import pytest
from PIL import Image, ImageOps
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from mappearance import UserError
from mappearance.report import viewer
from mappearance.report.viewer_stage import side_by_side
from mappearance.runs.trained import open_trained

playwright = pytest.importorskip("playwright.sync_api")
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
PATIENCE_SECONDS = 90
playwright.expect.set_options(timeout=1000 * PATIENCE_SECONDS)


@contextmanager
def opened(run, *options, size=(900, 620)):
    """The viewer's page. It must log no error, ask no other server, and stop on Ctrl+C."""
    command = [sys.executable, "-m", "mappearance", "view", str(run), "--port", "0", *options]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        said = ""
        while "http://" not in said:
            line = server.stderr.readline()
            assert line, said
            said += line
        address = re.search(r"127\.0\.0\.1:\d+", said)[0]
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--use-angle=swiftshader"]
            )
            page = browser.new_page(viewport={"width": size[0], "height": size[1]})
            page.set_default_timeout(1000 * PATIENCE_SECONDS)
            errors, urls = [], []
            page.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("request", lambda request: urls.append(request.url))
            page.on("websocket", lambda socket: urls.append(socket.url))
            page.goto(f"http://{address}")
            page.get_by_role("alert").get_by_role("button").click()  # "Software WebGL"
            yield page
            browser.close()
        assert not errors
        assert not [url for url in urls if not re.match(rf"data:|blob:|\w+://{address}", url)]
        server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=PATIENCE_SECONDS)[1]
        assert server.returncode == 0
    finally:
        server.kill()


def canvas_once(page, condition):
    """The canvas's brightness, once it meets the condition and has stopped fading or moving."""
    box, deadline = page.locator("canvas").first.bounding_box(), time.monotonic() + PATIENCE_SECONDS
    earlier = None
    while time.monotonic() < deadline:
        shown = np.array(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("L"), float)
        if np.array_equal(shown, earlier) and condition(shown):
            return shown
        earlier = shown
        page.wait_for_timeout(300)
    pytest.fail("The canvas never showed what was expected.")


def row(page, label):
    return page.locator(f"div:has(> div > p > label:text-is('{label}'))")


def choose(page, label, option):
    row(page, label).locator("input").first.click()
    page.get_by_role("option", name=option, exact=True).click()


def expect_conditions(page, text):
    playwright.expect(page.get_by_text(re.compile(f"^{re.escape(text)}"))).to_be_visible()


def has_backdrop(canvas):
    """Away from the edges, which blur when a busy browser lowers the canvas's resolution."""
    return np.abs(canvas[10:-10, 5:25] - 21).max() < 4


def native_middle(run, shape):
    """The first view on a cloudy summer's noon, cropped as a narrower window crops it."""
    trained = open_trained(run, baseline="splat-metadata")
    view = trained.find_views([])[0]
    metadata = trained.almanac.metadata(
        view.metadata, datetime(2024, 6, 21, 12), {"weather": "cloudy"}
    )
    picture = Image.fromarray(trained.draw(view.camera, metadata)).convert("L")
    return np.array(ImageOps.fit(picture, shape[::-1]))


@needs_chromium
def test_the_controls_work_in_a_browser(run):
    with opened(run, "--baseline", "splat-metadata") as page:
        expect_conditions(page, "2024-01-15 22:00 (UTC-05:00), winter, clear, night")
        night = canvas_once(page, lambda canvas: has_backdrop(canvas) and canvas.max() > 200)

        row(page, "Date").locator("input[type=text]").fill("173")
        row(page, "Hour").locator("input[type=text]").fill("12")
        choose(page, "Weather", "cloudy")
        expect_conditions(page, "2024-06-21 12:00 (UTC-04:00), summer, cloudy, day")
        day = canvas_once(page, lambda canvas: canvas.mean() > night.mean() + 3)
        assert np.abs(day - night)[-250:].mean() < 2  # the photograph stays as it was

        choose(page, "Long side", "48")
        row(page, "Photograph").get_by_role("checkbox").uncheck()
        flying = canvas_once(page, lambda canvas: not has_backdrop(canvas))
        assert np.abs(flying - native_middle(run, flying.shape)).mean() < 4
        row(page, "Photograph").get_by_role("checkbox").check()
        canvas_once(page, has_backdrop)

        page.mouse.move(200, 300)
        page.mouse.down()
        page.mouse.move(230, 310)
        page.mouse.up()
        canvas_once(page, lambda canvas: not has_backdrop(canvas) and (canvas != flying).any())

        page.get_by_role("button", name="Next").click()
        playwright.expect(row(page, "View").locator("input").first).to_have_value(
            "heldout: winter_night/001.png"
        )
        expect_conditions(page, "2024-01-15 22:00 (UTC-05:00), winter, clear, night")
        canvas_once(page, has_backdrop)


@needs_chromium
def test_a_scene_without_times_offers_its_labels_as_text(timeless_run):
    with opened(timeless_run) as page:
        playwright.expect(page.get_by_text("lighting=cold is not in training")).to_be_visible()
        playwright.expect(page.get_by_text("Hour", exact=True)).to_have_count(0)
        choose(page, "Lighting", "<b>warm</b>")
        playwright.expect(page.get_by_text("lighting=<b>warm</b>")).to_be_visible()


def test_no_tunnel_is_opened_when_a_page_asks_for_one(monkeypatch):
    tunnels = []
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *given: tunnels.append(given))
    server = viewer._start(viewer.LOOPBACK, 0, "title")
    try:
        assert server.request_share_url() is None
    finally:
        server.stop()
    assert not tunnels


def test_a_page_of_another_site_cannot_connect():
    server = viewer._start(viewer.LOOPBACK, 0, "title")
    address = f"ws://{viewer.LOOPBACK}:{server.get_port()}"
    try:
        with connect(address, origin="http://localhost:9000", proxy=None) as own:
            assert own.response.status_code == 101
        with pytest.raises(InvalidStatus, match="403"):
            connect(address, origin="http://localhost.site.example", proxy=None)
    finally:
        server.stop()


def test_a_port_that_cannot_be_is_refused_before_the_run_is_read(tmp_path):
    with pytest.raises(UserError, match="--port"):
        viewer.view(tmp_path, port=70000)


@pytest.mark.parametrize("window", [(900, 300), (300, 900), (640, 480)])
def test_render_and_photograph_are_shown_whole_and_equally_large(window):
    render = np.full((36, 48, 3), (255, 0, 0), np.uint8)
    photograph = np.roll(render, 1, axis=2)
    sheet = side_by_side(render[::2, ::2], photograph, window)
    assert sheet.shape == (window[1], window[0], 3)
    assert (sheet == render[0, 0]).all(axis=2).sum() == (sheet == photograph[0, 0]).all(
        axis=2
    ).sum()
