"""Choosing the channel that holds the speech, when the user names none.

The default channel is kept whenever it may hold speech, however quiet, so that one side of a call
or one microphone of an array is not swapped for another. Levels are in dB relative to the least
significant bit of 16-bit audio.
"""

import numpy as np
from numpy.typing import NDArray

from pyspeech.features.recording import Recording

_WINDOWS_A_SECOND = 20
_SPEECH_BAND = (200, 3400)  # Hz
_BLOCK_VALUES = 1 << 20
# A channel's peak is the level that this many windows reach, which a click does not.
_PEAK_WINDOWS = 4
_BACKGROUND_PERCENTILE = 10
# Clear speech rises far above its background. Hum and hiss stay below the smaller rise.
_SPEECH_RISE, _STEADY_RISE = 10, 5
# Dither stays below this level.
_SILENCE = 6
# Crosstalk is at least this far below its source, and an LFE channel this far below speech.
_CROSSTALK_DROP, _LFE_DROP = 40, 20
# The correlation between the envelopes of two channels that carry the same sound.
_SAME_SOUND = 0.9


def speech_channel(audio: Recording, default: int) -> int:
    """Give `default`, unless another channel clearly holds the speech."""
    if audio.channels == 1 or len(levels := _levels(audio)) < 2:
        return default
    peak = np.sort(levels, axis=0)[-min(_PEAK_WINDOWS, len(levels) // 2)]
    rise = peak - np.percentile(levels, _BACKGROUND_PERCENTILE, axis=0)

    def carries_same_sound(channel: int) -> bool:
        envelopes = 10 ** (levels[:, [default, channel]].T / 20)
        with np.errstate(all="ignore"):
            return bool(np.asarray(np.corrcoef(envelopes))[0, 1] > _SAME_SOUND)

    # In 5.1 and 7.1, dialogue is in the centre, and the others carry music and effects. The LFE
    # channel, which has only bass, tells these layouts from six or eight microphones.
    if audio.channels in (6, 8):
        centre, lfe = (1, -1) if audio.vorbis_order else (2, 3)
        is_surround = peak[lfe] < peak[centre] - _LFE_DROP
        if is_surround and rise[centre] >= _SPEECH_RISE and not carries_same_sound(centre):
            return centre
    has_speech = rise >= _SPEECH_RISE
    best = int(np.where(has_speech, peak, -1).argmax() if has_speech.any() else peak.argmax())
    if levels[:, default].max() < _SILENCE <= peak[best]:
        return best
    if rise[default] < _STEADY_RISE:
        return best if has_speech[best] else default
    is_crosstalk = peak[default] < peak[best] - _CROSSTALK_DROP and carries_same_sound(best)
    return best if is_crosstalk else default


def _levels(audio: Recording) -> NDArray[np.float64]:
    """(windows, channels): the level in the band of speech, without hum and bass."""
    window = audio.rate // _WINDOWS_A_SECOND
    taper = np.hanning(window).astype(np.float32)
    taper *= np.sqrt(2 / (window * np.square(taper).sum()))  # Bins then add up to the mean square.
    low, high = (hertz * window // audio.rate for hertz in _SPEECH_BAND)
    step = window * max(1, _BLOCK_VALUES // (window * audio.channels))
    whole_windows = audio[: len(audio) - len(audio) % window]
    powers = [np.empty((0, audio.channels))]
    for start in range(0, len(whole_windows), step):
        samples = whole_windows[start : start + step].load().samples
        windows = samples.reshape(-1, window, audio.channels) * taper[:, None]
        powers.append(np.square(np.abs(np.fft.rfft(windows, axis=1)[:, low:high])).sum(axis=1))
    return np.asarray(10 * np.log10(np.concatenate(powers) + 1))
