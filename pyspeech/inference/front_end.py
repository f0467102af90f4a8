"""A recogniser's front end: from audio files and data directories to its network's input."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.inputs import Matrix, network_input
from pyspeech.data.speech_mean import read_speech_mean
from pyspeech.errors import UserError
from pyspeech.features import cmvn
from pyspeech.features.loudness import Loudness
from pyspeech.features.recording import Recording, open_recording
from pyspeech.graphs.alignment import Span
from pyspeech.inference.audio_input import AudioInput
from pyspeech.inference.recogniser import find_recogniser
from pyspeech.inference.transcript import Utterance
from pyspeech.inference.word_times import Loud
from pyspeech.kaldi.ctm import TimedWord
from pyspeech.kaldi.datadir import DataDir, Segment

MAX_FRAMES = 12_000
"""The longest clip that goes through the network whole for alignment."""
# In seconds. Longer audio is cut at pauses. A data directory's utterances are segmented already.
_WHOLE_FILE, _WHOLE_UTTERANCE = 10, 40
# The time constant, in frames, with which earlier pieces decay in the running CMVN statistics.
_MEMORY = 500

Statistics = NDArray[np.float64]


@dataclass(frozen=True)
class Clip:
    """An utterance's audio, with its speaker's CMVN statistics if other utterances add to them."""

    utterance: Utterance
    audio: Recording
    channel: int
    statistics: Statistics | None = None


@dataclass(frozen=True)
class Piece:
    """A clip, or a stretch of a long clip between two pauses, that is decoded on its own."""

    start: float  # in the recording, in seconds
    end: float
    inputs: Matrix
    frames: NDArray[np.intp]  # The place in the audio of each frame of features that was kept.
    loud: Loud
    shift: float  # between frames of features, in seconds

    def timed(self, name: str, spans: Sequence[Span]) -> TimedWord:
        """A word or phone that lasts from the first of these spans of frames to the last."""
        edges = int(self.frames[spans[0].start]), int(self.frames[spans[-1].end - 1]) + 1
        times = (self.start + frame * self.shift for frame in edges)
        start, end = (round(min(time, self.end), 3) for time in times)
        return TimedWord(name, start, end)


class FrontEnd:
    def __init__(self, model: Path, channel: int | None, *, cut: bool, device: str = "cpu") -> None:
        """Long clips come in pieces. Without `cut`, only those over `MAX_FRAMES` do."""
        self.task, config, self.folder = find_recogniser(model)
        self.config, self._cut = config, cut
        longest = self.task.max_decoded_frames
        self.audio_input = AudioInput(model, config.features, longest, channel, device)
        self._shift = config.features.shift_samples / config.features.rate
        self._prior = self.task.cmvn_prior(self.folder)
        is_running = config.input.cmvn == "running"
        self._speech_mean = read_speech_mean(self.folder) if is_running else None

    def files(self, files: Iterable[tuple[str | None, Path]]) -> Iterator[Clip]:
        """Each file under its key, or else its stem. Its audio lasts until the next is taken."""
        for given, path in files:
            key = given or "_".join(path.stem.split())
            with open_recording(key, path) as audio:
                yield self._clip(Utterance(key, key, None, 0.0, audio.end), audio, None, None)

    def directory(self, path: Path, data: DataDir) -> Iterator[Clip]:
        """The utterances by recording and time. Each clip's audio lasts until the next is taken."""
        speakers: dict[str, Statistics] = {}
        shared = [key for group in data.spk2utt.values() if len(group) > 1 for key in group]
        if shared and self.config.input.cmvn == "speaker":
            for clip in self._clips(path, data.subset(shared), {}):
                speaker = data.utt2spk[clip.utterance.key]
                for _, _, features in self._features(clip):
                    speakers[speaker] = speakers.get(speaker, 0) + cmvn.statistics(features)
        yield from self._clips(path, data, speakers)

    def pieces(self, clip: Clip) -> Iterator[Piece]:
        """Digital silence, and audio shorter than a frame, give no piece."""
        running = np.zeros(())
        for audio, frames, features in self._features(clip):
            running = running * np.exp(-len(features) / _MEMORY) + cmvn.statistics(features)
            speaker = self._speech_mean if clip.statistics is None else clip.statistics
            if speaker is None and self._prior:
                speaker = self._prior.adapted(running, self.config.features)
            inputs = network_input(features, self.config.input, speaker)
            loud = self._loud(audio, clip.channel, frames)
            yield Piece(audio.start, audio.end, inputs, frames, loud, self._shift)

    def _loud(self, audio: Recording, channel: int, frames: NDArray[np.intp]) -> Loud:
        loudness = Loudness.of(audio, channel)
        # A frame's window is centred about one shift after the time that stands for it.
        settings = self.config.features
        centre = 1.25 if settings.is_spectral else settings.frame_length / settings.frame_shift / 2
        ticks = (frames + centre) * self._shift * audio.rate / loudness.frame_shift
        kept = loudness.power.take(ticks.astype(int), mode="clip")
        return replace(loudness, power=kept).is_loud()

    def _clips(self, path: Path, data: DataDir, speakers: dict[str, Statistics]) -> Iterator[Clip]:
        if not data.wav:
            raise UserError(f"{path} has no wav.scp; give a data directory with audio")
        segments = data.segments or {key: Segment(key, 0.0) for key in data.utterances}
        by_recording: dict[str, list[str]] = {}
        for key in sorted(segments, key=lambda key: (segments[key].recording, segments[key].start)):
            by_recording.setdefault(segments[key].recording, []).append(key)
        for recording, keys in by_recording.items():
            with open_recording(recording, data.wav[recording]) as whole:
                for key in keys:
                    segment, speaker = segments[key], data.utt2spk[key]
                    try:
                        audio = whole.cut(segment.start, segment.end) if data.segments else whole
                    except UserError as error:
                        raise UserError(f"{key} in {path}: {error}") from None
                    utterance = Utterance(key, recording, speaker, audio.start, audio.end)
                    yield self._clip(utterance, audio, segment.channel, speakers.get(speaker))

    def _clip(
        self, utterance: Utterance, audio: Recording, channel: int | None, known: Statistics | None
    ) -> Clip:
        channel = self.audio_input.choose_channel(utterance.key, audio, channel)
        return Clip(replace(utterance, channel=channel), audio, channel, known)

    def _features(self, clip: Clip) -> Iterator[tuple[Recording, NDArray[np.intp], Matrix]]:
        own = self.task.own_pieces(self.folder, clip.audio, clip.channel)
        for audio in self._stretches(clip) if own is None else own:
            features = self.audio_input.of_audio(clip.utterance.key, audio, clip.channel)
            if features is not None:
                frames = np.arange(len(features))
                if self._prior:
                    frames = self._prior.audible(features, self.config.features)
                yield audio, frames, features[frames]

    def _stretches(self, clip: Clip) -> list[Recording]:
        whole = _WHOLE_UTTERANCE if clip.utterance.speaker else _WHOLE_FILE
        if clip.audio.end - clip.audio.start > (whole if self._cut else MAX_FRAMES * self._shift):
            return [clip.audio[part] for part in Loudness.of(clip.audio, clip.channel).stretches()]
        return [clip.audio]
