"""Tables as agencies publish them: no row is lost, and no number is misread."""

import datetime
import gzip
import io
import os
import signal
import subprocess
import sys
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pyarrow import parquet
from test_files import save, workbook

import eb_nbdev as eb
from eb_nbdev.base.atomic import atomic_write, together
from eb_nbdev.files import limits

RUN = "estimate in --count n --exposure pop --method gamma"
ROWS = "A,1,10\nB,3,10\nC,15,10\n"
TABLE = "name,n,pop\n" + ROWS


def rates(done):
    return [float(rate) if rate else None for rate in done.table.rate]


@pytest.fixture
def plain(cli):
    save(TABLE)
    return cli(RUN)


def listing():
    return sorted(path.name for path in Path().iterdir())


# The decimal mark

CHAPTERS = [["code", "n", "pop"], ["1.1", 8, "36.863"], ["1.2", 3, "12.500"], ["2.1", 20, "81.250"]]


@pytest.mark.parametrize("form", [";", "\t", "|", "xlsx"])
@pytest.mark.parametrize("marks", [".,", ",."])
def test_an_unused_column_of_codes_does_not_settle_the_mark(cli, form, marks):
    rows = [
        [cell.replace(".", marks[0]) if isinstance(cell, str) else cell for cell in row] for row in CHAPTERS
    ]
    if form == "xlsx":
        workbook("in", data=rows)
    else:
        save("\n".join(form.join(map(str, row)) for row in rows))
    if (form, marks) != (";", ",."):  # beside semicolons, decimal commas throughout are simply the usual
        assert cli(RUN).refused("could be.*--decimal")
    assert_allclose(rates(cli(RUN, "--decimal", marks[1]))[0], 0.00023, atol=1e-5)


@pytest.mark.parametrize(
    ("content", "flags", "pop"),
    [
        ("n;pop;age\n3;1.250;0.5\n4;980;31\n", "--covariates age", "1.250"),
        ("n;pop\n1.003;1.250\n4;980\n", "--decimal ,", "1250"),
        ("n\tpop\tshare\n3\t1.250\t0.25\n4\t980\t1\n", "", "1.250"),
        ('n,pop,chapter\n3,"1,250",1.1\n4,980,1.2\n', "", "1250"),
    ],
)
def test_what_does_settle_it(cli, content, flags, pop):
    save(content)
    assert cli(f"{RUN} {flags}").table["pop"][0] == pop


def test_between_tabs_a_point_is_presumed_with_a_warning(cli):
    save("n\tpop\n3\t1.250\n4\t980\n")
    done = cli(RUN)
    assert done.out == cli(RUN, "--decimal", ".").out and "--decimal ," in done.err


def test_an_unused_column_can_raise_a_doubt(cli):
    save('n,pop,share\n3,"1,250","0,5"\n4,980,1\n')
    assert cli(RUN).refused("could be 1250 or 1.25")


# Quotation marks and ragged rows


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
@pytest.mark.parametrize("names", [['"', "B", '"', "D"], ["A", '"', '"', "D"], ['"Al', "B", 'Cy"', "D"]])
def test_marks_that_pair_by_accident_swallow_no_row(cli, delimiter, names):
    save(
        "name,n,pop\n".replace(",", delimiter)
        + "".join(f"{name}{delimiter}{n}{delimiter}9\n" for n, name in enumerate(names))
    )
    assert cli(RUN).refused("quotation marks.*--no-quotes")
    assert cli(RUN, "--no-quotes").table.name.tolist() == names
    assert len(cli(RUN, "--quotes").table) < 4


def test_an_address_on_two_lines_is_one_cell(cli):
    save('n,pop,address\n1,2,"Flat 1\n12, High St, Leeds"\n9,2,x\n')
    assert cli(RUN).table.address[0] == "Flat 1\n12, High St, Leeds"


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_row_names_from_r_are_recognised(cli, delimiter):
    save('"name" "n" "pop"\n"1" "A" 1 10\n"2" "B" 3 10\n"3" "C" 5 10\n'.replace(" ", delimiter))
    assert cli(RUN).refused("R writes row names")


# Totals and notes


