"""What a saved fit keeps of its units: everything exactly, or with `rows=False` nothing."""

import base64
import json
import zlib
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import eb_nbdev as eb
from eb_nbdev.files.fits import save_for_reuse
from eb_nbdev.files.models import CODEC
from eb_nbdev.panels.result import fitted_panel

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
UNITS = 37  # no other size in these fits is a multiple of it


def table(units=UNITS, periods=5, seed=0):
    rng, (unit, step) = np.random.default_rng(seed), np.divmod(np.arange(units * periods), periods)
    size, age, price = rng.uniform(5, 30, len(unit)), rng.normal(size=units)[unit], rng.normal(size=len(unit))
    level = rng.normal(0, 0.4, units)[unit] + 0.5 * age - 0.2 * price
    columns = {"unit": pd.Categorical([f"secret{each}" for each in unit]), "year": 2020 + step, "size": size}
    columns |= {"age": age, "price": price, "count": rng.poisson(size * np.exp(level)), "trials": 500}
    return pd.DataFrame(
        columns | {"kind": np.array(["a", "b"])[unit % 2], "estimate": level, "se": size**-0.5}
    )


ROWS = table()
PAST, NEXT = ROWS[ROWS.year < 2024], ROWS[ROWS.year == 2024]
ONE = NEXT.set_index(["unit", "year"])
PAIRS = [(f"secret{each}", f"secret{each + 1}") for each in range(UNITS - 1)]
COUNTS = {"count": "count", "exposure": "size", "period": "year", "covariates": ["age", "price", "kind"]}
PANELS = {
    "counts": COUNTS | {"neighbours": PAIRS},
    "plain": COUNTS | {"covariates": None},
    "proportions": COUNTS | {"exposure": None, "trials": "trials"},
    "effects": {"estimate": "estimate", "se": "se", "period": "year"},
    "no periods": COUNTS | {"period": None, "neighbours": PAIRS},
}


@pytest.fixture(scope="module")
def fits():
    made = {name: eb.fit_panel(PAST, unit="unit", **options) for name, options in PANELS.items()}
    ordinary = eb.fit(ONE["count"], ONE["size"], covariates=ONE[["age", "kind"]])
    joint = eb.fit_matrix(PAST.pivot(index="unit", columns="year", values="count"), joint=True)
    made |= {"fit": ordinary, "ratio": ordinary.ratio, "joint": joint, "column": joint[2020]}
    made |= {"latest": made["counts"].latest, "rows": made["counts"].rows}
    return made | {"groups": {"a": made["counts"], "b": ordinary, "c": joint}}


def reopened(fit, folder, rows=True):
    eb.save_fit(fit, folder / "fit.json", rows=rows)
    return eb.load_fit(folder / "fit.json")


def arrays_in(node, blocks):
    if isinstance(node, dict) and node.get("@") == "array":
        yield CODEC.decode(node, np.ndarray, lambda number: blocks[number])
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from arrays_in(item, blocks)


@pytest.mark.parametrize("name", [*PANELS, "fit", "ratio", "joint", "column", "latest", "rows", "groups"])
def test_without_rows_nothing_of_a_unit_is_written(fits, name, tmp_path):
    def found(rows):
        reopened(fits[name], tmp_path, rows)
        content = json.loads(text := (tmp_path / "fit.json").read_bytes())["content"]
        blocks = [zlib.decompress(base64.b64decode(block)) for block in content["blocks"]]
        arrays = [*arrays_in(content["fit"], blocks)]
        numbers = np.concatenate([each.ravel() for each in arrays if each.dtype.kind == "f"])
        per_unit = [each for each in arrays if each.size and each.size % UNITS == 0]
        return b"secret" in text + b"".join(blocks), per_unit, numbers

    assert found(rows=True)[1]
    named, per_unit, numbers = found(rows=False)
    assert not named and not np.isin(ROWS[["size", "estimate"]], numbers).any()
    # A number's knots stay, and it has as many values to show its effect at as it had.
    assert np.isin(NEXT.age, numbers).sum() <= 16
    assert all(
        (np.diff(each) > 0).all() and np.isin(each, ROWS[["age", "price"]]).sum() <= 8 for each in per_unit
    )


@pytest.mark.parametrize("name", PANELS)
def test_a_panel_without_units_prices_new_ones_and_can_learn_them(fits, name, tmp_path):
    loaded, new = reopened(fits[name], tmp_path, rows=False), NEXT.assign(unit=range(UNITS))
    ours, whole = loaded.forecast(new), fits[name].forecast(new)
    assert loaded.latest.to_frame().empty and list(loaded.effects()) == list(fits[name].effects())
    assert_allclose(loaded.forecast(NEXT).mean, ours.mean)
    # Only the whole fit's counts are forecast by the transformer.
    tolerance = 0.15 if name in ("counts", "plain") else 1e-3
    assert_allclose(ours.mean, whole.mean, rtol=tolerance)
    if name != "effects":
        assert ours.total().sd == pytest.approx(whole.total().sd, rel=0.5)
    assert len(loaded.update(new).latest.mean) == UNITS
    assert "does not keep" in loaded.summary()[0] and loaded._repr_html_()
    shares = [[each for each in fit.summary() if "lasts" in each] for fit in (loaded, fits[name])]
    assert shares[0] == shares[1]


