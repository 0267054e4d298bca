"""Groups, matrices, decisions and comparisons."""

import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import current_thread

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from threadpoolctl import threadpool_info, threadpool_limits

import eb_nbdev as eb
from eb_nbdev.families.poisson import POISSON
from eb_nbdev.fitting.decisions import q_values

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning", "error::RuntimeWarning")


def simulate(n, seed=0):
    rng = np.random.default_rng(seed)
    rates, exposure = rng.gamma(2, 1, n), rng.choice([0.5, 2, 8], n)
    return rng.poisson(rates * exposure), exposure, rates


@pytest.fixture
def frame():
    counts, exposure, _ = simulate(90)
    columns = {"x": counts, "e": exposure, "team": ["a", "b", None] * 30, "year": [1, 2] * 45}
    return pd.DataFrame(columns, index=[7] * 90)


def test_each_group_is_its_own_fit_and_the_table_is_untouched(frame):
    before = frame.copy()
    options = {"count": "x", "exposure": "e", "by": ["team", "year"], "method": "gamma"}
    fits, table = eb.fit_groups(frame, **options), eb.fit_table(frame, **options)
    assert list(fits)[:3] == [("a", 1), ("b", 2), (None, 1)] and len(fits) == 6
    rows = (frame.team.isna() & (frame.year == 1)).to_numpy()
    alone = eb.fit(frame.x[rows], frame.e[rows], method="gamma")
    assert_allclose(fits[None, 1].mean, alone.mean)
    assert_allclose(table[rows][["rate", "sd", "lower", "upper"]], alone.to_frame().drop(columns="method"))
    assert frame.equals(before) and table[list(frame)].equals(before)


def test_errors_and_warnings_name_their_groups():
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 5, -6], "g": list("abcdef")})
    with pytest.raises(eb.InputError, match="In g f: .*row 5 has -6"):
        eb.fit_table(frame, count="x", by="g")
    with pytest.warns(eb.FitWarning) as caught:
        eb.fit_table(frame[:5], count="x", by="g", method="mle")
        eb.fit_table(
            frame.iloc[[0, 1, 2, 3, 4, 2, 0]].assign(g=list("abcdeff")), count="x", by="g", method="mle"
        )
    assert [str(warning.message) for warning in caught] == [
        "In all 5 groups: There is only one unit, so there is nothing to pool",
        "In g a: There is only one unit, so there is nothing to pool. Likewise in g b; g c; g d; and 1 more",
    ]
    assert {warning.filename for warning in caught} == {__file__}