@pytest.mark.parametrize(
    ("rows", "totals", "message"),
    [
        ("Total,19,30\n" + ROWS, [0], "Row 2 looks"),
        (ROWS + "TOTAL:,19,30\nSource: ONS\n", [3], "last row (5) looks"),
        (
            "A,1,10\nB,3,10\nNorth total,4,20\nC,15,10\nSubtotal,15,10\nGrand total,19,30\n",
            [2, 4, 5],
            "Rows 4, 6, 7",
        ),
        ("Insgesamt,19,30.1\n" + ROWS, [0], "Row 2 looks"),
    ],
)
def test_totals_are_named_and_not_fitted(cli, plain, rows, totals, message):
    save("name,n,pop\n" + rows)
    done = cli(RUN, "--predict", "pop")
    assert message in done.err and "The predicted total is 19" in done.err
    assert [at for at, rate in enumerate(rates(done)) if rate is None] == totals
    assert [rate for rate in rates(done) if rate] == rates(plain)
    assert done.table.predicted_upper.str.fullmatch(r"\d*").all()
    assert None not in rates(cli(RUN, "--fit-totals"))


@pytest.mark.parametrize("row", ["England,19,30", "All areas,19,10", "Total,23,40"])
def test_a_row_that_may_be_a_total_is_named_and_fitted(cli, row):
    save(f"name,n,pop\n{row}\n{ROWS}")
    done = cli(RUN)
    assert "Row 2 looks like a total" in done.err and None not in rates(done)


def test_a_total_needs_no_exposure(cli, plain):
    save(TABLE + "Total,19,\n")
    assert rates(cli(RUN)) == [*rates(plain), None]


def test_a_unit_may_be_called_total(cli):
    save(TABLE + "Total,2,10\nAll Saints,7,10\n")
    assert "total" not in cli(RUN).err


def test_totals_that_are_a_group_are_fitted_as_one(cli):
    save("sex,n,pop\nF,1,10\nM,3,10\nTotal,4,20\nF,9,10\nM,20,10\nTotal,29,20\n")
    done = cli(RUN, "--by", "sex")
    assert "Rows 4, 7 look like totals" in done.err and None not in rates(done)


NOTES = [
    "Source: ONS, NHS, PHE",
    "Source: ONS, 2019, 2020",
    "Figures are provisional, and may, in time, be revised, or withdrawn",
    "\nCrown copyright",
    "Notes:,,\n1. Rounded,,\n* Suppressed,,",
    '"Counts under 5 are hidden."\n*,withheld',
]


@pytest.mark.parametrize("note", NOTES)
@pytest.mark.parametrize("flags", ["", "--missing keep"])
def test_a_note_changes_nothing_and_is_reported(cli, plain, note, flags):
    save(f"{TABLE}{note}\n")
    done = cli(f"{RUN} {flags}")
    assert done.out == plain.out and "left out, as notes" in done.err


def test_a_note_in_a_workbook(cli, plain):
    workbook(
        "in", data=[["name", "n", "pop"], ["A", 1, 10], ["B", 3, 10], ["C", 15, 10], [], ["Source: ONS"]]
    )
    assert cli(RUN).out == plain.out


@pytest.mark.parametrize("row", ["D,,", "D,*,*", "Isle of Wight,NA,NA", "Isle of Wight,,12"])
def test_a_last_unit_without_a_count_is_no_note(cli, row):
    save(f"{TABLE}{row}\n")
    assert len(cli(RUN, "--missing", "keep").table) == 4


@pytest.mark.parametrize("row", ["Note: provisional,4,10", "©,4,10"])
def test_a_last_unit_with_a_remark_is_no_note(cli, row):
    save(f"{TABLE}{row}\n")
    assert len(cli(RUN).table) == 4


def test_a_mistyped_last_row_is_no_note(cli):
    save(TABLE + "D,few,some\n")
    assert cli(RUN).refused("row 5 has 'some'")


def test_a_run_that_loses_a_row_fails(cli, plain, monkeypatch):
    from eb_nbdev.files import reading

    check = reading._named  # noqa: SLF001
    monkeypatch.setattr(
        reading, "_named", lambda cells, header: check(replace(cells, frame=cells.frame[1:]), header)
    )
    assert cli(RUN, "-o", "out.csv").refused("3 rows were read, but 2") and listing() == ["in"]


# Withheld cells


