"""The manual's code samples run, and its links lead somewhere."""

import re

import pytest

import ascend_ragged
from support.processes import ROOT

READMES, MANUAL = sorted(ROOT.glob("README*.md")), sorted((ROOT / "docs").glob("*.md"))
PAGES = [*READMES, *MANUAL, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if samples(p)], ids=lambda page: page.name)
def test_samples_run(page):
    names = {}
    try:
        for sample in samples(page):
            exec(compile(sample, str(page), "exec"), names)
    finally:
        ascend_ragged.pyg.unpatch()
    assert len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("readme", READMES, ids=lambda page: page.name)
def test_readme_lists_every_page(readme):
    text = readme.read_text()
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in text] == []


def test_reference_lists_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text().replace("repeat.repeat", "repeat")
    public = {*ascend_ragged.__all__, *(f"pyg.{name}" for name in ascend_ragged.pyg.__all__)}
    assert public - set(re.findall(r"^::: ascend_ragged\.(.+)", text, re.MULTILINE)) == {"pyg"}