def test_an_estimators_error_names_its_group_in_any_batch():
    frame = pd.DataFrame({"x": [1, 5] * 400, "e": 1.0, "g": np.arange(800) // 2})
    frame.loc[741, "e"] = 2
    with pytest.raises(eb.InputError, match="^In g 370: The method 'robbins' needs equal exposures"):
        eb.fit_table(frame, count="x", exposure="e", by="g", method="robbins")


class Watched:
    """The raw rates, and a record of the threads that asked for them. It refuses a count of 13."""

    name = "watched"

    def __init__(self):
        self.threads = set()

    def estimate(self, counts):
        self.threads.add(current_thread())
        if 13 in counts.count:
            raise eb.InputError("Unlucky")
        return eb.Estimate(mean=counts.count)


class Batched(Watched):
    def estimate_many(self, tables):
        return [self.estimate(table) for table in tables]


@pytest.mark.parametrize(
    ("kind", "most_rows", "threaded"), [(Batched, 1000, True), (Batched, 3, False), (Watched, 1000, False)]
)
def test_only_small_groups_of_a_willing_method_go_to_threads(monkeypatch, kind, most_rows, threaded):
    monkeypatch.setattr("eb_nbdev.base.threads.threads_allowed", lambda: 2)
    monkeypatch.setattr("eb_nbdev.fitting.fit.BATCH_ROWS", most_rows)
    frame, method = pd.DataFrame({"x": np.arange(1800) % 11, "g": np.arange(1800) // 3}), kind()
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        assert_array_equal(eb.fit_table(frame, count="x", by="g", method=method).rate, frame.x)
        assert (method.threads != {current_thread()}) == threaded
        frame.loc[[900, 1700], "x"] = 13
        with pytest.raises(eb.InputError, match="^In g 300: Unlucky"):
            eb.fit_table(frame, count="x", by="g", method=method)
        assert threadpool_info() == before


@pytest.mark.parametrize("method", ["auto", "t24"])
def test_a_network_gives_the_same_on_one_core_as_on_two(monkeypatch, method):
    rng, group = np.random.default_rng(0), np.arange(20_000) // 50
    frame, tables = pd.DataFrame({"g": group, "x": rng.poisson(rng.gamma(5, 0.2 + group / 100))}), []
    for cores in (1, 2):
        monkeypatch.setattr("eb_nbdev.base.threads.threads_allowed", lambda cores=cores: cores)
        tables.append(eb.fit_table(frame, count="x", by="g", method=method).select_dtypes(float))
    assert_allclose(*tables, rtol=1e-4)


def test_groups_in_a_batch_get_what_they_get_alone(monkeypatch):
    monkeypatch.setattr("eb_nbdev.fitting.fit.BATCH_GROUPS", 64)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.integers(140, size=6000), "e": rng.choice([1, 3], 6000)})
    frame["x"] = rng.poisson(frame.e * rng.gamma(2, 0.05 * (1 + frame.g)))
    table = eb.fit_table(frame, count="x", exposure="e", by="g")
    for key in (0, 77, frame.g.unique()[-1]):
        rows = table[table.g == key]
        alone = eb.fit(rows.x, rows.e).to_frame().drop(columns="method")
        assert_allclose(rows[list(alone)], alone, rtol=1e-4)


def test_calls_in_threads_leave_later_warnings_alone(frame):
    def job(_):
        return eb.fit_table(frame.assign(g=range(90)), count="x", by="g", method="gamma").rate.sum()

    with warnings.catch_warnings(record=True, action="always") as caught:
        filters = list(warnings.filters)
        with ThreadPoolExecutor(4) as pool:
            assert len(set(pool.map(job, range(8)))) == 1
        warnings.warn("a later warning", stacklevel=1)
        assert warnings.filters == filters
    texts = [str(warning.message) for warning in caught]
    assert sum("only one unit" in text for text in texts) == 8 and texts[-1] == "a later warning"


def test_a_blank_future_exposure_leaves_only_the_forecast_empty(frame):
    table = eb.fit_table(frame.assign(f=[np.nan, 2.0] * 45), count="x", exposure="e", predict="f")
    assert table.rate.notna().all() and table.predicted_upper.isna().tolist() == [True, False] * 45
    assert_allclose(table.predicted[1::2], 2 * table.rate[1::2])


def test_reuse_needs_a_prior_for_every_group(frame):
    fits = eb.fit_groups(frame[frame.year == 1], count="x", by="year", method="gamma")
    with pytest.raises(eb.InputError, match="In year 2: .*no prior for this group"):
        eb.fit_table(frame, count="x", by="year", reuse=fits)
    with pytest.raises(eb.InputError, match="`by`"):
        eb.fit_table(frame, count="x", reuse=fits)


@pytest.mark.parametrize("method", ["gamma", "mle"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.coo_array, pd.DataFrame])
def test_a_matrix_is_its_columns(form, method):
    rng = np.random.default_rng(0)
    exposure = rng.choice([1, 2, 5], 60)
    counts = rng.poisson(exposure[:, None] * rng.gamma(1, [0, 0.2, 9], (60, 3))).astype(np.uint8)
    fits = eb.fit_matrix(form(counts), exposure, method=method)
    assert_allclose(fits.mean, np.column_stack([eb.fit(x, exposure, method=method).mean for x in counts.T]))
    assert list(fits) == [0, 1, 2] and fits.to_frame().events.tolist() == counts.sum(axis=0).tolist()


def test_a_sparse_matrix_is_neither_made_dense_nor_changed():
    counts = sparse.random_array((50_000, 100), density=0.001, format="csc", rng=0).ceil()
    counts.data[0] = 0
    before = counts.copy()
    eb.fit([1, 2], method="mle")
    tracemalloc.start()
    fits = eb.fit_matrix(counts, method="mle")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6 and len(fits[99].mean) == 50_000  # dense would be 40 MB
    assert_array_equal(counts.data, before.data)


@pytest.mark.parametrize(
    ("counts", "exposure", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [0, 0.5]}, ["p", "q"]), None, "In column b: .*row q has 0.5"),
        (sparse.csr_array([[1, np.nan], [0, 1]]), None, "In column 1: .*row 0 has nan"),
        ([[0, 0], [0, 3]], [1, 0], "In column 1: .*exposure is 0: row 1"),
        ([[1, 2], [3, 4]], [1, 2, 3], "each of the 2 rows"),
        (pd.DataFrame({"cell": ["p", "q"], "a": [1, 2]}), None, "only numbers"),
        ([1, 2], None, "shape"),
    ],
)
def test_a_bad_matrix_is_named(counts, exposure, message):
    with pytest.raises(eb.InputError, match=message):
        eb.fit_matrix(counts, exposure)


def test_strict_q_values_are_benjamini_and_hochbergs():
    p = np.random.default_rng(0).beta(0.3, 1, 200).round(2)
    assert_allclose(q_values(p, np.ones(200), strict=True), stats.false_discovery_control(p))


@pytest.mark.parametrize("method", ["auto", "gamma"])
def test_the_false_discovery_rate_is_near_its_target(method):
    false, listed = [], []
    for seed in range(25):
        counts, exposure, rates = simulate(1000, seed)
        found = rates[eb.discoveries(eb.fit(counts, exposure, method=method), 3, fdr=0.1).index]
        false.append(np.mean(found <= 3))
        listed.append(len(found))
    assert 0.07 < np.mean(false) < 0.12 and np.mean(listed) > 60


