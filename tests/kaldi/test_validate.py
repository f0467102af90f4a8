import gzip

import pytest

from pyspeech.kaldi.validate import validate
from pyspeech.storage import textfile

CLEAN = {
    "utt2spk": b"a-1 a\nb-1 b\n",
    "spk2utt": b"a a-1\nb b-1\n",
    "text": "a-1\tcafé <s>x\nb-1\n".encode(),
    "segments": b"a-1 r 0 1.5\nb-1 r 1.5 2\n",
    "wav.scp": "r 録音 1/r.wav\n".encode(),
}


def faults(folder, changes):
    for name, content in {**CLEAN, **changes}.items():
        if content is not None:
            (folder / name).write_bytes(content)
    found = validate(folder).faults
    return [f"{fault.severity}: {fault.description}".replace(f"{folder}/", "") for fault in found]


def test_a_clean_directory_has_no_faults(tmp_path):
    assert faults(tmp_path, {}) == []


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("text", b"a-1 x\r\nb-1 y\r\n", "kaldi: text, line 1: a carriage return"),
        ("text", b"\xef\xbb\xbfa-1 x\nb-1 y\n", "kaldi: text, line 1: a byte-order mark"),
        ("text", "a-1 x\nb-1 y\n".encode("utf-16-le"), "kaldi: text: saved as UTF-16-LE"),
        ("text", gzip.compress(b"a-1 x\nb-1 y\n", mtime=0), "kaldi: text: compressed with gzip"),
        ("text", b"\x1f\x8b\x08", "error: text: damaged or cut short"),
        ("text", b"\xd6\xfd\xb2\x7e\6\0\n\0", "error: text: expected text, but this is a binary"),
        ("text", b"a-1 x\n\nb-1 y\n", "kaldi: text, line 2: a blank line"),
        ("text", b"a-1 x\nb-1 y", "kaldi: text, line 2: no newline"),
        ("text", b"b-1 y\na-1 x\n", "kaldi: text, line 2: ids are not sorted"),
        ("text", b"a-1 x\nb-1 caf\xe9\n", "error: text, line 2, column 8: expected UTF-8"),
        ("text", "a-1 é\u00a0y\nb-1\n".encode(), "kaldi: text, line 1, column 6: expected plain"),
        ("text", b"a-1 x\x07\nb-1\n", "kaldi: text, line 1, column 6: expected no control"),
        ("text", b"a-1 x </s>\nb-1\n", "kaldi: text, line 1: </s> is reserved"),
        ("text", b"a-1\na-1\nb-1\n", "error: text, line 2: expected each id once, found a-1 on"),
        ("text", b"x\ny\n", "error: text: lacks 2 of the 2 utterances in utt2spk (a-1, b-1), and"),
        ("utt2spk", b"a-1 a\nb-1 b x\n", "error: utt2spk, line 2: expected 2 columns"),
        ("utt2spk", b"", "error: utt2spk: empty"),
        ("utt2spk", None, "error: utt2spk: missing"),
        ("spk2utt", None, "kaldi: spk2utt: missing"),
        ("spk2utt", b"a a-1 b-1\n", "kaldi: spk2utt: differs from utt2spk for a, b"),
        ("segments", b"a-1 r 0 1\nb-1 r 2 2\n", "error: segments, line 2: expected an end after"),
        ("segments", b"a-1 r 0 1\nb-1 r 2 -1\n", "warning: segments, line 2: a channel or an end"),
        ("wav.scp", b"q q.wav\nr r.wav\n", "error: wav.scp: has 1 not in segments (q)"),
        ("wav.scp", b"r ~/r.wav\n", "kaldi: wav.scp, line 1: a path begins with ~"),
        ("wav.scp", "r\u3000r.wav\n".encode(), "kaldi: wav.scp, line 1, column 2: expected plain"),
        (
            "wav.scp",
            "r a\u00a0b\n".encode(),
            "warning: wav.scp, line 1, column 4: an unusual space",
        ),
        (
            "wav.scp",
            "r a\nr\u200b b\n".encode(),
            "error: wav.scp: has 1 not in segments ('r\\u200b')",
        ),
        ("utt2dur", b"a-1 0\nb-1 1\n", "error: utt2dur, line 1: expected a length above 0"),
        ("spk2gender", b"a f\nb male\n", "kaldi: spk2gender, line 2: expected m or f"),
    ],
)
def test_one_fault_gives_one_entry(tmp_path, name, content, expected):
    [fault] = faults(tmp_path, {name: content})
    assert fault.startswith(expected)


@pytest.mark.parametrize(
    ("utt2spk", "spk2utt", "expected"),
    [
        (b"u1 b\nu2 a\n", b"a u2\nb u1\n", "u1 sorts before u2, but its speaker b sorts after a"),
        (b"13_1 13\n1_2 1\n", b"1 1_2\n13 13_1\n", "13_1 sorts before 1_2, but its speaker 13"),
    ],
)
def test_speaker_order_is_explained(tmp_path, utt2spk, spk2utt, expected):
    tables = {"utt2spk": utt2spk, "spk2utt": spk2utt, "feats.scp": utt2spk}
    [fault] = faults(tmp_path, dict.fromkeys(CLEAN) | tables)
    assert fault.startswith(f"kaldi: utt2spk: {expected}")


def test_all_faults_are_found_in_one_pass_with_errors_first(tmp_path):
    found = faults(
        tmp_path,
        {
            "utt2spk": b"b-1 b\na-1 a\n",
            "segments": b"a-1 r 0 1,5\nb-1 r 1,5 2\n",
            "text": b"a-1 \xe9\n",
        },
    )
    assert [fault.split(": ")[:2] for fault in found] == [
        ["error", "segments, line 1"],
        ["error", "text, line 1, column 5"],
        ["error", "text"],
        ["kaldi", "utt2spk, line 2"],
    ]
    assert found[0].endswith("(also line 2)")


def test_only_spk2utt_may_have_a_line_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(textfile, "MAX_LINE_LENGTH", 20)
    ids = [f"a-{number}" for number in range(9)]
    (tmp_path / "utt2spk").write_text("".join(f"{key} a\n" for key in ids))
    (tmp_path / "spk2utt").write_text(f"a {' '.join(ids)}\n")
    (tmp_path / "text").write_text("a-0" + " word" * 9)
    [fault] = [fault for fault in validate(tmp_path).faults if fault.severity != "warning"]
    assert "text: line 1: longer than the limit of 20 characters" in fault.description
