"""The command line, and the report that it writes."""

import base64
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
DATA = "in.csv --count falls --exposure beds"


@pytest.fixture
def wards(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"ward": [f"W{i}" for i in range(120)], "beds": rng.integers(5, 60, 120)})
    frame["site"], frame["age"] = rng.choice([1, 2], 120), rng.integers(40, 90, 120)
    rates = rng.gamma(2, 0.1, 120) * frame.site
    frame["falls"], frame["later"] = rng.poisson(frame.beds * rates, (2, 120))
    frame.to_csv("in.csv", index=False)
    return frame


def test_estimate_is_fit_table(cli, wards):
    flags = (
        "--by site --covariates age --threshold 1.5 --relative --fdr 0.1 --ranks --predict beds --level 0.8"
    )
    done = cli(f"estimate {DATA} {flags} --prefix eb_ -o out.csv")
    options = {"threshold": 1.5, "relative": True, "fdr": 0.1, "ranks": True, "predict": "beds", "level": 0.8}
    table = eb.fit_table(
        wards, count="falls", exposure="beds", by="site", covariates="age", prefix="eb_", **options
    )
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), table, check_dtype=False)
    assert f"The predicted total is {table.eb_predicted.sum():,.0f}, with a" in done.err and not done.out


def test_the_default_columns(cli, wards):
    assert list(cli(f"estimate {DATA}").table) == [*wards, "rate", "sd", "lower", "upper", "method"]
    assert list(cli("estimate in.csv --count falls --method robbins").table) == [*wards, "rate", "method"]


def test_kept_rows_have_empty_results(cli):
    Path("in.csv").write_text("falls,beds\n1,2\nNA,3\n30,4\n5,\n")
    table = cli(f"estimate {DATA} --missing keep --ranks --threshold 1 --fdr 0.1 --predict 2").table
    assert table.falls.tolist() == ["1", "NA", "30", "5"]
    assert (table.loc[[1, 3], "rate":] == "").all(axis=None)
    assert_allclose(table.rate[[0, 2]].astype(float), eb.fit([1, 30], [2, 4]).mean)


@pytest.mark.parametrize("model", ["", "--by site", "--covariates age --categories site --log-exposure"])
def test_a_saved_prior_gives_a_few_rows_the_same_rates(cli, wards, model):
    whole = cli(f"estimate {DATA} {model} --save-fit fit.json").table
    wards.head(3).to_csv("in.csv", index=False)
    few = cli(f"estimate {DATA} --reuse fit.json {model if 'by' in model else ''}").table
    assert_allclose(few.rate.astype(float), whole.rate[:3].astype(float))


