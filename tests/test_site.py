"""The manual: its reference against the code, its sidebar, and the tools that build and check it."""

import ast
import inspect
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml

import check_site
import eb_nbdev as eb
import examples
import pages
import reference
from eb_nbdev.studies.thesis.runs import load_results

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The reference's pages. Writing them runs every example."""
    reference.write(written := tmp_path_factory.mktemp("reference"))
    return written


def leaves(item, key):
    """Every page, or every title, in a sidebar."""
    if isinstance(item, str):
        return [item] if key == "href" else []
    own = [item[name] for name in (("href",) if key == "href" else ("text", "section")) if name in item]
    return own + [leaf for each in item.get("contents", []) for leaf in leaves(each, key)]


def sidebar(path, key):
    return leaves({"contents": yaml.safe_load(path.read_text())["website"]["sidebar"]}, key)


def printed_arguments(text):
    """Each argument's name, kind and default, as Python reads a printed signature."""
    arguments = ast.parse(f"def f({text}: pass").body[0].args
    positional = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    found = [(a, "POSITIONAL_OR_KEYWORD", d) for a, d in zip(arguments.args, positional, strict=True)]
    found += [(arguments.vararg, "VAR_POSITIONAL", None)]
    found += [
        (a, "KEYWORD_ONLY", d) for a, d in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    ]
    found += [(arguments.kwarg, "VAR_KEYWORD", None)]
    return [(a.arg, kind, default and ast.unparse(default)) for a, kind, default in found if a]


def test_the_printed_signatures_are_the_real_ones(folder):
    classes = {entry.thing.__name__: entry.thing for entry in reference.entries()}
    written = "\n".join(path.read_text(encoding="utf-8") for path in folder.glob("*.qmd"))
    printed = dict(re.findall(r"\.signature}\n([\w.]+)\((.*?)\n```", written, re.DOTALL))
    assert {"eb.fit", "eb.fit_table", "eb.NPMLE", "Fit.interval", "eb.regression.ARD"} <= set(printed)
    for name, text in printed.items():
        real = inspect.signature(eval(name, {"eb": eb} | classes)).parameters.values()
        expected = [
            (each.name, each.kind.name, None if each.default is each.empty else repr(each.default))
            for each in real
            if each.name != "self" and not each.name.startswith("_")
        ]
        for ours, (*theirs, default) in zip(printed_arguments(text), expected, strict=True):
            # A dataclass hides a default that it makes anew each time; the page shows what that is.
            assert ours == (*theirs, "{}" if default == "<factory>" else default), name


def test_every_argument_is_explained():
    gaps = [gap for page in reference.entries() for entry in (page, *page.members) for gap in entry.gaps()]
    assert not gaps, "\n".join(gaps)


def test_every_name_and_command_has_an_example_and_every_example_is_shown(folder):
    names = [entry.name for entry in reference.entries()] + list(reference.commands())
    assert [name for name in names if name not in examples.written()] == []
    shown = " ".join("".join(path.read_text(encoding="utf-8") for path in folder.glob("*.qmd")).split())
    assert [key for key, each in examples.written().items() if " ".join(each.code.split()) not in shown] == []


@pytest.mark.parametrize(
    ("language", "code"), [("python", "1 / 0"), ("sh", "eb-nbdev estimate no.csv --count a")]
)
def test_an_example_that_fails_is_an_error(language, code):
    with pytest.raises(RuntimeError):
        examples.output(examples.Example("", language, code), {})


def test_the_search_has_every_argument_and_flag_at_its_own_place(folder):
    items = reference.search_entries()
    flags = re.findall(
        r"--[a-z][\w-]+", "".join(each.format_help() for each in reference.commands().values())
    )
    wanted = {*flags, *(f"{name}=" for name in inspect.signature(eb.fit_table).parameters)} - {"--help"}
    assert wanted <= {item["section"] for item in items}
    for page, place in (item["href"].removeprefix("reference/").split(".html#") for item in items):
        assert (folder / f"{page}.qmd").read_text(encoding="utf-8").count(f"{{#{place} ") == 1, (page, place)


def test_every_public_name_has_one_entry_in_the_sidebar(folder):
    titles = sidebar(folder / "sidebar.yml", "text")
    fit = eb.fit([1, 9, 30], method="gamma")
    names = [f"eb.{name}" for name in eb.__all__] + [
        "eb.binomial.fit",
        "eb-nbdev estimate",
        "Posterior.quantile",
    ]
    for result in (fit, fit.predict()):
        names += [f"{type(result).__name__}.{name}" for name in dir(type(result)) if not name.startswith("_")]
    assert [name for name in names if titles.count(name) != 1] == []
    files = [path.name.lower() for path in folder.iterdir()]
    assert len(set(files)) == len(files)  # even where file names ignore case


def test_a_notebook_that_is_not_source_has_a_page():
    exporting = {
        name for name in pages.notebooks() if "#| default_exp" in (pages.NBS / name).read_text("utf-8")
    }
    assert set(pages.notebooks()) - exporting <= set(pages.listed()) <= set(pages.notebooks())
    assert len(set(pages.listed())) == len(pages.listed())


