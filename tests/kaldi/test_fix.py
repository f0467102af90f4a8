import pytest

from pyspeech.errors import UserError
from pyspeech.kaldi.fix import fix
from pyspeech.kaldi.validate import validate

CLEAN = {
    "utt2spk": b"a-1 a\na-2 a\nb-1 b\n",
    "spk2utt": b"a a-1 a-2\nb b-1\n",
    "text": "a-1 café noir\na-2\nb-1 three\n".encode(),
    "segments": b"a-1 r1 0.00 1.50\na-2 r1 1.50 -1 1\nb-1 r2 0 2\n",
    "wav.scp": b"r1 my  audio/r1.wav\nr2 r2.wav\n",
    "spk2gender": b"a f\nb m\n",
}
ONLY_A = {
    name: b"".join(line for line in text.splitlines(True) if not line.startswith((b"b", b"r2")))
    for name, text in CLEAN.items()
}


def save(folder, tables):
    for name, content in tables.items():
        (folder / name).write_bytes(content)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_untidy_tables_become_the_clean_ones_and_are_backed_up(tmp_path):
    untidy = CLEAN | {
        "utt2spk": "b-1\tb\r\na-2 a\r\n\r\na-1 a \r\na-2 a".encode("utf-16"),
        "text": "a-1 cafe\u0301\u00a0noir\nb-1 three\na-2\n".encode("utf-8-sig"),
        "spk2utt": b"a a-1\n",
    }
    save(tmp_path, untidy)
    repair = fix(tmp_path)
    assert (repair.kept, repair.total, repair.written) == (3, 3, ["spk2utt", "text", "utt2spk"])
    assert contents(tmp_path) == CLEAN
    assert contents(repair.backup) == untidy
    assert validate(tmp_path).valid


def test_a_clean_directory_is_left_alone(tmp_path):
    save(tmp_path, CLEAN)
    assert fix(tmp_path).backup is None
    assert contents(tmp_path) == CLEAN
    assert not (tmp_path / ".backup").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((name, ONLY_A[name]) for name in ["text", "segments", "wav.scp", "spk2gender"]),
        ("segments", ONLY_A["segments"] + b"b-1 r2 2 2\n"),
    ],
)
def test_an_utterance_that_one_table_lacks_leaves_them_all(tmp_path, caplog, name, content):
    save(tmp_path, CLEAN | {name: content})
    repair = fix(tmp_path)
    assert (repair.kept, repair.total) == (2, 3)
    assert contents(tmp_path) == ONLY_A
    assert f"{name} removes 1 of 3 (b-1)" in caplog.text


def test_an_earlier_backup_is_never_overwritten(tmp_path):
    versions = [CLEAN | {"spk2utt": b"first\n"}, CLEAN | {"spk2utt": b"second\n"}]
    for version in versions:
        save(tmp_path, version)
        fix(tmp_path)
    assert [contents(tmp_path / ".backup" / number) for number in "12"] == versions


def test_a_missing_utt2spk_is_made_from_spk2utt(tmp_path):
    save(tmp_path, {name: content for name, content in CLEAN.items() if name != "utt2spk"})
    fix(tmp_path)
    assert contents(tmp_path) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("text", CLEAN["text"] + b"a-1 tea\n", "lines 1 and 4: a-1 is listed twice"),
        ("text", b"a-1 caf\xe9\n", "line 1, column 8"),
        ("text", b"a_1 x\nb_1 y\n", r"text removes 3 of 3 \(a-1, a-2, b-1\).*\(a_1, b_1\)"),
        ("utt2spk", b"a-1 a\nb-1 b x\n", "line 2: expected 2 columns"),
        ("utt2spk", b"", "utt2spk is empty"),
    ],
)
def test_what_cannot_be_repaired_changes_nothing(tmp_path, name, content, message):
    tables = CLEAN | {"spk2utt": b"stale\n", name: content}
    save(tmp_path, tables)
    with pytest.raises(UserError, match=message):
        fix(tmp_path)
    assert contents(tmp_path) == tables
    assert not (tmp_path / ".backup").exists()
