"""The sizes that WAV and SPHERE headers state. libsndfile reads a cut file without a warning."""

import io
import re
import struct
from typing import BinaryIO

from pyspeech.errors import UserError

# A program that writes WAV to a pipe cannot go back to fill in the size. It leaves 0, or about
# 2 or 4 GiB: sox rounds 0x7FFFF000 down to whole samples, and GStreamer writes 0x7FFF0000.
_PLACEHOLDERS = (range(1), range(0x7FFF0000, 0x80000001), range(0xFFFF0000, 1 << 32))
# A second sox scales that size by its change of rate or format, so a pipe may claim any huge size.
_SCALED_PLACEHOLDER = 1 << 26


def check_wav(stream: BinaryIO, piped: bool) -> tuple[bool, dict[int, bytes]]:
    """Tell whether all the data is there, and what to write where to complete a streamed header."""
    length = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    order = ">" if stream.read(12).startswith(b"RIFX") else "<"
    while len(chunk := stream.read(8)) == 8 and any(chunk):
        name, size = struct.unpack(order + "4sI", chunk)
        start = stream.tell()
        # RF64 has its sizes in this chunk. If they are left at 0, it is read as a streamed WAV.
        if name == b"ds64" and any(stream.read(16)[8:]):
            break
        is_scaled = piped and size - length > _SCALED_PLACEHOLDER
        if name == b"data" and (is_scaled or any(size in sizes for sizes in _PLACEHOLDERS)):
            return True, {0: b"RIFF" if order == "<" else b"RIFX"} | {
                offset: struct.pack(order + "I", min(length - offset - 4, 0xFFFFFFFF))
                for offset in (4, start - 4)
            }
        if name == b"data":
            return start + size <= length, {}
        stream.seek(start + size + size % 2)
    return True, {}


def check_sphere(stream: BinaryIO) -> bool:
    """Tell whether all the data is there."""
    stream.seek(0)
    header = stream.read(1024)
    if re.search(rb"sample_coding .*shorten", header):
        raise UserError(
            "SPHERE compressed with shorten needs sph2pipe; in wav.scp, write "
            "`sph2pipe -f wav FILE |`"
        )
    fields = dict(re.findall(rb"(\w+) -(?:i|s\d+) (\d+)", header))
    size = 1
    for name in (b"sample_count", b"channel_count", b"sample_n_bytes"):
        size *= int(fields.get(name, 1))
    return stream.seek(0, io.SEEK_END) >= 1024 + size
