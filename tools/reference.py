"""The reference: an entry for every public name and command, made from its signature, its docstring and its examples."""

import argparse
import inspect
import json
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from textwrap import indent
from typing import Any

import griffe
import yaml

import eb_nbdev as eb
import examples
import pages
from eb_nbdev.cli.flags import make_parser
from eb_nbdev.estimators.methods import METHODS

SUBMODULES = ("binomial", "regression", "theory")
# The sidebar's sections, and the folders that define their names.
SECTIONS = {
    "Fitting and deciding": ("fitting", "covariates"),
    "Tables and panels": ("tables", "panels", "joint"),
    "Files and reports": ("files", "show"),
    "Estimators": ("estimators", "families"),
    "Priors": ("priors",),
    "Training": ("training",),
    "Errors and notices": ("base",),
    "Proportions": ("binomial",),
    "Regression": ("regression",),
    "Theory": ("theory",),
}
TAKE_ANY_METHOD = ("eb.fit", "eb.fit_table", "eb.fit_groups", "eb.fit_matrix", "eb.compare", "eb.report")
WIDTH = 88  # of a signature that is kept on one line


@cache
def source() -> Any:
    """The package as it is written, which has the annotations by their short names."""
    return griffe.load("eb_nbdev", search_paths=[Path(eb.__file__).parents[1]], resolve_aliases=False)


def is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("eb_nbdev")


@dataclass
class Entry:
    """A function, class, method or property, under the name that a user writes."""

    name: str
    thing: Any  # for a property, its getter
    is_property: bool = False
    is_method: bool = False
    members: list["Entry"] = field(default_factory=list)
    inherits: list[type] = field(default_factory=list)

    @cached_property
    def written(self) -> Any:
        return source()[f"{self.thing.__module__}.{self.thing.__qualname__}".removeprefix("eb_nbdev.")]

    @cached_property
    def sections(self) -> dict[str, list[Any]]:
        """The docstring's parts by kind: text, parameters, attributes, returns, raises."""
        text = (
            inspect.cleandoc(self.thing.__doc__ or "")
            if inspect.isclass(self.thing)
            else inspect.getdoc(self.thing)
        )
        options = {"warnings": False, "returns_multiple_items": False, "returns_named_value": False}
        found: dict[str, list[Any]] = {}
        for part in griffe.Docstring(text or "").parse("google", **options):
            found.setdefault(part.kind.value, []).extend(
                part.value if isinstance(part.value, list) else [part.value]
            )
        return found

    @property
    def summary(self) -> str:
        return " ".join(next(iter(self.sections.get("text", [])), "").split("\n\n")[0].split())

    @property
    def explained(self) -> dict[str, str]:
        said = {each.name.lstrip("*"): each.description for each in self.sections.get("parameters", [])}
        for name in {"method", "methods"} & set(said) if self.name in TAKE_ANY_METHOD else ():
            said[name] += (
                f" The names are {', '.join(f'`{method}`' for method in METHODS)}; "
                "[not all suit every table](../choosing.ipynb#methods)."
            )
        return said

    @cached_property
    def signature(self) -> inspect.Signature | None:
        """How it is called, without annotations. None for what users never call, such as the class of a result."""
        if self.is_property or (inspect.isclass(self.thing) and not self.is_constructed):
            return None
        given = list(inspect.signature(self.thing).parameters.values())[self.is_method :]
        shown = [each.replace(annotation=each.empty) for each in given if not each.name.startswith("_")]
        fields = getattr(self.thing, "__dataclass_fields__", {}).values()
        made = {each.name: each.default_factory() for each in fields if callable(each.default_factory)}
        return inspect.Signature([each.replace(default=made.get(each.name, each.default)) for each in shown])

    @property
    def is_member(self) -> bool:
        return "." in self.name and not self.name.startswith("eb.")

    @property
    def is_constructed(self) -> bool:
        if issubclass(self.thing, Exception) or getattr(self.thing, "_is_protocol", False):
            return False
        return bool(self.explained) or self.thing not in results()

    @property
    def page(self) -> str:
        """Its file. `eb.Fit` and `eb.fit` must differ where file names ignore case."""
        clash = inspect.isclass(self.thing) and self.name.lower() in offered()
        return f"{self.name}{'-class' * clash}.qmd"

    def gaps(self) -> Iterator[str]:
        """What the docstring leaves out, or explains although it is not there."""
        if not self.summary or self.summary.startswith(f"{self.thing.__name__}("):  # a dataclass's own
            yield f"{self.name} has no docstring"
        names = list(self.signature.parameters) if self.signature else []
        if missing := [name for name in names if not self.explained.get(name)]:
            yield f"{self.name} does not explain {', '.join(missing)}"
        if extra := [name for name in self.explained if name not in names]:
            yield f"{self.name} explains {', '.join(extra)}, which it does not take"


