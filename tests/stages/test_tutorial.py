"""The tutorial's own commands, on tones and with a tiny network."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyspeech.kaldi.datadir import DataDir
from recipes import results
from tones import CTC

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
TONES = {"2": 300, "“Zoë’s”": 1000, "Café,": 2500}
SPOKEN = {"2": "two", "“Zoë’s”": "zoë's", "Café,": "café"}


def record(path, words, random):
    sound = [np.zeros(1200)]
    for word in words:
        sound += [0.3 * np.sin(2 * np.pi * TONES[word] * np.arange(1600) / 8000), np.zeros(1200)]
    samples = np.concatenate(sound)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples + random.normal(0, 0.003, len(samples)), 8000)
    path.with_suffix(".txt").write_text(" ".join(words) + "\r\n", encoding="utf-8-sig")


def subtitled_words(path):
    cues = path.read_text(encoding="utf-8").strip().split("\n\n")
    return [word for cue in cues for word in cue.split("\n", 2)[2].split()]


@pytest.mark.slow
def test_recordings_with_raw_text_become_subtitles(tmp_path):
    random = np.random.default_rng(0)
    for number in range(60):
        path = tmp_path / f"recordings/speaker {number % 10}/note {number}.flac"
        record(path, random.choice(list(TONES), 4), random)
    talk = list(random.choice(list(TONES), 20))
    record(tmp_path / "talks/lecture.mp3", talk, random)
    (tmp_path / "tiny.yaml").write_text(CTC)

    _, *blocks = re.findall(r"```bash\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    commands = "".join(blocks).replace(
        "cd recogniser\n", "cd recogniser\ncp ../tiny.yaml conf/ctc.yaml\n"
    )
    done = subprocess.run(
        ["bash", "-ec", f'pyspeech() {{ "$PYSPEECH_PYTHON" -m pyspeech "$@"; }}\n{commands}'],
        cwd=tmp_path,
        env={**os.environ, "PYSPEECH_PYTHON": sys.executable, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr

    recipe = tmp_path / "recogniser"
    assert subtitled_words(recipe / "subtitles/lecture.srt") == [SPOKEN[word] for word in talk]
    assert subtitled_words(recipe / "lecture.srt") == talk
    larger = DataDir.read(tmp_path / "larger")
    assert "lecture" in larger.speakers and len(larger.speakers) == 11
    assert results(recipe / "exp/graph")["test"]["wer"] == 0
