"""What a data directory holds, and what looks wrong in it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Self

from pyspeech.errors import UserError, some
from pyspeech.features.audio import OVERSHOOT
from pyspeech.importing import transcript_checks
from pyspeech.importing.probe import AudioFacts, measure, probe
from pyspeech.importing.transcript_checks import MAX_SECONDS
from pyspeech.kaldi import pipes
from pyspeech.kaldi.datadir import DataDir, Segment
from pyspeech.progress import Progress
from pyspeech.tokens.normalisation import RAW_TEXT

_MIN_SECONDS = 0.1
_CHARACTERS_SHOWN = 100
# A character that makes up less of the text than this is probably a slip.
_RARE_SHARE = 1e-5
_MAX_ALPHABET = 200


@dataclass(frozen=True)
class Overview:
    data: DataDir
    audio: dict[str, AudioFacts]
    """Of each recording that was read."""
    unreadable: list[str]
    """The error of each that could not be."""
    commands: list[str]
    """The recordings whose commands were not run."""

    @classmethod
    def of(cls, data: DataDir, run_commands: bool = False) -> Self:
        ends: dict[str, float] = {}
        for segment in (data.segments or {}).values():
            end = segment.end or segment.start
            ends[segment.recording] = max(end, ends.get(segment.recording, 0.0))
        audio, unreadable, commands = {}, [], []
        progress = Progress("reading audio", len(data.wav or {}))
        for done, (key, location) in enumerate((data.wav or {}).items()):
            progress.reach(done)
            if pipes.is_command(location) and not run_commands:
                commands.append(key)
                continue
            try:
                audio[key] = probe(key, location)
                if ends.get(key, 0.0) > audio[key].seconds + OVERSHOOT:
                    audio[key] = measure(key, location)
            except UserError as error:
                unreadable.append(str(error))
        return cls(data, audio, unreadable, commands)

    @cached_property
    def seconds(self) -> dict[str, float]:
        """The length of each utterance, where it is known."""
        stated, lengths = self.data.other.get("utt2dur", {}), {}
        for key, segment in self._segments.items():
            if segment.end is not None:
                lengths[key] = segment.end - segment.start
            elif (facts := self.audio.get(segment.recording)) and facts.seconds > segment.start:
                lengths[key] = facts.seconds - segment.start
            elif key in stated:
                lengths[key] = float(stated[key])
        return lengths

    @cached_property
    def _segments(self) -> Mapping[str, Segment]:
        return self.data.segments or {key: Segment(key, 0.0) for key in self.data.utt2spk}

    @cached_property
    def _words(self) -> Counter[str]:
        return transcript_checks.count_words(self.data.text or {})

    @cached_property
    def _characters(self) -> Counter[str]:
        counts = Counter[str]()
        for word, count in self._words.items():
            for character in word:
                counts[character] += count
        return counts

    def facts(self) -> Iterator[tuple[str, str]]:
        """Each figure with its heading."""
        data, lengths = self.data, sorted(self.seconds.values())
        recordings = f", in {len(data.wav):,} recordings" if data.wav and data.segments else ""
        yield "Utterances", f"{len(data.utt2spk):,}{recordings}"
        if lengths:
            known = f", in the {len(lengths):,} utterances of known length"
            total = f"{sum(lengths) / 3600:,.2f} ({sum(lengths) / 60:,.1f} minutes)"
            yield "Hours", total + known * (len(lengths) < len(data.utt2spk))
            middle, longest = median(lengths), lengths[-1]
            yield "Lengths", f"{lengths[0]:.2f} to {longest:.2f} s, median {middle:.2f} s"
        sizes = sorted(Counter(data.utt2spk.values()).values())
        yield "Speakers", f"{len(sizes):,}, with {sizes[0]:,} to {sizes[-1]:,} utterances each"
        if self.audio:
            yield "Rates", _shares(Counter(f"{each.rate} Hz" for each in self.audio.values()))
            yield "Channels", _shares(Counter(str(each.channels) for each in self.audio.values()))
        if data.text is not None:
            yield "Words", f"{self._words.total():,}, of which {len(self._words):,} differ"
            common = sorted(dict(self._characters.most_common(_CHARACTERS_SHOWN)))
            rest = " ..." * (len(self._characters) > len(common))
            yield "Characters", f"{len(self._characters)}: {' '.join(map(_shown, common))}{rest}"

    def doubts(self) -> Iterator[str]:
        """What looks wrong."""
        yield from self._doubts_of_audio()
        utt2spk = self.data.utt2spk
        if len(utt2spk) > 1 and len(speakers := set(utt2spk.values())) in (1, len(utt2spk)):
            who = "there is one speaker" if len(speakers) == 1 else "no speaker has two utterances"
            yield f"{who}, so a test set may share its speakers with the training set"
        if (text := self.data.text) is None:
            yield "there are no transcripts"
            return
        yield from transcript_checks.spelling_faults(text, self.data.other.get(RAW_TEXT))
        yield from transcript_checks.rate_faults(text, self.seconds)
        counts, limit = self._characters, _RARE_SHARE * self._characters.total()
        rare = sorted(character for character, count in counts.items() if count < limit)
        if rare and len(counts) < _MAX_ALPHABET:
            yield f"{len(rare)} characters are too rare to learn: {some(map(_shown, rare), 20)}"

    def _doubts_of_audio(self) -> Iterator[str]:
        if self.unreadable:
            yield f"{len(self.unreadable)} recordings cannot be read: {some(self.unreadable, 2)}"
        if self.commands:
            yield f"{len(self.commands)} recordings are commands; --run-commands reads them too"
        if len({facts.rate for facts in self.audio.values()}) > 1:
            lowest = min(self.audio, key=lambda key: self.audio[key].rate)
            yield f"the sample rates differ; the lowest is that of {lowest}"
        wav = self.data.wav or {}
        uses = Counter(wav.values())
        found = {
            "recordings share their audio with another": [k for k in wav if uses[wav[k]] > 1],
            "segments pass the end of their recording": list(
                filter(self._overruns, self._segments)
            ),
            f"utterances last under {_MIN_SECONDS} s": [
                key for key, length in self.seconds.items() if length < _MIN_SECONDS
            ],
            f"utterances last over {MAX_SECONDS} s, which is too long to train on": [
                key for key, length in self.seconds.items() if length > MAX_SECONDS
            ],
        }
        yield from (f"{len(keys)} {what}: {some(keys)}" for what, keys in found.items() if keys)

    def _overruns(self, utterance: str) -> bool:
        segment = self._segments[utterance]
        if not (facts := self.audio.get(segment.recording)):
            return False
        return segment.start >= facts.seconds or (segment.end or 0) > facts.seconds + OVERSHOOT


def _shares(counts: Counter[str]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    return ", ".join(f"{value} in {count:,}" for value, count in counts.most_common())


def _shown(character: str) -> str:
    return character if character.isprintable() else f"U+{ord(character):04X}"
