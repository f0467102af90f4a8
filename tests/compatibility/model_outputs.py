"""What each frozen model gives through the public API, in JSON's types."""

import json

import numpy as np
import pytest
import soundfile

from pyspeech.api.models import Aligner, Detector, Embedder, Transcriber, Verifier

# Another CPU rounds sums differently, and may then move a boundary by one frame of 40 ms.
TOLERANCES = {
    "seconds": 0.041,
    "confidences": 1e-3,
    "embedding": 1e-3,
    "scores": 0.02,
    "decibels": 0.3,
}


def _timed(words):
    return {
        "words": [word.word for word in words],
        "seconds": [time for word in words for time in (word.start, word.end)],
        "confidences": [word.confidence for word in words if word.confidence is not None],
    }


def _recognised(model, audio):
    transcriber = Transcriber(model)
    transcripts = [transcriber.file(path) for path in audio]
    aligned = Aligner(model).file(audio[0], transcripts[0].text)
    return {
        **_timed([word for transcript in transcripts for word in transcript.words]),
        **{f"aligned {key}": value for key, value in _timed(aligned.phones).items()},
    }


def _streamed(model, audio):
    samples, rate = soundfile.read(audio[0], dtype="int16")
    stream = Transcriber(model).stream(rate=rate)
    results = stream.accept(samples) + stream.finish()
    return {**_recognised(model, audio), "streamed": [r.text for r in results if r.is_final]}


def _transcribed(model, audio):
    transcriber = Transcriber(model)
    return {"texts": [transcriber.file(path).text for path in audio]}


def _detected(model, audio):
    detector = Detector(model)
    return _timed([event for path in audio for event in detector.detect(path)])


def _verified(model, audio):
    verdicts = [Verifier(model).verify(audio[0], path) for path in audio[1:]]
    return {
        "embedding": Embedder(model).embed(audio[0]).tolist(),
        "scores": [verdicts[0].threshold, *(verdict.score for verdict in verdicts)],
    }


def _spoken(model, audio):
    """Levels in four bands for every 50 ms. Unlike the samples, they do not depend on the phase."""
    from pyspeech.api.models import Voice  # The others run exported too, where torch is absent.

    samples = Voice(model).synthesize("grave aigu").astype(float)
    frames = samples[: len(samples) // 400 * 400].reshape(-1, 400)
    power = np.abs(np.fft.rfft(frames * np.hanning(400))[:, 1:]) ** 2
    levels = 10 * np.log10(power.reshape(len(frames), 4, -1).mean(axis=-1) + 1)
    return {"samples": [len(samples)], "decibels": levels.flatten().round(2).tolist()}


MODELS = {
    "hybrid": _recognised,
    "graph": _recognised,
    "joint": _recognised,
    "events": _detected,
    "speaker": _verified,
    "tts": _spoken,
    "lattices": _recognised,
    "transducer": _streamed,
    "whisper": _transcribed,
}
EXPORTED = ("lattices", "transducer", "speaker")
"""A release that can export keeps these in `exports/` too."""


def outputs(name, model, corpus):
    return MODELS[name](model, sorted(corpus.glob("audio/test*"))[:5])


def recorded(release):
    return json.loads((release / "outputs.json").read_text(encoding="utf-8"))


def assert_as_recorded(found, release, name):
    for key, expected in recorded(release)[name].items():
        tolerance = TOLERANCES.get(key.removeprefix("aligned "))
        if expected:  # What a release left out, such as confidences, may be given now.
            wanted = pytest.approx(expected, abs=tolerance) if tolerance else expected
            assert found[key] == wanted, key
