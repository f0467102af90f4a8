"""Stage 0 for the SSPNet Vocalization Corpus: `labels.txt`, and clips in `data/`."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from pyspeech.api import UserError
from pyspeech.api.data import DataDir, TimedWord, hold_out_speakers, read_lines, write_ctm
from pyspeech.api.recipes import DATA, DataStage

TYPES = ("laughter", "filler")
HELD_OUT_SHARE = 0.2
CLIP_SECONDS = 11.0
SHORTEST_GAP = 0.2
"""The seconds without an event that the transcript marks as `other`."""


class Svc(DataStage):
    def prepare(self) -> Mapping[str, DataDir]:
        clips, times = read(self.corpus)
        rest, test = hold_out_speakers(clips, HELD_OUT_SHARE)
        train, dev = hold_out_speakers(rest, HELD_OUT_SHARE)
        sets = {"train": train, "dev": dev, "test": test}
        for name, data in sets.items():
            (DATA / name).mkdir()
            write_ctm(DATA / name / "ctm", {key: times[key] for key in data.utterances})
        return sets


def read(corpus: Path) -> tuple[DataDir, dict[str, list[TimedWord]]]:
    labels = corpus / "labels.txt"
    if not labels.is_file():
        raise UserError(f"{corpus} is not the SVC: it should hold labels.txt and data/")
    utt2spk, wav, times = {}, {}, {}
    for number, line in read_lines(labels):
        fields = [field.strip() for field in next(csv.reader([line], skipinitialspace=True))]
        while fields and not fields[-1]:
            fields.pop()
        if not fields or fields[0].lower().startswith("sample"):
            continue
        try:
            events = parse_events(fields)
            sample, speaker = fields[:2]
            name, audio = f"{speaker}-{sample}", corpus / "data" / f"{sample}.wav"
            if name in times:
                raise ValueError(f"{sample} is listed twice; remove one")
            if not audio.is_file():
                raise ValueError(f"there is no data/{audio.name}; unpack the corpus again")
        except ValueError as error:
            raise UserError(f"{labels}, line {number}: {error}") from None
        utt2spk[name], wav[name], times[name] = speaker, str(audio), events
    text = {name: transcript(events) for name, events in times.items()}
    return DataDir(utt2spk, text, wav), times


def parse_events(fields: Sequence[str]) -> list[TimedWord]:
    if len(fields) < 4 or (len(fields) - 4) % 3 or not fields[1]:
        raise ValueError("expected `sample,speaker,gender,time`, then triples of `type,start,end`")
    events = []
    for kind, start, end in zip(fields[4::3], fields[5::3], fields[6::3], strict=True):
        event = TimedWord(kind.lower(), float(start), float(end))
        if event.word not in TYPES or not 0 <= event.start <= event.end < math.inf:
            found = f"{kind},{start},{end}"
            raise ValueError(f"expected laughter or filler, a start and a later end, found {found}")
        events.append(event)
    return sorted(events, key=lambda event: event.start)


def transcript(events: Sequence[TimedWord]) -> str:
    """The events in order, with `other` for the speech and silence around them."""
    words, covered = [], 0.0
    for event in events:
        if event.start - covered >= SHORTEST_GAP:
            words.append("other")
        words.append(event.word)
        covered = max(covered, event.end)
    if CLIP_SECONDS - covered >= SHORTEST_GAP:
        words.append("other")
    return " ".join(words)


if __name__ == "__main__":
    Svc.main()
