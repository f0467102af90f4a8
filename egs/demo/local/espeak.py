"""eSpeak NG, through its C library."""

import ctypes
import os
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspeech.api import UserError

# From speak_lib.h.
_SYNCHRONOUS, _RATE, _BY_CHARACTER, _UTF8, _END_PAUSE = 2, 1, 1, 1, 0x1000
_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


class Synthesizer:
    def __init__(self) -> None:
        try:
            import espeakng_loader
        except ImportError:
            raise UserError("the demo's voices are the extra pyspeech[demo]; install it") from None
        self._data = Path(espeakng_loader.get_data_path())
        self._library = ctypes.CDLL(espeakng_loader.get_library_path())
        self._pieces: list[bytes] = []
        self._callback = _Callback(self._receive)
        # eSpeak cuts a long path short, so it gets a relative one.
        with chdir(self._data.parent):
            self.sample_rate: int = self._library.espeak_Initialize(_SYNCHRONOUS, 0, b".", 0)
        self._library.espeak_ng_SetRandSeed(ctypes.c_long(1))  # Or breath noise follows the clock.
        self._library.espeak_SetSynthCallback(self._callback)

    def _receive(self, samples: int | None, count: int, _: Any) -> int:
        if samples:
            self._pieces.append(ctypes.string_at(samples, 2 * count))
        return 0

    def voices(self) -> list[str]:
        """The variants of a voice, but for `fast`, which changes the speed alone."""
        return sorted(set(os.listdir(self._data / "voices" / "!v")) - {"fast"})

    def say(self, text: str, voice: str, words_a_minute: int) -> NDArray[np.int16]:
        """Speak American English, with a tenth of a second of silence before it."""
        self._pieces = [bytes(2 * (self.sample_rate // 10))]
        spoken = text.encode()
        size = ctypes.c_size_t(len(spoken) + 1)
        with chdir(self._data.parent):
            failed = (
                self._library.espeak_SetVoiceByName(f"en-us+{voice}".encode())
                or self._library.espeak_SetParameter(_RATE, words_a_minute, 0)
                or self._library.espeak_Synth(
                    spoken, size, 0, _BY_CHARACTER, 0, _UTF8 | _END_PAUSE, None, None
                )
            )
        if failed:
            raise UserError(f"eSpeak cannot speak in the voice {voice} (status {failed})")
        return np.frombuffer(b"".join(self._pieces), np.int16)
