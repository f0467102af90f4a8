import logging
import shlex

import numpy as np
import pytest

from pyspeech.errors import UserError
from pyspeech.kaldi import pipes
from pyspeech.kaldi.archive import ArchiveWriter, read_archive, read_matrix


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("false", "status 1"),
        ("false | cat", "status 1"),
        ("no-such-program", "status 127\n.*not found"),
        ("echo a 1; echo disk on fire >&2; exit 3", "status 3\n  disk on fire"),
        ("echo a [ 1; echo disk on fire >&2; exit 3", "status 3\n  disk on fire"),
        ("echo a 1; kill -9 $$", "signal 9"),
    ],
)
def test_a_failing_command_is_an_error_that_shows_what_it_said(command, message):
    with pytest.raises(UserError, match=message):
        list(read_archive(f"ark:{command} |"))


def test_bad_data_from_a_healthy_command_is_blamed_on_the_data():
    with pytest.raises(UserError, match="a second time"):
        list(read_archive("ark:yes a 1 |"))


def test_a_reader_may_stop_early():
    entries = read_archive("ark:yes a 1 |")
    assert next(entries)[0] == "a"
    entries.close()


def test_what_a_successful_command_says_is_logged(caplog):
    caplog.set_level(logging.INFO)
    assert read_matrix("a", "echo [ 1 ]; echo clipped >&2 |").tolist() == [[1]]
    assert caplog.messages == ["clipped"]


@pytest.mark.parametrize("size", [1, 100_000])
def test_a_failing_output_command_is_an_error(size):
    with pytest.raises(UserError, match="status 4"), ArchiveWriter("| exit 4") as writer:
        writer.write("a", np.zeros(size))


def test_tables_run_nothing_once_commands_are_forbidden(tmp_path, monkeypatch):
    monkeypatch.setenv(pipes.SWITCH, "0")
    command = f"touch {shlex.quote(str(tmp_path / 'ran'))}"
    with pytest.raises(UserError, match="does not begin"):
        read_matrix("a", f"| {command}")
    monkeypatch.setenv(pipes.SWITCH, "1")
    for location in (f"{command} |", f"{command} |[0:1]", f"{command} |:0"):
        with pytest.raises(UserError, match="PYSPEECH_NO_PIPES"):
            read_matrix("a", location)
    assert not (tmp_path / "ran").exists()
    assert list(dict(read_archive("ark:echo typed 1 |"))) == ["typed"]
