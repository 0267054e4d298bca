"""What the report tells a director: what changed, who stands out now, and what comes next."""

import base64
import html
import inspect
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import special

import eb_nbdev as eb
from eb_nbdev.show.axes import short_labels
from eb_nbdev.show.page import Picture, picture

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
SALES = {"count": "sales", "exposure": "homes", "unit": "zone", "period": "year"}
JARGON = "standard deviation|baseline|skew|odds|prior|posterior|half-life|variance|drift|interval|nan"


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


class Report:
    """A report's parts. Drawing is slow, so only the pictures that are named in `draw` are made."""

    def __init__(self, folder, table, draw=(), **options):
        def some_pictures(plot, name, *more):
            return picture(plot, name, *more) if name in draw else Picture("", name, "")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("eb_nbdev.show.report.picture", some_pictures)
            eb.report(table, folder / "page.html", compare=False, **options)
        self.markup = (folder / "page.html").read_text(encoding="utf-8").partition("</style>")[2]
        self.opening = text_of(self.markup.partition("<nav>")[0])
        self.pictures = [
            (
                html.unescape(name),
                [text.strip() for text in ElementTree.fromstring(base64.b64decode(source)).itertext()],
            )
            for source, name in re.findall(r'base64,(.*?)" alt="(.*?)"', self.markup)
        ]

    def table(self, number=0):
        rows = re.findall(
            "<tr.*?</tr>", re.findall("<table.*?</table>", self.markup, re.DOTALL)[number], re.DOTALL
        )
        heading, *cells = (
            [text_of(cell) for cell in re.findall("<t[dh][ >].*?</t[dh]>", row, re.DOTALL)] for row in rows
        )
        return pd.DataFrame(cells, columns=[name.removesuffix(" 90% range") for name in heading])


def first_numbers(cells):
    return [float(cell.split()[0].replace(",", "").rstrip("%")) for cell in cells]


@pytest.fixture(scope="module")
def sales():
    """The market falls by 60% from 2007 to 2009. The ten busiest zones are last seen in 2010."""
    rng, (zone, year) = np.random.default_rng(0), np.divmod(np.arange(50 * 11), 11)
    rate = 0.05 * np.sort(rng.gamma(8, 1 / 8, 50))[zone] * np.interp(year, [0, 4, 6, 10], [0.9, 1, 0.4, 0.42])
    homes = rng.integers(2000, 6000, 50)[zone]
    frame = pd.DataFrame({"zone": [f"Z{i}" for i in zone], "year": 2003 + year, "homes": homes})
    return frame.assign(sales=rng.poisson(rate * homes))[(zone < 40) | (year < 8)]


@pytest.fixture(scope="module")
def panel(sales):
    return eb.fit_panel(sales, **SALES)


@pytest.fixture(scope="module")
def page(sales, tmp_path_factory):
    questions = {"threshold": 1, "relative": True, "fdr": 0.1, "excess": True, "ranks": True, "top": 100}
    return Report(tmp_path_factory.mktemp("sales"), sales, ["The total over time"], **SALES, **questions)


def test_a_panel_opens_with_its_total_and_says_what_changed(sales, page):
    assert page.markup.index("<img") < page.markup.index("<li>")
    name, drawn = page.pictures[0]
    assert name == "The total over time" and {"sales", "forecast", "90% range", "2015"} <= set(drawn)
    sums = sales.groupby("year")[["sales", "homes"]].sum()
    rate = sums.sales / sums.homes
    assert (
        f"In 2013 the total of sales was {sums.sales[2013]:,}, against {sums.sales[2012]:,} in 2012"
        in page.opening
    )
    assert re.search(
        rf"fall was from \S+ in 2007 to \S+ in 2009, which is {1 - rate[2009] / rate[2007]:.0%} lower",
        page.opening,
    )
    assert not re.search(JARGON, page.opening)


def test_it_forecasts_the_total_and_each_unit(panel, page):
    ahead = panel.forecast(horizon=2)
    mean, lower, upper = ahead.totals("year").loc[2014]
    said = re.search(
        r"For 2014 we expect the total of sales to be about (\S+00), .*? (\S+) and (\S+)\.", page.opening
    )
    np.testing.assert_allclose(first_numbers(said.groups()), [mean, lower, upper], atol=(upper - lower) / 20)
    each, table = ahead.to_frame().query("year == 2014").set_index("zone").predicted, page.table()
    names = [name.split()[0] for name in table.zone]
    np.testing.assert_allclose(first_numbers(table["sales forecast for 2014"]), each[names], rtol=0.005)


def test_units_that_have_left_are_not_among_the_highest_now(panel, page, tmp_path):
    present = {f"Z{i}" for i in range(40)}
    assert panel.latest.mean.idxmax() not in present
    assert {name.split()[0] for name in page.table().zone} == present
    assert "leaves out 10 with no record in 2013" in page.opening
    assert set(Report(tmp_path, panel.latest).table().iloc[:, 0]) < present
    assert panel.plot().get_title() in present and not re.search(r">Z4\d<", panel._repr_html_())


