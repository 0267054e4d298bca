"""The reference: an entry for every public name, made from its real signature and its docstring."""

import inspect
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import griffe
import yaml

import eb_nbdev as eb

SUBMODULES = ("binomial", "regression", "theory")
# The sidebar's sections, and the folders that define their names.
SECTIONS = {
    "Fitting and deciding": ("fitting", "covariates"),
    "Tables and panels": ("tables", "panels", "joint"),
    "Files and reports": ("files", "show"),
    "Estimators": ("estimators", "families"),
    "Priors": ("priors",),
    "Errors and notices": ("base",),
    "Proportions": ("binomial",),
    "Regression": ("regression",),
    "Theory": ("theory",),
}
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
        return {each.name.lstrip("*"): each.description for each in self.sections.get("parameters", [])}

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


def definitions(title: str, terms: dict[str, str]) -> list[str]:
    items = [f"{term}\n:   {' '.join(text.split())}" for term, text in terms.items()]
    return [f"**{title}**", "::: {.terms}\n" + "\n\n".join(items) + "\n:::"] if items else []


def typed(annotation: Any) -> str:
    text = re.sub(r"\b(Floats|Indices)\b", "ndarray", str(annotation))  # the package's own names for arrays
    return "" if text in ("None", "Any", "Self") else f" [`{text}`]{{.type}}"


def body(entry: Entry) -> list[str]:
    """The paragraphs of an entry."""
    parts, types = entry.sections, {}
    blocks = [f"``` {{.python .signature}}\n{call(entry)}\n```"] if entry.signature is not None else []
    blocks += parts.get("text", [])
    if entry.signature is not None:
        types = {each.name: typed(each.annotation) for each in entry.written.parameters}
        terms = {
            f"`{name}`{types.get(name, '')}": entry.explained.get(name, "")
            for name in entry.signature.parameters
        }
        blocks += definitions("Arguments", terms)
    blocks += definitions(
        "Attributes", {f"`{each.name}`": each.description for each in parts.get("attributes", [])}
    )
    if not inspect.isclass(entry.thing):
        said = " ".join(each.description for each in parts.get("returns", []))
        if kind := typed(entry.written.annotation) + (f" {said}" if said else ""):
            blocks.append(f"**{'Type' if entry.is_property else 'Returns'}** {kind}")
    return blocks + definitions(
        "Raises", {f"`{each.annotation}`": each.description for each in parts.get("raises", [])}
    )


def chapter(entry: Entry) -> str:
    """The notebook that exports the entry, as its module's header names it."""
    text = Path(inspect.getfile(entry.thing)).read_text(encoding="utf-8")
    return str(re.findall(r"File to edit: [./]*nbs/(\S+\.ipynb)", text)[0])


def anchor(member: Entry) -> str:
    return member.name.rpartition(".")[2]


def page_of(entry: Entry) -> list[str]:
    blocks = body(entry)
    if inspect.isclass(entry.thing) and entry.thing in results() and entry.signature is None:
        blocks.append("You get one from another call, and do not make it yourself.")
    for base in (each for each in entries() if each.thing in entry.inherits):
        blocks.append(f"It is a `{base.name}`, and has that class's members too.")
    blocks.append(f"The reasoning and the source are in [its chapter](../{chapter(entry)}).")
    for member in entry.members:
        blocks += [f"## {member.name} {{#{anchor(member)}}}", *body(member)]
    return blocks


def help_of(*command: str) -> str:
    arguments = [sys.executable, "-m", "eb_nbdev", *command, "--help"]
    return subprocess.run(arguments, capture_output=True, text=True, check=True).stdout


def commands() -> dict[str, str]:
    """The help of each command that the command line's own help lists."""
    return {name: help_of(name) for name in re.findall(r"^    ([a-z][a-z-]*)", help_of(), re.MULTILINE)}


def contents(groups: dict[str, list[Entry]], helps: dict[str, str]) -> list[str]:
    blocks = [
        "Every public function, class and method, after `import eb_nbdev as eb`, and every command. The entries are "
        "made from the code itself. Arguments after a `*` must be given by name.",
        "## The command line",
        ", ".join(f"`eb-nbdev {name}`" for name in helps),
    ]
    for title, group in groups.items():
        blocks += [
            f"## {title}",
            "::: {.terms}",
            *(f"`{each.name}`\n:   {each.summary}" for each in group),
            ":::",
        ]
    return blocks


def sidebar(groups: dict[str, list[Entry]], helps: dict[str, str]) -> dict[str, Any]:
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
        {"text": f"eb-nbdev {name}", "href": f"reference/eb-nbdev-{name}.qmd"} for name in helps
    ]
    items = [{"section": title, "contents": each} for title, each in sections.items()]
    return {
        "id": "reference",
        "title": "Reference",
        "style": "floating",
        "collapse-level": 2,
        "contents": ["reference/index.qmd", *items],
    }


def addresses(helps: dict[str, str]) -> dict[str, str]:
    """Where each name is explained, for the filter that links code in the chapters."""
    found = {f"eb-nbdev {name}": f"eb-nbdev-{name}.qmd" for name in helps}
    for entry in entries():
        found |= {member.name: f"{entry.page}#{anchor(member)}" for member in entry.members}
        found[entry.name] = entry.page
        short = entry.name.rpartition(".")[2]
        if inspect.isclass(entry.thing) or "_" in short:  # a bare `fit` or `report` is as often a variable
            found.setdefault(short, entry.page)
    return found


def write(folder: Path) -> None:
    """Write the pages, their sidebar and the table of addresses."""
    groups, helps = by_section(), commands()
    pages = [("index.qmd", "All names", contents(groups, helps))]
    pages += [(each.page, each.name, page_of(each)) for group in groups.values() for each in group]
    pages += [
        (f"eb-nbdev-{name}.qmd", f"eb-nbdev {name}", [f"``` {{.text .help}}\n{text}```"])
        for name, text in helps.items()
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for place, (file, title, blocks) in enumerate(pages):
        # Quarto's own "next" would lead to a class's first method, on the same page.
        steps = [f"[← {name}]({target})" for target, name, _ in pages[max(place - 1, 0) : place]]
        steps += [f"[{name} →]({target}){{.next}}" for target, name, _ in pages[place + 1 : place + 2]]
        header = yaml.safe_dump({"title": title, "page-navigation": False, "from": "markdown-smart"})
        text = "\n\n".join([f"---\n{header}---", *blocks, "::: {.steps}", " ".join(steps), ":::\n"])
        (folder / file).write_text(text, encoding="utf-8")
    (folder / "sidebar.yml").write_text(yaml.safe_dump({"website": {"sidebar": [sidebar(groups, helps)]}}))
    (folder / "addresses.json").write_text(json.dumps(addresses(helps)))
