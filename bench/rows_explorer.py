"""How smoothly the explorer moves, in headless Chromium with no graphics card."""

import shutil
import time

import numpy as np

from bench.harness import Result, Setting, row
from word2vec_nb import Vectors
from word2vec_nb.vectors.explorer import write_explorer

CHROMIUM = shutil.which("chromium")
RECORD_FRAMES = "window.frames_ = []; (function tick() { frames_.push(performance.now()); requestAnimationFrame(tick) })()"


def drag_and_zoom(page, name: str) -> Result:
    page.wait_for_selector("#search:enabled")
    page.wait_for_timeout(1000)
    page.mouse.move(700, 350)
    page.evaluate(RECORD_FRAMES)
    began = time.perf_counter()
    page.mouse.down()
    page.mouse.move(900, 400, steps=100)
    page.mouse.up()
    for _ in range(50):
        page.mouse.wheel(0, -15)
    seconds, gaps = time.perf_counter() - began, np.diff(page.evaluate("frames_"))
    frames = {
        "median ms a frame": np.median(gaps),
        "95th percentile": np.percentile(gaps, 95),
        "worst": gaps.max(),
    }
    return Result(name, seconds, frames)


def explorer(setting: Setting) -> list[Result]:
    "The same drag and zoom on a full map, and on a nearly empty one."
    from playwright.sync_api import sync_playwright

    results, path = [], setting.scratch / "explorer.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        for words in 20_000, 200:
            write_explorer(Vectors(range(words), np.random.default_rng(0).normal(size=(words, 100))), path)
            page = browser.new_page(offline=True)
            page.goto(path.as_uri())
            results.append(drag_and_zoom(page, f"{words:,} words"))
            page.close()
    return results


if CHROMIUM:
    row("explorer: drag and zoom")(explorer)