def test_a_panel_s_fit_is_reported_like_its_table(panel, page, tmp_path):
    changed = page.opening[page.opening.index("What changed") : page.opening.index("Who stands out")]
    assert changed in Report(tmp_path, panel).opening


def test_a_loaded_or_updated_fit_has_its_history_and_its_forecast(sales, panel, tmp_path):
    eb.save_fit(panel, tmp_path / "fit.json")
    whole = Report(tmp_path, panel).opening
    assert Report(tmp_path, eb.load_fit(tmp_path / "fit.json")).opening == whole
    updated = eb.fit_panel(sales[sales.year < 2013], **SALES).update(sales[sales.year == 2013])
    assert whole[: whole.index("Who stands out")] in Report(tmp_path, updated).opening


def test_a_panel_s_list_has_the_columns_that_were_asked_for(sales, panel, page):
    table, last = page.table(), sales[sales.year == 2013].set_index("zone")
    names = [name.split()[0] for name in table.zone]
    rate, usual, homes = panel.latest.mean[names], panel.latest.baseline[names], last.homes[names]
    np.testing.assert_allclose(first_numbers(table["times expected"]), rate / usual, rtol=0.005)
    np.testing.assert_allclose(first_numbers(table["excess sales"]), homes * (rate - usual), atol=0.5)
    assert first_numbers(table["sales in 2013 homes"]) == last.sales[names].tolist()


def test_a_flagged_list_stands_out_and_its_ranks_follow_its_order(page):
    table = page.table()
    assert first_numbers(table["rank"]) == list(range(1, 41))
    assert 0 < page.markup.count('<tr class="flagged">') == table.zone.str.endswith("flagged").sum() < 40
    assert table.columns[1] == "estimated rate per 100 homes" and "highest rates per 100 homes" in page.markup


@pytest.mark.parametrize("fault", ["unfinished", "zeros"])
def test_a_period_that_is_not_yet_reported_is_no_collapse(sales, tmp_path, fault):
    late = sales.year == 2013
    rows = (
        sales[~late | (sales.zone == "Z0")]
        if fault == "unfinished"
        else sales.assign(sales=sales.sales * ~late)
    )
    found = Report(tmp_path, rows, **SALES, top=100)
    assert "In 2012 the total of sales was" in found.opening and "Take care" in found.opening
    assert len(found.table()) == 40


def test_every_group_is_drawn_and_below_draws_the_lowest(sales, tmp_path):
    rows = sales.assign(side=sales.zone.str[1:].astype(int) % 2)
    found = Report(
        tmp_path,
        rows,
        ["The total over time", "The lowest", "The highest"],
        **SALES,
        by="side",
        threshold=0.01,
        below=True,
    )
    names = [name for name, _ in found.pictures]
    assert names.count("The total over time") == 3 and "The highest" not in names
    lowest = found.table().zone[0].split()[0]
    assert any(text.startswith(f"{lowest} (side") for text in dict(found.pictures)["The lowest"])
    assert f"was {rows.sales[rows.year == 2013].sum():,}," in found.opening


def test_seasons_are_compared_whole_and_proportions_in_points(tmp_path):
    rng, (shop, month) = np.random.default_rng(0), np.divmod(np.arange(20 * 24), 24)
    sale = rng.random(len(shop)) < 0.3
    chance = special.expit(-2 + 0.5 * np.sin(month * np.pi / 6) + 0.3 * (month > 11) + 0.4 * sale + shop / 30)
    rows = pd.DataFrame(
        {"shop": shop, "month": month, "sale": sale, "n": 200, "k": rng.binomial(200, chance)}
    )
    options = {
        "count": "k",
        "trials": "n",
        "unit": "shop",
        "period": "month",
        "season": 12,
        "covariates": "sale",
    }
    opening = Report(tmp_path, rows, **options).opening
    rise = 100 * np.diff(rows.groupby(month > 11).k.mean())[0] / 200
    said = re.search(r"(\S+) percentage points higher than in the 12 periods before", opening)
    assert float(said[1]) == pytest.approx(rise, abs=0.051)
    assert 4 < float(re.search(r"(\S+) percentage points higher where 'sale'", opening)[1]) < 8
    assert not re.search(JARGON, opening)
    summary = eb.fit_panel(rows, **options).summary()
    assert "percentage points" in summary[2] and any(each.endswith("than in period 23.") for each in summary)


