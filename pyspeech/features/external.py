"""Features from Kaldi's own programs. Audio and features pass through pipes, never by path."""

import io
import wave
from collections.abc import Sequence

import numpy as np

from pyspeech.errors import UserError
from pyspeech.features.audio import to_int16
from pyspeech.features.settings import KALDI_OPTIONS, FeatureSettings, kaldi_option
from pyspeech.kaldi import codec, programs, streams

_PITCH_OPTIONS = ("sample_rate", "frame_length", "frame_shift", "snip_edges")


def check_installed(settings: FeatureSettings) -> None:
    """Fail now, rather than in a job, if a program that the settings need is missing."""
    for command in [_spectral_command(settings), *_pitch_commands(settings)]:
        programs.find(command[0])


def compute(clips: Sequence[np.ndarray], settings: FeatureSettings) -> list[np.ndarray]:
    """Turn clips on the 16-bit scale, each enough for a frame, into `(frames, features)`."""
    spectra = _run([_spectral_command(settings)], clips, settings.rate)
    if not settings.pitch:
        return spectra
    # Without snip_edges, the pitch tracker crashes on audio of only a few frames.
    shortest = 0 if settings.snip_edges else settings.window_samples + settings.rate // 10
    padded = [np.pad(clip, (0, max(0, shortest - len(clip)))) for clip in clips]
    pitches = _run(_pitch_commands(settings), padded, settings.rate)
    return [_paste(*pair) for pair in zip(spectra, pitches, strict=True)]


def _spectral_command(settings: FeatureSettings) -> list[str]:
    options = _options(settings, KALDI_OPTIONS[settings.kind])
    return [f"compute-{settings.kind}-feats", *options, "ark:-", "ark:-"]


def _pitch_commands(settings: FeatureSettings) -> list[list[str]]:
    if not settings.pitch:
        return []
    # Kaldi adds noise to the pitch's slope. Like dither, it would depend on the split into jobs.
    noise = [] if settings.dither else ["--delta-pitch-noise-stddev=0"]
    return [
        ["compute-kaldi-pitch-feats", *_options(settings, _PITCH_OPTIONS), "ark:-", "ark:-"],
        ["process-kaldi-pitch-feats", *noise, "ark:-", "ark:-"],
    ]


def _options(settings: FeatureSettings, fields: Sequence[str]) -> list[str]:
    values = (str(getattr(settings, field)).lower().removesuffix(".0") for field in fields)
    return [f"{kaldi_option(field)}={value}" for field, value in zip(fields, values, strict=True)]


def _wav(samples: np.ndarray, rate: int) -> bytes:
    stream = io.BytesIO()
    with wave.open(stream, "wb") as file:
        file.setparams((1, 2, rate, len(samples), "NONE", ""))
        file.writeframes(to_int16(samples).tobytes())
    return stream.getvalue()


def _run(commands: list[list[str]], clips: Sequence[np.ndarray], rate: int) -> list[np.ndarray]:
    audio = b"".join(b"%d %b" % (key, _wav(clip, rate)) for key, clip in enumerate(clips))
    stream = streams.in_memory(programs.run(*commands, stdin=audio))
    matrices = []
    for key in range(len(clips)):
        expected = b"%d " % key
        if stream.read(len(expected)) != expected:
            raise UserError(f"{commands[0][0]} left out an utterance; see its warnings above")
        matrices.append(codec.read(stream)[0])
    return matrices


def _paste(spectrum: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """Join the two, which may differ by a frame or so, at the spectrum's length."""
    rows = np.minimum(np.arange(len(spectrum)), len(pitch) - 1)
    return np.hstack([spectrum, pitch[rows]])
