"""The benchmark's page in headless Chromium."""

import io
import json
import random
import re
import shlex
from itertools import combinations
from urllib.parse import urlencode

import pytest
from pages import (
    HOSTILE,
    VIEWS,
    assert_fits_in_legible_colours,
    channels,
    command,
    plain_step,
    show,
    tables_that_scroll,
)
from PIL import Image
from playwright.sync_api import expect

import optgauntlet

COLOURS = ["red", "violet", "orange", "yellow", "green", "blue"]
RECORD_LABELS = """
const { fillText } = CanvasRenderingContext2D.prototype;
window.labels = [];
CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
  labels.push(text);
  fillText.call(this, text, ...place);
};
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    command("bench", "--suite=quick", "--out=map", folder=folder)
    optgauntlet.bench(plain_step, name=HOSTILE, tests="quad_bowl", out=folder / "hostile-map")
    return folder


@pytest.fixture
def visit(site, page):
    return lambda name="map", **how: show(page, site / name / "index.html", **how)


def picture(page):
    return page.locator("#map").evaluate("canvas => canvas.toDataURL()")


def figures(page):
    """The words of the legend and the rankings, and apart from them their numbers."""
    texts = [text.strip() for text in page.locator(".share, main td").all_text_contents()]
    numbers = [float(text[:-1]) for text in texts if text.endswith("%")]
    return [text for text in texts if not text.endswith("%")], numbers


def assert_has_the_figures_of(page, file, browser):
    """Without scripts, a page shows the figures that the library computed."""
    plain = browser.new_page(java_script_enabled=False)
    words, numbers = figures(show(plain, file))
    plain.close()
    assert len(numbers) > len(COLOURS)
    # The two languages round a half in different directions.
    assert figures(page) == (words, pytest.approx(numbers, abs=0.11))


def chosen(page):
    return shlex.split(page.inner_text("#command"))[2:4]


def count_of_tests(page):
    return int(re.search(r"Tests shown: (\d+)", page.inner_text("#shown"))[1])


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", ["map", "hostile-map"])
def test_the_page_fits_its_screen_in_legible_colours(visit, name, view):
    page = visit(name, view=view)
    assert_fits_in_legible_colours(page, name, view)
    assert tables_that_scroll(page) == []


def test_with_no_filter_the_rankings_are_the_librarys(visit, site, browser):
    assert_has_the_figures_of(visit(), site / "map/index.html", browser)


def test_filtered_rankings_are_those_of_a_benchmark_of_just_those_cells(visit, browser, tmp_path):
    sweep = "sgd:lr=1e-3..10"
    command("bench", sweep, "rprop", "--suite=quick", "--out=whole")
    command("bench", sweep, "--suite=quick", "--tests=*mask*", "--out=part")
    page = visit(tmp_path / "whole")
    page.fill("[name=setups]", "sgd")
    page.fill("[name=tests]", "mask")
    assert_has_the_figures_of(page, tmp_path / "part/index.html", browser)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    setups = ["sgd:lr=1e-3/1/10", "rmsprop:lr=1e-3/10,max_lr=10/100", "rprop:lr=1e-3"]
    setups += ["momentum:lr=0.1", "nesterov:lr=0.1,momentum=0.5"]
    command("bench", *setups, "--suite=quick", "--out=map", folder=folder)
    return folder / "map"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("sgd:lr=1", 1),
        ("lr=1e-3", 4),
        ("rmsprop*lr=10", 2),
        ("LR = 10 rmsprop", 2),
        ("alpha=0.99", 4),
        ("momentum", 1),
        ("momentum=0.5", 1),
    ],
)
def test_a_filter_matches_whole_keys_and_values_in_any_order(visit, swept, text, count):
    page = visit(swept)
    page.fill("[name=setups]", text)
    expect(page.locator("#shown")).to_contain_text(f"Setups shown: {count}.")


def test_noise_keeps_the_noisy_tests_and_an_unknown_term_gets_choices(visit, swept):
    page = visit(swept)
    counts = {}
    for text in "", "noise", "noisy", "noiseless", "no noise":
        page.fill("[name=tests]", text)
        counts[text] = count_of_tests(page)
    assert 0 < counts["noise"] == counts["noisy"] == counts[""] - counts["noiseless"] < counts[""]
    assert counts["no noise"] == counts["noiseless"]
    page.fill("[name=setups]", "sgd lr=2")
    expect(page.locator("#shown")).to_contain_text("Try: sgd lr=")
    offered = page.locator("#setups-labels option").evaluate_all("all => all.map(it => it.value)")
    assert sorted(offered) == ["sgd lr=0.001", "sgd lr=1", "sgd lr=10"]


def test_setups_that_pass_as_many_tests_are_named_as_ties(visit, swept):
    page = visit(swept, query="?setups=rmsprop+lr%3D0.001&tests=line+noiseless")
    expect(page.locator("#by-best-setup")).to_contain_text("ties with rmsprop")


def test_the_command_of_a_cell_that_sometimes_diverges_shows_a_run_that_does(visit, site):
    page = visit()
    data, cells = json.loads(page.text_content("#data")), page.text_content("#cells")
    violet = [place for place, digit in enumerate(cells) if digit == str(COLOURS.index("violet"))]
    for test, setup in (
        divmod(place, len(data["setups"])) for place in violet[:: len(violet) // 5]
    ):
        visit(query="?" + urlencode({"setup": data["setups"][setup], "test": data["tests"][test]}))
        arguments = shlex.split(page.inner_text("#command"))[1:]
        assert float(json.loads(command(*arguments, "--json"))["score"]) < -0.1


@pytest.mark.parametrize("scale", [1, 2])
def test_pointing_and_clicking_both_name_the_cell_that_is_painted_there(site, browser, scale):
    page = show(browser.new_page(device_scale_factor=scale), site / "map/index.html")
    data, cells = json.loads(page.text_content("#data")), page.text_content("#cells")
    swatches = [channels(page, f".legend .{colour}", "backgroundColor") for colour in COLOURS]
    draw, tried = random.Random(scale), 0
    for zoom in "0", "0.3":
        page.fill("[name=zoom]", zoom)
        page.evaluate("scrollTo(0, 133); document.getElementById('viewport').scrollTo(37, 91)")
        painted = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        for _ in range(10):
            x, y = (
                draw.randrange(300 * scale, 700 * scale),
                draw.randrange(380 * scale, 560 * scale),
            )
            colour = [channel / 255 for channel in painted.getpixel((x, y))]
            if colour not in swatches:
                continue
            page.mouse.move((x + 0.6) / scale, (y + 0.6) / scale)
            setup, test = page.locator("#tip code").all_text_contents()
            page.mouse.down()
            page.mouse.up()
            assert chosen(page) == [setup, test]
            place = data["tests"].index(test) * len(data["setups"]) + data["setups"].index(setup)
            assert int(cells[place]) == swatches.index(colour)
            page.keyboard.press("Escape")
            tried += 1
    page.close()
    assert tried > 10


def test_a_filter_takes_every_label_of_the_map(visit):
    page = visit()
    data = json.loads(page.text_content("#data"))
    everything = count_of_tests(page)
    for group in data["columns"][0]:
        page.fill("[name=tests]", group["label"])
        assert len(group["members"]) <= count_of_tests(page) < everything, group["label"]
    halves = []
    for label in "curl", "no curl":
        page.fill("[name=tests]", label)
        halves.append(count_of_tests(page))
    assert sum(halves) == everything


@pytest.mark.parametrize("field", ["setups", "tests"])
def test_an_empty_result_says_so_and_ranks_nothing(visit, field):
    page = visit()
    page.fill(f"[name={field}]", HOSTILE)
    expect(page.locator("#shown")).to_contain_text(f"matches “{HOSTILE}”")
    expect(page.locator("#map")).to_be_hidden()
    expect(page.locator("#by-best-setup")).to_have_text("There is nothing to rank.")
    page.fill(f"[name={field}]", "")
    expect(page.locator("#map")).to_be_visible()


def test_zoomed_rows_have_the_names_of_their_setups(visit, page):
    page.add_init_script(RECORD_LABELS)
    visit()
    setups = {name for name in json.loads(page.text_content("#data"))["setups"] if ":" in name}
    assert not setups & set(page.evaluate("labels"))
    page.fill("[name=zoom]", "1")
    assert len(setups & set(page.evaluate("labels"))) > 20


@pytest.mark.parametrize("view", ["light", "phone"])
def test_a_click_marks_its_cell_and_answers_in_view(visit, view):
    page = visit(view=view)
    unmarked = picture(page)
    page.click("#map", position={"x": 200, "y": 126})
    expect(page.locator("#answer")).to_be_in_viewport(ratio=0.99)
    assert (
        page.locator("#map").bounding_box()["y"] + 126 < page.locator("#answer").bounding_box()["y"]
    )
    assert picture(page) != unmarked
    assert not set(COLOURS) & set(re.findall(r"\w+", page.inner_text("#result").lower()))
    page.get_by_role("button", name="Close").click()
    assert picture(page) == unmarked


def test_the_keyboard_chooses_a_cell_whose_command_reruns_it(visit):
    page = visit(query="?setups=rprop&tests=cliff")
    expect(page.locator("#shown")).to_contain_text("Setups shown: 8.")
    page.focus("[name=zoom]")
    page.keyboard.press("Tab")
    cells = []
    for key in "ArrowDown", "ArrowDown", "ArrowRight":
        page.keyboard.press(key)
        cells.append(chosen(page))
    first, below, beside = cells
    assert (first[0] != below[0], first[1] != below[1]) == (True, False)
    assert (below[0] != beside[0], below[1] != beside[1]) == (False, True)
    assert beside[0].startswith("rprop")
    assert "cliff" in beside[1]
    arguments = shlex.split(page.inner_text("#command"))[1:]
    assert len(json.loads(command(*arguments, "--json"))["trajectory"]) == 101


def test_pointing_at_a_cell_names_it(visit):
    page = visit(query="?setups=rprop&tests=cliff")
    page.hover("#map", position={"x": 200, "y": 126})
    expect(page.locator("#tip")).to_contain_text(re.compile("rprop.*cliff.*SGD does best"))


def test_the_address_keeps_the_view_through_back_and_reload(visit, site):
    page = visit()
    page.fill("[name=setups]", "rmsprop")
    page.fill("[name=tests]", "mask-out")
    page.select_option("[name=property]", "shape")
    page.fill("[name=zoom]", "0.1")
    page.check("#colour-blind")
    page.press("#viewport", "Enter")

    def state():
        values = page.locator("#controls [name]").evaluate_all("all => all.map(it => it.value)")
        return values, page.is_checked("#colour-blind"), chosen(page), figures(page), picture(page)

    before = state()
    page.goto((site / "hostile-map/index.html").as_uri())
    page.go_back()
    assert state() == before
    page.reload()
    assert state() == before


def test_back_from_a_link_within_the_page_restores_the_filter(visit):
    page = visit(query="?setups=rprop")
    page.get_by_role("link", name="Tuning").click()
    page.fill("[name=setups]", "adagrad")
    page.go_back()
    expect(page.locator("[name=setups]")).to_have_value("rprop")
    expect(page.locator("#shown")).to_contain_text("Setups shown: 8.")


def test_nonsense_in_the_address_is_ignored(visit):
    usual = picture(visit())
    assert picture(visit(query="?property=x&figure=x&colour=x&setup=x&test=x&zoom=x")) == usual


def test_each_control_repaints_the_map(visit):
    page = visit()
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
        pictures.add(picture(page))
    assert len(pictures) == len(changes)


def test_the_colour_blind_palette_stands_out_from_a_dark_page(visit):
    page = visit(view="dark", query="?palette=colour-blind")

    def contrast(*selectors):
        """The ratio as WCAG defines it."""
        levels = []
        for selector in selectors:
            rgb = channels(page, selector, "backgroundColor")
            red, green, blue = (((channel + 0.055) / 1.055) ** 2.4 for channel in rgb)
            levels.append(0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
        return max(levels) / min(levels)

    swatches = [f".legend .{colour}" for colour in COLOURS]
    assert min(contrast(swatch, "body") for swatch in swatches) > 3
    for same_hue in swatches[:4], swatches[3:]:
        assert min(contrast(*pair) for pair in combinations(same_hue, 2)) > 1.4


def test_a_users_name_stays_text(visit):
    page = visit("hostile-map")
    page.press("#viewport", "Enter")
    assert HOSTILE in chosen(page)[0]
    expect(page.locator("#by-best-setup")).to_contain_text(HOSTILE)
    expect(page.locator("main img")).to_have_count(0)
