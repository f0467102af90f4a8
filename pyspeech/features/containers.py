"""How long MP3 and Ogg files really are. libsndfile may stop early in them, without a word."""

import io
from typing import BinaryIO

_LONGEST_OGG_PAGE = 65307
# Layer III of ISO/IEC 11172-3 and 13818-3. Bit rates are in kbit/s.
_MPEG1_BIT_RATES = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_BIT_RATES = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG1_SAMPLE_RATES = (44100, 48000, 32000, 0)
_RATE_DIVISORS = {3: 1, 2: 2, 0: 4}  # By the header's version: MPEG 1, 2 and 2.5.


def mp3_samples(stream: BinaryIO) -> int:
    """Count the samples of all frames, up to the first thing that is neither a frame nor a tag."""
    place = samples = 0
    while True:
        stream.seek(place)
        if len(head := stream.read(10)) < 10:
            return samples
        if head.startswith(b"ID3"):
            place += 10 + sum(byte << 7 * n for n, byte in enumerate(reversed(head[6:])))
        elif head.startswith(b"TAG"):
            place += 128
        else:
            divisor = _RATE_DIVISORS.get(head[1] >> 3 & 3)
            bits = (_MPEG1_BIT_RATES if divisor == 1 else _MPEG2_BIT_RATES)[head[2] >> 4]
            rate = _MPEG1_SAMPLE_RATES[head[2] >> 2 & 3]
            if not (head[0] == 0xFF and head[1] & 0xE6 == 0xE2 and divisor and bits and rate):
                return samples
            length = 1152 if divisor == 1 else 576
            place += 125 * length * bits * divisor // rate + (head[2] >> 1 & 1)
            samples += length


def ogg_is_whole(stream: BinaryIO) -> bool:
    """Look for a whole last page that is flagged as the end of the stream."""
    stream.seek(max(0, stream.seek(0, io.SEEK_END) - _LONGEST_OGG_PAGE))
    page = stream.read().rpartition(b"OggS\0")[2]
    if len(page) < 22 or not page[0] & 4:
        return False
    sizes = page[22 : 22 + page[21]]
    return len(page) >= 22 + page[21] + sum(sizes)


def ogg_is_chained(stream: BinaryIO) -> bool:
    """Whether a stream begins after another has ended, as in files that were joined."""
    stream.seek(0)
    ended = False
    while len(head := stream.read(27)) == 27 and head.startswith(b"OggS"):
        if ended and head[5] & 2:
            return True
        ended = bool(head[5] & 4)
        stream.seek(sum(stream.read(head[26])), io.SEEK_CUR)
    return False
