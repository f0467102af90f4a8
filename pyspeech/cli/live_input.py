"""`pyspeech transcribe --stream`: words from a pipe or a microphone, as they are spoken."""

import argparse
import io
import os
import shutil
import signal
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pyspeech.cli.files import keyed
from pyspeech.errors import UserError

if TYPE_CHECKING:
    from pyspeech.inference.transcript import StreamResult

_READ_BYTES = 16_384
_RIFF_BYTES = 12
_PCM, _EXTENSIBLE = 1, 0xFFFE
_OTHER_FORMATS = (b"fLaC", b"OggS", b"ID3", b"NIST", b"FORM", b"RF64", b".snd", b"\x1aE\xdf\xa3")
_CONVERT = "convert it: ffmpeg -i INPUT -f wav - | pyspeech transcribe --stream MODEL -"


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("streaming")
    group.add_argument(
        "--stream",
        action="store_true",
        help="read raw 16-bit samples or a WAV as they come, from a pipe or from - for standard "
        "input, and print each utterance when it ends",
    )
    group.add_argument(
        "--rate", type=int, metavar="HZ", help="of raw samples; by default the model's"
    )
    group.add_argument(
        "--pause", type=float, metavar="SECONDS", help="the silence that ends an utterance (1)"
    )


def check_options(arguments: argparse.Namespace) -> None:
    if not arguments.stream:
        if given := [name for name in ("rate", "pause") if getattr(arguments, name) is not None]:
            raise UserError(f"--{given[0]} has no effect without --stream")
    elif len(arguments.inputs) > 1 or arguments.inputs[0].is_dir():
        raise UserError("--stream reads one pipe or file, or - for standard input")
    elif arguments.format == "srt":
        raise UserError("--stream prints --format text, ctm or json, not srt")
    elif arguments.output_dir or arguments.data_dir:
        raise UserError("--stream only prints; leave out --output-dir and --data-dir")
    elif str(arguments.inputs[0]) == "-" and sys.stdin.isatty():
        raise UserError(
            "pipe audio in, as in: arecord -f S16_LE -r 16000 | pyspeech transcribe ..."
        )


def run(arguments: argparse.Namespace, options: dict[str, Any]) -> None:
    import numpy as np

    from pyspeech.inference.streaming.stream import PAUSE
    from pyspeech.inference.transcriber import Transcriber

    [path] = arguments.inputs
    is_standard = str(path) == "-"
    if not is_standard:
        path.stat()  # A missing file is reported before the model loads.
    transcriber = Transcriber(arguments.model, device=arguments.device, **options)
    if arguments.confidence:
        transcriber.require_confidences()
    key = "stream" if is_standard else keyed([path])[0][0]
    pause = PAUSE if arguments.pause is None else arguments.pause
    transcriber.stream(rate=arguments.rate, pause=pause)  # Refuse before waiting for any audio.
    with open(sys.stdin.fileno() if is_standard else path, "rb", closefd=not is_standard) as file:
        source = _read_header(file, "standard input" if is_standard else path, arguments)
        align = arguments.format != "text"
        stream = transcriber.stream(rate=source.rate, pause=pause, key=key, align=align)
        waiting, frame = source.first_bytes, 2 * source.channels
        with _ending_at_interrupt(file):
            while True:
                whole = len(waiting) // frame * frame
                samples = np.frombuffer(waiting[:whole], "<i2").reshape(-1, source.channels)
                _show(stream.accept(samples[:, arguments.channel or 0]), arguments)
                if not (more := file.read1(_READ_BYTES)):
                    break
                waiting = waiting[whole:] + more
        _show(stream.finish(), arguments)


class _Source(NamedTuple):
    rate: int | None
    channels: int = 1
    first_bytes: bytes = b""


def _read_header(
    file: io.BufferedReader, name: Path | str, arguments: argparse.Namespace
) -> _Source:
    from pyspeech.features.audio import no_such_channel
    from pyspeech.importing.entries import is_audio

    first = file.read(_RIFF_BYTES)
    source = _Source(arguments.rate, 1, first)
    if first.startswith(b"RIFF"):
        if not (wav := _read_wav_chunks(file)):
            raise UserError(f"{name} is not a plain 16-bit WAV; {_CONVERT}")
        source = wav
        if arguments.rate not in (None, source.rate):
            raise UserError(f"{name} is a WAV at {source.rate} Hz; leave out --rate")
    elif first.startswith(_OTHER_FORMATS) or first[4:8] == b"ftyp" or is_audio(str(name)):
        raise UserError(f"{name} is neither raw samples nor a WAV; {_CONVERT}")
    if not 0 <= (channel := arguments.channel or 0) < source.channels:
        raise UserError(f"{name}: {no_such_channel(channel, source.channels)}")
    return source


def _read_wav_chunks(file: io.BufferedReader) -> _Source | None:
    """Read up to the samples, whose size a program that writes to a pipe cannot know.

    Python 3.11's `wave` would refuse the extensible form, which FFmpeg writes beyond 48 kHz or
    two channels.
    """
    source = None
    with suppress(struct.error):
        while (chunk := struct.unpack("<4sI", file.read(8)))[0] != b"data":
            body = file.read(chunk[1] + chunk[1] % 2)
            if chunk[0] == b"fmt ":
                coding, channels, rate, bits = struct.unpack_from("<HHI6xH", body)
                if coding == _EXTENSIBLE:
                    [coding] = struct.unpack_from("<H", body, 24)
                source = _Source(rate, channels) if (coding, bits) == (_PCM, 16) else None
        return source
    return None


@contextmanager
def _ending_at_interrupt(file: io.BufferedReader) -> Iterator[None]:
    """The first Ctrl-C ends the input, so that the last words are not lost. A second one stops."""

    def end_input(*_: object) -> None:
        with open(os.devnull, "rb") as empty:  # A read that was waiting is then tried on this.
            os.dup2(empty.fileno(), file.fileno())
        signal.signal(signal.SIGINT, before)

    before = signal.signal(signal.SIGINT, end_input)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _show(results: "list[StreamResult]", arguments: argparse.Namespace) -> None:
    from pyspeech.inference.output_formats import WRITERS, to_stream_json

    for result in results:
        if arguments.format == "json":
            print(to_stream_json(result), end="", flush=True)
            continue
        if sys.stderr.isatty():  # One line shows the end of the partial words.
            width = shutil.get_terminal_size().columns - 1
            shown = "" if result.is_final else result.text[-width:]
            print(f"\r\033[K{shown}", end="", file=sys.stderr, flush=True)
        if (transcript := result.transcript) and transcript.words:
            transcript = transcript if arguments.confidence else transcript.without_confidences()
            print(WRITERS[arguments.format](transcript), end="", flush=True)
