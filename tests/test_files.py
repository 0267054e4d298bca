"""Tables as people save them give the same rates as a clean file, and come out as they went in."""

import datetime
import gzip
import io
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pyarrow import parquet

import eb_nbdev as eb

CLEAN = "id,name,claims,years\n007,Zoë,3,12.5\n011,Müller,1241,2050.25\n042,Åsa,0,4.25\n105,Bo,17,8\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
ESTIMATE = "estimate in --count claims --exposure years --method gamma"
SAVED = {
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "point thousands": SEMICOLONS.replace("1241", "1.241").replace("2050", "2.050"),
    "space thousands": SEMICOLONS.replace("1241", "1\u202f241").replace("2050", "2 050"),
    "comma thousands": CLEAN.replace("1241", '"1,241"').replace("2050.25", '"2,050.25"'),
    "swiss thousands": CLEAN.replace(",", ";").replace("1241", "1'241").replace("2050", "2’050"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows lines": SEMICOLONS.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "title": "Claims\nExported, 2024\n\n" + CLEAN,
    "padded title": "Claims;;;\nclaims;years;;\n;;;\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n  \n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "a margin of empty columns": "".join(f",,{line}\n" for line in CLEAN.splitlines()),
    "spaces after commas": CLEAN.replace(",", ", "),
    "no last newline": CLEAN.strip(),
}


def save(content, name="in"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return book


@pytest.fixture
def expected(cli):
    save(CLEAN)
    return cli(ESTIMATE)


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_files_output(cli, expected, form):
    save(SAVED[form])
    assert cli(ESTIMATE) == expected and expected.table.id.tolist() == ["007", "011", "042", "105"]


def test_names_match_in_any_case_and_come_out_unchanged(cli, expected):
    save(CLEAN.replace("claims,years", " CLAIMS ,Years\u00a0"))
    table = cli(ESTIMATE).table
    assert table.rate.equals(expected.table.rate) and " CLAIMS " in table


def test_standard_input_may_be_gzipped(cli, expected, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert cli(ESTIMATE.replace(" in ", " - ")) == expected


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "TSV.GZ", "xlsx", "parquet"])
def test_every_output_reads_back(cli, expected, ending):
    assert cli(ESTIMATE, "-o", f"out.{ending}").status == 0
    table = eb.read_table(f"out.{ending}", numbers=["rate", "years"])
    assert table.id.tolist() == ["007", "011", "042", "105"] and table.name.tolist()[:2] == ["Zoë", "Müller"]
    assert_allclose(table.rate, expected.table.rate.astype(float), rtol=1e-14)
    assert sorted(path.name for path in Path().iterdir()) == ["in", f"out.{ending}"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("claims;years\n3;1.250\n4;980\n", "row 2 has '1.250', which could be 1.25 or 1250.*--decimal"),
        ("claims\tyears\n3\t1,250\n4\t980\n", "could be 1250 or 1.25.*--decimal"),
        ("claims,years\n1.234,1\n4,2\n", "could be 1.234 or 1234.*--decimal"),
        ("claims;years\n3;1.5\n4;2,5\n5;3.5\n", "decimal mark: row 3 has '2,5'"),
        ("Title\n\nclaims,years\n3,1\nfew,2\n", "must hold numbers: row 5 has 'few'"),
        ("claims,years\n3,1\n-2,1\n0.5,1\n", "whole numbers.*row 3 has -2.0, row 4 has 0.5"),
        ("claims,years\n3,1\n,2\nNA,2\n", "no value in row 3, row 4.*--missing keep"),
        ("goals,years\n3,1\n", "no column called 'claims'. The columns are 'goals', 'years'"),
        ("claims,years,Claims ,claims\n3,1,1,1\n", "2 columns called 'claims'.*'#1' or '#4'"),
        ("claims,years,Rate\n3,1,x\n", "already has a column called 'rate'.*--prefix"),
        ("name,claims,years\nBo,1,1\nSmith, J,3,1\n", "Row 3 has 4 cells.*--delimiter"),
        ('claims,years,name\n3,1,"Al\n4,2,Bo\n', "quotation marks.*line 2"),
        ("claims,years\n", "no rows"),
        ("", "no table"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (b"PK\x03\x04 and nothing more", "damaged workbook"),
        (b"PAR1\x15 and nothing more", "Parquet file is damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "xls"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(32, 127)), "not CSV"),
        (b"claims,years,name\n1,1,\x81\x8d\n", "--encoding"),
        (CLEAN.encode("utf-16-be"), "--encoding"),
    ],
    ids=range(21),
)
def test_an_unusable_file_gets_one_line(cli, content, message):
    save(content)
    Path("out.csv").write_text("old")
    assert cli(ESTIMATE, "-o", "out.csv").refused(message)
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("content", "flags", "years"),
    [
        ("claims;years\n3;1.250\n4;980\n", "--decimal ,", ["1250", "980"]),
        ("claims;years\n3;1.250\n4;980\n", "--decimal .", ["1.250", "980"]),
        ("claims;years;share\n3;1.250;0,5\n4;980;1\n", "", ["1250", "980"]),
        ("claims,years\n3,1.250\n4,980\n", "", ["1.250", "980"]),
        ("claims  years\n3   1.5\n4 2\n", "--delimiter ' '", ["1.5", "2"]),
        ("claims,years\n1,1\nclaims,years\n3,5\n4,6\n", "--header-row 3", ["5", "6"]),
    ],
)
def test_a_flag_or_another_column_settles_it(cli, content, flags, years):
    save(content)
    assert cli(f"{ESTIMATE} {flags}").table.years.tolist() == years


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (CLEAN + "Total,,1261,2075\n", "", "last row (6) looks like a total"),
        ("claims,years,2025\n1,1,3\n9,2,4\n", "--predict 2025", "write '#3'"),
        ("claims,years,note\n1,1,a\n9,2\n", "", "Row 3 has fewer cells"),
        ("claims,years,name\n1,1,Иван\n9,2,Пётр\n".encode("cp1251"), "", "--encoding"),
        ("claims,years,area\n1,1,North\n9,2,NORTH\n", "--by area", "both 'North' and 'NORTH'"),
    ],
)
def test_a_doubtful_file_is_read_with_a_warning(cli, content, flags, message):
    save(content)
    done = cli(f"{ESTIMATE} {flags}")
    assert done.status == 0 and message in done.err