@pytest.mark.parametrize(
    ("mark", "flags"),
    [(mark, "") for mark in ("Suppressed", "*", ":", "..", "[c]")]
    + [("k.A.", "--withheld K.A."), ("-999", "--withheld -999")],
)
def test_a_withheld_count_gets_empty_results(cli, plain, mark, flags):
    save(f"name,n,pop\nZ,{mark},4\n{ROWS}")
    assert cli(f"{RUN} {flags}").refused("row 2.*--missing keep")
    done = cli(f"{RUN} {flags} --missing keep")
    assert rates(done) == [None, *rates(plain)] and done.table.n[0] == mark and "biases the prior" in done.err
    assert cli(f"{RUN} {flags} --missing keep -o out.xlsx").status == 0
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active["B"]] == ["n", mark, 1, 3, 15]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_ranges_reach_the_fit_and_the_output_as_they_are(cli, ending):
    counts = ["<5", "1.200", "10+", "7", "1-9", "31"]
    save("n;pop\n" + "".join(f"{count};{10 + at}\n" for at, count in enumerate(counts)))
    assert cli(RUN, "-o", f"out.{ending}").status == 0
    table, counts = eb.read_table(f"out.{ending}", numbers=["n", "rate"]), ["<5", 1200, "10+", 7, "1-9", 31]
    assert table.n.tolist() == counts
    with warnings.catch_warnings(action="ignore"):
        assert_allclose(table.rate, eb.fit(counts, range(10, 16), method="gamma").mean)


# Workbooks


def test_merged_names_span_their_rows(cli):
    rows = [[f"G{at // 8}" if at % 8 == 0 else None, at * at % 11, 5] for at in range(16)]
    book = workbook("in", data=[["g", "n", "pop"], [], *rows])
    for span in ("A1:A2", "B1:B2", "C1:C2", "A3:A10", "A11:A18"):
        book["data"].merge_cells(span)
    book.save("in")
    assert cli(RUN, "--by", "g").table.g.tolist() == ["G0"] * 8 + ["G1"] * 8
    book["data"].merge_cells("B4:B5")
    book.save("in")
    assert cli(RUN).refused("counts that are merged")


@pytest.mark.parametrize(
    ("shape", "shown"),
    [
        ("000-00-0000", "001-23-4567"),
        (r"00000\-0000", "00123-4567"),
        ('"P"00000000', "P01234567"),
        ("0.00", 1234567),
        ("#,##0", 1234567),
    ],
)
def test_a_code_is_read_as_the_sheet_shows_it(cli, shape, shown):
    book = workbook("in", data=[["id", "n"], [1234567, 1]])
    book["data"]["A2"].number_format = shape
    book.save("in")
    assert eb.read_table("in").id.tolist() == [shown]


def test_a_workbook_shows_what_was_written(tmp_path):
    names, days = (
        ["a\ufffeb", "bell\a", "_x0041_", "a\r\nb"],
        [datetime.date(year, 1, 2) for year in (1850, 1900, 1901, 2024)],
    )
    eb.write_table(pd.DataFrame({"na\uffffme": names, "day": days}), tmp_path / "out.xlsx")
    back = eb.read_table(tmp_path / "out.xlsx")
    assert back["na\uffffme"].tolist() == names and [str(day)[:10] for day in back.day] == list(
        map(str, days)
    )


# Parquet


def test_parquet_cells_are_echoed_as_they_are(cli, plain):
    table = pa.Table.from_pandas(pd.DataFrame({"month": pd.period_range("2020-01", periods=4, freq="M")}))
    columns = {
        "id": pa.array([2**63 + 1, None, 3, 2**64 - 1], pa.uint64()),
        "g": pa.array(["a"] * 4, pa.string_view()),
        "n": pa.array([1, 3, 15, float("nan")]),
        "pop": pa.array([10] * 4),
    }
    for name, values in columns.items():
        table = table.append_column(name, values)
    parquet.write_table(table, "in")
    run = f"{RUN} --missing keep --by g"
    done = cli(run)
    assert rates(done) == [*rates(plain), None]
    assert done.table.iloc[0, :3].tolist() == ["2020-01", str(2**63 + 1), "a"]
    assert cli(run, "-o", "out.xlsx").status == cli(run, "-o", "out.parquet").status == 0
    assert eb.read_table("out.xlsx").iloc[0, :3].tolist() == ["2020-01", str(2**63 + 1), "a"]
    back = parquet.read_table("out.parquet")
    assert back.select(["month", "id", "pop"]).equals(table.select(["month", "id", "pop"])) and np.isnan(
        back["n"][3].as_py()
    )
    assert cli(RUN, "--by", "id", "month", "--missing", "keep").status == 0