def test_an_incomplete_table(cli):
    Path("in.csv").write_text("times,species\n1,118\n2,74\n3,44\n4,24\n5,29\n")
    done = cli("estimate in.csv --count times --frequency species --truncate 1:5 --method gamma")
    fit = eb.fit(range(1, 6), frequency=[118, 74, 44, 24, 29], truncate=(1, 5), method="gamma")
    assert_allclose(done.table.rate.astype(float), fit.mean)
    assert "warning: In this table only counts from 1 to 5 are listed, so it cannot tell" in done.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "choose a command"),
        ("estimate in.csv", "required: --count"),
        ("estimate absent.csv --count falls", "absent.csv: No such file"),
        (f"estimate {DATA} --method best", "Unknown method 'best'.*npmle"),
        (f"estimate {DATA} --method robbins", "needs equal exposures"),
        (f"estimate {DATA} --method mle --ranks", "gives only means"),
        (f"estimate {DATA} --level 90", "between 0 and 1"),
        (f"estimate {DATA} --fdr 0.1", "needs a threshold"),
        (f"estimate {DATA} --threshold nan", "finite"),
        (f"estimate {DATA} --predict -1", "zero or more"),
        (f"estimate {DATA} --predict soon", "no column called 'soon'"),
        (f"estimate {DATA} --truncate some", "LOW:HIGH"),
        (f"estimate {DATA} --truncate 1", "only counts from 1 up"),
        (f"estimate {DATA} --encoding klingon", "no text encoding"),
        (f"estimate {DATA} --sheet 1", "not a workbook"),
        (f"estimate {DATA} --reuse in.csv", "not a saved fit"),
        (f"estimate {DATA} -o in.csv", "would be lost"),
        (f"estimate {DATA} -o out.xls", "End its name in"),
        (f"estimate {DATA} -o absent/out.csv", "no such folder"),
        (f"compare {DATA} --folds 1", "2 or more"),
        (f"compare {DATA} --methods erm", "needs equal exposures"),
        (f"compare {DATA} --future-exposure beds", "needs the future counts"),
        (f"report {DATA} -o out.pdf", "must end in .html"),
        (f"report {DATA} --label nobody", "The columns are 'ward'"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(cli, wards, command, message):
    assert cli(command).refused(message)
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def test_compare(cli, wards):
    done = cli(f"compare {DATA} --future later --methods gamma mle")
    assert [line.split()[0] for line in done.out.splitlines()] == ["rmse", "gamma", "mle"]
    assert "The method gamma predicted best" in done.err
    scores = eb.compare(wards.falls, wards.beds, methods=["gamma", "mle"], seed=3)
    assert_allclose(
        cli(f"compare {DATA} --methods gamma mle --seed 3 -o -").table.rmse.astype(float), scores.rmse
    )


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.pictures = [
            base64.b64decode(value.split(",")[1]) for name, value in self.attributes if name == "src"
        ]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_text_stays_text(cli, wards):
    text = "<em>$\\x$</em>&語\a"
    wards.assign(ward=text + wards.ward, **{text: text}).to_csv("in.csv", index=False)
    flags = "--label ward --threshold 0.5 --fdr 0.1 --ranks --predict 30 --future later"
    assert cli(f"report {DATA} {flags}", "--title", text, "--by", text).status == 0
    page = Page("report.html")
    assert not page.tags & {"em", "script", "link", "a"} and page.text.count(text) > 20
    assert all(value.startswith("data:") for name, value in page.attributes if name in ("src", "href"))
    for words in ("Flagged units", "The predicted total", "The highest rates", "predicted the column later"):
        assert words in page.text
    drawn = ["".join(ElementTree.fromstring(picture).itertext()) for picture in page.pictures]
    assert len(drawn) == 5 and "<em>$\\x$</em>&語" in drawn[0]


@pytest.mark.parametrize(
    ("content", "flags", "pictures", "words"),
    [
        ("x\n3\n", "", 4, "nothing to pool"),
        ("x\n0\n0\n0\n", "--method npmle", 4, "no width"),
        (
            "x\n1\n5\nNA\n9\n",
            "--method robbins --missing keep --predict 1 --no-compare",
            2,
            "missing value: 1",
        ),
        ("x,n\n1,118\n2,74\n3,44\n4,24\n", "--frequency n --truncate 1:4 --method gamma", 4, "cannot tell"),
    ],
)
def test_a_report_on_awkward_data_says_so(cli, content, flags, pictures, words):
    Path("in.csv").write_text(content)
    assert cli(f"report in.csv --count x {flags}").status == 0
    page = Page("report.html")
    assert len(page.pictures) == pictures and words in page.text


def test_help_loads_no_library():
    command = [sys.executable, "-X", "importtime", "-m", "eb_nbdev", "estimate", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--exposure COL" in done.stdout and "numpy" not in done.stderr


def test_t24r_predicts_next_seasons_goals_from_the_command_line(cli, real_data):
    path = real_data / "nhl" / "nhl_skater_goals.csv.gz"
    assert cli("estimate --count goals --by season --method t24r -o out.csv", path).status == 0
    rated = pd.read_csv("out.csv")
    assert len(rated) == 24_107 and rated.iloc[:, :-2].equals(pd.read_csv(path))
    pairs = rated.merge(
        rated.assign(season=rated.season - 1), on=["season", "player_id"], suffixes=("", "_next")
    )
    errors = pairs[["rate", "goals"]].sub(pairs.goals_next, axis=0).pow(2).groupby(pairs.season).mean()
    assert 1 - np.sqrt(errors.rate / errors.goals).mean() > 0.03
