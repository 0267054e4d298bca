"""The reference's examples: read from examples/*.md, run, and set beside what they print.

A heading names what its example is for: `eb.fit`, `Fit.interval`, `eb.fit(trials)` or `eb-nbdev estimate(--per)`. An example
may use the names that its page's first one made, and any table of `data.md`, which the page then shows too.
"""

import ast
import io
import re
import shlex
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eb_nbdev.cli import main

IMPORTS = "import numpy as np\nimport pandas as pd\n\nimport eb_nbdev as eb"
SHOWN_LINES = 14  # of an output
DISPLAY = {
    f"display.{name}": value
    for name, value in {
        "precision": 3,
        "width": 120,
        "max_columns": 30,
        "max_rows": 10,
        "min_rows": 4,
    }.items()
}


class Example(NamedTuple):
    text: str
    language: str
    code: str


def read(path: Path) -> dict[str, Example]:
    parts = re.findall(
        r"^## (.+)\n((?s:.*?))^```(python|sh)\n((?s:.*?))\n```", path.read_text("utf-8"), re.MULTILINE
    )
    return {key: Example(text.strip(), language, code) for key, text, language, code in parts}


@cache
def tables() -> dict[str, Example]:
    return read(Path(__file__).with_suffix("") / "data.md")


@cache
def written() -> dict[str, Example]:
    """Every example, by what it is for."""
    files = sorted(path for path in Path(__file__).with_suffix("").glob("*.md") if path.stem != "data")
    return {key: example for path in files for key, example in read(path).items()}


def setup(code: str) -> str:
    """The imports, and the tables that `code` reads. A table whose name ends in `.csv` is a file."""
    needed: list[str] = []
    for name, table in reversed(tables().items()):  # a table is made from earlier ones
        if re.search(rf"\b{name}\b", "\n".join([code, *needed])):
            needed.insert(0, table.code)
    return "\n\n".join([IMPORTS, *needed])


def run_python(code: str, names: dict[str, Any]) -> None:
    """Run it as a notebook would, and print the value of a last expression."""
    *body, last = ast.parse(code).body
    exec(compile(ast.Module(body, []), "example", "exec"), names)
    if not isinstance(last, ast.Expr):
        exec(compile(ast.Module([last], []), "example", "exec"), names)
    elif (value := eval(ast.unparse(last), names)) is not None and not isinstance(value, Axes):
        print(f"{value:.4g}" if isinstance(value, float) else value)


def run_shell(code: str) -> None:
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line)
        if program != "eb-nbdev" or main(arguments):
            raise RuntimeError(f"This failed: {line}")


def output(example: Example, names: dict[str, Any]) -> str:
    """What an example prints, with its warnings."""
    printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with (
        redirect_stdout(printed),
        redirect_stderr(printed),
        warnings.catch_warnings(),
        np.printoptions(precision=3, suppress=True, threshold=12, legacy="1.25"),
        pd.option_context(*chain.from_iterable(DISPLAY.items())),
    ):
        warnings.showwarning = lambda message, category, *_, **__: print(
            fill(f"{category.__name__}: {message}", 80)
        )
        try:
            run_python(example.code, names) if example.language == "python" else run_shell(example.code)
        except (Exception, SystemExit) as error:
            raise RuntimeError(f"{example.code}\n{printed.buffer.getvalue().decode()}") from error
        finally:
            plt.close("all")
    lines = printed.buffer.getvalue().decode().splitlines()
    return "\n".join(lines if len(lines) <= SHOWN_LINES else [*lines[:6], "..."])


def cell(example: Example, printed: str = "") -> str:
    shown = f"\n\n::: {{.cell-output .printed}}\n```\n{printed}\n```\n:::" if printed else ""
    return (
        f"{example.text}\n\n:::: {{.cell}}\n```{example.language}\n{example.code}\n```{shown}\n::::".lstrip()
    )


def for_page(owners: list[str], run: bool) -> dict[str, str]:
    """As Markdown, the examples of a page's entry, which is the first of the `owners`, and of its members and options."""
    found = {key: each for key, each in written().items() if key.partition("(")[0] in owners}
    if owners[0] not in found:
        return {}
    start = Example("", "python", setup("\n".join(each.code for each in found.values())))
    printed: dict[str, str] = {}
    if run:
        names: dict[str, Any] = {}
        with TemporaryDirectory() as folder, chdir(folder):
            output(start, names)
            printed[owners[0]] = output(found[owners[0]], names)
            printed |= {key: output(each, dict(names)) for key, each in found.items() if key != owners[0]}
    cells = {key: cell(each, printed.get(key, "")) for key, each in found.items()}
    if start.code != IMPORTS:
        summary = "First run this, which makes up the data for the page's examples"
        cells[owners[0]] = (
            f"<details><summary>{summary}</summary>\n\n{cell(start)}\n\n</details>\n\n{cells[owners[0]]}"
        )
    return cells