@cache
def offered() -> dict[str, Any]:
    """Everything in an `__all__`, by its full name."""
    homes = {"eb": eb} | {f"eb.{name}": getattr(eb, name) for name in SUBMODULES}
    return {
        f"{prefix}.{name}": getattr(home, name) for prefix, home in homes.items() for name in home.__all__
    }


def members_of(cls: type, documented: set[type]) -> Iterator[Entry]:
    """The public methods and properties, apart from those inherited from a class that has its own page."""
    for name in sorted(name for name in dir(cls) if not name.startswith("_")):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        member = vars(owner)[name]
        getter = getattr(member, "fget", None) or getattr(member, "func", None)
        function = getter or getattr(member, "__func__", member)
        if inspect.isfunction(function) and is_ours(function) and (owner is cls or owner not in documented):
            is_method = not getter and not isinstance(member, staticmethod)
            yield Entry(f"{cls.__name__}.{name}", function, is_property=bool(getter), is_method=is_method)


@cache
def results() -> list[type]:
    """The classes that the offered functions, methods and properties return."""
    calls = [Entry(name, thing) for name, thing in offered().items() if inspect.isfunction(thing)]
    calls += [
        each for thing in offered().values() if inspect.isclass(thing) for each in members_of(thing, set())
    ]
    found: list[type] = []
    for entry in calls:
        annotation = entry.written.annotation
        for part in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else []:
            module, _, name = getattr(part, "canonical_path", "").rpartition(".")
            thing = getattr(sys.modules.get(module), name, None)
            if inspect.isclass(thing) and is_ours(thing) and name[0] != "_" and thing not in found:
                found.append(thing)
    return found


@cache
def entries() -> list[Entry]:
    """One for each page: the names that are offered, then the other classes that a user is handed."""
    named = offered() | {cls.__name__: cls for cls in results() if cls not in offered().values()}
    classes = {thing for thing in named.values() if inspect.isclass(thing)}
    found = [Entry(name, thing) for name, thing in named.items()]
    for entry in found:
        if inspect.isclass(entry.thing):
            entry.members = list(members_of(entry.thing, classes))
            entry.inherits = [base for base in entry.thing.__mro__[1:] if base in classes]
    return found


def by_section() -> dict[str, list[Entry]]:
    """The pages in the sidebar's order, with functions before classes."""
    groups: dict[str, list[Entry]] = {title: [] for title in SECTIONS}
    for entry in sorted(entries(), key=lambda each: (inspect.isclass(each.thing), each.name.lower())):
        folder = entry.thing.__module__.split(".")[1]
        groups[next(title for title, folders in SECTIONS.items() if folder in folders)].append(entry)
    return groups


def call(entry: Entry) -> str:
    """The signature, on one line if it fits and otherwise with an argument to a line."""
    assert entry.signature is not None
    if len(line := f"{entry.name}{entry.signature}") <= WIDTH:
        return line
    parts: list[str] = []
    for each in entry.signature.parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(re.match(r"\*(?!\*)", part) for part in parts):
            parts.append("*")
        parts.append(str(each))
    return f"{entry.name}(\n" + "".join(f"    {part},\n" for part in parts) + ")"


def definition(term: str, text: str, example: str = "") -> str:
    return f"{term}\n\n:   {' '.join(text.split())}\n\n{indent(example, '    ')}".rstrip()


def definitions(title: str, items: list[str]) -> list[str]:
    return [f"**{title}**", "::::: {.terms}", *items, ":::::"] if items else []


def option_anchor(entry: Entry, name: str) -> str:
    return f"{anchor(entry)}-{name}" if entry.is_member else f"{name}-option"


def typed(annotation: Any) -> str:
    text = re.sub(r"\b(Floats|Indices)\b", "ndarray", str(annotation))  # the package's own names for arrays
    return "" if text in ("None", "Any", "Self") else f" [`{text}`]{{.type}}"


