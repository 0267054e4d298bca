"""Installed outside the checkout, the command line works offline with the shipped weights."""

import io
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
OFFLINE = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("the network was used")
sys.addaudithook(refuse)
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the files that git tracks."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    for name in run("git", "ls-files", cwd=ROOT).splitlines():
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    return tmp_path / "source"


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Copy", cwd=source
    )
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize(("package", "method"), [(wheel, "auto"), (git_url, "t24r")])
def test_the_installed_command_works_offline(tmp_path, source, package, method):
    # A fresh environment that borrows this one's dependencies, but not its editable copy of the package.
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env" / "bin" / "python"
    site = next((tmp_path / "env").glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *options, package(source), cwd=tmp_path)
    shutil.rmtree(source)
    (site / "sitecustomize.py").write_text(OFFLINE)

    assert str(site) in run(python, "-c", "import eb_nbdev; print(eb_nbdev.__file__)", cwd=tmp_path)
    assert len(list((site / "eb_nbdev" / "weights").glob("*.safetensors"))) == 8
    (tmp_path / "in.csv").write_text("goals\n" + "2\n5\n9\n30\n" * 10)
    arguments = ["estimate", "in.csv", "--count", "goals", "--method", method]
    table = pd.read_csv(io.StringIO(run(python.with_name("eb-nbdev"), *arguments, cwd=tmp_path)))
    assert len(table) == 40 and set(table.method) == {method}
    assert 2 < table.rate[0] < table.rate[2] < 9 < 25 < table.rate[3] < 35