def folder_of(names):
    pytest.importorskip("dask.dataframe")
    for number, name in enumerate(names):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        with open(Path("in", name), "wb") as file:
            parquet.write_table(
                pa.table(
                    {"id": range(4 * number, 4 * number + 4), "n": [0, 2, 9, float("nan")], "pop": [1] * 4}
                ),
                file,
            )


def results(folder):
    return pa.concat_tables(
        parquet.read_table(io.BytesIO(path.read_bytes())) for path in sorted(Path(folder).iterdir())
    )


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["claims.parquet", "claims[1].parquet", "c*.parquet", "c?.PARQUET"], None),
        (["g=a*/0.parquet", "g=ab/0.parquet", "g=x%2Fy/0.parquet"], ["a*", "ab", "x/y"]),
        (
            ["g=01001/0.parquet", "g=12086/0.parquet", "g=__HIVE_DEFAULT_PARTITION__/0.parquet"],
            ["01001", "12086", None],
        ),
        (["g=9/0.parquet", "g=10/0.parquet", "g=__HIVE_DEFAULT_PARTITION__/0.parquet"], [9, 10, None]),
    ],
)
def test_a_folder_gives_every_row_once(cli, names, keys):
    folder_of(names)
    done = cli(RUN, "--missing", "keep", "-o", "out[*]", *(["--by", "g"] if keys else []))
    assert done.status == 0, done.err
    table = results("out[*]").sort_by("id")
    assert table["id"].to_pylist() == list(range(4 * len(names)))
    assert keys is None or table["g"].to_pylist()[::4] == keys


def test_a_linked_subfolder_is_read_but_not_twice(cli):
    folder_of(["a/0.parquet", "b/0.parquet"])
    Path("in/b").rename("elsewhere")
    Path("in/b").symlink_to(Path("elsewhere").absolute())
    assert cli(RUN, "--missing", "keep", "-o", "out").status == 0 and len(results("out")) == 8
    Path("in/c").symlink_to(Path("elsewhere").absolute())
    assert cli(RUN, "-o", "again").refused("would count twice")


def test_a_folder_that_loses_a_row_is_not_written(cli):
    from eb_nbdev.files.folders import read_folder, write_folder

    folder_of(["0.parquet"])
    frame, rows, _ = read_folder("in")
    with pytest.raises(eb.InputError, match="4 rows were read, but 3"):
        write_folder(frame[frame.id > 0], "out", rows)
    assert listing() == ["in"]


# Limits


def padded_workbook():
    workbook("in", data=[["n", "pop"], [1, 1]])
    with zipfile.ZipFile("in", "a") as archive:
        archive.writestr("padding", b"")
        archive.getinfo("padding").file_size = limits.UNPACKED.most
    return Path("in").read_bytes()


def sparse_workbook():
    workbook("in", data=[["n", "pop"], *[{"XFD": 1} for _ in range(4000)]])
    return Path("in").read_bytes()


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (lambda: "n,pop" + ",x" * 100_000 + "\n1,1" + ",1" * 100_000, "16,384 columns"),
        (lambda: "n,pop\n1,1\n" + "1," * 2**23 + "1,1\n", "16,777,216 bytes in one line"),
        (
            lambda: 'n,pop,note\n1,1,"' + ("x" * 1023 + "\n") * (2**14 + 1) + '"\n',
            "16,777,216 bytes in one line or cell",
        ),
        (lambda: gzip.compress(b"\n" * 2**20) * 50, "50,000,000 rows"),
        (lambda: "n,pop" + ",x" * 16_000 + "\n" + "1,1\n" * 40_000, "500,000,000 cells"),
        (sparse_workbook, "50,000,000 cells in a worksheet"),
        (padded_workbook, "1,073,741,824 bytes when unpacked"),
    ],
)
def test_a_file_past_a_limit_is_refused_by_name(cli, content, limit):
    save(content())
    assert cli(RUN).refused(f"limit of {limit}")


