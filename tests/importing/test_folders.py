import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.cli import main
from pyspeech.importing.entries import Entry
from pyspeech.importing.naming import name_entries

SRT = """1
00:00:00,500 --> 00:00:01,250
{\\an8}<i>Tom &amp; I</i> [door
slams] left.

2
00:00:01,250 --> 00:00:01,500
(laughs)

3
00:00:02,000 --> 00:00:02,750
42
"""
VTT = """WEBVTT - a talk

STYLE
::cue { color: red }

first cue
00:00.500 --> 00:01.250 align:start
<c.loud>Tom &amp; I</c>
left.

NOTE not
spoken

second
00:00:02.000 --> 00:00:02.750
42
"""
LONG_GRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 3
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "TextTier"
        name = "bell"
        xmin = 0
        xmax = 3
        points: size = 1
        points [1]:
            number = 1
            mark = "ding"
    item [2]:
        class = "IntervalTier"
        name = "Mary"
        xmin = 0
        xmax = 3
        intervals: size = 3
        intervals [1]:
            xmin = 0.5
            xmax = 1.25
            text = "Tom & I
""left""!"
        intervals [2]:
            xmin = 1.25
            xmax = 2
            text = ""
        intervals [3]:
            xmin = 2
            xmax = 2.75
            text = "42"
