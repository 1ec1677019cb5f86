"""The README and the manual point only at what exists."""

import re

import pytest

from commands import ROOT

README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/**/*.md"))
FOLDERS = [folder for folder in ROOT.iterdir() if not folder.name.startswith((".", "build"))]
SOURCES = [str(file) for folder in FOLDERS for file in folder.rglob("*")]

every_page = pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose_of(page)) if "://" not in link]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@every_page
def test_links_lead_somewhere(page):
    assert [link for link in links_of(page) if not leads_somewhere(page, link)] == []


@every_page
def test_named_scripts_and_examples_exist(page):
    paths = re.findall(r"(?<![\w/])(?:scripts|examples)/[\w./-]*\w", page.read_text())
    assert [path for path in paths if not (ROOT / path).exists()] == []


@every_page
def test_named_source_files_exist(page):
    paths = re.findall(r"`(\w+/[\w/]+\.(?:[ch]pp|py))`", page.read_text())
    assert [path for path in paths if not any(file.endswith(path) for file in SOURCES)] == []


def test_the_readme_or_the_architecture_lists_every_page():
    indexes = [README, ROOT / "docs/architecture.md"]
    listed = {index.parent / link for index in indexes for link in links_of(index)}
    assert [page.name for page in PAGES if page not in listed] == []
