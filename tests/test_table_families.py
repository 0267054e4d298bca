"""Tables of proportions, of effects and of incomplete counts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import eb_nbdev as eb
from eb_nbdev.tables.comparison import verdict

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")
BINOMIAL, NORMAL = {"count": "x", "trials": "n"}, {"estimate": "y", "se": "s"}


@pytest.fixture
def frame():
    rng, size = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {"g": rng.choice(["a", "b"], size), "n": rng.integers(1, 60, size), "z": rng.normal(size=size)}
    )
    frame["s"], frame["p"], frame["theta"] = (
        rng.uniform(0.5, 2, size),
        rng.beta(4, 6, size),
        rng.normal(1, 1.5, size),
    )
    frame["x"], frame["y"] = rng.binomial(frame.n, frame.p), rng.normal(frame.theta, frame.s)
    return frame.assign(cell=frame.x.astype(str).mask(frame.x < 5, "<5").mask(frame.x > 24, "25+"))


@pytest.mark.parametrize("method", ["auto", "conjugate"])
@pytest.mark.parametrize("columns", [BINOMIAL, NORMAL, {"count": "cell", "exposure": "n"}], ids=str)
def test_each_group_is_its_own_fit(frame, columns, method):
    table = eb.fit_table(frame, **columns, by="g", method=method, predict=3, ranks=True)
    rows, (value, (role, size)) = (
        frame[frame.g == "b"],
        (next(iter(columns.values())), list(columns.items())[1]),
    )
    alone = eb.fit(rows[value], **{role: rows[size]}, method=method)
    expected = pd.concat([alone.to_frame(), eb.ranks(alone), alone.predict(3).to_frame()], axis=1)
    assert list(table) == [*frame, *expected]
    expected = expected.drop(columns=["method", "rank", "rank_lower", "rank_upper"]).astype(float)
    assert_allclose(table.loc[rows.index, list(expected)].astype(float), expected, rtol=1e-3, atol=1e-4)


def test_proportions_against_the_beta_posterior(frame):
    prior = eb.fit(frame.x, trials=frame.n, method="conjugate").prior
    strength = prior.mean * (1 - prior.mean) / prior.sd**2 - 1
    posterior = stats.beta(strength * prior.mean + frame.x, strength * (1 - prior.mean) + frame.n - frame.x)
    options = {"per": 100, "threshold": 30, "below": True, "excess": True, "credibility": True}
    table = eb.fit_table(frame, **BINOMIAL, method="conjugate", **options)
    assert_allclose(table.upper, 100 * posterior.ppf(0.95), rtol=1e-6)
    assert_allclose(table.prob_below, posterior.cdf(0.3), atol=1e-9)
    assert_allclose(table.expected + table.excess, frame.n * posterior.mean())
    assert_allclose(table.credibility, frame.n / (frame.n + strength))


def test_effects_are_compared_with_their_baseline_by_a_difference(frame):
    prior = eb.fit(frame.y, se=frame.s, method="conjugate").prior
    weight = prior.sd**2 / (prior.sd**2 + frame.s**2)
    posterior = stats.norm(prior.mean + weight * (frame.y - prior.mean), np.sqrt(weight) * frame.s)
    table = eb.fit_table(frame, **NORMAL, method="conjugate", relative=True, threshold=0.5, credibility=True)
    baseline = np.average(frame.y, weights=frame.s**-2)
    assert_allclose(table.difference, posterior.mean() - baseline)
    assert_allclose(table.prob_above, posterior.sf(baseline + 0.5), atol=1e-12)
    assert_allclose(table.credibility, weight)
    assert "ratio" not in table and "rate" not in table


def test_a_group_of_only_successes_has_no_baseline_to_be_below(frame):
    frame["x"] = frame.x.mask(frame.g == "b", frame.n)
    with pytest.warns(eb.FitWarning, match="In g b: There are no successes or no failures"):
        table = eb.fit_table(frame, **BINOMIAL, by="g", relative=True, threshold=1, below=True, fdr=0.2)
    assert table.groupby("g").flagged.any().to_dict() == {"a": True, "b": False}


def test_a_reused_fit_brings_its_family(frame):
    effects = eb.fit(frame.y, se=frame.s, method="conjugate")
    assert_allclose(eb.fit_table(frame, **NORMAL, reuse=effects).effect, effects.mean)
    new = eb.fit_table(
        pd.DataFrame({"next": [1.0, None]}), reuse=effects, predict="next", threshold=0, fdr=0.5
    )
    assert_allclose(new.effect, effects.prior.mean)
    assert_allclose(
        new.predicted_upper, [stats.norm.ppf(0.95, effects.prior.mean, np.hypot(effects.prior.sd, 1)), np.nan]
    )
    with pytest.raises(eb.InputError, match="made with se, not trials"):
        eb.fit_table(frame, **BINOMIAL, reuse=effects)
    with pytest.raises(eb.InputError, match="made with trials"):
        eb.fit_table(frame, count="x", reuse=eb.fit(frame.x, trials=frame.n, method="conjugate"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (BINOMIAL | {"exposure": "n"}, "exposure and trials cannot be used together"),
        (NORMAL | {"count": "x"}, "count and estimate cannot be used together"),
        ({"estimate": "y"}, "estimate and se go together"),
        ({"count": "x", "se": "s"}, "estimate and se go together"),
        (NORMAL | {"excess": True}, "use relative"),
        (NORMAL | {"censor": 4}, "are for counts"),
        ({"count": "n", "trials": "x", "by": "g"}, "In g b: Successes must not exceed the trials: row 0"),
        ({"estimate": "y", "se": "z"}, "above zero: row"),
        (BINOMIAL | {"method": "robbins"}, "robbins"),
    ],
)
def test_a_wrong_choice_is_named(frame, options, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit_table(frame, **options)


@pytest.mark.parametrize("family", ["binomial", "normal"])
def test_splitting_recovers_the_real_gap_between_methods(family):
    """With equal sizes the raw rate's excess squared error over Bayes' rule is known."""
    rng, size = np.random.default_rng(1), 4000
    if family == "binomial":
        data, noise, variance, unit = (
            {"counts": rng.binomial(10, rng.beta(4, 6, size)), "trials": 10},
            24 / 110 / 8,
            24 / 1100,
            2,
        )
    else:
        data, noise, variance, unit = {"counts": rng.normal(0, 5**0.5, size), "se": 2}, 5, 1, 1
    scores = eb.compare(**data, methods=["conjugate", "mle"])
    best, raw = scores.rmse
    real = unit**2 * noise**2 / (noise + variance)
    assert scores.index[1] == "mle" and abs(raw**2 - best**2 - real) < 3 * scores.behind_se.iloc[1] * (
        raw + best
    )


def test_a_second_period_of_effects(frame):
    again = np.random.default_rng(1).normal(frame.theta, 1)
    scores = eb.compare(frame.y, se=frame.s, future=again, future_exposure=1)
    assert sorted(scores.index) == ["auto", "mle", "normal", "npmle"]
    assert_allclose(scores.rmse["mle"], np.sqrt(np.mean((again - frame.y) ** 2)))
    fit = eb.fit(frame.y, se=frame.s, method="normal")
    assert_allclose(
        scores.log_loss["normal"], -stats.norm.logpdf(again, fit.mean, np.hypot(fit.sd, 1)).mean()
    )


@pytest.mark.parametrize("kind", ["truncated", "censored", "ranges"])
def test_incomplete_tables_are_compared_on_held_out_units(kind):
    rng = np.random.default_rng(0)
    x = rng.poisson(rng.choice([1, 9], 3000))
    counts, options = {
        "truncated": (x[x > 0], {"truncate": (1, None)}),
        "censored": (x.clip(max=12), {"censor": 12}),
        "ranges": (np.where(x < 3, "<3", x.astype(str)), {}),
    }[kind]
    truth = eb.Oracle(eb.DiscretePrior([1, 9]))
    scores = eb.compare(counts, **options, methods={"truth": truth, "gamma": "gamma", "auto": "auto"})
    assert_allclose(
        scores.log_loss["truth"], -eb.fit(counts, method=truth, **options).log_likelihood / len(counts)
    )
    assert scores.rmse.isna().all() and scores.log_behind["auto"] < 0.01
    assert verdict(scores).endswith("clearly behind: gamma.")