def test_effects_are_counted_by_sign_and_listed_at_both_ends(tmp_path):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"unit": 1000 + np.arange(300), "lift": rng.normal(0, 0.1, 300), "se": 0.1})
    assert "None of the 300 effects is clearly" in Report(tmp_path, noise, estimate="lift", se="se").opening
    tests = noise.assign(lift=noise.lift + np.append([-4.5, -2, 2, 2.5, 3], np.zeros(295)))
    found = Report(tmp_path, tests, estimate="lift", se="se", relative=True, threshold=0.5)
    assert "3 are clearly positive, 2 clearly negative and 295 undecided" in found.opening
    assert (
        "3 units are more than 0.5 above the expected effect" in found.opening
        and "times" not in found.opening
    )
    assert "lowest estimate is for unit 1000:" in found.opening
    assert (found.table(0).unit[0], found.table(1).unit[0]) == ("1004", "1000")


def test_yields_near_100_percent_keep_their_digits(tmp_path):
    rng = np.random.default_rng(0)
    lines = pd.DataFrame({"made": 10**6, "good": 10**6 - rng.poisson(rng.gamma(5, 20, 60))})
    shown = Report(tmp_path, lines, count="good", trials="made", threshold=0.99995)
    best = eb.fit(lines.good, trials=lines.made).mean.nlargest(20)
    np.testing.assert_allclose(first_numbers(shown.table()["estimated rate"]), 100 * best, atol=1e-4)
    assert "100%" not in shown.opening and "above 99.995%" in shown.opening


def test_the_range_of_raw_rates_says_which_it_is(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"e": rng.uniform(0.3, 1, 400)})
    rows["x"] = rng.poisson(rows.e * rng.gamma(9, 0.5, 400))
    opening = Report(tmp_path, rows, count="x", exposure="e").opening
    low, high = map(float, re.search(r"nine in ten of those are between (\S+) and (\S+)\.", opening).groups())
    assert (rows.x / rows.e).between(low - 0.05, high + 0.05).mean() == pytest.approx(0.9, abs=0.05)


def test_names_are_told_apart(tmp_path):
    names = [f"University Hospitals Foundation Trust, {i} Road, Main Site" for i in range(30)]
    names[-1] = names[-2]
    rows = pd.DataFrame({"name": names, "x": 10 * np.arange(30)})
    found = Report(tmp_path, rows, ["The highest"], count="x", threshold=100, fdr=0.1)
    assert found.table().name.is_unique and "(row 29); " in found.opening
    assert len({text for text in dict(found.pictures)["The highest"] if text.startswith("Univ")}) == 15
    nested = [f"{'a' * 40}{i}{'b' * 40}{j}" for i in "12" for j in "12"]
    assert len(set(short_labels(nested))) == 4


@pytest.mark.parametrize("size", [{"trials": 1}, {"exposure": "population"}])
def test_patient_rows_show_the_user_s_own_sums(tmp_path, size):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"hospital": rng.integers(0, 12, 2400), "risk": rng.normal(size=2400), "population": 1}
    )
    rows["died"] = rng.binomial(1, special.expit(rows.risk - 2 + rows.hospital / 8))
    options = {"count": "died", "unit": "hospital", "covariates": "risk", **size}
    table = (
        Report(tmp_path, rows, **options).table().astype({"hospital": int}).set_index("hospital").sort_index()
    )
    sums, between = rows.groupby("hospital").died.agg(["sum", "size"]), " of " if "trials" in size else " "
    record = table["died" if "trials" in size else "died population"]
    assert record.tolist() == [f"{died}{between}{n}" for died, n in sums.to_numpy()]
    expected = eb.fit_panel(rows, **options | dict.fromkeys(size, "population")).by_unit().expected
    np.testing.assert_allclose(first_numbers(table["expected died"]), expected, rtol=0.005)


def test_patients_in_periods_are_compared_at_their_own_risks(tmp_path):
    rng, (ward, year, _) = np.random.default_rng(0), np.indices((12, 3, 100)).reshape(3, -1)
    risk = rng.normal(2.0 * (ward == 1))  # one ward has sicker patients, and one worse care
    died = rng.binomial(1, special.expit(-2 + risk + 1.0 * (ward == 2)))
    rows = pd.DataFrame({"ward": ward, "year": year, "risk": risk, "died": died})
    opening = Report(
        tmp_path, rows, count="died", trials=1, unit="ward", period="year", covariates="risk"
    ).opening
    assert "highest estimate is for ward 1" in opening
    assert "one unit is clearly above what was expected: ward 2 (2." in opening


def test_the_report_takes_every_option_of_a_table():
    table, report = (inspect.signature(each).parameters for each in (eb.fit_table, eb.report))
    assert {name: report[name].default for name in table if name != "prefix"} == {
        name: each.default for name, each in table.items() if name != "prefix"
    }


def test_a_period_format_reaches_the_panel(sales, tmp_path):
    rows = sales[sales.year < 2007].assign(
        year=lambda rows: [f"01/{year - 2002:02}/2020" for year in rows.year]
    )
    assert "For 01/05/2020 we expect" in Report(tmp_path, rows, **SALES, period_format="%d/%m/%Y").opening
