"""The Markdown files, as a reader follows their links."""

import collections
import functools
import re
import unittest
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

REPOSITORY = Path(__file__).resolve().parents[2]
DOCS = REPOSITORY / "docs"
INDEX = DOCS / "README.md"

FENCED_BLOCK = re.compile(r"^ *(`{3,}).*?^ *\1", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"(`+).+?\1", re.DOTALL)
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
# The end of an inline link or image, with its target.
TARGET = re.compile(r"\]\(([^)\s]+)[^)]*\)")


def pages(folder: Path) -> Iterator[Path]:
    """Its Markdown files at any depth, without build outputs and hidden folders."""
    for path in sorted(folder.iterdir()):
        if path.suffix == ".md":
            yield path
        elif path.is_dir() and not path.is_symlink() and path.name != "target" and not path.name.startswith("."):
            yield from pages(path)


def prose(page: Path) -> str:
    return FENCED_BLOCK.sub("", page.read_text(encoding="utf-8"))


@functools.cache
def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings. A repeated one gets a number."""
    found = set()
    repeats: collections.Counter[str] = collections.Counter()
    for heading in HEADING.findall(prose(page)):
        anchor = re.sub(r"[^\w\- ]", "", TARGET.sub("", heading).strip().lower()).replace(" ", "-")
        found.add(f"{anchor}-{repeats[anchor]}" if repeats[anchor] else anchor)
        repeats[anchor] += 1
    return found


def links(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and the anchor of each relative link."""
    for target in TARGET.findall(CODE_SPAN.sub("", prose(page))):
        url = urlsplit(target)
        if not url.scheme and not url.netloc:
            file = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield file, unquote(url.fragment)


def is_broken(file: Path, anchor: str) -> bool:
    if not file.is_relative_to(REPOSITORY) or not file.exists():
        return True
    return file.suffix == ".md" and anchor != "" and anchor not in anchors(file)


class Links(unittest.TestCase):
    def test_each_leads_to_a_file_and_a_heading(self) -> None:
        broken = [
            f"{page.relative_to(REPOSITORY)}: {file}#{anchor}".removesuffix("#")
            for page in pages(REPOSITORY)
            for file, anchor in links(page)
            if is_broken(file, anchor)
        ]
        if broken:
            self.fail("\n".join(["broken links:", *broken]))

    def test_the_index_lists_every_page(self) -> None:
        listed = {INDEX} | {file for file, _ in links(INDEX)}
        self.assertEqual([str(page.relative_to(DOCS)) for page in pages(DOCS) if page not in listed], [])