"""
SPOKEN = [(0.5, 1.25, "tom & i left"), (2, 2.75, "42")]


def short_grid(tiers):
    text = f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n3\n<exists>\n{len(tiers)}\n'
    for name, intervals in tiers.items():
        text += f'"IntervalTier"\n"{name}"\n0\n3\n{len(intervals)}\n'
        text += "".join(f'{start}\n{end}\n"{label}"\n' for start, end, label in intervals)
    return text


def timed(data):
    return sorted((at.start, at.end, data.text[key]) for key, at in data.segments.items())


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", " \r\n").rstrip().encode("utf-8-sig"),
        lambda text: (text + "\n\n").encode("utf-16"),
    ],
)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("talk.srt", SRT),
        ("talk.en.vtt", VTT),
        ("talk.TextGrid", LONG_GRID),
        ("talk.textgrid", short_grid({"text": SPOKEN})),
        ("talk.txt", "0.500000\t1.250000\tTom & I left\n2,000000\t2,750000\t42\n"),
    ],
    ids=range(5),
)
def test_every_timed_format_gives_the_same_segments(write, imported, name, text, save):
    write({"f/talk.wav": 3, f"f/{name}": save(text)})
    data = imported("f")
    assert timed(data) == SPOKEN
    assert data.speakers == ["talk"]


def test_scrolling_captions_give_each_line_once_and_voices_are_speakers(write, imported):
    cues = [
        "00:00.000 --> 00:01.000\n \n<v Ann>one<00:00.500><c> two</c>",
        "00:01.000 --> 00:01.010\none two\n ",
        "00:01.010 --> 00:02.000\none two\n<v.loud Bo>three",
    ]
    write({"f/a.wav": 3, "f/a.vtt": "\n\n".join(["WEBVTT", *cues])})
    data = imported("f")
    assert timed(data) == [(0, 1, "one two"), (1.01, 2, "three")]
    assert data.speakers == ["Ann", "Bo"]


def test_tiers_are_speakers_unless_they_are_layers(write, imported, refused):
    write({"f/a.wav": 3, "f/a.TextGrid": short_grid({"Ann": SPOKEN[:1], "Bo": SPOKEN[1:]})})
    assert imported("f").speakers == ["Ann", "Bo"]
    write({"f/a.TextGrid": short_grid({"said": SPOKEN, "gloss": [(0.5, 1.25, "x")]})})
    assert "--tier" in refused("f")
    assert "its tiers are said, gloss" in refused("f", "--tier", "Said")
    assert timed(imported("f", "--tier", "said")) == SPOKEN


def test_an_aligners_words_are_joined_between_pauses(write, imported):
    words = [(0.5, 1, "one"), (1, 1.1, "sp"), (1.1, 1.5, "two"), (2, 2.5, "three")]
    write({"f/a.wav": 3, "f/a.TextGrid": short_grid({"words": words, "phones": words})})
    assert timed(imported("f")) == [(0.5, 1.5, "one two"), (2, 2.5, "three")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.TextGrid", LONG_GRID[:-60], "not a whole TextGrid"),
        ("a.srt", SRT.replace("00:00:02,750", "later"), "a.srt, line 11: expected times"),
        ("a.srt", "Just words", "no subtitles"),
        ("a.txt", "café".encode("cp1252"), "--encoding"),
    ],
    ids=range(4),
)
def test_a_damaged_transcript_is_refused(write, refused, name, text, cause):
    write({"f/a.wav": 3, f"f/{name}": text})
    assert cause in refused("f")


def test_folders_are_speakers_and_strays_are_listed(write, imported):
    write({"f/Ann Lee/1.WAV": 1, "f/Ann Lee/1.TXT": "One,\ntwo.", "f/Ann Lee/._1.WAV": "x"})
    write({"f/bo/wav/1.flac": 1, "f/bo/wav/1.lab": "0 900000 sil\n900000 9900000 Three\n"})
    write({"f/bo/2.wav": 1, "f/bo/3.txt": "x", "f/README.txt": "x"})
    write({"f/bo/4.wav": 1, "f/bo/4.txt": "", "f/bo/wav/1.mp3": 1})
    os.symlink("..", "f/bo/circle")
    assert imported("f").text == {"Ann_Lee-1": "one two", "bo-wav-1": "three"}
    assert sorted(Path("out0/left_out.txt").read_text().splitlines()) == [
        "f/bo/2.wav: no transcript of the same name",
        "f/bo/3.txt: no audio of the same name",
        "f/bo/4.txt: no words",
        "f/bo/wav/1.mp3: the same name as other audio, which is used",
    ]


def test_a_pattern_finds_speakers_and_audio_alone_has_no_text(write, imported, refused):
    write({"f/7_theo_1.wav": 1, "f/7_ann_1.wav": 1})
    data = imported("f", "--speaker-pattern", "_([a-z]+)_")
    assert (data.speakers, data.text) == (["ann", "theo"], None)
    assert "finds no speaker in 7_ann_1.wav" in refused("f", "--speaker-pattern", "(theo)")
    assert "in brackets" in refused("f", "--speaker-pattern", "theo")


def test_the_working_directory_can_be_imported_and_nothing_is_overwritten(write, imported):
    write({"a.wav": 1, "a.txt": "x", "kept/text": "mine"})
    assert imported(".").wav == {"a": str(Path("a.wav").resolve())}
    assert main(["data", "import", ".", "kept"]) == 1
    assert Path("kept/text").read_text() == "mine"


NAMES = st.text("a-_ !1é", min_size=1, max_size=3)


@given(st.lists(st.tuples(NAMES, st.none() | NAMES, st.none() | NAMES), min_size=1, max_size=8))
def test_ids_are_unique_and_sort_with_their_speakers(rows):
    entries = [Entry("", f"/{file}.wav", None, speaker, name) for file, speaker, name in rows]
    ids = name_entries(entries)
    assert len({own.utterance for own in ids}) == len(rows)
    assert all(own.utterance.split() == [own.utterance] for own in ids)
    assert [own.speaker for own in sorted(ids)] == sorted(own.speaker for own in ids)


@pytest.mark.parametrize(
    "labels",
    [
        "0.000000\t1.000000\tOne\n1.500000\t2.000000\tTwo\n",
        "0\t1\tOne\r\n1,5\t2\tTwo\r\n",
        "0.000000\t1.000000\tOne\n\\\t100.000000\t-1.000000\n1.500000\t2.000000\tTwo\n",
    ],
)
def test_the_times_of_audacity_labels_never_become_words(write, imported, refused, labels):
    write({"f/a.wav": 3, "f/a.txt": labels})
    assert imported("f").text == {"a-00000000-00001000": "one", "a-00001500-00002000": "two"}
    write({"f/a.txt": f"2.5 s\t3 s\tThree\n{labels}"})
    assert "f/a.txt, line 1: expected a start, an end and a text" in refused("f")


def test_names_and_sounds_in_subtitles_are_not_words(write, imported):
    lines = "Ann Lee: Hello", "- JOHN: Hi (laughs) there", "Ann Lee: Yes", "Look: it (as I said) is"
    cues = (f"00:00:0{n},000 --> 00:00:0{n + 1},000\n{line}\n\n" for n, line in enumerate(lines))
    write({"c/t.wav": 4, "c/t.srt": "".join(cues)})
    data = imported("c")
    assert sorted((data.utt2spk[key], text) for key, text in data.text.items()) == [
        ("Ann_Lee", "hello"),
        ("Ann_Lee", "yes"),
        ("JOHN", "hi there"),
        ("t", "look it as i said is"),
    ]


def test_the_subtitles_in_the_stated_language_are_taken(write, imported, refused):
    cue = "00:00:00,000 --> 00:00:01,000\n"
    write({"c/t.wav": 1, "c/t.en.srt": f"{cue}yes", "c/t.pt-BR.srt": f"{cue}sim"})
    assert [*imported("c", "--language", "pt-BR").text.values()] == ["sim"]
    assert "several languages" in refused("c")


def test_a_table_of_speakers_and_numbers_in_a_transcript_mislead_nothing(write, imported):
    write({"c/a.wav": 1, "c/a.txt": "555 12345 please call", "c/metadata.csv": "name,age\nann,3"})
    assert imported("c").text == {"a": "555 12345 please call"}


def test_folders_of_sessions_get_a_warning_whose_remedy_works(write, imported, capsys):
    write({"c/ann/day1/a.wav": 1, "c/bo/day1/b.wav": 1})
    imported("c")
    assert "ann/day1 and bo/day1 are taken as one speaker" in capsys.readouterr().err
    assert {*imported("c", "--speaker-pattern", "^([^/]+)/").utt2spk.values()} == {"ann", "bo"}
