"""The command line."""

import re
import subprocess
import sys
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from releases import surface

import eb_nbdev as eb
from eb_nbdev.files.reading import Reading
from eb_nbdev.tables.spec import Spec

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
    if (
        "covariates" in model
    ):  # a row that was fitted is left out of its own baseline, so its rate is not quite the same
        options = {"exposure": wards.beds, "covariates": wards[["age", "site"]].astype({"site": str})}
        whole = (
            eb.fit(wards.falls, log_exposure=True, **options)
            .apply(wards.falls[:3], **{k: v[:3] for k, v in options.items()})
            .to_frame()
        )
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


def test_every_option_has_a_flag_of_its_name(cli):
    shown = set(re.findall(r"--([a-z-]+)", cli("estimate --help").out))
    options = {each.name for kind in (Spec, Reading) for each in fields(kind) if each.init} - {"progress"}
    assert not {name.replace("_", "-") for name in options} - shown


@pytest.mark.parametrize(
    "options",
    [
        {"count": "falls", "exposure": "beds", "per": 1000, "threshold": 150, "below": True, "fdr": 0.2},
        {"count": "falls", "exposure": "beds", "excess": True, "credibility": True, "ranks": True},
        {"count": "falls", "trials": "stays", "predict": "stays", "by": "site"},
        {"estimate": "change", "se": "error", "threshold": -0.5, "method": "npmle"},
    ],
)
def test_flags_do_what_the_options_do(cli, wards, options):
    wards = wards.assign(stays=wards.beds * 5, change=(wards.later - wards.falls) / 4, error=4 / wards.beds)
    wards.to_csv("in.csv", index=False)
    flags = [f"--{name}" + f"={value}" * (value is not True) for name, value in options.items()]
    done = cli("estimate in.csv -o out.csv --save-fit fit.json", *flags)
    assert done.status == 0, done.err
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), eb.fit_table(wards, **options), check_dtype=False)
    assert (
        cli("estimate in.csv -o again.csv --reuse fit.json", *(f for f in flags if "method" not in f)).status
        == 0
    )
    assert_allclose(pd.read_csv("again.csv").upper, pd.read_csv("out.csv").upper)


@pytest.mark.parametrize("kind", ["prior", "thesis"])
def test_a_checkpoint_of_either_kind(cli, wards, kind):
    path = Path(__file__).parent / "releases" / "be69f0f" / f"{kind}.safetensors"
    table = cli("estimate in.csv --count falls --checkpoint", path).table
    assert_allclose(
        table.rate.astype(float), eb.fit(wards.falls, method=surface.CHECKPOINTS[kind](path)).mean
    )
    scores = cli("compare in.csv --count falls --future later --methods gamma -o - --checkpoint", path).table
    assert len(scores) == 2


def test_new_units_need_no_count_and_no_exposure(cli, wards):
    assert cli(f"estimate {DATA} --covariates age --categories site --save-fit fit.json").status == 0
    new = wards[["age", "site", "beds"]].head(3).assign(age=[45, 60, 85])
    new.to_csv("new.csv", index=False)
    expected = (
        eb.load_fit("fit.json").apply([0] * 3, 0, covariates=new[["age", "site"]]).predict(new.beds).mean
    )
    scored = cli("estimate new.csv --reuse fit.json --predict beds").table
    assert_allclose(scored.predicted.astype(float), expected)
    for files in ("fit.json new.csv", "in.csv new.csv --count falls --covariates age --categories site"):
        done = cli(f"forecast {files} --exposure beds")
        assert list(done.table) == [*new, "predicted", "predicted_lower", "predicted_upper"]
        assert_allclose(done.table.predicted.astype(float), expected)
        assert "The predicted total" in done.err
    assert cli("forecast fit.json new.csv").refused("column of exposure")
    assert cli("estimate in.csv --count falls --reuse fit.json").refused("made with an exposure")