def test_windows_1252_is_read_and_said_to_be_assumed(cli, expected):
    save(CLEAN.encode("cp1252"))
    done = cli(ESTIMATE)
    assert done.out == expected.out and "assumed to be Windows-1252" in done.err
    assert cli(ESTIMATE, "--encoding", "cp1252") == expected
    save("claims,years,name\n1,1,Łódź\n9,2,Plzeň\n".encode("cp1250"))
    assert "assumed to be Windows-1252. If its accents look wrong, name its encoding" in cli(ESTIMATE).err
    assert cli(ESTIMATE, "--encoding", "cp1250").table.name.tolist() == ["Łódź", "Plzeň"]


def test_an_encoding_can_be_named(cli):
    save("claims,years,name\n1,1,Иван\n9,2,Пётр\n".encode("cp1251"))
    assert cli(ESTIMATE, "--encoding", "cp1251").table.name.tolist() == ["Иван", "Пётр"]


def test_a_quotation_mark_between_tabs_is_text(cli):
    save('claims\tyears\tname\n3\t1\t"Big Al\n9\t2\t"Bo" Jo\n')
    assert cli(ESTIMATE).table.name.tolist() == ['"Big Al', '"Bo" Jo']


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]
INNOCENT = ["-16", "+0.5", "-1,5", "-2e-3", "-", "a=b", "'x", "a\r=b"]


def test_no_text_becomes_a_formula_in_csv(cli):
    cells = FORMULAS + INNOCENT
    pd.DataFrame({"=name": cells, "claims": range(len(cells)), "years": 1}).to_csv(
        "in", index=False, quoting=1
    )
    assert cli(ESTIMATE).table["'=name"].tolist() == [f"'{text}" for text in FORMULAS] + INNOCENT
    assert cli(ESTIMATE, "--no-escape").table["=name"].tolist() == cells


