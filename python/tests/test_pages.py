"""The pages of reports in headless Chromium."""

import re
import shlex
import subprocess
import sys

import pytest
from pages import (
    HOSTILE,
    VIEWS,
    assert_fits_in_legible_colours,
    brightness,
    command,
    plain_step,
    show,
    split_words,
)
from playwright.sync_api import expect

import optgauntlet

PAGES = {
    "report": "compared/adam-lr=0.001/report.html",
    "proved": "compared/sgd-lr=0.01/report.html",
    "training": "trained/training.html",
    "attractors": "bowl/attractors.html",
    "long-run": "chained/attractors.html",
    "torch-report": "torch/report.html",
    "hostile-report": "hostile/report.html",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    brief = ["--budget=20000", "--network=classifier", "--at-least=spike=1"]
    command("certify", "adam", "sgd:lr=0.01", *brief, "--out=compared", folder=folder)
    command("train", "adam", "lion", "--seeds=2", "--out=trained", folder=folder)
    command("attractors", "momentum", "--on=quad_bowl", "--vary=lr", "--out=bowl", folder=folder)
    command("attractors", "adam", "--runs=16", "--links=400", "--out=chained", folder=folder)
    brief = ["--pool=mild,extreme", "--suite=tiny", "--budget=100", "--max-steps=100"]
    brief += ["--no-check", "--no-training", "--no-repairs", "--no-attractors", "--out=torch"]
    command("certify", "torch.optim.AdamW", *brief, folder=folder)
    hostile = {"name": HOSTILE, "tests": "quad_bowl", "out": folder / "hostile"}
    optgauntlet.certify(plain_step, budget=20, pool="mild", no_training=True, **hostile)
    return folder


@pytest.fixture
def visit(site, page):
    return lambda name, view="light": show(page, site / PAGES[name], view)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_its_screen_in_legible_colours(visit, name, view):
    assert_fits_in_legible_colours(visit(name, view), name, view)


def test_the_first_screen_answers_five_questions_beside_a_picture(visit):
    page = visit("report")
    expect(page.locator(".first svg.chart")).to_be_in_viewport(ratio=1)
    for question, words in [
        ("Is the code right?", "No defect"),
        ("How well does it train", "As well as AdamW"),
        ("How much can it take?", "About as much as AdamW"),
        ("What breaks it", "make it diverge at your lr=0.001"),
        ("What would help?", "clip"),
    ]:
        card = page.locator("section", has_text=question)
        expect(card).to_be_in_viewport(ratio=1)
        expect(card).to_contain_text(words)


@pytest.mark.parametrize("name", PAGES)
def test_on_a_phone_no_word_splits_in_a_table_and_chart_labels_are_readable(visit, name):
    page = visit(name, "phone")
    page.locator("details").evaluate_all("all => all.forEach(it => it.open = true)")
    assert split_words(page) == []
    scales = "all => all.map(it => it.getBoundingClientRect().width / it.viewBox.baseVal.width)"
    assert all(11 * scale > 9 for scale in page.locator("svg.chart").evaluate_all(scales))


@pytest.mark.parametrize("name", PAGES)
def test_every_link_of_a_page_leads_to_something(visit, site, name):
    page = visit(name)
    for address in page.locator("a").evaluate_all("all => all.map(it => it.getAttribute('href'))"):
        if address.startswith("#"):
            expect(page.locator(address)).to_have_count(1)
        else:
            assert (site / PAGES[name]).parent.joinpath(address).is_file(), address


def test_the_long_run_is_told_in_plain_words(visit):
    text = visit("long-run").locator("main").text_content()
    assert "its state stays bounded and fluctuates, with its first moment around" in text
    assert not re.search(r"stationary|relay|(?<!--)\blinks?\b", text)


def test_a_finding_opens_to_plots(visit):
    page = visit("report")
    finding = page.locator(".finding", has_text="spike").first
    expect(finding.locator("svg").first).to_be_hidden()
    finding.locator("summary").first.click()
    expect(finding.locator("svg").first).to_be_visible()
    expect(finding.locator("svg").first).to_contain_text("The spike")


def test_the_weakest_margin_and_every_failure_in_the_table_lead_to_a_plot(visit):
    page = visit("report")
    page.locator("section", has_text="What breaks it").get_by_text("See it").first.click()
    expect(page.locator("svg", has_text="just past the margin").first).to_be_in_viewport()
    rows = page.locator("tr", has=page.locator(".badge.red"), has_not_text="alone").all()
    assert rows
    for row in rows:
        row.get_by_role("link").click()
        expect(page.locator(":target svg").first).to_be_visible()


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
        assert ran.returncode == 0, ran.stderr
        assert re.search("is reproduced|fails: it|is valid|: progress -", ran.stdout), ran.stdout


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


def test_a_users_name_stays_text(visit):
    page = visit("hostile-report")
    expect(page.locator("main")).to_contain_text(HOSTILE)
    expect(page.locator("main img[src=x]")).to_have_count(0)