def test_a_strict_list_is_nearly_always_empty_when_no_unit_is_above():
    rng = np.random.default_rng(0)
    lists = [eb.discoveries(eb.fit(rng.poisson(20, 200), method="mle"), 20, strict=True) for _ in range(200)]
    assert np.mean([len(found) > 0 for found in lists]) <= 0.12


def test_the_npmle_warns_of_its_lists():
    with pytest.warns(eb.FitWarning, match="few atoms, like the NPMLE's"):
        eb.discoveries(eb.fit(*simulate(300)[:2], method="npmle"), 3)


def test_a_frequency_table_gives_the_decisions_of_its_units():
    counts, frequency = np.arange(7), np.array([300, 90, 40, 0, 12, 5, 3])
    table, units = eb.fit(counts, frequency=frequency), eb.fit(np.repeat(counts, frequency))
    for strict in (False, True):
        short, long = (eb.discoveries(fit, 1, strict=strict) for fit in (table, units))
        assert short.frequency.sum() == len(long) > 0
        assert_allclose(np.repeat(short.q_value, short.frequency), long.q_value)
    assert_allclose(np.repeat(eb.ranks(table).to_numpy(), frequency, axis=0), eb.ranks(units))
    assert_allclose(table.predict(2).total(), units.predict(2).total())
    options = {"methods": ["gamma", "mle"]}
    assert eb.compare(counts, frequency=frequency, **options).equals(eb.compare(units.counts, **options))


@pytest.mark.parametrize("n", [9, 9000])
def test_units_that_cannot_be_told_apart_share_every_rank(n):
    ranks = eb.ranks(eb.fit([4] * n, method="gamma"))
    assert_allclose(ranks["rank"], (n + 1) / 2)
    assert ranks.rank_lower[0] <= 0.06 * n + 1 and ranks.rank_upper[0] >= 0.94 * n


def test_clear_differences_give_exact_ranks():
    ranks = eb.ranks(eb.fit(pd.Series({"b": 500, "a": 9000, "c": 3}), method="gamma"))
    assert ranks.T.to_dict("list") == {"b": [2, 2, 2], "a": [1, 1, 1], "c": [3, 3, 3]}


def test_thinning_keeps_every_event_and_unit_and_deals_fairly():
    count, units = np.array([0, 3, 3, 500]), np.array([10**12, 10**6, 2, 1])
    source, dealt, _, copies = POISSON.split(count, np.ones(4), units, 4, np.random.default_rng(0))
    assert_array_equal(dealt.sum(axis=1), count[source])
    assert_array_equal(np.bincount(source, copies), units)
    for fold in dealt[source == 1].T:
        assert_allclose(
            np.bincount(fold, copies[source == 1]) / 1e6, stats.binom.pmf(range(4), 3, 0.25), atol=0.002
        )
    assert len(source) < 30


def test_the_standard_error_of_a_comparison_is_its_spread_over_data_sets():
    methods = {"truth": eb.Oracle(eb.GammaPrior(shape=2, mean=2)), "raw": "mle"}
    runs = [
        eb.compare(*simulate(400, seed)[:2], methods=methods, folds=3, seed=seed).loc["raw"]
        for seed in range(40)
    ]
    assert_allclose(np.mean([run.behind_se for run in runs]), np.std([run.behind for run in runs]), rtol=0.3)


def test_a_second_period_is_scored_where_it_is_known():
    scores = eb.compare([1, 4, 9, 2], future=[2, 1, None, 2], future_exposure=[1, 1, None, 1], methods="mle")
    assert_allclose(scores.rmse, np.sqrt(10 / 3))


def test_estimators_of_one_name_are_numbered():
    mine = eb.PriorTransformer(
        checkpoint=Path(__file__).parent / "releases" / "be69f0f" / "prior.safetensors"
    )
    counts = simulate(100)[0]
    scores = eb.compare(counts, methods=["auto", mine], folds=2)
    assert sorted(scores.index) == ["auto", "auto (2)"]
    assert (
        scores.rmse["auto (2)"]
        == eb.compare(counts, methods=[mine], folds=2).rmse.item()
        != scores.rmse["auto"]
    )


def test_a_covariate_may_be_called_group_or_future():
    counts, exposure, _ = simulate(60)
    options = {"groups": [0, 1] * 30, "future": counts[::-1], "methods": "gamma"}
    named = [
        eb.compare(counts, covariates={a: exposure, b: np.arange(60)}, **options)
        for a, b in ("yz", ("group", "future"))
    ]
    assert_allclose(named[0].rmse, named[1].rmse)


def test_the_methods_compared_suit_the_exposures():
    counts, exposure, _ = simulate(100)
    assert set(eb.compare(counts, exposure, folds=2).index) == {"auto", "npmle", "gamma", "mle"}
    assert {"robbins", "erm", "t24r"} < set(
        eb.compare(counts, groups=exposure, exposure=exposure, folds=2).index
    )
