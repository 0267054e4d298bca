"""Fail if the built site has a broken link or a figure without alt text, needs the network, or shows leftovers."""

import re
import sys
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

REMOTE_STYLE = re.compile(r"""(?:url\(|@import)\s*["']?((?:https?:)?//[^"')]+)""")
LEFTOVERS = re.compile(r"VAR_(?:POSITIONAL|KEYWORD)")


class Page(HTMLParser):
    """A page's `anchors`, the `links` that a reader may follow, the `parts` that a browser loads, and the `mute` images."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text
        self.anchors: set[str] = set()
        self.links: set[str] = set()
        self.parts: set[str] = set(REMOTE_STYLE.findall(text))
        self.mute: list[str] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.anchors.update(value for name, value in attrs if name == "id" and value)
        targets = (value for name, value in attrs if name in ("href", "src") and value)
        (self.links if tag == "a" else self.parts).update(targets)
        if tag == "img" and not (dict(attrs).get("alt") or "").strip():
            self.mute.append((dict(attrs).get("src") or "")[:80])


def faults(site: Path, whole: bool = True) -> Iterator[str]:
    """Unless the site is `whole`, a link may lead to a page that was not built."""
    site = site.resolve()
    pages = {path: Page(path.read_text(encoding="utf-8")) for path in sorted(site.rglob("*.html"))}
    for path, page in pages.items():
        name = path.relative_to(site)
        for target in sorted(page.links | page.parts):
            url = urlsplit(target)
            if url.scheme or url.netloc:
                if url.netloc and target in page.parts:
                    yield f"{name} loads {target} from the network"
                continue
            base = site if url.path.startswith("/") else path.parent
            goal = (base / unquote(url.path).lstrip("/")).resolve() if url.path else path
            lost = url.fragment and goal in pages and unquote(url.fragment) not in pages[goal].anchors
            absent = not goal.exists() and (whole or goal.suffix != ".html")
            if lost or absent or goal.suffix in (".ipynb", ".qmd"):
                yield f"{name} links to {target}, which is missing"
        for image in page.mute:
            yield f"{name} has no alt text for {image}"
        if found := LEFTOVERS.search(page.text):
            yield f"{name} shows {found[0]}"
    for path in sorted(site.rglob("*.css")):
        for target in REMOTE_STYLE.findall(path.read_text(encoding="utf-8")):
            yield f"{path.relative_to(site)} loads {target} from the network"


if __name__ == "__main__":
    site = Path(sys.argv[1])
    if not (site / "index.html").is_file():
        sys.exit(f"No site was built in {site}")
    sys.exit("\n".join(faults(site, "--some-pages" not in sys.argv)) or None)
