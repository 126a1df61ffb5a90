import os
import re
import shutil
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("JAX_PLATFORMS", "cpu")
pytest.register_assert_rewrite("pages")

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def quick_workers(monkeypatch):
    """Forks them though other tests have loaded JAX, since a new interpreter takes a second."""
    monkeypatch.setattr("optgauntlet._recipes.recipe.Recipe.survives_fork", lambda _: True)


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[2]


@pytest.fixture(scope="module")
def browser():
    # Imported here so that the other tests run without it.
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "install chromium, or give its path in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def page(browser):
    """A tab that fails its test on any error, message, dialog or request for another file."""
    tab, faults = browser.new_page(offline=True), []
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("pageerror", faults.append)
    tab.on("dialog", faults.append)
    tab.on(
        "request", lambda sent: re.match(r"data:|file:.*\.html", sent.url) or faults.append(sent)
    )
    yield tab
    tab.close()
    assert faults == []
