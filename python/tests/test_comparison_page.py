"""The page that sets certificates side by side, in headless Chromium."""

import json

import pytest
from pages import HOSTILE, VIEWS, assert_fits_in_legible_colours, command, show, tables_that_scroll
from playwright.sync_api import expect

LONG = HOSTILE + "x" * 80


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Certificates at a sound rate and a reckless one, and a copy with a long name, untrained."""
    folder = tmp_path_factory.mktemp("comparison")
    small = ["--suite=tiny", "--pool=mild", "--budget=200"]
    command("certify", "adam:lr=100", "sgd:lr=0.01", *small, "--out=.", folder=folder)
    copy = json.loads((folder / "adam-lr=100/certificate.json").read_text())
    del copy["training"]
    (folder / "copy.json").write_text(json.dumps(copy | {"optimizer": LONG}))
    command("tabulate", "copy.json", "sgd-lr=0.01", "adam-lr=100", "--out=.", folder=folder)
    return folder


@pytest.fixture
def visit(site, page):
    return lambda view="light": show(page, site / "index.html", view)


def column(page, title):
    table = page.locator("table", has=page.locator("th", has_text=title)).first
    index = table.locator("th").all_text_contents().index(title)
    return table.locator(f"td:nth-child({index + 1})").all_text_contents()


@pytest.mark.parametrize("view", VIEWS)
def test_the_page_fits_its_screen_in_legible_colours(visit, view):
    page = visit(view)
    assert_fits_in_legible_colours(page, "comparison", view)
    assert tables_that_scroll(page) == []


def test_a_phone_shows_every_column_and_can_sort(visit):
    page = visit("phone")
    assert tables_that_scroll(page) == []
    page.select_option("#order", label="optimizer")
    assert column(page, "optimizer") == ["adam:lr=100", LONG, "sgd:lr=0.01"]
    page.get_by_role("button", name="Reverse").click()
    assert column(page, "optimizer") == ["sgd:lr=0.01", LONG, "adam:lr=100"]


def test_a_heading_sorts_best_first_and_then_worst_first_with_blanks_last(visit):
    page = visit()
    for is_falling in True, False:
        page.get_by_role("button", name="training score").click()
        *scores, blank = column(page, "training score")
        scores = [score.split(" at lr=")[0] for score in scores]
        assert scores == sorted(set(scores), key=float, reverse=is_falling)
        assert blank == ""
    expect(page.locator("th[aria-sort=ascending]")).to_have_text("training score")
    expect(page.locator("#meaning")).to_contain_text("held-out loss")


def test_verdicts_sort_with_failures_last(visit):
    page = visit()
    page.get_by_role("button", name="mild divergence").click()
    assert column(page, "optimizer")[0] == "sgd:lr=0.01"


def test_every_column_is_explained(visit):
    meanings = visit().locator("th button").evaluate_all("all => all.map(it => it.title)")
    assert len(meanings) > 6
    assert all(meanings)


def test_it_says_who_leads_in_what(visit):
    page = visit()
    pairs = zip(column(page, "training score"), column(page, "optimizer"), strict=True)
    (score, rate), name = max((cell.split(" at "), name) for cell, name in pairs if cell)
    best = f"Trains best: {name} (measured at {rate}), with {score}"
    expect(page.locator("#leaders")).to_contain_text(best)
    expect(page.locator("#leaders")).to_contain_text("Fails the fewest searches: sgd:lr=0.01, with")
    told_apart = "mild divergence: found for all but sgd:lr=0.01"
    expect(page.locator("#leaders")).to_contain_text(told_apart)


def test_what_is_the_same_for_all_has_no_column(visit):
    page = visit()
    expect(page.locator("#same")).to_contain_text("defects: 0")
    assert "defects" not in page.locator("th").all_text_contents()


def test_a_name_leads_to_its_report(visit):
    page = visit()
    page.get_by_role("link", name="sgd:lr=0.01").first.click()
    expect(page.locator("h1")).to_contain_text("sgd:lr=0.01")


def test_a_users_name_stays_text(visit):
    page = visit()
    expect(page.locator("tbody").first).to_contain_text(HOSTILE)
    expect(page.locator("main img")).to_have_count(0)
