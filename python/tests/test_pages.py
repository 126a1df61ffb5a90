"""The pages of reports in headless Chromium."""

import json
import shlex

import pytest
from pages import (
    HOSTILE,
    VIEWS,
    assert_fits_in_legible_colours,
    brightness,
    command,
    plain_step,
    show,
)
from playwright.sync_api import expect

import optgauntlet

PAGES = {
    "report": "compared/adam-lr=0.001/report.html",
    "proved": "compared/sgd-lr=0.01/report.html",
    "training": "trained/training.html",
    "attractors": "bowl/attractors.html",
    "hostile-report": "hostile/report.html",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    command("certify", "adam", "sgd:lr=0.01", "--out=compared", folder=folder)
    command("train", "adam", "lion", "--seeds=2", "--out=trained", folder=folder)
    command("attractors", "momentum", "--on=quad_bowl", "--vary=lr", "--out=bowl", folder=folder)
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


def test_the_first_screen_says_what_breaks_and_what_to_change(visit):
    page = visit("report")
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)
    for title, words in ("What breaks it", "mild"), ("What to change", "beta2=0.95"):
        card = page.locator("section", has_text=title)
        expect(card).to_be_in_viewport(ratio=1)
        expect(card).to_contain_text(words)


def test_a_finding_opens_to_plots_and_a_command_that_replays_it(visit, site):
    finding = visit("report").locator(".finding").nth(1)
    expect(finding.locator("svg").first).to_be_hidden()
    finding.locator("summary").first.click()
    expect(finding.locator("svg").first).to_be_visible()
    arguments = shlex.split(finding.locator("code").last.inner_text())[1:]
    replayed = command(*arguments, "--json", folder=(site / PAGES["report"]).parent)
    assert json.loads(replayed)["failed"]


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
