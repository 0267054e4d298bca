"""Counts are forecast from a window of recent rows, however the fit was come by."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eb_nbdev as eb
from eb_nbdev.panels import fitting, result
from eb_nbdev.panels.backtest import scores_of
from eb_nbdev.panels.rows import panel_from

COLUMNS = {"count": "n", "exposure": "size", "unit": "shop", "period": "month"}


def shops(units=30, months=20, seed=0):
    rng, (shop, month) = np.random.default_rng(seed), np.divmod(np.arange(units * months), months)
    frame = pd.DataFrame({"shop": shop, "t": month, "size": rng.uniform(1, 2, len(shop))})
    frame["month"] = pd.date_range("2020-01-01", periods=months, freq="MS")[month]
    frame["price"], frame["chain"] = rng.normal(size=len(shop)), (shop % 25).astype(str)
    rate = rng.gamma(4, 3, units)[shop] * np.exp(0.5 * np.sin(month * np.pi / 6) - 0.3 * frame.price)
    return frame.assign(n=rng.poisson(frame["size"] * rate))


TABLE = shops()
PAST, FUTURE = TABLE[TABLE.t < 16], TABLE[TABLE.t >= 16]


@pytest.fixture(scope="module")
def panel():
    return eb.fit_panel(PAST, **COLUMNS, covariates=["price", "chain"])


@pytest.fixture(scope="module")
def saved(panel, tmp_path_factory):
    eb.save_fit(panel, path := tmp_path_factory.mktemp("fits") / "fit.json")
    return path


def assert_same(first, second, future=FUTURE):
    ours, theirs = first.forecast(future), second.forecast(future)
    assert_allclose([ours.mean, ours.sd], [theirs.mean, theirs.sd], rtol=1e-4)
    assert ours.total().sd == pytest.approx(theirs.total().sd, rel=1e-4)


def test_rates_are_estimated_once_and_only_when_asked_for(monkeypatch):
    calls, learn = [], fitting.learn_state_space
    monkeypatch.setattr(fitting, "learn_state_space", lambda *given: calls.append(1) or learn(*given))
    fit = eb.fit_panel(PAST, **COLUMNS)
    before = fit.forecast(FUTURE)
    before.to_frame(), before.total(), fit.backtest(1), fit.notices
    copy = pickle.loads(pickle.dumps(fit))
    assert not calls
    fit.summary(), fit.to_frame(), fit.latest
    assert len(calls) == 1
    assert_allclose(fit.forecast(FUTURE).mean, before.mean)
    assert_allclose(copy.latest.mean, fit.latest.mean)


@pytest.mark.parametrize("method", ["robbins", "erm", "mle", "beta"])
def test_a_method_that_cannot_serve_is_refused_at_once(method):
    with pytest.raises(eb.InputError, match="learns a prior|is for binomial"):
        eb.fit_panel(PAST.assign(size=1), **COLUMNS, method=method)


def test_later_changes_to_the_frame_do_not_reach_the_fit(panel):
    frame = PAST.copy()
    fit = eb.fit_panel(frame, **COLUMNS, covariates=["price", "chain"])
    frame.loc[:, ["n", "size", "price"]] = 1
    frame.loc[10**6] = frame.iloc[0]
    assert_same(fit, panel)
    assert_allclose(fit.to_frame().rate, panel.to_frame().rate)


def test_a_path_ends_in_the_forecast(panel):
    path, own = panel.path(3, FUTURE), FUTURE[FUTURE.shop == 3]
    assert list(path) == [
        "count",
        "exposure",
        "raw",
        "rate",
        "sd",
        "lower",
        "upper",
        "baseline",
        "is_forecast",
    ]
    assert_allclose(path.rate[path.is_forecast] * own["size"].to_numpy(), panel.forecast(own).mean)


def test_a_backtest_knows_nothing_of_what_it_hides():
    options = COLUMNS | {"covariates": "price", "season": 6}
    before, last = PAST[PAST.t < 15], PAST[PAST.t == 15]
    earlier = result.fitted_panel(eb.fit_panel(before, **options))
    rates = fitting.forecast_panel(earlier, last)[0].posterior
    expected = scores_of(rates, panel_from(last, earlier.roles, None))
    assert eb.fit_panel(PAST, **options).backtest(1).loc[
        "fit_panel", list(expected)
    ].to_dict() == pytest.approx(expected)


def test_a_long_forecast_shows_progress(panel, monkeypatch, capsys):
    bar = result.tqdm
    monkeypatch.setattr(result, "tqdm", lambda **options: bar(**options | {"delay": 0, "mininterval": 0}))
    panel.forecast(FUTURE, progress=False)
    eb.fit_panel(PAST, **COLUMNS, progress=False).forecast(FUTURE)
    assert not capsys.readouterr().err
    panel.forecast(FUTURE)
    assert "forecasting: block 1" in capsys.readouterr().err


def test_a_declared_season_is_the_one_that_dates_give(tmp_path):
    numbered = {name: each.assign(month=each.t) for name, each in {"past": PAST, "future": FUTURE}.items()}
    dated, declared = eb.fit_panel(PAST, **COLUMNS), eb.fit_panel(numbered["past"], **COLUMNS, season=12)
    eb.save_fit(declared, tmp_path / "fit.json")
    for fit in declared, eb.load_fit(tmp_path / "fit.json"):
        assert_allclose(fit.forecast(numbered["future"]).mean, dated.forecast(FUTURE).mean)
        assert_allclose(fit.latest.mean, dated.latest.mean)
        assert "A season of 12 periods is used, as declared." in fit.summary()
    without, unread = eb.fit_panel(PAST, **COLUMNS, season=0), eb.fit_panel(numbered["past"], **COLUMNS)
    assert_allclose(without.forecast(FUTURE).mean, unread.forecast(numbered["future"]).mean)
    assert not np.allclose(without.forecast(FUTURE).mean, dated.forecast(FUTURE).mean, rtol=0.01)
    assert "plain numbers" in unread.summary()[1]


def test_a_season_outlasts_a_fit_of_one_period():
    fit = eb.fit_panel(PAST[PAST.t == 0], **COLUMNS, season=6).update(PAST[PAST.t > 0])
    assert_same(fit, eb.fit_panel(PAST, **COLUMNS, season=6))


def test_the_summary_does_not_claim_a_season_that_the_filter_lacks():
    table, columns = PAST.assign(trials=200), COLUMNS | {"exposure": None, "trials": "trials"}
    fit = eb.fit_panel(table[table.t < 6], **columns).update(table[table.t >= 6])
    assert "learned from too few periods" in fit.summary()[1]
    assert "A season of 12" in eb.fit_panel(table, **columns).summary()[1]


def test_bad_seasons():
    with pytest.raises(eb.InputError, match="-12 is negative"):
        eb.fit_panel(PAST, **COLUMNS, season=-12)
    with pytest.raises(eb.InputError, match="needs `period`"):
        eb.fit_panel(PAST, **COLUMNS | {"period": None}, season=12)
    assert "less than one cycle of 1e+09" in eb.fit_panel(PAST, **COLUMNS, season=1e9).summary()[1]


def test_absent_zeros_and_typos_are_warned_of():
    slow = shops(100).assign(n=lambda rows: np.random.default_rng(0).poisson(0.4, len(rows)))
    with pytest.warns(eb.FitWarning, match="missing zeros"):
        eb.fit_panel(slow[slow.n > 0], **COLUMNS)
    typo = PAST.assign(n=PAST.n.mask((PAST.shop == 4) & (PAST.t == 15), 1700))
    with pytest.warns(eb.FitWarning, match="2021-04-01, unit '4' has 1,700"):
        eb.fit_panel(typo, **COLUMNS)
    with pytest.warns(eb.FitWarning, match="2021-04-01, unit '4' has 1,700"):
        eb.fit_panel(typo[typo.t < 15], **COLUMNS).update(typo[typo.t == 15])


def test_an_update_forecasts_as_a_fresh_fit_does():
    # The season comes with the update, and so do some of the units.
    rows = PAST[(PAST.shop < 25) | (PAST.t >= 8)]
    fit = eb.fit_panel(rows[rows.t < 8], **COLUMNS).update(rows[rows.t >= 8])
    assert_same(fit, eb.fit_panel(rows, **COLUMNS))
    assert "A season of 12" in fit.summary()[1]


def test_a_loaded_fit_forecasts_as_it_did(panel, saved):
    loaded, new = eb.load_fit(saved), FUTURE.assign(shop=FUTURE.shop + 3)
    assert_same(loaded, panel, new)
    assert_same(loaded.update(new[new.t == 16]), panel.update(new[new.t == 16]), new[new.t > 16])


def test_a_dask_fit_forecasts_as_the_eager_one_does(panel, tmp_path):
    import dask.dataframe as dd

    lazy = eb.fit_panel(dd.from_pandas(PAST, 3), **COLUMNS, covariates=["price", "chain"])
    assert_same(lazy, panel)
    eb.save_fit(lazy, tmp_path / "fit.json")
    assert_same(eb.load_fit(tmp_path / "fit.json"), panel)
