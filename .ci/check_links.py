"""Fail if a page of the built site links to a page, heading or image that is not there."""

import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: set[str] = set()
        self.anchors: set[str] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.anchors.update(value for name, value in attrs if name == "id" and value)
        if tag in ("a", "img"):
            self.targets.update(value for name, value in attrs if name in ("href", "src") and value)


def broken_links(site: Path) -> list[str]:
    broken, pages = [], {page.resolve(): Links() for page in sorted(site.rglob("*.html"))}
    for page, links in pages.items():
        links.feed(page.read_text(encoding="utf-8"))
    for page, links in pages.items():
        for target in sorted(links.targets):
            url = urlsplit(target)
            base = site if url.path.startswith("/") else page.parent
            path = (base / unquote(url.path).lstrip("/")).resolve() if url.path else page
            lost = url.fragment and path in pages and unquote(url.fragment) not in pages[path].anchors
            if not url.scheme and (lost or not path.exists()):
                broken.append(f"{page.relative_to(site.resolve())} links to {target}, which is missing")
    return broken


if __name__ == "__main__":
    site = Path(sys.argv[1])
    if not (site / "index.html").is_file():
        sys.exit(f"No site was built in {site}")
    sys.exit("\n".join(broken_links(site)) or None)
