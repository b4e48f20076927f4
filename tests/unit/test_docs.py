"""The manual points only at what exists: pages, headings and paths in the repository."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_FENCED = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
_RELATIVE_LINK = re.compile(r"\]\((?!\w+:)([^)\s]+)\)")
_PATH = re.compile(
    r"(?<![\w./-])(?:\.ci|benchmarks|certs|chaos|controller|docs|e2e|examples|fuzz|manifests|podgate|tests|webhook)"
    r"/[\w./-]*[\w/]"
)
_NOT_PATHS = {"podgate/default"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return _FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_every_relative_link_leads_somewhere(page):
    assert [link for link in _RELATIVE_LINK.findall(prose(page)) if not leads_somewhere(link, page)] == []


@each_page
def test_every_path_that_is_named_exists(page):
    named = set(_PATH.findall(page.read_text())) - _NOT_PATHS
    assert sorted(path for path in named if not (ROOT / path).exists()) == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
