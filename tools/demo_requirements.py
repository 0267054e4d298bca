"""Print the requirements that `make demo` uses. It runs before anything is installed."""

import re
import tomllib
from pathlib import Path

UNUSED = {"clevercsv", "joblib", "msgspec", "narwhals", "openpyxl", "scikit-learn", "torch"}

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for text in project["dependencies"] + project["optional-dependencies"]["demo"]:
    if re.split(r"[^\w.-]", text)[0] not in UNUSED:
        print(text)
