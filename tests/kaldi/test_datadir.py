import resource
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.errors import UserError
from pyspeech.kaldi.datadir import DataDir, Segment, combine, hold_out_speakers

CALLS = DataDir(
    utt2spk={"b-1": "b", "a-1": "a", "a-2": "a"},
    text={"a-1": "one", "a-2": "", "b-1": "café noir"},
    wav={"r1": "my audio/r1.wav", "r2": "sox r2.flac -t wav - |"},
    segments={
        "a-1": Segment("r1", 0.0, 2.01),
        "a-2": Segment("r1", 2.5, None, 1),
        "b-1": Segment("r2", 0.25, 1.0),
    },
    cmvn={"a": "cmvn.ark:2", "b": "cmvn.ark:90"},
    other={"spk2gender": {"a": "f", "b": "m"}, "reco2dur": {"r1": "9", "r2": "1"}},
)


def speaking(*counts):
    return DataDir({f"s{s}-{u}": f"s{s}" for s, count in enumerate(counts) for u in range(count)})


def test_a_directory_is_written_in_kaldis_form_and_reads_back(tmp_path):
    folder = tmp_path / "mes données" / "train"
    CALLS.write(folder)
    assert (folder / "utt2spk").read_text() == "a-1 a\na-2 a\nb-1 b\n"
    assert (folder / "spk2utt").read_text() == "a a-1 a-2\nb b-1\n"
    assert (
        folder / "segments"
    ).read_text() == "a-1 r1 0.0 2.01\na-2 r1 2.5 -1 1\nb-1 r2 0.25 1.0\n"
    assert DataDir.read(folder) == CALLS


def test_an_id_with_a_space_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(UserError, match="'Ann Lee'"):
        DataDir({"u1": "Ann Lee"}).write(tmp_path / "train")
    assert not list(tmp_path.iterdir())


