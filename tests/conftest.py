import io
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real counts, which is not part of the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data are not in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="module")
def drivers():
    """Policies whose true rates depend on age, area and exposure."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(18, 70, 2000), "area": rng.choice(["city", "farm"], 2000)})
    frame["years"] = rng.lognormal(1, 0.8, 2000)
    baseline = np.exp(1 - 0.03 * frame.age - 0.5 * (frame.area == "farm")) * frame.years**0.3
    frame["truth"] = baseline * rng.gamma(4, 0.25, 2000)
    return frame.assign(claims=rng.poisson(frame.truth * frame.years))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder, and returns its `status`, `out`, `err` and output `table`."""
    from eb_nbdev.cli import main

    monkeypatch.chdir(tmp_path)

    def run(command, *more):
        try:
            status = main([*shlex.split(command), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        err = "".join(line.rpartition("\r")[2] for line in re.findall(r"[^\n]*\n", err))  # no progress bars
        return Outcome(status, out, err)

    return run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), dtype=str, keep_default_na=False)

    def refused(self, pattern):
        """Whether the command failed with no output, and with one line that matches `pattern`."""
        errors = [line for line in self.err.splitlines() if not line.startswith("warning: ")]
        assert self.status in (1, 2) and not self.out and len(errors) == 1, self
        assert re.search(f"^error: .*{pattern}", errors[0]), errors[0]
        return True
