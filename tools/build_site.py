"""Build the site into _docs, from the notebooks' stored outputs and the generated reference.

`python tools/build_site.py choosing.ipynb reference/eb.fit.qmd` renders only those pages, for a quick look.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from execnb.nbio import read_nb, write_nb
from nbdev.processors import FilterDefaults

import pages
import reference

SITE, STAGE = pages.NBS.with_name("_docs"), pages.NBS.with_name("_proc")
# Quarto loads require.js and jQuery from a CDN into any page with HTML output, in case that is a widget. Ours are tables.
WIDGET_SCRIPTS = re.compile(
    r"""<script src="https://[^"]*(?:require|jquery)[^>]*></script>|<script[^>]*>define\('jquery'.*?</script>"""
)


def stage(only: list[str]) -> None:
    """Write what Quarto reads: the listed notebooks, the list of the others, and the reference."""
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree(pages.NBS, STAGE, ignore=shutil.ignore_patterns("*.ipynb", ".*", "out"))
    for page in pages.listed():
        notebook = read_nb(pages.NBS / page)
        pages.prepare(notebook, page)
        FilterDefaults()(notebook)
        write_nb(notebook, STAGE / page)
    (STAGE / "source.qmd").write_text(pages.source_list(), encoding="utf-8")
    reference.write(STAGE / "reference", [Path(page).name for page in only])


def build(only: list[str]) -> None:
    stage(only)
    for command in [["quarto", "render", page] for page in only] or [["quarto", "render"]]:
        subprocess.run(command, cwd=STAGE, check=True)
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.move(STAGE / SITE.name, SITE)
    for page in SITE.rglob("*.html"):
        page.write_text(WIDGET_SCRIPTS.sub("", page.read_text(encoding="utf-8")), encoding="utf-8")
    index = SITE / "search.json"  # Quarto indexes only headings
    options = [each for each in reference.search_entries() if (SITE / each["href"].split("#")[0]).exists()]
    index.write_text(json.dumps(json.loads(index.read_text(encoding="utf-8")) + options), encoding="utf-8")


if __name__ == "__main__":
    build(sys.argv[1:])
