"""The readers of hockey, baseball and books, on made-up files and on real downloads."""

import gzip

import pandas as pd
import pytest

from eb_nbdev import InputError
from eb_nbdev.studies.data.baseball import read_retrosheet, split_season
from eb_nbdev.studies.data.books import read_book, split_words
from eb_nbdev.studies.data.hockey import read_hockey_reference
from eb_nbdev.studies.thesis.two_period import two_period_sets

EXPORT = """,,,,,Scoring
Rk,Player,Tm,Pos,GP,G
1,Renée One*\\one01,BOS,C,82,30
2,Two\\two01,TOT,LW,75,12
2,Two\\two01,MTL,LW,50,9
2,Two\\two01,TOR,LW,25,3
3,Two\\two02,TOR,D,5,0
"""
NEWER_EXPORT = """Rk,Player,Team,Pos,GP,G,-9999
1,Renée One,BOS,C,82,30,one01
2,Two,2TM,LW,75,12,two01
2,Two,MTL,LW,50,9,two01
Rk,Player,Team,Pos,GP,G,-9999
3,Two,TOR,D,5,0,two02
,League Average,,,50,9,-9999
"""
GAME = 'id,BOS201604110\nstart,pit01,"Starter",1,0,1\n'


def write(folder, content, name="file"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    "content",
    [
        EXPORT,
        NEWER_EXPORT,
        EXPORT.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        EXPORT.replace(",", "\t").encode("utf-16"),
        EXPORT.replace(",G\n", ",G▼\n").replace(",C,", ",c.,"),
        gzip.compress(EXPORT.encode("utf-8-sig"), mtime=0),
    ],
    ids=["plain", "newer", "semicolons", "utf-16", "sorted", "gzip"],
)
def test_hockey_exports(tmp_path, content):
    assert read_hockey_reference(write(tmp_path, content)).to_numpy().tolist() == [
        ["one01", "Renée One", "C", 82, 30],
        ["two01", "Two", "LW", 75, 12],
        ["two02", "Two", "D", 5, 0],
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("82,30", "82,3.5", "goals.*row 3"),
        ("82,30", "82", "goals.*row 3"),
        ("TOT", "BOS", "total"),
        ("\\one01", "", "id.*row 3"),
        (",C,", ",Centre,", "positions.*row 3"),
        ("GP", "Games", "headings"),
    ],
)
def test_bad_hockey_exports(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_hockey_reference(write(tmp_path, EXPORT.replace(old, new)))


def test_which_plays_are_turns_and_hits(tmp_path):
    hits, outs = (
        ["S8", "S/L", "D7", "DGR", "T9", "H", "HR/F"],
        ["K+SB2", "W", "IW", "HP", "E6", "FC5", "C/E2", "63"],
    )
    others = ["SB2", "CS2(26)", "DI.1-2", "WP", "PB", "BK", "PO1(13)", "OA", "NP", "FLE5"]
    plays = "".join(f"play,1,0,bat,00,X,{event}\n" for event in hits + others + outs)
    assert read_retrosheet(write(tmp_path, GAME + plays)).hit.tolist() == [True] * 7 + [False] * 8


def test_bad_event_files(tmp_path):
    good = write(tmp_path, GAME + "play,1,0,bat,00,X,S8", "good")
    for paths, message in (
        (write(tmp_path, GAME + "play,1,0,bat,00,X,ZZ", "code"), "Line 3"),
        (write(tmp_path, GAME + "play,1,0,ba", "cut"), "Line 3"),
        (write(tmp_path, b"PK\x03\x04\0", "zip"), "unpack"),
        ([good, good], "repeats the game"),
    ):
        with pytest.raises(InputError, match=message):
            read_retrosheet(paths)
    with pytest.raises(InputError, match="two or more dates"):
        split_season(read_retrosheet(good), "batter", 0.2)


def test_books_without_enough_text(tmp_path):
    with pytest.raises(InputError, match="no text"):
        read_book(write(tmp_path, "\n"))
    with pytest.raises(InputError, match="damaged"):  # and not UTF-16
        read_book(write(tmp_path, "The café closed.\0\nThe end came.\n"))
    with pytest.raises(InputError, match="at least 2,000"):
        split_words(["three short words"])
    with pytest.raises(InputError, match="first line"):
        split_words(["word " * 3000])


def test_an_empty_data_folder_says_what_it_needs(tmp_path):
    with pytest.raises(InputError, match="nhl/"):
        list(two_period_sets(tmp_path / "missing"))


def test_a_real_export_agrees_with_the_hockey_databank(real_data):
    ours = read_hockey_reference(real_data / "nhl" / "raw_hockey_reference_2015-16.csv")
    other = pd.read_csv(real_data / "nhl" / "nhl_skater_goals.csv.gz").query("season == 2016")
    assert len(ours) == 898
    assert sorted(zip(ours.games, ours.goals, strict=True)) == sorted(
        zip(other.games, other.goals, strict=True)
    )


def test_a_real_event_file_agrees_with_its_own_pitch_records(real_data):
    path = real_data / "mlb" / "raw_2016BOS.EVA.gz"
    turns = read_retrosheet(path)
    plays = [
        line.split(",")
        for line in gzip.decompress(path.read_bytes()).decode().splitlines()
        if line[:5] == "play,"
    ]
    in_play = [play[6] for play in plays if play[5].endswith("X")]
    assert turns.game.nunique() == 81
    assert turns.hit.sum() == sum(event[0] in "SDTH" for event in in_play)
    batting = split_season(turns, "batter", 0.2)
    assert (batting.x + batting.y).sum() == turns.hit.sum()
    assert batting.exposure_x.sum() / len(turns) == pytest.approx(0.2, abs=0.02)


def test_a_real_download_loses_its_header_and_licence(real_data):
    lines = read_book(real_data / "books" / "raw_gutenberg_sample_11-0.txt")
    assert not any("gutenberg" in line.lower() for line in lines)
    counts, factor = split_words(lines)
    assert 1980 < counts.x.sum() < 2000 and counts.loc["alice"].sum() > 390 and 3 < factor < 5
