from pathlib import Path

import numpy as np
import soundfile

from pyspeech.cli import main
from pyspeech.kaldi.datadir import DataDir, Segment


def info(capsys, data, *options):
    data.write(Path("d"))
    assert main(["data", "info", "d", *options]) == 0
    return capsys.readouterr().out


def test_a_sound_directory_gets_figures_and_no_warning(write, capsys):
    write({"a.wav": 3, "b.flac": 6, "c.wav": 9})
    text = {"a": "ab ba", "b": "ab ab <UNK>", "c": "é'a ba ab ab"}
    wav = {"a": "a.wav", "b": "b.flac", "c": "c.wav"}
    assert info(capsys, DataDir({"a": "s", "b": "s", "c": "t"}, text, wav)).splitlines() == [
        "Utterances  3",
        "Hours       0.01 (0.3 minutes)",
        "Lengths     3.00 to 9.00 s, median 6.00 s",
        "Speakers    2, with 1 to 2 utterances each",
        "Rates       8000 Hz",
        "Channels    1",
        "Words       8, of which 3 differ",
        "Characters  4: ' a b é",
    ]


def test_each_kind_of_fault_is_named(write, capsys):
    write({"a.wav": 60})
    soundfile.write("b.wav", np.zeros(16000), 16000)
    rows = {
        "empty": ("a", 0, 1, ""),
        "long": ("a", 0, 50, "лось"),
        "brief": ("a", 0, 0.05, "лось"),
        "past": ("b", 0, 2, "Лось лоcь,"),
        "lost": ("c", 0, 1, "cafÃ© 5"),
    }
    segments = {key: Segment(*row[:3]) for key, row in rows.items()}
    text, wav = {key: row[3] for key, row in rows.items()}, {n: f"{n}.wav" for n in "abc"}
    warnings = info(capsys, DataDir(dict.fromkeys(rows, "s"), text, wav, segments)).splitlines()
    for fault, example in {
        "cannot be read": "c.wav",
        "sample rates differ": "that of a",
        "pass the end": ": past",
        "under 0.1 s": ": brief",
        "over 40 s": ": long",
        "one speaker": "",
        "are empty": ": empty",
        "wrong encoding": ": lost",
        "digits or symbols": "5",
        "with punctuation": "лоcь,",
        "another case": ": Лось",
        "mix Latin": "лоcь,",
        "far more text": ": brief",
        "far less text": ": long",
    }.items():
        assert any(fault in line and example in line for line in warnings), fault


def test_commands_are_run_only_on_request(write, capsys):
    write({"a.wav": 3})
    data = DataDir({"a": "a"}, wav={"a": "touch ran; cat a.wav |"})
    assert "--run-commands" in info(capsys, data) and not Path("ran").exists()
    assert "median 3.00 s" in info(capsys, data, "--run-commands")
