"""The pages in headless Chromium. OPTGAUNTLET_SCREENSHOTS names a folder for pictures of them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import optgauntlet

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
HOSTILE = "my.<img src=x onerror=alert(1)></script>"
PAGES = {
    "report": "compared/adam-lr=0.001/report.html",
    "proved": "compared/sgd-lr=0.01/report.html",
    "comparison": "compared/index.html",
    "map": "bench/index.html",
    "training": "trained/training.html",
    "attractors": "bowl/attractors.html",
    "torch-report": "torch/report.html",
    "hostile-report": "hostile/report.html",
    "hostile-map": "hostile/index.html",
}
VIEWS = {
    "light": ({"width": 1280, "height": 800}, {"color_scheme": "light"}),
    "dark": ({"width": 1280, "height": 800}, {"color_scheme": "dark"}),
    "phone": ({"width": 375, "height": 740}, {"color_scheme": "light"}),
    "print": ({"width": 720, "height": 1000}, {"color_scheme": "dark", "media": "print"}),
}


def command(*arguments, folder="."):
    line = [sys.executable, "-m", "optgauntlet", *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True).stdout


def plain_step(x, gradient, state):
    return x - 0.01 * gradient


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    command("certify", "adam", "sgd:lr=0.01", "--out=compared", folder=folder)
    command("bench", "--suite=quick", "--out=bench", folder=folder)
    command("train", "adam", "lion", "--seeds=2", "--out=trained", folder=folder)
    command("attractors", "momentum", "--on=quad_bowl", "--vary=lr", "--out=bowl", folder=folder)
    brief = ["--pool=mild,extreme", "--suite=tiny", "--budget=100", "--max-steps=100", "--no-rates"]
    brief += ["--no-check", "--no-training", "--no-repairs", "--no-attractors", "--out=torch"]
    command("certify", "torch.optim.AdamW", *brief, folder=folder)
    hostile = {"name": HOSTILE, "tests": "quad_bowl", "out": folder / "hostile"}
    optgauntlet.certify(plain_step, budget=20, pool="mild", no_training=True, **hostile)
    optgauntlet.bench(plain_step, **hostile)
    return folder


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "install chromium, or give its path in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def visit(site, browser):
    page, faults = browser.new_page(offline=True), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on(
        "request", lambda sent: re.match(r"data:|file:.*\.html", sent.url) or faults.append(sent)
    )

    def open_page(name, view="light"):
        size, media = VIEWS[view]
        page.set_viewport_size(size)
        page.emulate_media(**media)
        page.goto((site / PAGES[name]).as_uri())
        return page

    yield open_page
    page.close()
    assert faults == []


def brightness(page, selector, quality):
    colour = page.locator(selector).first.evaluate(f"it => getComputedStyle(it).{quality}")
    return sum(float(channel) for channel in re.findall(r"[\d.]+", colour)[:3]) / 765


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_its_screen_in_legible_colours(visit, name, view):
    page = visit(name, view)
    if folder := os.environ.get("OPTGAUNTLET_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}-{view}.png"), full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    ink, paper = brightness(page, "h1", "color"), brightness(page, "body", "backgroundColor")
    assert (ink - paper if view == "dark" else paper - ink) > 0.6


def test_the_first_screen_answers_four_questions_beside_a_picture(visit):
    page = visit("report")
    expect(page.locator(".first svg")).to_be_in_viewport(ratio=1)
    for question, words in [
        ("Is the code right?", "No bug"),
        ("How well does it train", "As well as AdamW"),
        ("What breaks it", "Nothing"),
        ("What should I change?", "lr=0.01"),
    ]:
        card = page.locator("section", has_text=question)
        expect(card).to_be_in_viewport(ratio=1)
        expect(card).to_contain_text(words)


def test_a_finding_opens_to_plots(visit):
    page = visit("report")
    page.get_by_text("Failures that are common").click()
    finding = page.locator(".finding", has_text="spike").first
    expect(finding.locator("svg").first).to_be_hidden()
    finding.locator("summary").first.click()
    expect(finding.locator("svg").first).to_be_visible()
    expect(finding.locator("svg").first).to_contain_text("The spike")


@pytest.mark.parametrize("name", ["report", "proved", "torch-report"])
def test_every_command_in_a_report_runs_from_its_folder(visit, site, name):
    page = visit(name)
    assert "`" not in page.locator("main").text_content()
    codes = page.locator("code").all_text_contents()
    commands = [shlex.split(code) for code in codes if re.match("optgauntlet |python ", code)]
    assert commands
    for program, *arguments in commands:
        line = [sys.executable, *(["-m", program] if program != "python" else []), *arguments]
        folder = (site / PAGES[name]).parent
        ran = subprocess.run(line, cwd=folder, capture_output=True, text=True)
        assert "Traceback" not in ran.stderr or "AssertionError" in ran.stderr, ran.stderr
        assert ran.returncode == (1 if program == "python" else 0), ran.stderr


def test_a_report_links_back_to_its_comparison(visit):
    page = visit("report")
    page.get_by_role("link", name="All optimizers").click()
    expect(page.locator("h1")).to_have_text("Optimizers side by side")


def test_the_report_names_a_cell_and_changes_its_palette(visit):
    page = visit("report")
    cell = page.locator("#map i.green").first
    cell.hover()
    expect(page.locator("#cell")).to_contain_text(cell.get_attribute("title").split()[0])
    usual = brightness(page, "#map i.green", "backgroundColor")
    page.check("#colour-blind")
    assert brightness(page, "#map i.green", "backgroundColor") != usual


def test_the_comparison_leads_to_each_report(visit):
    page = visit("comparison")
    page.get_by_role("link", name="sgd:lr=0.01").click()
    expect(page.locator("h1")).to_have_text("sgd:lr=0.01")


def test_a_cell_of_the_map_gives_the_command_that_reruns_it(visit):
    page = visit("map")
    expect(page.locator("#shown")).to_contain_text("Setups shown: 402.")
    page.fill("[name=setups]", "rprop")
    page.fill("[name=tests]", "cliff")
    expect(page.locator("#shown")).to_contain_text("Setups shown: 8.")
    page.click("#map", position={"x": 90, "y": 130})
    arguments = shlex.split(page.inner_text("#command"))[1:]
    assert arguments[1].startswith("rprop")
    assert "cliff" in arguments[2]
    expect(page.locator("#tip")).to_contain_text(arguments[2])
    assert len(json.loads(command(*arguments, "--json"))["trajectory"]) == 101


def test_each_control_of_the_map_repaints_it(visit):
    page = visit("map")
    changes = [
        lambda: None,
        lambda: page.select_option("[name=figure]", index=1),
        lambda: page.select_option("[name=property]", index=1),
        lambda: page.check("#colour-blind"),
        lambda: page.fill("[name=zoom]", "1"),
        lambda: page.select_option("[name=colour]", index=1),
    ]
    pictures = set()
    for change in changes:
        change()
        pictures.add(page.locator("#map").evaluate("canvas => canvas.toDataURL()"))
    assert len(pictures) == len(changes)


@pytest.mark.parametrize("name", ["hostile-report", "hostile-map"])
def test_a_users_name_stays_text(visit, name):
    page = visit(name)
    expect(page.locator("main")).to_contain_text(HOSTILE)
    expect(page.locator("main img[src=x]")).to_have_count(0)
