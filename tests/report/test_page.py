import shutil
from unittest import mock

import pytest

from mappearance.errors import UserError
from mappearance.report import gallery
from mappearance.report.boards import make_boards
from mappearance.report.page import write_page
from tests.report.invented import METHODS, InventedSplit, invented_fold, invented_results

MARKUP = "</script><img src=x onerror=console.error(1)>&amp;"


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, tmp_path):
    """Fails the test on any console message, script error or request."""
    path, complaints = tmp_path / "report.html", []
    tab = browser.new_page(offline=True)
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", complaints.append)
    inside = ("data:", "blob:", path.as_uri())
    tab.on("request", lambda r: r.url.startswith(inside) or complaints.append(r.url))

    def opened(results, **options):
        write_page(results, path, **options)
        tab.goto(path.as_uri())
        return tab

    yield opened
    tab.close()
    assert complaints == []


def test_the_controls_work(open_page):
    results = invented_results(invented_fold())
    tab = open_page(results)
    assert tab.locator("section").evaluate_all("all => all.map(s => s.id)") == [
        *("winner", "failures", "pictures", "scenes", "split")
    ]
    assert "splat-metadata wins" in tab.inner_text(".verdicts")
    assert "solved jointly" in tab.inner_text("#winner")

    tab.select_option("#metric", "lpips_vgg")
    assert tab.is_visible("[data-name=season-time_of_day-lpips_vgg]")
    assert tab.is_hidden("[data-name=season-time_of_day-psnr]")

    tab.select_option("#method", "splat-none")
    tab.select_option("select[name=weather]", "cloudy")
    rows = results.per_image.query("baseline == 'splat-none' and role == 'heldout'")
    ranked = list(rows[rows["weather"] == "cloudy"].sort_values("lpips_vgg")["image"])
    assert tab.locator("#thumbnails button").count() == len(ranked)
    for button, image in [("#best", 0), ("#worst", -1), ("#thumbnails button >> nth=2", 2)]:
        tab.click(button)
        assert tab.inner_text("#view-name") == ranked[image]

    tab.click("#beside button:has-text('copy-nearest')")
    assert tab.inner_text("#render-tag") == "copy-nearest"
    before = tab.locator("#compare").screenshot()
    tab.fill("#slider", "90")
    tab.locator("#slider").blur()
    assert tab.locator("#compare").screenshot() != before
    assert tab.evaluate("document.getElementById('error').naturalWidth") == 48

    tab.select_option("select[name=season]", "summer")
    assert tab.is_hidden("#viewer") and tab.inner_text("#count").startswith("0 views")


def test_scenes_folds_and_protocols_can_be_chosen_and_labels_stay_text(open_page):
    options = {"methods": METHODS | {MARKUP: 15.0}, "weathers": {"clear": MARKUP}, "frames": 8}
    folds = [
        invented_fold(
            scene,
            cell,
            protocol="combinations",
            scene_labels={"setting": scene},
            failed=["splat-none"] * (scene == "b" and cell == "summer-day"),
            **options,
        )
        for scene in ("b", MARKUP)
        for cell in ("winter-night", "summer-day")
    ]
    tab = open_page(invented_results(*folds, invented_fold(frames=8)), max_pixels=0)
    assert "incomplete" in tab.inner_text("[data-name=heldout]")
    assert MARKUP in tab.inner_text("[data-name=heldout]")
    assert tab.is_visible("[data-name='scene label: setting-psnr']")
    assert "winter-night on campus" in tab.inner_text("[data-name=overview-psnr]")
    titles = [title.lstrip("· ") for title in tab.locator("#board option").all_inner_texts()]
    assert len(titles) == 8
    for index in (2, 4, 7):
        tab.select_option("#board", index=index)
        tab.get_by_role("heading", name=titles[index], exact=True).wait_for()
        assert tab.locator("img[src=x]").count() == 0
    assert tab.is_visible("#viewer")


def test_the_best_and_worst_views_survive_the_budget():
    results = invented_results(invented_fold())
    shown = {view["name"] for view in gallery.gallery(make_boards(results), 0)["views"]}
    rows = results.per_image.query("role == 'heldout'").set_index("image")
    scores = rows.groupby("baseline")["psnr"]
    assert len(shown) == gallery.FEWEST_VIEWS and {*scores.idxmin(), *scores.idxmax()} <= shown


def test_renders_are_shown_when_the_scene_has_moved(open_page):
    with mock.patch.object(InventedSplit, "truth", side_effect=UserError("moved")):
        tab = open_page(invented_results(invented_fold(frames=8)), max_pixels=0)
    assert "has moved" in tab.inner_text("details.notice")
    assert tab.is_visible("#render") and tab.is_hidden("#error")


def test_a_run_in_which_everything_failed_says_so(open_page):
    tab = open_page(invented_results(invented_fold(failed=list(METHODS))))
    assert "Out of memory." in tab.inner_text("main")
