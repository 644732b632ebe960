"""The report in a real browser."""

import shutil
from urllib.request import url2pathname

import numpy as np
import pytest

from quadmimic import evaluate

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

MARKUP = "</script><b>mine</b>"
A4_WIDTH = 718  # px, between margins of 1 cm


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    evaluate(
        {"universal": "universal", MARKUP: "dslpid_limited"}, ["fast_path", "drag", "margins"], out=folder,
        baselines=["geometric", "geometric_agile", "dslpid_48", "dslpid_retuned"], simulator="twin", workers=1,
    )  # fmt: skip
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, report):
    """Fails any test in which the page raises an error or asks for another file."""
    errors, requests = [], []
    with browser.new_page(viewport={"width": 1366, "height": 768}, offline=True) as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        yield page
    assert not errors and requests == [report.as_uri()]


def boxes(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map(each => each.getBoundingClientRect().toJSON())")


def ticks(page, selector):
    return [float(text) for text in page.locator(selector).all_text_contents()]


def test_the_first_screen_says_what_to_fly_and_how_often_each_crashes(page):
    rows = page.locator("#ranking tbody tr").all_inner_texts()
    # The two crash equally seldom here, far less than the rest, and are close head to head.
    assert page.inner_text(".answer b") == f"{rows[0].split()[0]}." in ("universal.", "geometric.")
    assert len(rows) == 6 and all("crashed" in row for row in rows) and any(MARKUP in row for row in rows)
    assert boxes(page, "#ranking table")[0]["bottom"] < 768
    assert page.locator("b:text-is('mine')").count() == 0


def test_every_link_leads_somewhere_and_every_file_has_one(page, report):
    links = page.eval_on_selector_all("a", "all => all.map(each => each.getAttribute('href'))")
    ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    assert len(ids) == len(set(ids))
    assert {"fast_path", "margins.table", "drag.figure"} <= {link[1:] for link in links if link[0] == "#"} <= set(ids)
    files = {report.parent / url2pathname(link) for link in links if link[0] != "#"}
    assert files == {*report.parent.glob("[ft]*/*"), report.with_name("results.csv")}


def test_axes_fit_the_ticked_flights_that_did_not_fail(page):
    position, yaw = "#fast_path .panels > :first-child", "#fast_path .panels > :last-child"
    legend = page.locator("#margins .legend")
    at_first = ticks(page, f"{yaw} .y")
    assert max(ticks(page, f"{position} .y")) <= 100 and "(mm)" in page.text_content(position)
    assert page.locator(f"{yaw} .failure").count() == 0

    legend.get_by_label("dslpid_48").check()
    assert page.locator(f"{yaw} .failure").count() == 1 and ticks(page, f"{yaw} .y") == at_first
    legend.get_by_label("geometric_agile").check()
    for name in ("universal", "geometric"):
        legend.get_by_label(name, exact=True).uncheck()
    assert np.ptp(ticks(page, f"{yaw} .y")) < np.ptp(at_first)


def test_a_path_has_equal_axes(page):
    def pixels_a_metre(axis):
        labels = page.locator(f"#drag .panels > :last-child .{axis}").all()
        return np.ptp([float(each.get_attribute(axis)) for each in labels]) / np.ptp(
            [float(each.text_content()) for each in labels]
        )

    assert pixels_a_metre("x") == pytest.approx(pixels_a_metre("y"))


def test_a_phone_shows_the_rival_and_legible_plots(page):
    page.set_viewport_size({"width": 390, "height": 844})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert max(box["right"] for box in boxes(page, "#ranking td, #rivals details[open] td")) <= 390
    assert min(box["height"] for box in boxes(page, ".panels .x")) >= 11


def test_the_dark_theme_is_light_on_dark(page):
    def brightness(selector, style):
        return page.eval_on_selector(selector, """(element, style) => {
            const canvas = new OffscreenCanvas(1, 1).getContext("2d");
            canvas.fillStyle = getComputedStyle(element)[style];
            canvas.fillRect(0, 0, 1, 1);
            return Math.max(...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3));
        }""", style)  # fmt: skip

    assert brightness("body", "backgroundColor") == 255
    page.emulate_media(color_scheme="dark")
    assert brightness("body", "backgroundColor") < 50
    assert min(brightness("body", "color"), brightness(".curve", "stroke"), brightness(".panels .x", "fill")) > 150


def test_print_holds_every_folded_table_whole(page):
    hidden = "all => all.filter(each => !each.checkVisibility()).length"
    assert page.eval_on_selector_all("table", hidden) > 0
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    assert page.eval_on_selector_all("table", hidden) == 0
    assert max(box["right"] for box in boxes(page, "table, .panels > svg")) <= A4_WIDTH + 1
