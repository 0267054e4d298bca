"""Any table that we write reads back the same, and any file gives a table or an InputError."""

import datetime
import os
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import eb_nbdev as eb
from eb_nbdev.frames.text import values_of

pytestmark = pytest.mark.filterwarnings("ignore::eb_nbdev.FitWarning")
# For a long fuzz: EB_EXAMPLES=5000 pytest tests/test_round_trips.py
seeded = settings(
    max_examples=int(os.environ.get("EB_EXAMPLES", 30)),
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
AWKWARD = st.text("ab01 ,;.\t|\"'\n\r=-_é語\ufffe\x1a", max_size=8)
KINDS = [
    AWKWARD,
    st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.booleans(),
    st.dates(datetime.date(1700, 1, 1), datetime.date(2200, 1, 1)),
]


@st.composite
def tables(draw):
    size = draw(st.integers(1, 5))
    kinds = draw(st.lists(st.sampled_from(KINDS), max_size=3))
    columns = {
        f"c{at}{draw(AWKWARD)}": draw(st.lists(st.none() | kind, min_size=size, max_size=size))
        for at, kind in enumerate(kinds)
    }
    place = draw(st.integers(0, len(columns)))
    names = [*list(columns)[:place], "n", *list(columns)[place:]]
    return pa.table(columns | {"n": range(size)}).select(names)


def same(read, written):
    """Whether a cell is what was written. Text files hold only text, and a worksheet has no empty text and no bare date."""
    if written is None or written == "":
        return read is None or read == ""
    if isinstance(written, float):
        return float(read) == written
    return str(read).removesuffix(" 00:00:00") == str(written)


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "xlsx", "parquet"])
@seeded
@given(tables())
def test_any_table_reads_back_the_same(tmp_path, ending, table):
    eb.write_table(table, path := tmp_path / f"table.{ending}", escape_formulas=False)
    back = eb.read_table(path, numbers="n")
    assert list(back) == table.column_names
    for name, written in table.to_pydict().items():
        assert all(same(*pair) for pair in zip(values_of(back[name]), written, strict=True)), name


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_polars_and_arrow_tables_are_written_as_pandas_ones_are(tmp_path, ending):
    polars = pytest.importorskip("polars")
    columns = {"id": [2**62 + 1, None], "name": ["=1", "Zoë"], "rate": [0.1, None]}
    frames = [
        pd.DataFrame(columns | {"id": pd.array(columns["id"], "Int64")}),
        pa.table(columns),
        polars.DataFrame(columns),
    ]
    read = []
    for frame in frames:
        eb.write_table(frame, path := tmp_path / f"table.{ending}")
        read.append([values_of(cells) for _, cells in eb.read_table(path).items()])
    assert read[0] == read[1] == read[2] and str(read[0][0][0]) == str(2**62 + 1)


PIECES = [
    *'n,;\t|"\n\r .-*1',
    "pop",
    "n,pop\n",
    "n;pop\n",
    "n\tpop\n",
    "1,2\n",
    "1.234",
    "Total",
    "Source: ",
    "é",
    "1e999",
    "\0",
]


@seeded
@given(
    st.lists(st.sampled_from(PIECES), max_size=25),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    st.sampled_from([(), "n", ["n", "pop"]]),
)
def test_any_text_gives_a_table_or_an_input_error(tmp_path, pieces, encoding, numbers):
    (path := tmp_path / "table").write_bytes("".join(pieces).encode(encoding))
    with suppress(eb.InputError):
        assert len(eb.read_table(path, numbers=numbers))


@pytest.mark.parametrize("ending", ["csv.gz", "xlsx", "parquet"])
@seeded
@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), min_size=1, max_size=3))
def test_any_damage_gives_a_table_or_an_input_error(tmp_path, ending, changes):
    eb.write_table(
        pd.DataFrame({"name": ["a", "b", "c"], "n": [1, 2, 3]}), path := tmp_path / f"table.{ending}"
    )
    data = bytearray(path.read_bytes())
    for place, value in changes:
        data[int(place * len(data))] = value
    path.write_bytes(data)
    with suppress(eb.InputError):
        assert len(eb.read_table(path, numbers="n"))
