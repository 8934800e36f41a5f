"""The page, in Chromium."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.tools import IREE_OPT, SAMPLES, reduce
from tests.support.zoos import LOWER, TOOL, model, small_zoo, triage

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Debian's chromium")]
MARKUP = "<img src=x onerror=alert(1)>&amp;"


@contextlib.contextmanager
def opened(path):
    """A copy of the page alone, which must ask for nothing else and run without a fault."""
    alone = Path(shutil.copy(path, Path.cwd().parent / "alone.html"))
    env = {name: value for name, value in os.environ.items() if name != "TMPDIR"}  # too long for its socket
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"], env=env)
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"], offline=True).new_page()
        events = []
        for name in ("pageerror", "dialog", "console"):
            page.on(name, lambda event: events.append(str(event)))
        page.on("request", lambda request: events.append(request.url))
        page.goto(alone.as_uri())
        yield page
        page.set_viewport_size({"width": 340, "height": 700})
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        assert events == [alone.as_uri()]


def test_a_zoo_by_keyboard(work):
    small_zoo()
    model(f"zoo/{MARKUP}.mlir", f"Odd</pre></script>{MARKUP}")
    Path(f"zoo/{MARKUP}.onnx").write_text("no model")
    summary, _ = triage("zoo", *TOOL)
    with opened("triage/index.html") as page:
        cards = page.locator(".card:visible")
        expect(page.locator(".bars .count")).to_have_text(["3", "1", "1"])
        bars = [bar.bounding_box()["width"] for bar in page.locator(".track span").all()]
        assert bars[0] == pytest.approx(3 * bars[1], rel=0.02)
        assert (
            cards.first.locator(".code").text_content()
            == Path("triage", summary["groups"][0]["repro"]).read_text().strip()
        )
        expect(cards.first.locator(".code .op", has_text="onnx.Common")).to_be_visible()
        expect(cards.first.locator(".graph g > text:first-of-type")).to_have_text(["input", "Common", "output"])
        assert page.locator("img").count() == 0
        assert (
            MARKUP in page.locator(".members").all_text_contents()[1] + page.locator(".members").all_text_contents()[2]
        )

        page.keyboard.press("/")
        page.keyboard.type("RARE.mlir")
        expect(cards).to_have_count(1)
        expect(page.locator("#found")).to_have_text("1 of 3 groups")
        for key in ("Tab", "Enter", "Tab", "Enter"):  # to its bar, to its card, to its button
            page.keyboard.press(key)
        expect(cards.locator(".copied")).to_have_text("Copied.")
        rare = next(group for group in summary["groups"] if "Rare" in group["signature"])
        assert page.evaluate("navigator.clipboard.readText()") == Path("triage", rare["bundle"], "issue.md").read_text()

        page.keyboard.press("/")
        page.keyboard.type("fine")
        expect(cards).to_have_count(0)
        expect(page.locator(".rest li:visible")).to_have_text(["zoo/fine.mlir"])
        page.keyboard.press("Escape")
        expect(cards).to_have_count(3)


def test_one_reduction_with_its_size_over_time(work):
    shutil.copy(SAMPLES / "expand/model.mlir", "a #1.mlir")
    assert "a #1.reduced.html" in reduce("a #1.mlir", "--html", "--file-only", "--", IREE_OPT, "{}", LOWER).stdout
    with opened("a #1.reduced.html") as page:
        expect(page.locator(".graph .op")).to_contain_text("Expand")
        assert page.locator(".history").get_attribute("aria-label").startswith("From 114 ops to 1 in")
        assert page.locator(".history path").bounding_box()["height"] > 100
        assert page.get_by_role("link", name="Repro").get_attribute("href") == "./a%20%231.reduced.mlir"
        page.get_by_role("button", name="Copy issue text").click()
        assert "onnx.Expand" in page.evaluate("navigator.clipboard.readText()")
