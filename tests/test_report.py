"""The report and the plots: what they say, and that a browser shows all of it."""

import base64
import os
import shutil
import warnings
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import eb_nbdev as eb

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
DECISIONS = {
    "threshold": 1.5,
    "relative": True,
    "fdr": 0.1,
    "ranks": True,
    "predict": "people",
    "excess": True,
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8").partition("</style>")[2])
        self.pictures = [base64.b64decode(value.split(",")[1]) for value in self.values("src")]

    def values(self, wanted):
        return [value for name, value in self.attributes if name == wanted]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def towns():
    """Twelve regions. Rates are about 8 in 100,000 and higher in larger towns; the worst is in the smallest region."""
    rng = np.random.default_rng(0)
    region = np.repeat(np.arange(12), [*[200] * 11, 150])
    people = np.round(rng.lognormal(12, 1, len(region))).astype(int)
    rate = rng.gamma(10, 8e-6, len(region)) * (people / 160_000) ** 0.4
    people[-1], rate[-1] = 2_000_000, 1e-3
    names = [f"Saint-Remy-en-Bouzemont-Saint-Genest-et-Isson {i}" for i in range(len(region))]
    return pd.DataFrame(
        {"code": "x", "town": names, "region": region, "people": people, "cases": rng.poisson(rate * people)}
    )


@pytest.fixture(scope="module")
def full(towns, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "towns.html"
    eb.report(
        towns,
        path,
        count="cases",
        exposure="people",
        by="region",
        credibility=True,
        compare=False,
        **DECISIONS,
    )
    return path


def test_it_opens_with_the_findings_and_names_every_group_s_leader(towns, full):
    page = Page(full)
    opening = page.text.partition("Technical checks")[0]
    assert f"The highest estimate is for {towns.town.iloc[-1]} (region 11)" in opening
    assert (
        "per 100,000 people" in opening
        and "The predicted total is" in opening
        and "are flagged as" in opening
    )
    plain, _, technical = page.text.rpartition("Technical checks")
    assert "Take care" not in plain and "which the estimates allow for" in technical
    assert not any(jargon in plain for jargon in ("z = ", "guard", "e-0", "0.0000", "row ", "In region 0"))
    assert {f"#group-{number}" for number in range(12)} <= set(page.values("href"))
    assert {link[1:] for link in page.values("href")} <= set(page.values("id"))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("Chromium is not installed, so the report's layout is not tested")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize(
    ("media", "width"), [("screen", 390), ("screen", 920), ("print", 718)]
)  # A4 less 1 cm a side
def test_nothing_overflows(browser, full, media, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.emulate_media(media=media)
    page.goto(full.as_uri())
    edges = "Math.max(...[...document.body.querySelectorAll('*')].map(each => each.getBoundingClientRect().right))"
    assert page.evaluate(edges) <= width and page.evaluate("document.documentElement.scrollWidth") <= width
    headings = page.locator("table").first.locator("th > span").all_text_contents()
    assert (
        headings[:2] == ["town", "estimated rate per 100,000 people"]
        and len(set(headings)) == len(headings) == 11
    )
    name, answer = (page.locator("td").nth(at).bounding_box() for at in (0, 1))
    assert name["y"] == answer["y"] and name["x"] < answer["x"]


def test_it_is_self_contained_and_text_stays_text(cli):
    text, rng = "<em>$\\x$</em>&語\a", np.random.default_rng(0)
    beds = rng.integers(5, 60, 60)
    falls, later = rng.poisson(beds * rng.gamma(3, 0.1, 60), (2, 60))
    columns = {
        "ward": [f"{text}{i}" for i in range(60)],
        "beds": beds,
        "falls": falls,
        "later": later,
        text: text,
    }
    pd.DataFrame(columns).to_csv("in.csv", index=False)
    flags = "--count falls --exposure beds --label ward --threshold 0.5 --fdr 0.1 --ranks --predict 30 --future later"
    assert cli(f"report in.csv {flags}", "--title", text, "--by", text).status == 0
    page = Page("report.html")
    assert not page.tags & {"em", "script", "link"} and page.text.count(text) > 20
    assert all(value.startswith(("data:", "#")) for value in page.values("src") + page.values("href"))
    for words in (
        "chance of being above 0.5",
        "The predicted total",
        "The highest rates",
        "predicted the column later",
    ):
        assert words in page.text
    drawn = ["".join(ElementTree.fromstring(picture).itertext()) for picture in page.pictures]
    assert len(drawn) == 5 and "<em>$\\x$</em>&語" in drawn[0]


@pytest.mark.parametrize(
    ("content", "flags", "pictures", "words"),
    [
        ("x\n3\n", "", 4, "no others to learn from"),
        ("x\n0\n0\n0\n", "--method npmle", 4, "no width"),
        (
            "x\n1\n5\nNA\n9\n",
            "--method robbins --missing keep --predict 1 --no-compare",
            2,
            "missing value: 1",
        ),
        ("x,n\n1,118\n2,74\n3,44\n4,24\n", "--frequency n --truncate 1:4 --method gamma", 4, "cannot tell"),
        ("who,x\nAda,<5\nBo,9\nCy,30\nDi,12\n", "--no-compare", 4, "The highest estimate is for Cy"),
        (
            "who,x,n\nAda,1,20\nBo,9,20\nCy,18,20\n",
            "--trials n --threshold 0.5 --below",
            4,
            "lowest estimate is for Ada",
        ),
    ],
)
def test_awkward_data_are_reported_as_such(cli, content, flags, pictures, words):
    Path("in.csv").write_text(content)
    assert cli(f"report in.csv --count x {flags}").status == 0
    page = Page("report.html")
    assert len(page.pictures) == pictures and words in page.text


def test_effects_are_reported_in_their_own_words(tmp_path):
    tests = pd.DataFrame({"lift": [-3.0, 0.2, 0.1, 9, -0.4, 0], "se": [1, 1, 2, 1, 0.5, 1]}, list("abcdef"))
    eb.report(tests, tmp_path / "r.html", estimate="lift", se="se", predict=1, compare=False)
    text = Page(tmp_path / "r.html").text
    assert (
        "The highest effects" in text and "chance of the wrong sign" in text and "estimate is for d: " in text
    )


def test_a_panel_lists_each_unit_once_and_shapes_make_a_map(tmp_path):
    geopandas, shapely, rng = (
        pytest.importorskip("geopandas"),
        pytest.importorskip("shapely"),
        np.random.default_rng(0),
    )
    area, year = np.divmod(np.arange(150), 5)
    columns = {
        "area": [f"A{i}" for i in area],
        "year": 2020 + year,
        "x": rng.poisson(rng.gamma(3, 4, 30)[area]),
    }
    frame = geopandas.GeoDataFrame(
        columns, geometry=shapely.box(area % 6, area // 6, area % 6 + 1, area // 6 + 1)
    )
    eb.report(frame, tmp_path / "r.html", count="x", unit="area", period="year", top=100)
    page, panel = Page(tmp_path / "r.html"), eb.fit_panel(frame, count="x", unit="area", period="year")
    assert page.values("data-name").count("area") == 30 and "The map" in page.values("alt")
    assert panel.summary()[1] in page.text and "forecast the last periods" in page.text
    eb.report(panel.latest, tmp_path / "latest.html")
    leader = f"The highest estimate is for {panel.latest.mean.idxmax()}:"
    assert leader in page.text and leader in Page(tmp_path / "latest.html").text


@pytest.mark.parametrize("method", ["auto", "npmle"])
@pytest.mark.parametrize(
    ("counts", "options"),
    [
        ([0] * 5, {}),
        ([0, 1, 2, 3, 4] * 20 + [10**6], {}),
        ([0, 2, 9, 1], {"exposure": [0, 1e-6, 2e-6, 1e-3]}),
        ([1, 9, 2, 30, 4, 0], {"covariates": {"z": [0, 1, 0, 1, 0, 1]}}),
        (["<5", 9, "10+", 30, 4, 0], {}),
        ([0, 9, 2, 30, 4, 0], {"trials": [1, 9, 20, 40, 8, 0]}),
        ([-1e3, -990, -1020, -1001], {"se": [1, 2, 5, 9]}),
    ],
    ids=["zeros", "giant", "exposures", "covariates", "ranges", "proportions", "effects"],
)
def test_every_plot_draws_on_the_axes_that_it_is_given(counts, options, method):
    fit, kinds = (
        eb.fit(counts, method=method, **options),
        ["shrinkage", "prior", "top", "funnel", "rootogram"],
    )
    for ax, kind in zip(Figure().subplots(5), kinds, strict=True):
        with warnings.catch_warnings(action="error"):
            assert fit.plot(ax, kind=kind) is ax
        assert ax.has_data() and ax.get_xlabel() and np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()
    assert "The highest " in fit._repr_html_()