@pytest.mark.parametrize("ending", ["csv.gz", "parquet"])
def test_the_unpacked_size_is_what_counts(tmp_path, monkeypatch, ending):
    eb.write_table(pd.DataFrame({"note": ["x" * 1000] * 5000}), path := tmp_path / f"table.{ending}")
    for module in ("text", "parquet"):
        monkeypatch.setattr(f"eb_nbdev.files.{module}.UNPACKED", limits.UNPACKED._replace(most=10**6))
    assert path.stat().st_size < 10**5
    with pytest.raises(eb.InputError, match="1,000,000 bytes when unpacked"):
        eb.read_table(path)


# All or nothing


def test_a_table_that_cannot_be_written_keeps_the_old_fit(cli):
    save("n,pop,note\n1,1,a\n9,1," + "long" * 9000)
    Path("fit.json").write_text("old")
    assert cli(RUN, "--save-fit", "fit.json", "-o", "out.xlsx").refused("too long for xlsx")
    assert Path("fit.json").read_text() == "old" and listing() == ["fit.json", "in"]


@pytest.mark.parametrize("locked", ["out.csv", "fit.json"])
def test_a_read_only_output_is_left_alone(cli, plain, locked):
    for name in ("out.csv", "fit.json"):
        Path(name).write_text("old")
    Path(locked).chmod(0o444)
    assert cli(RUN, "--save-fit", "fit.json", "-o", "out.csv").refused(f"{locked}.*read-only")
    with pytest.raises(PermissionError, match=locked), atomic_write(locked):
        pass
    assert Path("out.csv").read_text() == Path("fit.json").read_text() == "old"


