"""The examples, links and generated parts of the docs."""

import os
import re
from importlib import import_module
from pathlib import Path

import pytest
from support import run_python

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in PAGES
    if (blocks := re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8")))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples(page, tmp_path):
    """The comment after each `print` call is its expected output."""
    code = EXAMPLES[page]
    result = run_python(code, cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"})
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)


def read_prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def get_anchors(page):
    """Return the anchor that GitHub generates for each heading."""
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize(
    ("page", "link"),
    [
        pytest.param(page, link, id=f"{page.name}: {link}")
        for page in PAGES
        for link in sorted(set(re.findall(r"\]\(([^):]+)\)", read_prose(page))))
    ],
)
def test_links(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    assert target.exists()
    assert not anchor or anchor in get_anchors(target)


@pytest.mark.parametrize("old", ["", "old\n"])
def test_generated_table_replaces_only_its_section(old, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    page = tmp_path / "page.md"
    text = "<!-- a -->\n{}<!-- end -->\nprose\n<!-- b -->\nother\n<!-- end -->\n"
    page.write_text(text.format(old))
    import_module("report").replace_generated_block(page, "a", "new\n")
    assert page.read_text() == text.format("new\n")