def test_before_and_after(cli, wards):
    worst = (wards.falls / wards.beds).rank(ascending=False) <= 20
    wards = wards.assign(
        treated=worst.map({True: "Yes", False: "no"}), only=wards.later[worst], aged=wards.age + 5
    )
    wards.to_csv("in.csv", index=False)
    fit = eb.fit(wards.falls, wards.beds)
    for flags, effect in {
        "--after only": eb.before_after(fit, wards.later[worst]),
        "--after later --treated treated": eb.before_after(fit, wards.later, treated=worst),
    }.items():
        *numbers, assumption = cli(f"before-after {DATA} {flags}").table.iloc[0]
        assert_allclose(np.array(numbers, float), astuple(effect)[:-1], rtol=1e-3)
        assert assumption == effect.assumption
    years = pd.concat([wards.assign(year=2020 + k, on=worst & (k == 2)) for k in range(3)])
    years.to_csv("years.csv", index=False)
    run = "before-after years.csv --count falls --exposure beds --unit ward --period year"
    assert float(cli(f"{run} --treated on").table.ratio[0]) == pytest.approx(1, abs=0.15)
    assert cli(f"{run} --treated treated").refused("two periods before") and cli(run).refused("--treated")
    fit = eb.fit(wards.falls, wards.beds, covariates=wards[["age"]])
    effect = eb.before_after(fit, wards.later[worst], wards.age, covariates=wards[["age"]] + 5)
    flags = "--after only --after-exposure age --covariates age --after-covariates aged"
    assert_allclose(float(cli(f"before-after {DATA} {flags}").table.ratio[0]), effect.ratio)
    by_site = cli(f"before-after {DATA} --after only --by site").table
    assert (
        by_site.set_index("site").units.astype(int).to_dict()
        == wards.site[worst].astype(str).value_counts().to_dict()
    )
    assert cli(f"before-after {DATA} --after later --treated ward").refused("1 or 0.*row 2")


def test_a_bonus_malus_table(cli, wards):
    table = cli(f"bonus-malus {DATA} --method gamma --years 3 --claims 1").table.astype(float)
    expected = eb.bonus_malus(eb.fit(wards.falls, wards.beds, method="gamma"), years=[1, 2, 3], claims=[0, 1])
    assert list(table) == ["years", "claims_0", "claims_1"]
    assert_allclose(table.set_index("years"), expected)
    assert cli(f"estimate {DATA} --method gamma --save-fit fit.json").status == 0
    assert cli("bonus-malus fit.json --years 3 --claims 1").table.astype(float).equals(table)


def test_a_log_is_counted_and_quiet_units_are_kept(cli):
    Path("log.csv").write_text("Road,date\n007,2022-03-01\n007,2022-11-30\n011 ,2024-01-01\n")
    Path("roads.csv").write_text("road;traffic\n007;36.863\n011;12.500\n042;980\n")
    run = "count log.csv --unit road --period date --every year --roster roads.csv --name crashes"
    assert cli(run).refused("could be 36.863 or 36863")
    table = cli(run, "--decimal", ",").table
    assert list(table) == ["road", "traffic", "year", "crashes"] and table.traffic[0] == "36863"
    assert table.road.tolist() == ["007"] * 3 + ["011"] * 3 + ["042"] * 3
    assert "".join(table.crashes) == "200001000"
    done = cli("count log.csv --unit road")
    assert done.table.events.tolist() == ["2", "1"] and "no event" in done.err


def test_several_counts_inform_each_other(cli, wards):
    run = f"estimate {DATA} --count later"
    table = cli(run, "--joint", "--save-fit", "fit.json").table
    fit = eb.fit_matrix(wards[["falls", "later"]], wards.beds, joint=True)
    assert_allclose(table.later_rate.astype(float), fit["later"].mean)
    again = cli(run, "--joint", "--reuse", "fit.json").table
    assert_allclose(
        again.later_rate.astype(float), fit.apply(wards[["falls", "later"]], wards.beds)["later"].mean
    )
    assert cli(run).refused("--joint") and cli(f"estimate {DATA} --reuse fit.json").refused("--joint")


PANEL = "--count cases --exposure people --unit area --period year"


