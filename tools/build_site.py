"""Build the site into _docs, from the notebooks' stored outputs and the generated reference.

`python tools/build_site.py choosing.ipynb reference/eb.fit.qmd` renders only those pages, for a quick look.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from nbdev.serve import proc_nbs

import reference

SITE = Path(__file__).resolve().parents[1] / "_docs"
# Quarto loads require.js and jQuery from a CDN into any page with HTML output, in case that is a widget. Ours are tables.
WIDGET_SCRIPTS = re.compile(
    r"""<script src="https://[^"]*(?:require|jquery)[^>]*></script>|<script[^>]*>define\('jquery'.*?</script>"""
)


def build(pages: list[str]) -> None:
    staged = proc_nbs(n_workers=0, force=True)
    reference.write(staged / "reference")
    for command in [["quarto", "render", page] for page in pages] or [["quarto", "render"]]:
        subprocess.run(command, cwd=staged, check=True)
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.move(staged / SITE.name, SITE)
    for page in SITE.rglob("*.html"):
        page.write_text(WIDGET_SCRIPTS.sub("", page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    build(sys.argv[1:])
