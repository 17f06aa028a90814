"""Builds the docs site in _docs, with the Shakespeare explorer, and fails on a broken link or a remote resource."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

SITE = Path(__file__).resolve().parent.parent / "_docs"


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
    subprocess.run(["nbdev-docs"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "shakespeare.w2v")
        subprocess.run(["word2vec-nb", "train", "--quiet", "--seed", "0", "-o", model], check=True)
        subprocess.run(["word2vec-nb", "plot", model, "-o", SITE / "explorer.html"], check=True)
    if found := sorted(set(faults(SITE))):
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
