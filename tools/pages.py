"""Which notebooks have a page, and what the build does to each before Quarto sees it."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from os.path import normpath, relpath
from pathlib import Path
from typing import Any

import yaml

NBS = Path(__file__).resolve().parents[1] / "nbs"
LINK = re.compile(r"""(\]\(|href=")([\w./-]+\.ipynb)(#[^)"]*)?""")


@cache
def notebooks() -> list[str]:
    paths = (path.relative_to(NBS) for path in NBS.rglob("*.ipynb"))
    return sorted(path.as_posix() for path in paths if ".ipynb_checkpoints" not in path.parts)


def hrefs(item: Any) -> Iterator[str]:
    """Every page that a sidebar, or a part of one, lists."""
    if isinstance(item, str):
        yield item
    elif isinstance(item, dict):
        yield from hrefs([item.get("href"), item.get("contents")])
    elif isinstance(item, list):
        for each in item:
            yield from hrefs(each)


@cache
def listed() -> list[str]:
    """The notebooks that have a page."""
    sidebars = yaml.safe_load((NBS / "sidebar.yml").read_text())["website"]["sidebar"]
    return [href for href in hrefs(sidebars) if href.endswith(".ipynb")]


def anchor(notebook: str) -> str:
    return "nb-" + notebook.removesuffix(".ipynb").replace("/", "-")


def relink(text: str, page: str) -> str:
    """`text`, in which each link to a notebook without a page leads to its line in the list of the source."""
    folder = Path(page).parent

    def mend(link: re.Match[str]) -> str:
        goal = Path(normpath(folder / link[2])).as_posix()
        if goal in listed() or goal not in notebooks():
            return link[0]
        return f"{link[1]}{relpath('source.qmd', folder)}#{anchor(goal)}"

    return LINK.sub(mend, text)


def source_list() -> str:
    """The page that names the notebooks without one, by their own titles."""
    blocks = [
        "---\ntitle: The other notebooks\nsearch: false\n---",
        "These explain the rest of the code, and have no page. Each is a file under `nbs/`, "
        "which `make lab` opens in JupyterLab.",
    ]
    others = sorted(set(notebooks()) - set(listed()), key=lambda name: (Path(name).parent, name))
    for folder, names in groupby(others, key=lambda name: Path(name).parent.as_posix()):
        blocks += [f"## {'nbs' if folder == '.' else folder}", "::: {.terms}"]
        for name in names:
            cells = json.loads((NBS / name).read_text(encoding="utf-8"))["cells"]
            head = next("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
            said = ". ".join(re.findall(r"^[#>] (.+)", head, re.MULTILINE)[:2])
            blocks.append(f"[`nbs/{name}`]{{#{anchor(name)}}}\n:   {said}")
        blocks.append(":::")
    return "\n\n".join(blocks) + "\n"


def describe(code: str, heading: str) -> str:
    """Alt text for a figure whose cell gives none: its section, and the titles and axes that the code names."""

    def named(part: str) -> str:
        found = re.findall(rf'\b(?:set_|sup)?{part}[=(]"([^"$\\]+)"', code)
        return " and ".join(dict.fromkeys(found))

    x, y, title = named("xlabel"), named("ylabel"), named("title")
    axes = f"{y} against {x}" if x and y else x or y
    return f"A plot for '{heading}'" + "".join(f": {each}" for each in (title, axes) if each)


def prepare(notebook: Any, page: str) -> None:
    """Mend the links of a page's notebook, and give its figures alt text."""
    heading = ""
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            heading = [heading, *re.findall(r"^#+ ([^{\n]*[^{\s])", source, re.MULTILINE)][-1]
            source = relink(source, page)
        for data in (output.get("data", {}) for output in cell.get("outputs", [])):
            for kind in {"text/html", "text/markdown"} & set(data):
                data[kind] = relink("".join(data[kind]), page).splitlines(keepends=True)
            if any(kind.startswith("image/") for kind in data) and "#| fig-alt:" not in source:
                source = f"#| fig-alt: {json.dumps(describe(source, heading), ensure_ascii=False)}\n{source}"
        cell["source"] = source
