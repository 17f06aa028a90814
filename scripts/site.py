"""Builds the docs site in _docs, with the Shakespeare explorer, and fails on a broken link or a remote resource."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from fastcore.nbio import mk_cell, read_nb
from nbdev.process import Processor

SITE = Path(__file__).resolve().parent.parent / "_docs"
# Quarto adds these to any page with an HTML output, in case it is a Jupyter widget. Ours are plain tables.
WIDGET_SCRIPTS = re.compile(r"<script [^>]*(/npm/(jquery|requirejs)@[^>]*>|>define\('jquery'[^<]*)</script>")


def fold_exports(cell: Any) -> None:
    "For nbdev: code marked `exports` stays open, and code marked `export` is folded under its names."
    if "default_exp" in cell.directives_:
        del cell["source"]
    elif "export" in cell.directives_:
        names = re.findall(r"^(?:def|class) (\w+)", cell.source, re.MULTILINE)
        summary = ", ".join(f"`{name}`" for name in names) or "Imports and constants"
        cell.source = f'#| code-fold: true\n#| code-summary: "{summary}"\n{cell.source}'


class KeepOpening(Processor):
    "For nbdev, which takes the title and summary from the first cell: puts back the text that followed them."

    def begin(self) -> None:
        _title, _summary, *opening = read_nb(self.nb.path_).cells[0].source.split("\n\n")
        self.nb.cells.insert(1, mk_cell("\n\n".join(opening), "markdown"))


class Page(HTMLParser):
    "The anchors of a page, and the addresses that it links to or loads."

    def __init__(self, path: Path):
        super().__init__()
        self.anchors: set[str | None] = {"", "top"}
        self.addresses: list[tuple[str, str]] = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.anchors.add(dict(attrs).get("id"))
        self.addresses += [(tag, value) for name, value in attrs if name in ("href", "src") and value]


def faults(site: Path) -> Iterator[str]:
    pages = {path: Page(path) for path in site.rglob("*.html")}
    for path, page in pages.items():
        for tag, address in page.addresses:
            url = urlsplit(address)
            if url.netloc and tag != "a":
                yield f"{path} needs the network for {address}"
            elif not url.scheme:
                target = (path.parent / unquote(url.path)).resolve() if url.path else path
                if not target.exists() or (
                    target in pages and unquote(url.fragment) not in pages[target].anchors
                ):
                    yield f"{path} has a broken link to {address}"


def main() -> None:
    subprocess.run(["nbdev-docs"], check=True, env=os.environ | {"PYTHONPATH": str(SITE.parent)})
    for page in SITE.rglob("*.html"):
        page.write_text(WIDGET_SCRIPTS.sub("", page.read_text(encoding="utf-8")), encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "shakespeare.w2v")
        subprocess.run(["word2vec-nb", "train", "--quiet", "--seed", "0", "-o", model], check=True)
        subprocess.run(
            ["word2vec-nb", "plot", model, "--method", "tsne", "-o", SITE / "explorer.html"], check=True
        )
    if found := sorted(set(faults(SITE))):
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
