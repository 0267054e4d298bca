"""fit_table on Dask DataFrames: in this process, and on a cluster of worker processes on loopback."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eb_nbdev as eb
from eb_nbdev.cli import main

dd = pytest.importorskip("dask.dataframe", reason="the dask extra is not installed")
distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")

OPTIONS = {"count": "claims", "exposure": "years", "by": "region"}


def policies(n=6000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"region": rng.integers(3, size=n), "years": rng.integers(1, 6, n) / 2})
    return frame.assign(claims=rng.poisson(frame.years * rng.gamma(2, 1 + frame.region)))


def assert_same(result, expected, rtol=1e-5):  # the network is in single precision
    pd.testing.assert_frame_equal(result, expected, check_dtype=False, rtol=rtol)


def both(frame, partitions=5, **options):
    lazy = eb.fit_table(dd.from_pandas(frame, npartitions=partitions), **options)
    assert isinstance(lazy, dd.DataFrame)
    result = lazy.compute()
    assert result.dtypes.to_dict() == lazy.dtypes.to_dict()
    return result, eb.fit_table(frame, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "auto", "threshold": 1.5, "relative": True, "predict": "years"},
        {"method": "npmle", "level": 0.5, "prefix": "eb_"},
        {"method": "gamma", "by": None, "count": " CLAIMS"},
        {"method": "robbins", "exposure": None},
        {"method": "mle", "by": ["region", "years"]},
    ],
    ids=lambda options: options["method"],
)
def test_equals_the_table_in_memory(options):
    assert_same(*both(policies(), **OPTIONS | options))


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 6},
        {"threshold": 0.6, "relative": True, "below": True, "excess": True, "credibility": True},
        {"threshold": 5000, "per": 1000, "strict": True},
    ],
    ids=["above", "below", "strict"],
)
def test_one_list_of_discoveries_for_all_the_partitions(options):
    frame = policies().sort_values("claims", ignore_index=True)  # so that no partition is like the whole
    result, expected = both(frame, fdr=0.1, method="gamma", **OPTIONS, **options)
    assert 100 < expected.flagged.sum() < 3000
    assert_same(result, expected, rtol=1e-4)


def test_rounded_tallies_err_on_the_safe_side(monkeypatch):
    monkeypatch.setattr("eb_nbdev.tables.partitions.MOST_LEVELS", 10)
    frame = policies().assign(years=np.linspace(0.5, 3, 6000))
    result, expected = both(frame, **OPTIONS, method="gamma", threshold=6, fdr=0.1)
    assert (
        not (result.flagged & ~expected.flagged).any()
        and result.flagged.sum() >= 0.995 * expected.flagged.sum() > 100
    )


@pytest.mark.parametrize("family", ["binomial", "normal", "ranges"])
def test_the_other_families(family):
    rng, frame = np.random.default_rng(0), policies(1500).sort_values("claims", ignore_index=True)
    frame["n"] = frame.claims + rng.integers(0, 20, 1500)
    frame["y"] = rng.normal(frame.claims / 3 - 2, frame.years)
    frame["cell"] = frame.claims.astype(str).mask(
        frame.claims < 3, "<3"
    )  # so only early partitions have ranges
    options = {
        "binomial": {"count": "claims", "trials": "n", "threshold": 0.4, "predict": 10},
        "normal": {"estimate": "y", "se": "years", "threshold": 0, "predict": "years"},
        "ranges": {"count": "cell", "exposure": "years", "threshold": 5},
    }[family]
    assert_same(*both(frame, by="region", method="conjugate", fdr=0.1, **options), rtol=1e-4)


def with_traits(n=6000):
    rng, frame = np.random.default_rng(1), policies(n)
    frame = frame.assign(age=rng.uniform(20, 70, n), make=pd.Categorical(rng.integers(4, size=n)))
    rates = np.exp(-frame.age / 40) * np.array([1, 4, 2, 1])[frame.make.cat.codes] * rng.gamma(3, 1, n)
    return frame.assign(claims=rng.poisson(frame.years * rates))


def test_covariates_give_what_they_give_in_memory():
    options = OPTIONS | {"covariates": ["age", "make"], "method": "gamma"}
    assert_same(*both(with_traits(), **options, threshold=1.5, relative=True, fdr=0.2), rtol=1e-4)
    fits = eb.fit_groups(with_traits(3000), **options)
    assert_same(*both(with_traits(), **OPTIONS, reuse=fits))
    assert_same(*both(with_traits()[["region", "age", "make"]], by="region", reuse=fits, predict=1))


def test_a_large_group_with_covariates_is_learned_from_a_sample(monkeypatch):
    monkeypatch.setattr("eb_nbdev.tables.partitions.SAMPLE_ROWS", 3000)
    frame = with_traits(12_000).sort_values("age", ignore_index=True)
    with pytest.warns(eb.FitWarning, match="learned from about 3,000 rows"):
        result, expected = both(frame, **OPTIONS | {"by": None}, covariates=["age", "make"], method="gamma")
    assert 0 < np.abs(np.log(result.rate / expected.rate)).mean() < 0.03


def test_groups_with_no_exposure_or_no_events():
    frame = policies(600)
    frame.loc[frame.region > 0, "claims"] = 0
    frame.loc[frame.region == 2, "years"] = 0
    options = OPTIONS | {"missing": "keep", "threshold": 1.2, "relative": True, "fdr": 0.2}
    with pytest.warns(eb.FitWarning) as caught:
        eb.fit_table(dd.from_pandas(frame, npartitions=3), **options)
    texts = "\n".join(str(warning.message) for warning in caught)
    assert "In region 2: Nothing was observed" in texts and "In region 1: There are no events" in texts
    with pytest.warns(eb.FitWarning):
        assert_same(
            *both(frame.sort_values("region", ascending=False, ignore_index=True), **options), rtol=1e-4
        )


def test_partitions_that_say_nothing():
    frame = policies(600).astype({"claims": float, "region": float})
    frame.loc[:99, "claims"] = np.nan
    frame.loc[100:199, ["claims", "years"]] = 0
    frame.loc[500:, "region"] = np.nan
    lazy = dd.from_pandas(frame, npartitions=6)
    kept = ~frame.index.isin(range(200, 300))
    lazy = lazy.map_partitions(lambda part: part[kept[part.index]])
    result = eb.fit_table(lazy, missing="keep", **OPTIONS).compute()
    assert_same(result, eb.fit_table(frame[kept], missing="keep", **OPTIONS))
    assert result.rate.isna().sum() == 100


def test_frequencies_and_an_open_top_class():
    frame = policies().groupby(["region", "claims"], as_index=False).size()
    frame["claims"] = frame.claims.clip(upper=12)
    with pytest.warns(eb.FitWarning, match="12 or more"):
        assert_same(*both(frame, count="claims", frequency="size", by="region", censor=12, method="gamma"))


def test_reuse():
    fits = eb.fit_groups(policies(seed=1), **OPTIONS)
    assert_same(*both(policies(), reuse=fits, **OPTIONS))
    with pytest.warns(eb.FitWarning, match="unlikely under the prior"):
        eb.fit_table(dd.from_pandas(policies().eval("claims = 5 * claims"), 2), reuse=fits, **OPTIONS)


@pytest.mark.parametrize("partitions", [1, 7])
def test_bins_do_not_depend_on_the_partitioning(partitions):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"years": np.sort(rng.lognormal(0, 0.5, 120_000))})
    frame["claims"] = rng.poisson(
        frame.years * rng.choice([0.3, 2], len(frame)) * rng.gamma(9, 1 / 9, len(frame))
    )
    result, expected = both(frame, partitions, count="claims", exposure="years", method="npmle")
    assert_allclose(result.rate, expected.rate, rtol=2e-4)


def test_errors_name_the_partition_and_the_row():
    frame = policies(100)
    frame.loc[77, "claims"] = -1
    lazy = dd.from_pandas(frame, npartitions=4)
    with pytest.raises(eb.InputError, match="partition 3.*row 77 has -1"):
        eb.fit_table(lazy, **OPTIONS)
    with pytest.raises(eb.InputError, match="The columns are"):
        eb.fit_table(lazy, count="goals")
    with pytest.raises(eb.InputError, match="in memory"):
        eb.fit_table(lazy, ranks=True, **OPTIONS)
    with pytest.raises(eb.InputError, match="prefix"):
        eb.fit_table(lazy.assign(rate=1), **OPTIONS)
    with pytest.raises(eb.InputError, match="region 0.*Nothing was observed"):
        eb.fit_table(lazy.assign(claims=0, years=lazy.region), **OPTIONS)


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


def test_a_cluster_survives_killed_workers(cluster, tmp_path):
    """A worker is killed outright while it reduces a partition, and another while it applies the fits."""
    frame = policies()

    def read(part):
        if 3000 in part.index:
            visit = len(list(tmp_path.iterdir()))
            (tmp_path / str(visit)).write_text(str(os.getpid()))
            if visit in (1, 3):  # 0 is the survey; 2 and 4 are the repeats
                os.kill(os.getpid(), signal.SIGKILL)
        return part

    with distributed.Client(cluster):
        lazy = dd.from_pandas(frame, npartitions=8).map_partitions(read, meta=frame.iloc[:0])
        result = eb.fit_table(lazy, **OPTIONS).compute()
    assert_same(result, eb.fit_table(frame, **OPTIONS))
    visitors = [int((tmp_path / str(visit)).read_text()) for visit in range(5)]
    assert os.getpid() not in visitors and visitors[1] != visitors[2] and visitors[3] != visitors[4]


@pytest.fixture
def folder(tmp_path):
    frame = policies(900).assign(code=lambda f: f.index.map("{:05d}".format))
    (tmp_path / "in").mkdir()
    for number in range(12):
        frame[75 * number : 75 * (number + 1)].to_parquet(tmp_path / "in" / f"{number:02d}.parquet")
    return frame


def estimate(tmp_path, *options, output="out"):
    columns = ["--count", "claims", "--exposure", "years", "--by", "region"]
    return main(["estimate", str(tmp_path / "in"), *columns, "-o", str(tmp_path / output), *options])


@pytest.mark.parametrize("on_cluster", [False, True])
def test_the_command_line_on_a_folder(folder, tmp_path, request, on_cluster):
    options = ["--scheduler", request.getfixturevalue("cluster").scheduler_address] if on_cluster else []
    assert estimate(tmp_path, *options) == 0
    written = pd.read_parquet(tmp_path / "out")
    expected = eb.fit_table(folder, **OPTIONS)
    assert_same(written.astype(expected.dtypes), expected)


def test_subfolders_become_a_column(tmp_path):
    frame = policies(900)
    frame.to_parquet(tmp_path / "in", partition_cols="region", index=False)
    assert estimate(tmp_path) == 0
    written, expected = pd.read_parquet(tmp_path / "out"), eb.fit_table(frame, **OPTIONS)
    expected = expected.sort_values("region", kind="stable")
    assert written.region.astype(int).tolist() == expected.region.tolist()
    assert_allclose(written.rate.to_numpy(float), expected.rate, rtol=1e-5)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame, path: frame.assign(extra=1).to_parquet(path), "'extra' is absent"),
        (lambda frame, path: path.write_text("claims\n3\n"), "not a Parquet file"),
        (lambda frame, path: frame.assign(claims=-1).to_parquet(path), "partition 12"),
    ],
)
def test_a_bad_folder_leaves_nothing_behind(folder, tmp_path, capsys, spoil, message):
    spoil(folder, tmp_path / "in" / "99.parquet")
    assert estimate(tmp_path) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_no_folder_is_overwritten_and_no_file_passed_over_in_silence(folder, tmp_path, capsys):
    assert estimate(tmp_path, output="in") == estimate(tmp_path, output="in/rated") == 1
    assert "would be lost" in capsys.readouterr().err
    (tmp_path / "in" / "late.csv").write_text("claims\n3\n")
    assert estimate(tmp_path) == 0
    assert "late.csv" in capsys.readouterr().err


@pytest.mark.parametrize("divisions", [False, True])
def test_a_panel_read_with_some_of_its_columns(tmp_path, divisions):
    """Dask merges such a table's partitions when it optimises a query."""
    frame = policies(600).assign(policy=np.arange(600) % 150, **{f"unread_{at}": 0.5 for at in range(20)})
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path)
    names, columns = ["policy", "claims", "years"], {"unit": "policy", "count": "claims", "exposure": "years"}
    lazy = dd.read_parquet(tmp_path, columns=names, calculate_divisions=divisions)
    assert lazy.assign(new=1).optimize().npartitions < lazy.npartitions
    expected = eb.fit_panel(frame[names], **columns, method="gamma").to_frame()
    panel = eb.fit_panel(lazy, **columns, method="gamma")
    for result in (panel.to_frame(), eb.fit_table(lazy, **columns, method="gamma")):
        assert_same(result.compute().rename_axis(None), expected, rtol=1e-3)
    for needs_rows in (panel.backtest, lambda: panel.path(0), lambda: panel.rows):
        with pytest.raises(eb.InputError, match="in memory, and this is the fit of a Dask table"):
            needs_rows()