def test_a_failed_rename_undoes_the_earlier_ones(cli):
    Path("a").write_text("old")
    with pytest.raises(OSError), together():
        for name in "abc":
            with atomic_write(name) as file:
                file.write(b"new")
        Path("c", "in the way").mkdir(parents=True)
    assert Path("a").read_text() == "old" and listing() == ["a", "c"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_sigterm_leaves_nothing_behind(cli):
    Path("out.csv").write_text("old")
    script = (
        "import time\nfrom eb_nbdev.base.atomic import atomic_write\n"
        "with atomic_write('out.csv') as file:\n    print(flush=True)\n    time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert len(listing()) == 2
        child.terminate()
    assert child.returncode == 128 + signal.SIGTERM
    assert listing() == ["out.csv"] and Path("out.csv").read_text() == "old"


@pytest.mark.parametrize("row", ["*,*", "*,12", "NA,"])
def test_a_last_row_of_marks_alone_is_no_note(cli, row):
    save(f"n,pop\n1,10\n9,10\n\n{row}\n")
    assert len(cli(RUN, "--missing", "keep").table) == 3


# Agencies' own habits, and other programs' Parquet


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_notes_below_a_ruled_line(cli, plain, delimiter):
    rows = "Notes,name,n,pop\n" + "".join(f",{row}\n" for row in ROWS.split())
    save(
        rows.replace(",", delimiter)
        + '"---"\n"Dataset: Deaths, 1999-2020"\n"---"\nCaveats:\n"1. See page 2."\n'
    )
    done = cli(RUN)
    assert rates(done) == rates(plain) and "last 5 rows (5 to 9) were left out" in done.err


@pytest.mark.parametrize("cell", ["153 p", "153 bep", "153 (e)", "153*"])
def test_a_flagged_number_is_not_called_withheld(cli, cell):
    save(f"name,n,pop\nA,{cell},1000\nB,978,2000\n")
    done = cli(RUN)
    assert done.refused("row 2 has .*a flag follows the number") and "--withheld" not in done.err


@pytest.mark.parametrize("form", ["0 000", r"0\ 000", '0" "000', "0 000 000", r"0\.000", "000 000"])
def test_a_format_that_groups_thousands_holds_a_number(tmp_path, form):
    book = openpyxl.Workbook()
    for row in (["n"], [999], [12345]):
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = form
    book.save(tmp_path / "in.xlsx")
    assert eb.read_table(tmp_path / "in.xlsx", numbers="n").n.tolist() == [999, 12345]


def test_polars_own_types_are_written(tmp_path):
    pl = pytest.importorskip("polars")
    types = {"kind": pl.Categorical, "size": pl.Enum(["small", "large"]), "id": pl.Int128}
    table = pl.DataFrame({"kind": ["b", None], "size": ["large", "small"], "id": [2**60 + 1, None]}).cast(
        types
    )
    for ending in ("csv", "xlsx", "parquet"):
        eb.write_table(table, path := tmp_path / f"out.{ending}")
        assert eb.read_table(path)["size"].tolist() == ["large", "small"]
    assert pl.read_parquet(path).to_dicts() == table.to_dicts()
    assert pd.read_parquet(path)["size"].min() == "small"


def test_geoparquet_is_still_geoparquet(cli):
    geopandas = pytest.importorskip("geopandas")
    points = geopandas.points_from_xy([0, 1, 2], [5, 6, 7], crs="EPSG:27700")
    areas = geopandas.GeoDataFrame({"n": [1, 3, 15], "pop": 10}, geometry=points)
    Path("folder").mkdir()
    for name in ("in", "folder/0.parquet"):
        areas.to_parquet(name)
    assert (
        cli(RUN, "-o", "out.parquet").status == cli(RUN.replace(" in ", " folder "), "-o", "out").status == 0
    )
    eb.write_table(eb.read_table("in"), "again.parquet")
    for name in ("out.parquet", "out/part-000000.parquet", "again.parquet"):
        back = geopandas.read_parquet(name)
        assert back.crs == areas.crs and back.geometry.equals(areas.geometry)
    eb.write_table(eb.read_table("in")[["n"]], "plain.parquet")
    assert b"geo" not in (parquet.read_schema("plain.parquet").metadata or {})


@pytest.mark.parametrize("source", ["in/0.parquet", "in"])
def test_a_stored_order_and_a_range_of_ids_survive(cli, source):
    weeks = pd.Categorical(["51", "52", "1"] * 20, ["51", "52", "1"], ordered=True)
    frame = pd.DataFrame({"area": np.arange(60) // 3, "week": weeks}, pd.RangeIndex(100, 220, 2, name="id"))
    frame["n"] = np.random.default_rng(0).poisson(np.tile([3, 6, 9], 20) * (1 + frame.area % 3))
    Path("in").mkdir()
    frame.to_parquet("in/0.parquet")
    done = cli(f"estimate {source} --count n --unit area --period week --method gamma -o out.parquet")
    assert done.status == 0, done.err
    back = pd.read_parquet("out.parquet")
    assert back.id.tolist() == frame.index.tolist() and back.week.dtype == frame.week.dtype
    expected = eb.fit_table(frame, count="n", unit="area", period="week", method="gamma")
    assert_allclose(back.rate, expected.rate, rtol=2e-3)


def test_a_folder_s_files_may_store_a_column_differently(cli, plain):
    names = [pa.array(["A"]), pa.array(["B"], pa.large_string()), pa.nulls(1), pa.array([None], pa.float64())]
    counts = [pa.array([1], pa.int32()), pa.array([3]), pa.array([15.0]), pa.array([0])]
    Path("folder").mkdir()
    for at, (name, n, pop) in enumerate(zip(names, counts, [10, 10, 10, 0], strict=True)):
        parquet.write_table(pa.table({"name": name, "n": n, "pop": [pop]}), f"folder/{at}.parquet")
    run = RUN.replace(" in ", " folder ")
    assert cli(run, "-o", "out").status == 0
    back = parquet.read_table("out").to_pydict()
    assert back["name"] == ["A", "B", None, None]
    assert_allclose(back["rate"][:3], rates(plain))
    parquet.write_table(pa.table({"name": [1.5], "n": [1], "pop": [1]}), "folder/9.parquet")
    assert cli(run, "-o", "other").refused("9.parquet does not match.*name")


def test_the_command_line_names_a_part_period(cli):
    save("road,date\n" + "".join(f"A,{day:%F}\n" for day in pd.date_range("2023-05-01", "2023-07-03")))
    done = cli("count in --unit road --period date --every month")
    assert done.table.events.tolist() == ["31", "30"] and "2023-07-03" in done.err
