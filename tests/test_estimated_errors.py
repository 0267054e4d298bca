"""Standard errors that were themselves estimated: `df=`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eb_nbdev as eb

COLUMNS = {"estimate": "y", "se": "s"}


def experiments(seed, n=500, kind="alike"):
    """One effect in five is real. Each standard error rests on a few degrees of freedom."""
    rng = np.random.default_rng(seed)
    effect = rng.normal(0, 3, n) * (rng.random(n) < 0.2)
    df = rng.integers(1, 19, n) if kind == "sizes" else np.full(n, 4)
    sd = {"alike": np.ones(n), "sizes": 2 / np.sqrt(df + 1), "a few noisy": 1 + 9 * (rng.random(n) < 0.05)}[
        kind
    ]
    y, s = rng.normal(effect, sd), sd * np.sqrt(rng.chisquare(df) / df)
    return pd.DataFrame({"effect_true": effect, "y": y, "s": s, "nu": df, "arm": np.arange(n) % 2})


@pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
@pytest.mark.parametrize("kind", ["sizes", "a few noisy"])
def test_the_rate_of_false_discoveries_holds(kind):
    false = {"known": [], "estimated": []}
    for seed in range(100, 106):
        rows = experiments(seed, kind=kind)
        for name, df in {"known": None, "estimated": rows.nu}.items():
            listed = eb.discoveries(eb.fit(rows.y, se=rows.s, df=df), 0, fdr=0.1).index
            false[name] += list(rows.effect_true[listed] <= 0)
    listed = len(false["estimated"])
    assert listed > 80 and sum(false["estimated"]) <= stats.binom.ppf(0.95, listed, 0.1)
    assert np.mean(false["known"]) > 0.3


def test_a_lone_unit_under_a_wide_prior_gets_students_interval():
    wide = eb.Oracle(eb.Prior(weights=[1], means=[0], dispersions=[1e8], family="normal"))
    applied = eb.fit([0.0, 1.0], se=1, method=wide).apply(3.0, se=2, df=4)
    np.testing.assert_allclose(np.ravel(applied.interval(0.9)), stats.t.interval(0.9, 4, 3, 2), rtol=0.01)


def test_strict_lists_use_students_p_values():
    rows = experiments(0, 100)
    found = eb.fit_table(rows, **COLUMNS, df="nu", method="normal", threshold=0, fdr=0.1, strict=True)
    np.testing.assert_allclose(found.p_value, stats.t.sf(rows.y / rows.s, 4))


@pytest.mark.filterwarnings("ignore:.*fits the counts poorly")
@pytest.mark.parametrize("covariates", [None, ["arm"]])
def test_every_way_in_gives_the_same_answer(covariates, tmp_path):
    rows = experiments(1, 120, "sizes")
    traits = covariates and rows[covariates]
    fit = eb.fit(rows.y, se=rows.s, df=rows.nu, covariates=traits, method="normal")
    options = COLUMNS | {"df": "nu", "covariates": covariates, "method": "normal"}
    eb.save_fit(fit, tmp_path / "rows.json")
    eb.save_fit(fit, tmp_path / "prior.json", rows=False)
    answers = [
        eb.fit_table(rows, **options).effect,
        eb.fit_groups(rows.assign(all=0), by="all", **options)[0].mean,
        eb.fit_table(dd.from_pandas(rows, 3), **options).effect.compute(scheduler="sync"),
        eb.load_fit(tmp_path / "rows.json").mean,
        eb.load_fit(tmp_path / "prior.json").apply(rows.y, se=rows.s, df=rows.nu, covariates=traits).mean,
    ]
    np.testing.assert_allclose(answers, np.tile(fit.mean, (len(answers), 1)), atol=1e-6)
    np.testing.assert_allclose(fit.exposure, rows.s)
    with pytest.warns(eb.FitWarning, match="made with df"):
        fit.apply(rows.y[:3], se=rows.s[:3], covariates=None if traits is None else traits[:3])


def test_frequencies_stand_for_copies_and_endless_degrees_of_freedom_change_nothing():
    rows = experiments(2, 60)
    twice = eb.fit_table(pd.concat([rows, rows]), **COLUMNS, df=4, method="normal").effect[:60]
    np.testing.assert_allclose(
        eb.fit(rows.y, se=rows.s, df=4, frequency=[2] * 60, method="normal").mean, twice, atol=1e-6
    )
    known = eb.fit(rows.y, se=1).mean
    np.testing.assert_array_equal(eb.fit(rows.y, se=1, df=np.inf).mean, known)
    np.testing.assert_allclose(eb.fit(rows.y, se=1, df=[np.inf] * 59 + [5000]).mean, known, atol=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"df": 4}, "needs se"),
        ({"se": 1, "df": 4, "method": "mle"}, "no use for df"),
        ({"se": 1, "df": [4, 0, 4]}, "1 or more: row 1 has 0"),
        ({"se": 1, "df": [4, np.nan, 4]}, "row 1 has nan"),
        ({"se": 1, "df": [4, 4]}, "one df for each"),
    ],
)
def test_bad_degrees_of_freedom_are_refused(options, cause):
    with pytest.raises(eb.InputError, match=cause):
        eb.fit([1, 2, 3], **options)


def test_a_prior_of_atoms_gets_their_true_quantiles():
    atoms = np.array([-2.0, 0, 1, 3])
    fit = eb.fit([0.5, 2.0], se=1, df=3, method=eb.Oracle(eb.DiscretePrior(atoms, family="normal")))
    likelihood = stats.t.pdf(np.array([[0.5], [2.0]]) - atoms, 3)
    reached = (likelihood / likelihood.sum(axis=1, keepdims=True)).cumsum(axis=1)
    np.testing.assert_array_equal(fit.interval(0.8), [atoms[(reached < q).sum(axis=1)] for q in (0.1, 0.9)])
