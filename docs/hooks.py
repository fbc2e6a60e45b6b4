"""Fits pages that are written for the repository to the site that MkDocs builds."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

DOCS = Path(__file__).resolve().parent
PAGES_FROM_THE_ROOT = {
    DOCS.parent / "README.md": "index.md",
    DOCS.parent / "CHANGELOG.md": "changelog.md",
    DOCS.parent / "CONTRIBUTING.md": "contributing.md",
}


def on_files(files: Files, config: Any) -> None:
    for source, name in PAGES_FROM_THE_ROOT.items():
        files.append(File.generated(config, name, abs_src_path=str(source)))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """The site holds no source files, so a link to one becomes its path."""

    def on_the_site(link: re.Match[str]) -> str:
        label, path, anchor = link.groups("")
        target = (Path(page.file.abs_src_path).parent / path).resolve()
        if not target.exists():
            return link[0]  # MkDocs reports it.
        if target.parent == DOCS or target in PAGES_FROM_THE_ROOT:
            return f"[{label}]({PAGES_FROM_THE_ROOT.get(target, target.name)}{anchor})"
        place = target.relative_to(DOCS.parent).as_posix()
        return f"`{place}`" if place.endswith(label.rstrip("/")) else f"{label} (`{place}`)"

    return re.sub(r"\[([^][]+)\]\((?!https?:)([^)#]+)(#[^)]*)?\)", on_the_site, markdown)