@pytest.fixture
def areas(cli):
    """Twelve areas in a ring, with five years in history.csv and a sixth in next.csv."""
    rng, names = np.random.default_rng(0), [f"{at:02}" for at in range(12)]
    frame = pd.DataFrame(
        {"area": names * 6, "year": np.repeat(range(2019, 2025), 12), "people": rng.integers(20, 90, 72)}
    )
    frame["cases"] = rng.poisson(frame.people * np.tile(rng.gamma(3, 0.1, 12), 6))
    pairs = pd.DataFrame({"a": names, "b": np.roll(names, 1)})
    for name, part in {"history": frame[:60], "next": frame[60:], "borders": pairs}.items():
        part.to_csv(f"{name}.csv", index=False)
    frame[60:].drop(columns="cases").to_csv("future.csv", index=False)
    return frame, pairs, {"count": "cases", "exposure": "people", "unit": "area", "period": "year"}


def test_a_history_is_estimated_and_forecast_as_in_python(cli, areas):
    frame, pairs, columns = areas
    panel = eb.fit_panel(frame[:60], neighbours=pairs, **columns)
    table = cli(f"estimate history.csv {PANEL} --neighbours borders.csv").table
    assert_allclose(table.rate.astype(float), panel.to_frame().rate)
    done = cli(f"forecast history.csv future.csv {PANEL} --neighbours borders.csv --level 0.8")
    assert done.table.area[0] == "00" and "The predicted total" in done.err
    assert_allclose(done.table.loc[:, "predicted":].astype(float), panel.forecast(frame[60:]).to_frame(0.8))
    assert cli(f"forecast history.csv borders.csv {PANEL}").refused("borders.csv.*no column called")
    assert cli(f"estimate history.csv {PANEL} --neighbours next.csv").refused("two columns")
    pairs.to_csv("borders.csv", index=False, header=False)
    assert cli(f"estimate history.csv {PANEL} --neighbours borders.csv").refused("starts with a pair")


def test_a_saved_panel_forecasts_and_takes_a_new_period(cli, areas):
    frame, _, columns = areas
    direct = cli(f"forecast history.csv future.csv {PANEL} --save-fit fit.json")
    assert cli("forecast fit.json future.csv").table.equals(direct.table)
    table = cli("estimate next.csv --reuse fit.json --save-fit later.json").table
    panel = eb.fit_panel(frame[:60], **columns).update(frame[60:])
    assert_allclose(table.rate.astype(float), panel.to_frame().rate)
    assert cli("forecast later.json future.csv").refused("2024")
    (ahead := frame[60:].assign(year=2026)).to_csv("future.csv", index=False)
    for files in ("later.json future.csv", "next.csv future.csv --reuse fit.json"):
        assert_allclose(cli(f"forecast {files}").table.predicted.astype(float), panel.forecast(ahead).mean)


def test_a_season_is_declared_as_in_python(cli, areas, monkeypatch):
    frame, _, columns = areas
    panel = eb.fit_panel(frame[:60], season=2, **columns)
    assert_allclose(
        cli(f"estimate history.csv {PANEL} --season 2 --save-fit fit.json").table.rate.astype(float),
        panel.to_frame().rate,
    )
    monkeypatch.delattr("eb_nbdev.panels.fitting.learn_state_space")  # a forecast does without it
    for files in (f"history.csv future.csv {PANEL} --season 2", "fit.json future.csv"):
        assert_allclose(
            cli(f"forecast {files}").table.predicted.astype(float), panel.forecast(frame[60:]).mean
        )
    assert cli("forecast fit.json future.csv --season 0").refused("its own .*season")
    assert cli(f"forecast history.csv future.csv {PANEL} --season 1").refused("under 2")


def test_a_report_finds_the_column_of_names(cli, wards):
    assert cli(f"report {DATA} --no-compare --method gamma").status == 0
    best = wards.ward[eb.fit(wards.falls, wards.beds, method="gamma").mean.idxmax()]
    assert f">{best}<" in Path("report.html").read_text()


def test_an_ordinary_estimate_loads_no_heavy_library(cli, wards):
    script = (
        f"import sys, eb_nbdev.cli as c; c.main('estimate {DATA} -o out.csv'.split()); print(*sys.modules)"
    )
    loaded = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    )
    heavy = {"torch", "numba", "sklearn", "matplotlib", "scipy.stats", "openpyxl", "dask", "clevercsv"}
    assert Path("out.csv").exists() and not heavy & loaded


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
