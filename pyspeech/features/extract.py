"""From a data directory's audio to an archive of features, by either extractor."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError
from pyspeech.features import external, native
from pyspeech.features.audio import Audio, read_audio, read_sample_rate
from pyspeech.features.hidden_states import HiddenStates, loudness
from pyspeech.features.settings import FeatureSettings
from pyspeech.features.speed import name_at
from pyspeech.kaldi import pipes
from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.kaldi.datadir import DataDir, Segment

log = logging.getLogger(__name__)

_HIGHEST_CHOSEN_RATE = 16000
_RECORDINGS_SAMPLED = 50
# Kaldi's programs are started once for about this many samples: ten minutes at 16 kHz.
_BATCH_SAMPLES = 10_000_000

Clip = tuple[str, np.ndarray]


def choose_sample_rate(data: DataDir) -> int:
    """Find the lowest rate among recordings from all over a directory, up to 16 kHz."""
    recordings = sorted(_recordings(data).items())
    step = -(-len(recordings) // _RECORDINGS_SAMPLED)
    rates = [_HIGHEST_CHOSEN_RATE]
    for key, location in recordings[::step]:
        # Extraction reports a bad recording, or skips it, as the settings say.
        with suppress(UserError):
            rates.append(read_sample_rate(key, location))
    return min(rates)


def compute(
    samples: np.ndarray, settings: FeatureSettings, model: HiddenStates | None = None
) -> np.ndarray:
    """Turn mono samples, on the 16-bit scale and at the settings' rate, into features.

    The kind `pretrained` needs its `model`.
    """
    _check_settings(settings)
    _check_length(samples, settings)
    return _compute_all([samples], settings, model)[0]


def extract(
    data: DataDir,
    settings: FeatureSettings,
    speeds: Sequence[float],
    ark: Path,
    scp: Path,
    model: HiddenStates | None = None,
) -> None:
    """Write the features of every utterance at every speed.

    Entries come in the order of their recordings. An utterance has all its copies or none.
    With a `model`, each frame's loudness goes to the files that `loudness_file` names.
    """
    _check_settings(settings)
    clips = _Clips(data, settings, speeds)
    with (
        ArchiveWriter(ark, scp, compression=settings.compression) as writer,
        ArchiveWriter(loudness_file(ark), loudness_file(scp)) if model else nullcontext() as levels,
    ):
        for batch in _batches(clips, _BATCH_SAMPLES if settings.extractor == "kaldi" else 0):
            matrices = _compute_all([samples for _, samples in batch], settings, model)
            for (key, samples), matrix in zip(batch, matrices, strict=True):
                writer.write(key, matrix)
                if levels is not None:
                    levels.write(key, loudness(samples, settings))


def loudness_file(features: Path) -> Path:
    """The archive or table of loudness that goes with one of features."""
    return features.with_name("loudness" + "".join(features.suffixes))


def _check_settings(settings: FeatureSettings) -> None:
    if settings.extractor == "existing":
        raise UserError("these features were made elsewhere (--feats existing), not from audio")
    if conflict := settings.sample_rate_conflict():
        raise UserError(conflict)
    if settings.extractor == "kaldi":
        external.check_installed(settings)


def _check_length(samples: np.ndarray, settings: FeatureSettings) -> None:
    if not settings.count_frames(len(samples)):
        raise UserError(f"{len(samples) / settings.rate:g} s of audio is too short for one frame")


def _compute_all(
    clips: list[np.ndarray], settings: FeatureSettings, model: HiddenStates | None
) -> list[np.ndarray]:
    if settings.kind == "pretrained":
        assert model is not None
        return [model(clip) for clip in clips]
    if settings.kind == "waveform":
        size = settings.shift_samples
        return [c[: len(c) - len(c) % size].astype(np.float32).reshape(-1, size) for c in clips]
    if settings.extractor == "kaldi":
        return external.compute(clips, settings)
    return [native.compute(clip, settings) for clip in clips]


def _recordings(data: DataDir) -> dict[str, str]:
    if not data.wav:
        raise UserError("the data has no wav.scp; add one, or use feats.scp with --feats existing")
    # A forbidden command is an error in the whole table, so `skip_bad` does not skip it.
    for key, location in data.wav.items():
        try:
            pipes.check_allowed(location)
        except UserError as error:
            raise UserError(f"{key} at {location}: {error}") from None
    return data.wav


def _batches(clips: Iterable[Clip], limit: int) -> Iterator[list[Clip]]:
    batch, size = [], 0
    for key, samples in clips:
        batch.append((key, samples))
        size += len(samples)
        if size >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Clips:
    """The samples of each utterance at each speed, with each recording read once."""

    def __init__(self, data: DataDir, settings: FeatureSettings, speeds: Sequence[float]) -> None:
        self._settings, self._speeds = settings, speeds
        self._locations = _recordings(data)
        self._noted: set[str] = set()
        self._segments: dict[str, dict[str, Segment | None]] = {}
        for utterance in data.utterances:
            segment = data.segments[utterance] if data.segments else None
            recording = segment.recording if segment else utterance
            self._segments.setdefault(recording, {})[utterance] = segment

    def __iter__(self) -> Iterator[Clip]:
        for recording, segments in self._segments.items():
            location = self._locations[recording]
            try:
                audio = read_audio(recording, location)
            except UserError as error:
                self._skip(list(segments), str(error))
                continue
            for utterance, segment in segments.items():
                try:
                    yield from self._copies(utterance, segment, audio)
                except UserError as error:
                    self._skip([utterance], f"{utterance} at {location}: {error}")

    def _copies(self, utterance: str, segment: Segment | None, audio: Audio) -> list[Clip]:
        channel, rate = self._settings.channel, self._settings.rate
        if segment:
            audio = audio.cut(segment.start, segment.end)
        if segment and segment.channel is not None:
            channel = segment.channel
        elif audio.channels > 1:
            self._note(f"using channel {channel} of {audio.channels}-channel audio", utterance)
        if audio.rate != rate:
            self._note(f"resampling from {audio.rate} Hz to {rate} Hz", utterance)
        copies = []
        for speed in self._speeds:
            samples = audio.mono(channel, rate, speed)
            _check_length(samples, self._settings)
            copies.append((name_at(speed, utterance), samples))
        return copies

    def _note(self, note: str, utterance: str) -> None:
        if note not in self._noted:
            self._noted.add(note)
            log.info(f"{note} (first seen in {utterance})")

    def _skip(self, utterances: list[str], fault: str) -> None:
        if not self._settings.skip_bad:
            raise UserError(
                f"{fault}\nTo leave out such utterances, use --set features.skip_bad=true"
            ) from None
        for utterance in utterances:
            log.warning(f"skipped {utterance}: {fault}")
