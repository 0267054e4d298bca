"""Before-and-after studies of sites whose rates wobble."""

import numpy as np
import pandas as pd
import pytest

import eb_nbdev as eb

COLUMNS = {"count": "crashes", "unit": "site", "period": "year", "progress": False}


def roads(seed, before=1, after=1, trend=1.0, effect=1.0, sites=500, chosen=40, trials=None):
    """Sites by year. Those with the most crashes in the last year before are treated."""
    rng, (year, site) = np.random.default_rng(seed), np.indices((before + after, sites))
    rate = rng.gamma(2, 2.5, sites) * rng.lognormal(0, 0.3, year.shape) * trend**year

    def draw(rate):
        return rng.poisson(rate) if trials is None else rng.binomial(trials, rate / (rate + trials))

    count = draw(rate)
    treated = np.argsort(np.argsort(-count[before - 1])) < chosen
    count[before:, treated] = draw(effect * rate[before:, treated])
    columns = {"site": site, "year": year, "crashes": count, "treated": treated[site]}
    table = pd.DataFrame({name: each.ravel() for name, each in columns.items()})
    return table[table.year < before], table[table.year >= before]


def from_one_period(past, later):
    fit = eb.fit(past.crashes.to_numpy(), method="gamma")
    return eb.before_after(fit, later.crashes.to_numpy(), treated=later.treated.to_numpy())


@pytest.mark.parametrize(("trend", "effect"), [(1, 1), (0.8, 1), (1.1, 0.7)])
def test_the_untreated_sites_remove_the_wobble_and_the_trend(trend, effect):
    studies = pd.DataFrame(from_one_period(*roads(seed, trend=trend, effect=effect)) for seed in range(40))
    assert studies.ratio.mean() == pytest.approx(effect, rel=0.05)
    assert (studies.upper < effect).sum() <= 5 and (studies.lower > effect).sum() <= 5
    assert studies.se.mean() < 0.13 * effect


@pytest.mark.parametrize(("trend", "effect", "trials"), [(1, 0.7, None), (0.85, 1, 100)])
def test_a_panel_does_with_them_or_without(trend, effect, trials):
    past, later = (each.assign(n=trials) for each in roads(0, 3, 2, trend, effect, 2000, 200, trials))
    panel = eb.fit_panel(past, **COLUMNS, trials=trials and "n")
    compared, alone = (
        eb.before_after(panel, later, treated="treated"),
        eb.before_after(panel, later[later.treated]),
    )
    for study in compared, alone:
        assert study.ratio == pytest.approx(effect, rel=0.08) and study.lower < effect < study.upper
        assert study.units == 200 and study.naive < 0.9 * effect
    assert compared.se < min(0.05, alone.se) and "carried on" in alone.assumption


def test_a_loaded_panel_and_any_way_to_name_the_treated(tmp_path):
    past, later = roads(1, 3, sites=100, chosen=10)
    eb.save_fit(panel := eb.fit_panel(past, **COLUMNS), tmp_path / "fit.json")
    study = eb.before_after(panel, later, treated="treated")
    for treated in later.treated, later.treated.astype(int).tolist(), set(later.site[later.treated]):
        assert eb.before_after(panel, later, treated=treated) == study
    loaded = eb.before_after(eb.load_fit(tmp_path / "fit.json"), later[::-1], treated="treated")
    assert loaded.ratio == pytest.approx(study.ratio, rel=1e-3)


def test_longer_exposures_and_sites_without_a_later_count():
    rng, size = np.random.default_rng(0), np.random.default_rng(1).lognormal(0, 0.5, 2000)
    rates = rng.gamma(2, 100, 2000) * rng.lognormal(0, 0.2, (4, 2000))
    first, second = (pd.Series(rng.poisson(size * each.sum(axis=0))) for each in (rates[:1], rates[1:]))
    worst = (first / size).nlargest(200).index
    kept = worst.union(pd.RangeIndex(1000))
    study = eb.before_after(
        eb.fit(first, size, method="gamma"), second[kept], pd.Series(3 * size), treated=worst
    )
    assert study.ratio == pytest.approx(1, abs=0.04) and study.naive < 0.95 * study.ratio


def test_the_treated_alone_state_their_assumption():
    past, later = (each.set_index("site") for each in roads(0))
    study = eb.before_after(eb.fit(past.crashes), later.crashes[later.treated])
    assert "wobble" in repr(study) and "untreated units' later counts" in study.assumption


def test_studies_that_cannot_be_made_are_refused():
    past, later = roads(0, 2, 2, sites=50, chosen=5)
    panel, fit = eb.fit_panel(past, **COLUMNS), eb.fit(past.crashes[:50])
    counts = later.crashes[:50].to_numpy()
    for arguments, treated, message in [
        ((fit, counts), [3, 77], "names units with no count afterwards: 77"),
        ((fit, counts), np.zeros(50, bool), "No unit is treated"),
        ((fit, counts), [True] * 49, "treated"),
        ((fit, counts), [None] + [True] * 49, "must not be missing"),
        ((fit, counts), "treated", "true or false for each row"),
        ((fit, 0 * counts), [3, 4], "0 events afterwards"),
        ((panel, counts), None, "as a table"),
        ((panel, later, 2), None, "columns of its later rows"),
        ((panel, past), None, "later than the fit's last period"),
        ((panel, later[later.treated | (later.year == 2)]), "treated", "needs untreated ones"),
        ((eb.fit_panel(past[:50], **COLUMNS), later), None, "two periods or more"),
    ]:
        with pytest.raises(eb.InputError, match=message):
            eb.before_after(*arguments, treated=treated)
