"""Give `pyspeech data segment` long recordings whose text is partly wrong.

Each speaker's utterances are joined into one recording. A tenth of the sentences are dropped from
its text, and as many that are not spoken are inserted. To count word errors, the true sentences are
aligned one by one with the same model, and a word belongs to the segment that holds its middle.
"""

import argparse
import json
import math
import random
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from measure import of_command

from pyspeech.errors import UserError, run_program
from pyspeech.features.recording import open_recording
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.scoring import wer

SHARE = 0.1
PYSPEECH = [sys.executable, "-m", "pyspeech"]


class Sentence(NamedTuple):
    key: str
    start: float
    end: float
    transcribed: bool


def join(
    data: DataDir, keys: Sequence[str], others: Sequence[str], path: Path, draw: random.Random
) -> tuple[list[Sentence], str]:
    """Write one recording. Return its sentences, and its spoiled text."""
    assert data.wav and data.text
    count = round(SHARE * len(keys))
    dropped, inserted = (set(draw.sample(range(len(keys)), count)) for _ in range(2))
    with open_recording(keys[0], data.wav[keys[0]]) as audio:
        rate = audio.rate
    sentences, text = [], []
    with soundfile.SoundFile(path, "w", rate, 1) as joined:
        for place, key in enumerate(keys):
            start = joined.frames / rate
            with open_recording(key, data.wav[key]) as audio:
                joined.write(audio.mono(0).samples)
            sentences.append(Sentence(key, start, joined.frames / rate, place not in dropped))
            text += [draw.choice(others)] * (place in inserted)
            text += [data.text[key]] * (place not in dropped)
    return sentences, " ".join(text)


def true_words(model: Path, data: Path, folder: Path) -> dict[str, list[tuple[float, str]]]:
    """Each utterance's words, with the times of their middles."""
    options = ["--skip-unknown", "--format=json", f"--output-dir={folder}"]
    of_command([*PYSPEECH, "align", str(model), str(data), *options], folder.with_suffix(".log"))
    return {
        each["key"]: [((word["start"] + word["end"]) / 2, word["word"]) for word in each["words"]]
        for file in folder.iterdir()
        for each in json.loads(file.read_text(encoding="utf-8"))["utterances"]
    }


def judge(
    kept: DataDir,
    recordings: Mapping[str, Sequence[Sentence]],
    truth: Mapping[str, Sequence[tuple[float, str]]],
) -> str:
    assert kept.segments and kept.text
    seconds = np.zeros((2, 2))  # by whether it is transcribed: kept, and all
    references = {}
    for recording, sentences in recordings.items():
        segments = {key: s for key, s in kept.segments.items() if s.recording == recording}
        starts, ends = np.array([(s.start, s.end) for s in segments.values()]).reshape(-1, 2).T
        for _, start, end, transcribed in sentences:
            shared = np.maximum(np.minimum(ends, end) - np.maximum(starts, start), 0).sum()
            seconds[int(transcribed)] += shared, end - start
        timed = [(s.start + middle, word) for s in sentences for middle, word in truth[s.key]]
        middles = np.array([middle for middle, _ in timed])
        for key, first, after in zip(segments, *middles.searchsorted([starts, ends]), strict=True):
            references[key] = [word for _, word in timed[first:after]]
    score = wer.score(references, {key: text.split() for key, text in kept.text.items()})
    rest, transcribed = 100 * seconds[:, 0] / seconds[:, 1]
    return f"{transcribed:13.1f}{rest:8.2f}{score.wer:7.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="such as egs/custom/exp/hybrid")
    parser.add_argument("data", type=Path, help="such as data/test, with a file for each sentence")
    parser.add_argument("others", type=Path, help="sentences to insert, such as data/train/text")
    parser.add_argument("--hours", type=float, help="also repeat the set into one such recording")
    parser.add_argument("--seed", type=int, default=0)
    arguments, options = parser.parse_known_args()  # Other options go to `segment`.
    data, draw = DataDir.read(arguments.data), random.Random(arguments.seed)
    if data.segments or not (data.wav and data.text):
        raise UserError(f"{arguments.data} needs wav.scp and text, and no segments")
    others = [" ".join(words) for words in read_transcripts(arguments.others).values()]

    def measure(name: str, groups: Mapping[str, Sequence[str]]) -> float:
        wav = {key: folder / f"{name}-{number}.wav" for number, key in enumerate(groups)}
        joined = {key: join(data, groups[key], others, wav[key], draw) for key in groups}
        texts = {key: text for key, (_, text) in joined.items()}
        source, out = folder / name, folder / f"{name}-segmented"
        DataDir({key: key for key in wav}, texts, {k: str(p) for k, p in wav.items()}).write(source)
        command = [*PYSPEECH, "data", "segment", str(arguments.model), str(source), str(out)]
        cost = of_command([*command, *options], folder / "segment.log")
        recordings = {key: sentences for key, (sentences, _) in joined.items()}
        seconds = sum(sentences[-1].end for sentences in recordings.values())
        print(
            f"{name:10}{seconds / 60:8.1f}{judge(DataDir.read(out), recordings, truth)}"
            f"{cost.cpu / seconds:16.4f}{cost.megabytes:9.0f}",
            flush=True,
        )
        return seconds

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        truth = true_words(arguments.model, arguments.data, folder / "truth")
        print("audio      minutes  % transcribed  % rest    WER  CPU s/audio s  peak MB")
        seconds = measure("speakers", data.spk2utt)
        if arguments.hours:
            rounds = math.ceil(arguments.hours * 3600 / seconds)
            measure("repeated", {"all": data.utterances * rounds})


if __name__ == "__main__":
    raise SystemExit(run_program(main))