def test_a_panel_without_units_forecasts_new_counts_as_well_as_the_whole_one(tmp_path):
    rows = table(1500)
    known = rows.unit.cat.codes < 500
    whole = eb.fit_panel(rows[known & (rows.year < 2024)], unit="unit", **COUNTS)
    new = rows[~known & (rows.year == 2024)]
    ours, theirs = (fit.forecast(new) for fit in (reopened(whole, tmp_path, rows=False), whole))
    lower, upper = ours.interval()
    assert 0.86 < new["count"].between(lower, upper).mean() < 0.95
    assert -np.log(ours.pmf(new["count"])).mean() < -1.01 * np.log(theirs.pmf(new["count"])).mean()


@pytest.mark.parametrize("name", PANELS)
def test_a_panel_comes_back_exactly_and_the_command_line_keeps_its_units(fits, name, tmp_path):
    save_for_reuse({"panel": fits[name], "fit": fits["fit"]}, tmp_path / "fit.json")
    loaded, ordinary = eb.load_fit(tmp_path / "fit.json").values()
    assert ordinary.to_frame().empty and loaded.summary() == fits[name].summary()
    pd.testing.assert_frame_equal(loaded.latest.to_frame(), fits[name].latest.to_frame(), rtol=1e-12)
    assert_allclose(loaded.forecast(NEXT).mean, fits[name].forecast(NEXT).mean, rtol=1e-12)


@pytest.mark.parametrize(
    "rename",
    [
        lambda at: at / 2 + 0.25,
        lambda at: 2**62 + at,
        lambda at: pd.array(at, "Int64"),
        lambda at: pd.Timestamp("2020-01-01") + pd.to_timedelta(at, "D"),
        lambda at: pd.Timestamp("2020-01-01", tz="Europe/London") + pd.to_timedelta(at, "D"),
        lambda at: [Decimal(f"{each}.10") for each in at],
        lambda at: [each if each % 2 else f"é{each}" for each in at.tolist()],
    ],
)
def test_units_of_any_kind_are_known_again(rename, tmp_path):
    rows = ROWS.assign(unit=rename(ROWS.unit.cat.codes.to_numpy(np.int64)))
    fit, future = (
        eb.fit_panel(rows[rows.year < 2024], unit="unit", **PANELS["plain"]),
        rows[rows.year == 2024],
    )
    assert_allclose(reopened(fit, tmp_path).forecast(future).mean, fit.forecast(future).mean, rtol=0.01)


@pytest.mark.parametrize(
    ("periods", "options"),
    [
        (pd.date_range("2024-03-29", periods=5, tz="Europe/London"), {}),
        (pd.Index([f"0{day}/02/2024" for day in range(1, 6)]), {"period_format": "%d/%m/%Y"}),
    ],
)
def test_a_calendar_keeps_its_zone_and_its_format(periods, options, tmp_path):
    rows = ROWS.assign(year=periods[ROWS.year - 2020])
    fit = eb.fit_panel(rows.loc[PAST.index], unit="unit", **PANELS["plain"], **options)
    loaded, calendar, future = reopened(fit, tmp_path), fitted_panel(fit).calendar, rows.loc[NEXT.index]
    assert fitted_panel(loaded).calendar == calendar and (calendar.zone or calendar.format)
    assert_allclose(loaded.forecast(future).mean, fit.forecast(future).mean)


@pytest.mark.parametrize("size", [0, 3, 900])
@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", "u1", "i8", "bool", "M8[s]", "U5"])
def test_an_array_comes_back_bit_for_bit(dtype, size):
    array = np.arange(size).astype(dtype).reshape(-1, 3)
    if array.dtype.kind == "f":
        array[:1] = np.inf, -np.inf, np.nan
    record = json.loads(json.dumps(CODEC.encode(array.T, blocks := {}), allow_nan=False))
    again = CODEC.decode(record, np.ndarray, lambda number: list(blocks)[number])
    assert_array_equal(again, array.T)
    assert again.dtype.name == (array.dtype.name if dtype != "U5" else "object") and again.flags.writeable


def test_a_users_estimator_may_record_anything(tmp_path):
    notes = {"path": [1, (2, np.inf)], "trace": {"step": np.float32(0.5)}, "none": None}

    class Own:
        name = "own"

        def estimate(self, counts):
            return eb.Estimate(mean=list(counts.count + 1), diagnostics=notes)

    loaded = reopened(eb.fit([1, 5, 9], method=Own()), tmp_path)
    assert loaded.mean.tolist() == [2, 6, 10] and notes.items() <= loaded.diagnostics.items()


@pytest.mark.parametrize("name", ["counts", "proportions", "effects"])
def test_a_large_panel_is_saved_to_about_six_figures(fits, name, tmp_path, monkeypatch):
    exact = reopened(fits[name], tmp_path)
    monkeypatch.setattr("eb_nbdev.files.rounding.EXACT_UNITS", UNITS - 1)
    loaded = reopened(fits[name], tmp_path)
    assert not np.array_equal(loaded.latest.sd, exact.latest.sd)
    pd.testing.assert_frame_equal(loaded.latest.to_frame(), exact.latest.to_frame(), rtol=1e-5)
    assert_allclose(loaded.forecast(NEXT).mean, exact.forecast(NEXT).mean, rtol=1e-4, atol=1e-5)
