import pytest

from pyspeech.errors import UserError
from pyspeech.kaldi import programs


@pytest.mark.parametrize("folder", ["bin", "src/featbin", "tools/openfst/bin"])
def test_programs_are_found_under_kaldi_root(tmp_path, monkeypatch, folder):
    program = tmp_path / "mon Kaldi, [é]" / folder / "some-program"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\nprintf %s "$1"\n')
    program.chmod(0o755)
    monkeypatch.setenv("KALDI_ROOT", str(tmp_path / "mon Kaldi, [é]"))
    assert programs.find("some-program") == program
    assert programs.run(["some-program", "$(a b), é"]).decode() == "$(a b), é"


def test_a_missing_program_names_the_remedy(monkeypatch):
    monkeypatch.delenv("KALDI_ROOT", raising=False)
    with pytest.raises(UserError, match=r"some-program is not on PATH.*set KALDI_ROOT"):
        programs.find("some-program")


def test_programs_are_joined_by_pipes():
    assert programs.run(["sort"], ["tr", "a-z", "A-Z"], stdin=b"b\na\n") == b"A\nB\n"


def test_the_failure_shown_is_the_cause():
    failing = ["sh", "-c", "echo no model >&2; exit 2"]
    with pytest.raises(UserError, match="sh failed with status 2\n  no model"):
        programs.run(["yes"], failing, ["cat"])


@pytest.mark.usefixtures("kaldi_bin")
def test_kaldis_error_is_shown_without_its_stack_trace():
    with pytest.raises(UserError, match=r"ERROR.*absent\.mdl") as error:
        programs.run(["ali-to-pdf", "absent.mdl", "ark:-", "ark:-"])
    assert "libkaldi" not in str(error.value)