def test_untidy_tables_and_speakers_out_of_order_are_read(tmp_path):
    (tmp_path / "utt2spk").write_bytes("u2\ta\r\n\r\nu1 e\u0301".encode("utf-16"))
    (tmp_path / "text").write_bytes("u1  cafe\u0301\u00a0noir \nu2\n".encode("utf-8-sig"))
    (tmp_path / "utt2spk.bak").write_text("not a table")
    assert DataDir.read(tmp_path) == DataDir({"u1": "é", "u2": "a"}, {"u1": "café noir", "u2": ""})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("utt2spk", "", "no utterances.*pyspeech data validate"),
        ("utt2spk", "a-1 a\na-2 a x\n", "utt2spk, line 2: expected 2 columns.*found 3"),
        ("text", "a-1 x\nb-1 x\nc-1 x\n", r"text lacks 1 of the 3 .*\(a-2\).*\(c-1\).*data fix"),
        ("wav.scp", "r1 r1.wav\n", r"lacks 1 of the 2 recordings in segments \(r2\)"),
        ("wav.scp", "r1\n", "line 1: expected a path"),
        ("cmvn.scp", "a x.ark:2\n", r"lacks 1 of the 2 speakers in utt2spk \(b\)"),
        ("segments", "a-1 r1 0,5 2\n", "line 1: expected a number such as 1.25, found '0,5'"),
        ("segments", "a-1 r1 nan 2\n", "found 'nan'"),
        ("segments", "a-1 r1 -1 2\n", "expected a start of 0 or later"),
        ("segments", "a-1 r1 2 1\n", "expected an end after the start"),
        ("segments", "a-1 r1 0 1 A\n", "expected a channel number"),
        ("segments", "a-1\n", "expected `utterance recording start end"),
        ("utt2num_frames", "a-1 1.5\n", "expected a whole number of frames"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, name, content, message):
    CALLS.write(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        DataDir.read(tmp_path)


def test_a_subset_keeps_only_its_speakers_and_recordings():
    assert CALLS.subset(["b-1"]) == DataDir(
        utt2spk={"b-1": "b"},
        text={"b-1": "café noir"},
        wav={"r2": "sox r2.flac -t wav - |"},
        segments={"b-1": Segment("r2", 0.25, 1.0)},
        cmvn={"b": "cmvn.ark:90"},
        other={"spk2gender": {"b": "m"}, "reco2dur": {"r2": "1"}},
    )
    with pytest.raises(UserError, match="c-1"):
        CALLS.subset(["c-1"])


@given(st.lists(st.integers(1, 9), min_size=1, max_size=8), st.data())
def test_a_split_is_a_balanced_partition(counts, draws):
    data = speaking(*counts)
    n = draws.draw(st.integers(1, sum(counts)))
    parts = data.split(n)
    sizes = [len(part.utterances) for part in parts]
    assert len(parts) == n and min(sizes) > 0
    assert sorted(utterance for part in parts for utterance in part.utterances) == data.utterances
    if n <= len(counts):
        assert sum(len(part.speakers) for part in parts) == len(counts)
    assert max(sizes) - min(sizes) <= (max(counts) if n <= len(counts) else 1)


def test_more_parts_than_utterances_are_refused():
    with pytest.raises(UserError, match="from 1 to 3"):
        CALLS.split(4)


def test_combining_undoes_splitting():
    assert combine(CALLS.split(3)) == CALLS


def test_combining_gives_whole_recordings_segments_and_names_what_it_leaves_out(caplog):
    whole = DataDir({"c-1": "c"}, text={"c-1": "three"}, wav={"c-1": "c.wav"})
    combined = combine([CALLS, whole])
    assert combined.segments["c-1"] == Segment("c-1", 0.0, None, None)
    assert list(combined.wav) == ["c-1", "r1", "r2"]
    assert combined.cmvn is None and "leaving out cmvn.scp" in caplog.text


def test_combining_drops_the_statistics_of_shared_speakers(caplog):
    first, second = (DataDir({f"a-{n}": "a"}, cmvn={"a": f"{n}.ark:2"}) for n in (1, 2))
    assert combine([first, second]) == DataDir({"a-1": "a", "a-2": "a"})
    assert "compute it again" in caplog.text


def test_combining_refuses_one_id_with_two_values():
    with pytest.raises(UserError, match="text: a-1 is 'one' in one and 'won' in another"):
        combine([CALLS, replace(CALLS, text={**CALLS.text, "a-1": "won"})])


def test_whole_speakers_are_held_out_whatever_the_order_of_the_tables(caplog):
    data = speaking(*[5] * 20)
    rest, held = hold_out_speakers(data, 0.1)
    assert (len(rest.utterances), len(held.utterances)) == (90, 10)
    assert not set(rest.speakers) & set(held.speakers)
    assert hold_out_speakers(DataDir(dict(reversed(data.utt2spk.items()))), 0.1) == (rest, held)
    assert not caplog.text


@pytest.mark.parametrize("counts", [[100], [50, 50], [99, 1]])
def test_too_few_speakers_give_utterances_and_a_warning(caplog, counts):
    rest, held = hold_out_speakers(speaking(*counts), 0.1)
    assert (len(rest.utterances), len(held.utterances)) == (90, 10)
    assert "too few speakers" in caplog.text


def test_a_speaker_is_held_out_with_its_copies_at_other_speeds():
    speakers = [f"{prefix}s{n}" for n in range(10) for prefix in ("", "sp0.9-", "sp1.1-")]
    _, held = hold_out_speakers(DataDir({f"{name}-u": name for name in speakers}), 0.1)
    name = held.speakers[0]
    assert held.speakers == [name, f"sp0.9-{name}", f"sp1.1-{name}"]


def test_a_failed_write_replaces_no_table(tmp_path):
    DataDir({"u": "old"}, text={"u": "old"}).write(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            DataDir({"v": "new"}, text={"v": "new " * 500}).write(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
