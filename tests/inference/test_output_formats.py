import json
import re
from dataclasses import replace

import pytest

from pyspeech.api import UserError, models
from pyspeech.api.data import TimedWord
from pyspeech.api.models import Transcript, Utterance
from pyspeech.inference.output_formats import to_mismatches
from pyspeech.inference.transcript import Mismatch


def said(*words, recording="r", speaker="ann", end=4000.0, phones=()):
    timed = (tuple(TimedWord(*each) for each in items) for items in (words, phones))
    return Transcript(Utterance("u", recording, speaker, 0.0, end), "hmm", *timed)


def test_text_has_the_utterances_key_and_ctm_the_recordings():
    one = said(("été", 0.5, 1.25), phones=[("E", 0.5, 1.0)])
    assert models.to_text(one, said()) == "u été\nu\n"
    assert models.to_ctm(one, said()) == "r 1 0.500 0.750 été\n"
    assert models.to_phone_ctm(one) == "r 1 0.500 0.500 E\n"


def test_json_is_one_versioned_document():
    place = {"key": "u", "recording": "r", "speaker": "ann", "channel": 0, "start": 0, "end": 4000}
    words = {"text": '"a"', "timing": "hmm", "words": [{"word": '"a"', "start": 1, "end": 2}]}
    assert json.loads(models.to_json(said(('"a"', 1, 2)))) == {
        "format": "transcripts",
        "version": 1,
        "utterances": [place | words],
    }


def test_subtitles_end_at_a_pause_a_full_line_or_six_seconds():
    x, y = "x" * 20, "y" * 21
    late = said(("d", 3599.9996, 3603), ("e", 3603, 3605), ("f", 3605, 3661.25))
    early = said(("a", 0.1, 1), ("b", 1.4, 2), (x, 2.5, 3), (y, 3, 4), ("c", 4, 5))
    assert models.to_srt(late, early) == (
        "1\n00:00:00,100 --> 00:00:02,000\na b\n\n"
        f"2\n00:00:02,500 --> 00:00:04,000\n{x} {y}\n\n"
        "3\n00:00:04,000 --> 00:00:05,000\nc\n\n"
        "4\n01:00:00,000 --> 01:00:05,000\nd e\n\n"
        "5\n01:00:05,000 --> 01:01:01,250\nf\n\n"
    )


def test_a_textgrid_tier_covers_the_recording_without_gap_or_overlap():
    grid = models.to_textgrid(said(('"a"', 1, 2), end=2.5), said(("b", 2, 3), end=4))
    assert grid.startswith('File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\n')
    intervals = re.findall(r"xmin = (.*)\s+xmax = (.*)\s+text = (.*)", grid)
    assert [(float(start), float(end), text) for start, end, text in intervals] == [
        *[(0, 1, '""'), (1, 2, '"""a"""'), (2, 3, '"b"'), (3, 4, '""')],
        (0, 4, '""'),
    ]
    assert re.findall(r"size = (\d+)", grid) == ["2", "4", "1"]


def test_each_speaker_has_tiers_of_their_own():
    names = re.findall(r'name = "(.*)"', models.to_textgrid(said(), said(speaker="bo")))
    assert names == ["ann - words", "ann - phones", "bo - words", "bo - phones"]


@pytest.mark.parametrize("write", [models.to_srt, models.to_textgrid])
def test_two_recordings_do_not_fit_a_format_for_one(write):
    with pytest.raises(UserError, match="one recording, not r, s"):
        write(said(), said(recording="s"))


def test_overlapping_subtitles_share_the_screen():
    assert models.to_srt(said(("a", 1, 4)), said(("b", 2, 3), speaker="bo")) == (
        "1\n00:00:01,000 --> 00:00:02,000\na\n\n"
        "2\n00:00:02,000 --> 00:00:03,000\na\nb\n\n"
        "3\n00:00:03,000 --> 00:00:04,000\na\n\n"
    )


def test_a_speakers_overlapping_words_get_another_tier():
    grid = models.to_textgrid(said(("a", 1, 4)), said(("b", 2, 3)), said(("c", 4, 5), ("d", 5, 5)))
    assert re.findall(r'(?:name|text) = "(.+)"', grid) == (
        ["words", "a", "c", "phones", "words 2", "b", "phones 2"]
    )


def test_mismatches_are_listed_and_unspoken_words_get_no_subtitle():
    marks = (
        Mismatch("unspoken", 2, 2, range(1, 3), 4),
        Mismatch("untranscribed", 2, 2.25, range(3, 3), 1.5),
    )
    one = replace(said(("a", 1, 2), ("b", 2, 2), ("c", 2, 2), ("d", 2.25, 3)), mismatches=marks)
    assert (
        to_mismatches(one) == "u 2.000 2.000 unspoken 4.00 b c\nu 2.000 2.250 untranscribed 1.50\n"
    )
    assert models.to_srt(one).splitlines()[2] == "a d"
    tier = models.to_textgrid(one).split('name = "mismatches"')[1]
    assert re.findall(r'xmin = (.*)\s+xmax = (.*)\s+text = "(.+)"', tier) == [
        ("2", "2.01", "unspoken: b c"),
        ("2.01", "2.25", "untranscribed"),
    ]
