import gzip
import re
from pathlib import Path

import pytest

from pyspeech.kaldi.datadir import DataDir, Segment

CLEAN = 'path,speaker,sentence\nclips/a.wav,Zoé,"Well, ""Café""!"\nclips/b.wav,Bo Li,Don’t.\n'
TEXT = {"Bo_Li-b": "don't", "Zoé-a": "well café"}


@pytest.fixture(autouse=True)
def _clips(write, _in_scratch_folder):
    write({"c/clips/a.wav": 2, "c/clips/b.wav": 1})


@pytest.mark.parametrize(
    "saved_as",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "\t").replace("\t ", ", ").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("; ", ", "),
        "My recordings,,\nAudio\n,,\n" + CLEAN.replace("\n", ",,\n,,,\n"),
        CLEAN.replace("path,speaker,sentence", "File Name, Speaker ID, Transcript "),
        CLEAN.replace("clips/", "clips\\").replace("é", "e\u0301"),
        CLEAN.replace("clips/", "").replace(".wav", ""),
        CLEAN.replace("Well, ", "Well,\r\n"),
        CLEAN.replace("clips/b", "path,speaker,sentence\nclips/b"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=range(12),
)
def test_a_table_gives_the_same_directory_however_it_was_saved(write, imported, saved_as):
    write({"c/t.csv": saved_as})
    assert imported("c/t.csv") == DataDir(
        {"Bo_Li-b": "Bo_Li", "Zoé-a": "Zoé"},
        TEXT,
        {key: str(Path(f"c/clips/{key[-1]}.wav").resolve()) for key in TEXT},
        other={"utt2raw": {"Bo_Li-b": "Don’t.", "Zoé-a": 'Well, "Café"!'}},
    )


def test_a_windows_code_page_must_be_named(write, imported, refused):
    write({"c/t.csv": CLEAN.encode("cp1252")})
    assert "line 2" in (message := refused("c/t.csv")) and "--encoding" in message
    assert imported("c/t.csv", "--encoding", "cp1252").text == TEXT


def test_common_voice_keeps_its_sets_and_its_stray_quotes(write, imported):
    head = "client_id\tpath\tsentence_id\tsentence\tup_votes\tsegment\n"
    rows = [("a", '"Лось, он'), ("b", 'Лось" 2'), ("c", '"Да", лось.'), ("d", "Нет")]
    lines = [f"{name * 128}\t{name}.mp3\t7\t{text}\t2\t\n" for name, text in rows]
    write({f"cv/clips/{name}.mp3": 1 for name in "abcd"})
    write({"cv/train.tsv": head + "".join(lines[:2]), "cv/test.tsv": head + "".join(lines[2:])})
    write({"cv/validated.tsv": head + "".join(lines), "cv/clip_durations.tsv": "clip\tms\n"})
    train = imported("cv", "--language", "ru", part="train")
    assert train.text == {"a" * 16 + "-a": "лось он", "b" * 16 + "-b": "лось два"}
    assert list(imported("cv", part="test").other["utt2raw"].values()) == ['"Да", лось.', "Нет"]
    assert len(imported("cv/validated.tsv").utt2spk) == 4


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("a.wav,One\nb.wav,Two\n", []),
        ("a|1|One\nb|2|Two\n", []),
        ("One,x,a.wav\nTwo,x,b.wav\n", ["--audio-column", "3", "--text-column", "1"]),
        ("Datei;Satz\na.wav;One\nb.wav;Two", ["--audio-column", "datei", "--text-column", "Satz"]),
        ("Datei;Satz\na.wav;One\nb.wav;Two", ["--audio-column", "1", "--text-column", "2"]),
        ("path,text\nC:\\x\\a.wav,One\n/old/clips/b.wav,Two\n", ["--audio-dir", "c/clips"]),
    ],
)
def test_other_columns_and_places_can_be_named(write, imported, table, options):
    write({"c/t.csv": table})
    assert imported("c/t.csv", *options).text == {"a": "one", "b": "two"}