def body(entry: Entry, shown: dict[str, str]) -> list[str]:
    """The paragraphs of an entry, with those of the `shown` examples that are its own."""
    parts = entry.sections
    blocks = [f"``` {{.python .signature}}\n{call(entry)}\n```"] if entry.signature is not None else []
    blocks += parts.get("text", [])
    blocks += ["**Example**", shown[entry.name]] if entry.name in shown else []
    if entry.signature is not None:
        types = {each.name: typed(each.annotation) for each in entry.written.parameters}
        terms = [
            definition(
                f"[`{name}`]{{#{option_anchor(entry, name)} .option}}{types.get(name, '')}",
                entry.explained.get(name, ""),
                shown.get(f"{entry.name}({name})", ""),
            )
            for name in entry.signature.parameters
        ]
        blocks += definitions("Arguments", terms)
    attributes = [definition(f"`{each.name}`", each.description) for each in parts.get("attributes", [])]
    blocks += definitions("Attributes", attributes)
    if not inspect.isclass(entry.thing):
        said = " ".join(each.description for each in parts.get("returns", []))
        if kind := typed(entry.written.annotation) + (f" {said}" if said else ""):
            blocks.append(f"**{'Type' if entry.is_property else 'Returns'}** {kind}")
    return blocks + definitions(
        "Raises", [definition(f"`{each.annotation}`", each.description) for each in parts.get("raises", [])]
    )


def chapter(entry: Entry) -> str:
    """The notebook that exports the entry, as its module's header names it."""
    text = Path(inspect.getfile(entry.thing)).read_text(encoding="utf-8")
    return str(re.findall(r"File to edit: [./]*nbs/(\S+\.ipynb)", text)[0])


def anchor(member: Entry) -> str:
    return member.name.rpartition(".")[2]


def page_of(entry: Entry, run: bool) -> list[str]:
    shown = examples.for_page([each.name for each in (entry, *entry.members)], run)
    blocks = body(entry, shown)
    if inspect.isclass(entry.thing) and entry.thing in results() and entry.signature is None:
        blocks.append("You get one from another call, and do not make it yourself.")
    for base in (each for each in entries() if each.thing in entry.inherits):
        blocks.append(f"It is a `{base.name}`, and has that class's members too.")
    home = chapter(entry)
    named = f"[its chapter](../{home})" if home in pages.listed() else f"`nbs/{home}`"
    blocks.append(f"The reasoning and the source are in {named}.")
    for member in entry.members:
        blocks += [f"## {member.name} {{#{anchor(member)}}}", *body(member, shown)]
    return blocks


@cache
def commands() -> dict[str, argparse.ArgumentParser]:
    (action,) = (each for each in make_parser()._actions if each.dest == "command")  # noqa: SLF001
    assert isinstance(action.choices, dict)
    return {f"eb-nbdev {name}": parser for name, parser in action.choices.items()}


def flags(parser: argparse.ArgumentParser) -> Iterator[tuple[str, str, str, str]]:
    """The group, name, usage and help of each argument of a command."""
    for group in parser._action_groups:  # noqa: SLF001
        for action in group._group_actions:  # noqa: SLF001
            names, value = action.option_strings, f"{action.metavar or ''}{'...' * (action.nargs == '+')}"
            text = re.sub(r"([<*_#])", r"\\\1", (action.help or "").replace("%%", "%"))
            if action.choices:
                text += f". One of {', '.join(f'`{each}`' for each in action.choices)}"
            if action.dest != "help" and action.help != argparse.SUPPRESS:
                name = next((each for each in names if each.startswith("--")), value)
                yield group.title or "", name, f"{', '.join(names)} {value}".strip(), text


def flag_anchor(name: str) -> str:
    return f"{name.lstrip('-').lower()}-{'flag' if name.startswith('-') else 'file'}"


def command_page(name: str, run: bool) -> list[str]:
    parser, shown = commands()[name], examples.for_page([name], run)
    blocks = [f"``` {{.text .help}}\n{parser.usage}\n```", parser.description or ""]
    blocks += ["**Example**", shown[name]] if name in shown else []
    for title, group in groupby(flags(parser), key=lambda flag: flag[0]):
        terms = [
            definition(f"[`{usage}`]{{#{flag_anchor(flag)} .option}}", text, shown.get(f"{name}({flag})", ""))
            for _, flag, usage, text in group
        ]
        blocks += definitions(title[0].upper() + title[1:], terms)
    return [*blocks, "[Files](../files.ipynb) says what is read and written, and what a script can rely on."]


