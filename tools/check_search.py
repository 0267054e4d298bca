"""Search the built site in a browser, and fail unless a name finds its own entry first."""

import re
import shutil
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from playwright.sync_api import Page, sync_playwright

FIRST = {
    "eb.fit": "reference/eb.fit.html",
    "fit_table": "reference/eb.fit_table.html",
    "eb.Fit": "reference/eb.Fit-class.html",
    "Fit.interval": "reference/eb.Fit-class.html#interval",
    "strict": "reference/eb.fit_table.html#strict-option",
    "missing": "reference/eb.fit_table.html#missing-option",
    "per=100": "reference/eb.fit_table.html#per-option",
    "--per": "reference/eb-nbdev-estimate.html#per-flag",
    "--no-quotes": "reference/eb-nbdev-estimate.html#quotes-flag",
    "save-fit": "reference/eb-nbdev-estimate.html#save-fit-flag",
}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


def first_result(page: Page, home: str, query: str) -> str:
    page.goto(home)
    page.click("#quarto-search button")
    page.fill("input.aa-Input", query)
    link = page.locator(".search-result-link").first.get_attribute("href") or ""
    return re.sub(r"^\./|\?q=[^#]*", "", link)


def search(site: str, chromium: str) -> dict[str, str]:
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=site)) as server,
        sync_playwright() as tool,
    ):
        Thread(target=server.serve_forever, daemon=True).start()
        page = tool.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(120_000)  # CI runs the tests beside this
        return {
            query: first_result(page, f"http://127.0.0.1:{server.server_port}/", query) for query in FIRST
        }


if __name__ == "__main__":
    if not (chromium := shutil.which("chromium")):
        print("The site's search was not tried: there is no chromium on the path.")
    elif (found := search(sys.argv[1], chromium)) != FIRST:
        sys.exit(f"The search should find {FIRST} first, but finds {found}")