@pytest.mark.parametrize(
    "times", ["0.25;1.5", "0,250;1,500", "00:00:00,25;0:01.5", "０．２５;1.500"]
)
def test_times_make_segments(write, imported, times):
    write({"c/t.csv": f"file;Start (s);End time;text\na.wav;{times};x\nb.wav;;;y\n"})
    assert imported("c/t.csv").segments == {
        "a-00000250-00001500": Segment("a", 0.25, 1.5),
        "b": Segment("b", 0, 1),
    }


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("Datei,Satz\na.wav,x\n", "the columns are Datei, Satz. Name it with --audio-column"),
        ("path,Satz\na.wav,x\n", "--text-column"),
        ("path,text\na.wav,one, two\n", "line 2: 3 cells, but 2 columns"),
        ('path,text\na.wav,"one\nb.wav,two\n', "line 2: a quoted cell"),
        ('path,text\na.wav,"one\nb.wav,two"\n', "line 2: a quoted cell"),
        ("path,text,text\na.wav,x,y\n", "two columns are named `text`"),
        ("path\tstart\tend\ttext\na.wav\t0\t1,250\tx\n", "may mean 1.250 or 1250 s"),
        ("path,start,end,text\na.wav,0,soon,x\n", "line 2: expected the end in seconds"),
        ("path,start,text\na.wav,0,x\n", "--end-column"),
        ("path,speaker,text\na.wav,1.23E+15,x\n", "a spreadsheet has rounded"),
        ("a.wav,ann,x\n", "expected a header"),
        ("path,text\nz.wav,x\n", "no such audio file"),
        ("path,text\n", "no utterances"),
        ("\n", "empty"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(write, refused, table, cause):
    write({"c/t.csv": table})
    assert cause in refused("c/t.csv")


def test_rows_that_are_left_out_are_listed_with_their_reasons(write, imported, capsys):
    rows = {
        "z.wav,,,x": "no such audio file",
        "touch made |,,,x": "no such audio file",
        "bad.wav,,,x": "unreadable audio",
        "a.wav,0,1,…": "no words",
        "a.wav,0,1,#NAME?": "a spreadsheet's error",
        "a.wav,,1,x": "only one of its start and its end",
        "a.wav,1,1,x": "an end that is not after its start",
        "a.wav,1,9,x": "times beyond the end",
        "a.wav,1,2,kept": "the same audio and transcript",
        "b.wav,,,one": "different transcripts",
        "b.wav,,,two": "different transcripts",
    }
    write({"c/bad.wav": "words", "c/t.csv": "path,start,end,text\na.wav,1,2,kept\n"})
    write({"c/t.csv": Path("c/t.csv").read_text() + "\n".join(rows)})
    assert list(imported("c/t.csv").text.values()) == ["kept"]
    listing, warnings = Path("out0/left_out.txt").read_text().splitlines(), capsys.readouterr().err
    for number, reason in enumerate(rows.values(), 3):
        [line] = [line for line in listing if re.match(rf"c/t.csv, line {number}\b", line)]
        assert reason in line and reason in warnings
    assert not Path("made").exists()


def test_a_column_of_sets_is_followed(write, imported):
    write({"c/t.csv": "path,text,split\na.wav,x,Train\nb.wav,y,validation\n"})
    assert imported("c/t.csv", part="dev").text == {"b": "y"}
    assert len(imported("c/t.csv", "--set-column", "none").text) == 2


def test_text_can_be_kept_as_it_is(write, imported, refused):
    write({"c/t.csv": CLEAN})
    data = imported("c/t.csv", "--no-normalise")
    assert (data.text["Bo_Li-b"], data.other) == ("Don’t.", {})
    assert "no effect" in refused("c/t.csv", "--no-normalise", "--language", "en")
    assert "not a known language" in refused("c/t.csv", "--language", "english")


@pytest.mark.parametrize("end", ["1,200.5", "1.200,5", "1\u00a0200,5", "20:00.5"])
def test_thousands_may_be_grouped(write, refused, end):
    write({"c/t.tsv": f"path\tstart\tend\ttext\na.wav\t0\t{end}\tx\n"})
    assert "0 to 1200.5 s of 2 s" in refused("c/t.tsv")


def test_speakers_that_are_spelled_almost_alike_are_named(write, imported, capsys):
    write({"c/t.csv": "path,speaker,text\na.wav,Ann,x\nb.wav,ann.,y\n"})
    assert imported("c/t.csv").speakers == ["Ann", "ann."]
    assert "Ann and ann." in capsys.readouterr().err


@pytest.mark.parametrize("header", ["start_ms,end_ms", "Start (ms),End (milliseconds)"])
def test_times_in_milliseconds(write, imported, header):
    write({"c/t.csv": f"path,text,{header}\na.wav,yes,250,1500\n"})
    [segment] = imported("c/t.csv").segments.values()
    assert (segment.start, segment.end) == (0.25, 1.5)


def test_times_under_unknown_names_are_not_dropped_silently(write, imported, capsys):
    write({"c/t.csv": "path,text,from,to\na.wav,yes,0.5,1\n"})
    imported("c/t.csv")
    assert "If `from` is where it starts, give --start-column" in capsys.readouterr().err


def test_a_table_with_no_header_is_read_only_where_that_is_clear(write, imported, refused):
    write({"c/t.csv": 'a.wav,"yes; no"\n', "c/voices.csv": "a|Hello there|ann\nb|Goodbye|bo\n"})
    assert imported("c/t.csv").text == {"a": "yes no"}
    assert "give their numbers" in refused("c/voices.csv")