def command_file(name: str) -> str:
    return f"{name.replace(' ', '-')}.qmd"


def search_entries() -> list[dict[str, str]]:
    """An item of the site's search for each argument and each flag."""
    found = [
        (page.page, option_anchor(entry, name), entry.name, f"{name}=", text)
        for page in entries()
        for entry in (page, *page.members)
        for name, text in entry.explained.items()
    ]
    found += [
        (command_file(command), flag_anchor(name), command, each, text.replace("\\", ""))
        for command, parser in commands().items()
        for _, name, usage, text in flags(parser)
        for each in re.findall(r"--[\w-]+", usage)
    ]
    return [
        {"objectID": f"{title} {name}", "href": f"reference/{Path(file).stem}.html#{place}"}
        | {"title": title, "section": name, "text": re.sub(r"`|\[|\]\(.*?\)", "", text)}
        for file, place, title, name, text in found
    ]


def contents(groups: dict[str, list[Entry]]) -> list[str]:
    blocks = [
        "Every command, and every public function, class and method. The entries are made from the code itself, and "
        "the examples are run as the site is built. They take these imports for granted:",
        f"```python\n{examples.IMPORTS}\n```",
        "Arguments after a `*` must be given by name. The search finds an argument or a flag by its name.",
        "## The command line",
        "::: {.terms}",
        *(f"`{name}`\n:   {parser.description}" for name, parser in commands().items()),
        ":::",
    ]
    for title, group in groups.items():
        blocks += [
            f"## {title}",
            "::: {.terms}",
            *(f"`{each.name}`\n:   {each.summary}" for each in group),
            ":::",
        ]
    return blocks


def sidebar(groups: dict[str, list[Entry]]) -> dict[str, Any]:
    def item(entry: Entry) -> dict[str, Any]:
        href = f"reference/{entry.page}"
        members = [{"text": each.name, "href": f"{href}#{anchor(each)}"} for each in entry.members]
        return (
            {"section": entry.name, "href": href, "contents": members}
            if members
            else {"text": entry.name, "href": href}
        )

    sections = {title: list(map(item, group)) for title, group in groups.items()}
    sections["The command line"] = [
        {"text": name, "href": f"reference/{command_file(name)}"} for name in commands()
    ]
    items = [{"section": title, "contents": each} for title, each in sections.items()]
    return {
        "id": "reference",
        "title": "Reference",
        "style": "floating",
        "collapse-level": 2,
        "contents": ["reference/index.qmd", *items],
    }


def addresses() -> dict[str, str]:
    """Where each name is explained, for the filter that links code in the chapters."""
    found = {name: command_file(name) for name in commands()}
    for entry in entries():
        found |= {member.name: f"{entry.page}#{anchor(member)}" for member in entry.members}
        found[entry.name] = entry.page
        short = entry.name.rpartition(".")[2]
        if inspect.isclass(entry.thing) or "_" in short:  # a bare `fit` or `report` is as often a variable
            found.setdefault(short, entry.page)
    return found


def write(folder: Path, only: Collection[str] = ()) -> None:
    """Write the pages, their sidebar and the table of addresses. Given `only` some files, run only their examples."""
    groups = by_section()
    made = [("index.qmd", "All names", contents(groups))]
    for entry in (each for group in groups.values() for each in group):
        made.append((entry.page, entry.name, page_of(entry, not only or entry.page in only)))
    for name in commands():
        made.append((command_file(name), name, command_page(name, not only or command_file(name) in only)))
    folder.mkdir(parents=True, exist_ok=True)
    for place, (file, title, blocks) in enumerate(made):
        # Quarto's own "next" would lead to a class's first method, on the same page.
        steps = [f"[← {name}]({target})" for target, name, _ in made[max(place - 1, 0) : place]]
        steps += [f"[{name} →]({target}){{.next}}" for target, name, _ in made[place + 1 : place + 2]]
        header = yaml.safe_dump({"title": title, "page-navigation": False, "from": "markdown-smart"})
        text = "\n\n".join([f"---\n{header}---", *blocks, "::: {.steps}", " ".join(steps), ":::\n"])
        (folder / file).write_text(text, encoding="utf-8")
    (folder / "sidebar.yml").write_text(yaml.safe_dump({"website": {"sidebar": [sidebar(groups)]}}))
    (folder / "addresses.json").write_text(json.dumps(addresses()))