def test_a_link_to_a_notebook_without_a_page_leads_to_its_line():
    text = '[a](../base/errors.ipynb#b) <a href="../base/errors.ipynb">b</a> [c](../choosing.ipynb#d)'
    assert pages.relink(text, "experiments/verdicts.ipynb") == (
        '[a](../source.qmd#nb-base-errors) <a href="../source.qmd#nb-base-errors">b</a> [c](../choosing.ipynb#d)'
    )
    assert "[`nbs/base/errors.ipynb`]{#nb-base-errors}\n:   Errors" in pages.source_list()


def test_a_figure_keeps_its_alt_text_or_gets_some():
    drawn = {"cell_type": "code", "outputs": [{"data": {"image/png": ""}}]}
    cells = [
        {"cell_type": "markdown", "source": "# Title\n\n## Regret {#regret}"},
        drawn | {"source": 'ax.set(xlabel="units")\nax.set_ylabel("error")'},
        drawn | {"source": "#| fig-alt: Mine\nax.plot()"},
    ]
    pages.prepare({"cells": cells}, "choosing.ipynb")
    assert cells[1]["source"].startswith("#| fig-alt: \"A plot for 'Regret': error against units\"\n")
    assert cells[2]["source"] == "#| fig-alt: Mine\nax.plot()"


def test_the_verdicts_take_one_rerun_experiment_beside_the_published_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(pages.NBS / "experiments")
    rerun = json.loads(Path("results/run_time.json").read_text(encoding="utf-8")) | {"seed": 99}
    (tmp_path / "run_time.json").write_text(json.dumps(rerun))
    cells = json.loads(Path("verdicts.ipynb").read_text(encoding="utf-8"))["cells"]
    (code,) = (text for cell in cells if "loaded = " in (text := "".join(cell["source"])))
    names = {"results_folder": tmp_path, "Path": Path, "pd": pd, "eb": eb, "load_results": load_results}
    exec(code, names)
    assert [name for name, (run, _) in names["loaded"].items() if run.seed == 99] == ["run_time"]
    assert list(names["loaded"]) == names["NAMES"]
    with pytest.raises(eb.InputError, match="none of these"):
        exec(code, names | {"results_folder": tmp_path / "mistyped"})


def prose(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


def anchors(text):
    """Those that are written out, and those that Pandoc makes of the headings."""
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    made = {"-".join(re.sub(r"^[^a-z]+|[^\w\s.-]", "", heading.lower()).split()) for heading in headings}
    return made | set(re.findall(r"{#([\w.-]+)", text))


def test_the_notebooks_links_lead_to_pages_and_their_headings():
    texts = {pages.NBS / name: prose(pages.NBS / name) for name in pages.notebooks()}
    links = [
        (path, (path.parent / page.removeprefix("nbs/")).resolve() if page else path, anchor)
        for path, text in texts.items()
        for page, anchor in re.findall(r"\]\((?=[^)])([\w./-]+\.ipynb)?(?:#([^)]+))?\)", text)
    ]
    assert len(links) > 500
    broken = [
        f"{path} links to {goal}#{anchor}"
        for path, goal, anchor in links
        if goal not in texts or (anchor and anchor not in anchors(texts[goal]))
    ]
    assert not broken, "\n".join(broken)


def test_the_readmes_links_lead_to_files():
    targets = re.findall(r"\]\(((?!http)[^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert targets and [target for target in targets if not (ROOT / target).exists()] == []


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        ('<a href="https://example.org">a</a><h2 id="b"></h2><a href="#b">b</a>', None),
        ('<a href="other.html">a</a>', "missing"),
        ('<a href="#nowhere">a</a>', "missing"),
        ('<script src="https://example.org/a.js"></script>', "network"),
        ('<link rel="stylesheet" href="//example.org/a.css">', "network"),
        ('<style>@import"https://example.org/font";</style>', "network"),
        ('<img src="index.html" alt="A line">', None),
        ('<img src="index.html" alt="">', "alt text"),
        ('<img src="index.html">', "alt text"),
        ("<td>VAR_POSITIONAL</td>", "shows"),
    ],
)
def test_the_check_of_the_built_site(tmp_path, html, fault):
    (tmp_path / "index.html").write_text(html)
    assert [fault in found for found in check_site.faults(tmp_path)] == ([True] if fault else [])


@pytest.mark.skipif(not shutil.which("make"), reason="there is no make")
def test_make_runs_in_a_path_with_a_space(tmp_path):
    """Each tool is a stub that records its name."""
    project = tmp_path / "my project"
    (tools := project / ".venv" / "bin").mkdir(parents=True)
    (project / "tools").mkdir()
    for name in ("Makefile", "pyproject.toml", "tools/demo_requirements.py"):
        shutil.copy(ROOT / name, project / name)
    names = {"quarto", *re.findall(r"\$\(BIN\)/([\w-]+)", (ROOT / "Makefile").read_text())}
    for name in names:
        (tools / name).write_text(f"#!/bin/sh\necho {name} >> called\n")
        (tools / name).chmod(0o755)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    targets = ["demo", "test", "lab", "export", "lint", "docs"]
    subprocess.run(["make", *targets], cwd=project, env=environment, check=True, capture_output=True)
    assert set((project / "called").read_text().split()) == names - {"quarto", "papermill", "pip"}
