"""The manual stays true to the code."""

import re
from pathlib import Path

import pytest

from settings_reference import reference, rows, sections

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("egs/*/README.md")]


def test_the_reference_of_settings_is_up_to_date():
    remedy = "run: python tests/support/settings_reference.py > docs/settings.md"
    assert (ROOT / "docs/settings.md").read_text(encoding="utf-8") == reference(), remedy


def test_every_setting_has_a_meaning():
    assert not [
        (path, row[0]) for (path, kind), _ in sections() for row in rows(kind) if not row[3]
    ]


def test_every_stored_format_is_listed_with_its_version():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("pyspeech/**/*.py"))
    page = (ROOT / "docs/formats.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| ([\w -]+) \| (\d+) \|", page, re.MULTILINE)
    assert sorted(listed) == sorted(re.findall(r'Format\(\s*"([^"]+)",\s+(\d+)', source))


def test_the_readme_lists_every_page_and_recipe():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    paths = [*ROOT.glob("docs/*.md"), *(path.parent for path in ROOT.glob("egs/*/run.sh"))]
    assert [path for path in paths if f"({path.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
