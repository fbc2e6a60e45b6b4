"""The manual's code samples run, and its links lead somewhere."""

import re

import pytest

from support.processes import ROOT

READMES, MANUAL = sorted(ROOT.glob("README*.md")), sorted((ROOT / "docs").glob("*.md"))
PAGES = READMES + MANUAL


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if samples(p)], ids=lambda page: page.name)
def test_samples_run(page):
    from ascend_ragged import pyg

    names = {}
    try:
        for sample in samples(page):
            exec(compile(sample, str(page), "exec"), names)
    finally:
        pyg.unpatch()
    assert len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("readme", READMES, ids=lambda page: page.name)
def test_readme_lists_every_page(readme):
    text = readme.read_text()
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in text] == []