def test_no_text_becomes_a_formula_in_xlsx(tmp_path):
    cells = [*FORMULAS[:4], "#N/A", "007", "1234567890123456789"]
    eb.write_table(pd.DataFrame({"=name": cells}), tmp_path / "out.xlsx")
    stored = [
        (cell.value, cell.data_type) for (cell,) in openpyxl.load_workbook(tmp_path / "out.xlsx").active
    ]
    assert stored == [(text, "s") for text in ["=name", *cells]]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(eb.InputError, match="Row 1 of the column 'note' is too long"):
        eb.write_table(pd.DataFrame({"note": ["fine", "long" * 9000]}), tmp_path / "out.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_workbook_keeps_its_types_and_finds_its_sheet(cli):
    day = datetime.datetime(2024, 2, 1)
    rows = [
        ["Claims"],
        [],
        ["id", "day", "claims", "years", "sum"],
        [7, day, 3, "1,5", "=1+1"],
        [],
        [12, None, 40, 2],
    ]
    book = workbook("in", notes=[["Read me"]], data=rows)
    book["data"]["A4"].number_format = "000"
    book.save("in")
    assert cli(ESTIMATE, "-o", "out.xlsx").status == 0
    first, second = list(openpyxl.load_workbook("out.xlsx").active.values)[1:]
    assert first[:5] == ("007", day, 3, 1.5, "=1+1") and second[:5] == (12, None, 40, 2, None)
    assert cli(ESTIMATE, "-o", "out.parquet").status == 0
    assert pd.read_parquet("out.parquet").id.tolist() == ["007", "12"]


def test_a_table_may_start_anywhere_on_its_sheet(cli):
    rows = [["id", "claims", "years"], ["a", 3, 1], ["b", 40, 2]]
    workbook("in", data=rows)
    plain = cli(ESTIMATE)
    book = workbook("in", data=[[], *([None, None, *row] for row in rows)])
    assert cli(ESTIMATE) == plain and plain.table.columns[0] == "id"
    book["data"].merge_cells("D3:D4")
    book.save("in")
    assert cli(ESTIMATE).refused("'claims' has counts that are merged")


def test_a_choice_of_sheets_is_named(cli):
    header = ["claims", "years"]
    workbook("in", early=[header, [1, 1], [9, 1]], late=[header, [2, 1], [20, 1]])
    assert "'early' was read, and not 'late'. Choose with --sheet" in cli(ESTIMATE).err
    assert cli(ESTIMATE, "--sheet", "LATE") == cli(ESTIMATE, "--sheet", 2)
    assert cli(ESTIMATE, "--sheet", 2).table.claims.tolist() == ["2", "20"]
    assert cli(ESTIMATE, "--sheet", "x").refused("The sheets are 'early', 'late'")


def test_parquet_columns_keep_their_types(cli):
    columns = {
        "id": pa.array([2**62 + 1, None, 3]),
        "kind": pa.array(["=a", "b", None]).dictionary_encode(),
        "day": pa.array([datetime.date(2024, 1, 1)] * 3),
        "at": pa.array([datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)] * 3),
        "tags": pa.array([["a"], [], ["b", "c"]]),
        "claims": pa.array([1, 20, 255], pa.uint8()),
        "years": pa.array([Decimal("1.250"), Decimal("2.000"), Decimal("3.500")]),
    }
    parquet.write_table(pa.table(columns), "in")
    for ending in ("parquet", "xlsx"):
        assert cli(ESTIMATE, "-o", f"out.{ending}").status == 0
    assert parquet.read_table("out.parquet").select(list(columns)).equals(parquet.read_table("in"))
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == str(2**62 + 1)
    table = cli(ESTIMATE).table
    assert table.id[0] == str(2**62 + 1) and table.kind[0] == "'=a"
    assert_allclose(table.rate.astype(float), eb.fit([1, 20, 255], [1.25, 2, 3.5], method="gamma").mean)


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.text("ab0 ,;\t\"'\n\r=-é語", max_size=6), min_size=1, max_size=4),
    st.sampled_from(["csv", "tsv"]),
)
def test_any_text_survives_writing_and_reading(tmp_path, cells, ending):
    path = tmp_path / f"table.{ending}"
    eb.write_table(pd.DataFrame({"n": np.arange(len(cells)), "text": cells}), path, escape_formulas=False)
    assert eb.read_table(path, numbers="n").text.tolist() == cells


def test_the_hockey_export_as_it_stands(cli, real_data):
    path = real_data / "nhl" / "raw_hockey_reference_2015-16.csv"
    table = cli("estimate --count g --exposure gp --method gamma", path).table
    assert len(table) == 1042 and table.Player[table.rate.astype(float).idxmax()].startswith("Alex Ovechkin")
    assert cli("estimate --count EV", path).refused("'#13' or '#17'")
    assert cli("estimate --count '#13' --method gamma -o out.parquet", path).status == 0
    assert {"EV", "EV (2)"} < set(pd.read_parquet("out.parquet"))


def test_repeated_cells_of_a_long_column_are_escaped_like_any(tmp_path):
    eb.write_table(pd.DataFrame({"name": ["=a", "b", None] * 5000, "n": 1}), tmp_path / "long.csv")
    assert pd.read_csv(tmp_path / "long.csv").name.fillna("").tolist() == ["'=a", "b", ""] * 5000
