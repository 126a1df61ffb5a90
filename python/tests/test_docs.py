import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A page's tests run as its last lines.
CALL_TESTS = "[test() for name, test in list(globals().items()) if name.startswith('test_')]"


def blocks(page, language):
    return [code for kind, _, code in BLOCK.findall(page.read_text()) if kind == language]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh") or blocks(page, "python")], ids=str
)
def test_the_examples_of_a_page_run(page, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for _, name, contents in BLOCK.findall(page.read_text()):
        if name:
            Path(name).write_text(contents)
    Path("examples.py").write_text("\n".join([*blocks(page, "python"), CALL_TESTS]))
    shell = ["bash", "-euo", "pipefail", "-c", "\n".join(blocks(page, "sh"))]
    for command in shell, [sys.executable, "examples.py"]:
        ran = subprocess.run(command, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("page", [*PAGES, *sorted(CHECKOUT.glob("reports/README.md"))], ids=str)
def test_the_links_of_a_page_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
