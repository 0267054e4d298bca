"""Maps as libpysal gives them."""

import numpy as np
import pandas as pd
import pytest

import eb_nbdev as eb
from eb_nbdev.panels.neighbours import pairs_among, pairs_of, places_of

libpysal = pytest.importorskip("libpysal")
pytestmark = pytest.mark.filterwarnings("ignore:The weights matrix")
CODES = pd.Index(["01001", "01003", "01005", "12007"])
AREAS = pd.DataFrame({"code": [f"{at:03}" for at in range(64)]})
AREAS["cases"] = np.random.default_rng(0).poisson(np.exp(np.arange(64) // 8 / 2))


def links(neighbours, names=CODES):
    return {frozenset(pair) for pair in places_of(pairs_of(neighbours), names).T.tolist()}


@pytest.mark.parametrize("form", ["weights", "graph", "adjlist", "adjacency"])
def test_a_weight_of_zero_is_no_link(form):
    a, b, c, island = CODES
    weights = libpysal.weights.W(
        {a: [b, c], b: [a, c], c: [a, b], island: []}, {a: [1, 0], b: [1, 2], c: [0, 2], island: []}
    )
    graph = libpysal.graph.Graph.from_W(weights)
    forms = {
        "weights": weights,
        "graph": graph,
        "adjlist": graph.adjacency.reset_index(),
        "adjacency": graph.adjacency,
    }
    assert links(forms[form]) == {frozenset([0, 1]), frozenset([1, 2])}


@pytest.mark.parametrize("names", [CODES, CODES.astype(int)])
@pytest.mark.parametrize("zero", ["", "0"])
def test_ids_from_a_gal_file_match_codes_with_or_without_zeros(tmp_path, names, zero):
    (path := tmp_path / "map.gal").write_text(
        f"3\n{zero}1001 1\n12007\n{zero}1003 0\n\n12007 1\n{zero}1001\n"
    )
    graph = libpysal.graph.read_gal(str(path))
    assert links(graph, names) == links(pairs_among(graph, names), names) == {frozenset([0, 3])}


def test_zeros_that_tell_units_apart_are_not_overlooked():
    with pytest.raises(eb.InputError, match="must be one of the units.*'001'"):
        links([("001", "2")], pd.Index(["1", "01", "2"]))
    assert pairs_among([("1", "2"), ("01", "2")], ["01", "2"]).to_numpy().tolist() == [["01", "2"]]


def test_an_adjacency_list_gives_the_fit_of_its_links():
    lattice = libpysal.weights.lat2W(8, 8).to_adjlist(drop_islands=True)
    listed = pd.concat(
        [lattice, pd.DataFrame({"focal": range(32), "neighbor": range(63, 31, -1), "weight": 0.0})]
    )
    plain, mapped, expected = (
        eb.fit_panel(AREAS, count="cases", unit="code", neighbours=each, method="gamma").to_frame().rate
        for each in (None, listed, lattice[["focal", "neighbor"]].map("{:03}".format))
    )
    assert mapped.equals(expected) and not np.allclose(mapped, plain, 0.05)


def test_the_command_line_reads_an_adjacency_list(cli):
    lattice = libpysal.weights.lat2W(8, 8).to_adjlist(drop_islands=True)
    lattice.assign(weight=lattice.focal // 32 * (lattice.neighbor // 32)).to_csv("weighted.csv", index=False)
    lattice.query("focal >= 32 and neighbor >= 32").iloc[:, :2].to_csv("pairs.csv", index=False)
    AREAS.to_csv("areas.csv", index=False)
    run = "estimate areas.csv --count cases --unit code --method gamma --neighbours"
    assert cli(run, "weighted.csv").table.equals(cli(run, "pairs.csv").table)
