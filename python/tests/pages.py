"""What the tests of pages share. OPTGAUNTLET_SCREENSHOTS names a folder for pictures of them."""

import os
import re
import subprocess
import sys
from pathlib import Path

HOSTILE = "my.<img src=x onerror=alert(1)></script>"
VIEWS = {
    "light": ({"width": 1280, "height": 800}, {"color_scheme": "light"}),
    "dark": ({"width": 1280, "height": 800}, {"color_scheme": "dark"}),
    "phone": ({"width": 360, "height": 740}, {"color_scheme": "light"}),
    "print": ({"width": 720, "height": 1000}, {"color_scheme": "dark", "media": "print"}),
}


def command(*arguments, folder="."):
    line = [sys.executable, "-m", "optgauntlet", *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True).stdout


def plain_step(x, gradient, state):
    return x - 0.01 * gradient


def show(page, file, view="light", query=""):
    size, media = VIEWS[view]
    page.set_viewport_size(size)
    page.emulate_media(**media)
    page.goto(file.as_uri() + query)
    return page


def channels(page, selector, quality):
    colour = page.locator(selector).first.evaluate(f"it => getComputedStyle(it).{quality}")
    return [float(channel) / 255 for channel in re.findall(r"[\d.]+", colour)[:3]]


def brightness(page, selector, quality):
    return sum(channels(page, selector, quality)) / 3


def assert_fits_in_legible_colours(page, name, view):
    if folder := os.environ.get("OPTGAUNTLET_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{view}.png"), full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    ink, paper = brightness(page, "h1", "color"), brightness(page, "body", "backgroundColor")
    assert (ink - paper if view == "dark" else paper - ink) > 0.6


def tables_that_scroll(page):
    return page.locator(".scroll").evaluate_all(
        "all => all.filter(it => it.scrollWidth > it.clientWidth + 1).map(it => it.innerText)"
    )


SPLIT_WORDS = """cells => cells.flatMap(cell => {
  const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), split = [];
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/(?<!\\S)[\\w.]{1,30}(?!\\S)/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) split.push(word[0]);
    }
  }
  return split;
})"""


def split_words(page):
    return page.locator("td, th").evaluate_all(SPLIT_WORDS)
