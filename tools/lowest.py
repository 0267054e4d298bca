"""Print each requirement at the lowest version that pyproject.toml allows. With --check, fail unless those are in use."""

import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for text in project["dependencies"] + project["optional-dependencies"]["dask"]:
    requirement = Requirement(text)
    (floor,) = (each.version for each in requirement.specifier if each.operator == ">=")
    if "--check" in sys.argv:
        if Version(Version(found := version(requirement.name)).public) != Version(floor):
            sys.exit(f"{requirement.name} is at {found}, and not at its lowest version, {floor}")
    elif requirement.name != "torch":  # .venv has it at its lowest already, and it is large
        print(text.replace(">=", "=="))
