"""The manual's Python blocks run, its tutorials quote what they print, and its links resolve."""

import re
from pathlib import Path

import pytest

import svmqp

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# What rounding decides: numbers with an exponent, the sign of a zero, and so the padding.
NOISE = re.compile(r"\d[\d.]*e[-+]\d+|-(?=0\.[ \]])|\s")


def blocks(page, language="python"):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def anchors(page):
    """The page's headings, as GitHub spells them in a link."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_snippets_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__manual__"}
    for number, code in enumerate(blocks(page), 1):
        exec(compile(code, f"{page.name}, block {number}", "exec"), namespace)
    if page.name.startswith("tutorial"):
        printed = NOISE.sub("", capsys.readouterr().out)
        quoted = "".join(blocks(page, "text")).splitlines()
        assert [line for line in quoted if NOISE.sub("", line) not in printed] == []


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("notebooks/*.ipynb"))], ids=lambda page: page.name
)
def test_links_resolve(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_pages_that_the_code_names_exist():
    code = "".join(path.read_text("utf-8") for path in ROOT.glob("svmqp/**/*.py"))
    named = re.findall(r"docs/[\w-]+\.md", code)
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_contents_list_every_page():
    contents = (ROOT / "docs/README.md").read_text("utf-8")
    pages = [page.name for page in ROOT.glob("docs/*.md") if page.name != "README.md"]
    assert [name for name in pages if f"]({name})" not in contents] == []


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in svmqp.__all__ if not re.search(rf"`(svmqp\.)?{name}\b", page)] == []
