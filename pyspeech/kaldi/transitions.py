"""The transition model at the head of Kaldi's model files, read for its map to pdf ids."""

import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError
from pyspeech.kaldi import codec, streams

# The transition model must end within so many bytes. What follows it is never read.
MAX_BYTES = 32 << 20
MAX_TRANSITIONS = 10_000_000

# For each phone, for each state of its HMM, the states that its transitions lead to.
Topology = dict[int, list[list[int]]]
# A phone, a state and a pdf; then the self-loop's own pdf, in models that have one.
States = list[Sequence[int]]


def pdf_of_transition(mdl: Path) -> np.ndarray:
    """Read a model, binary or text, as an array from transition id to pdf id. Entry 0 is unused."""
    with streams.reading(mdl) as stream:
        data = stream.read(MAX_BYTES)
    try:
        topology, states = _parse_binary(data) if data[:2] == codec.BINARY else _parse_text(data)
        if sum(len(topology[phone][state]) for phone, state, *_ in states) > MAX_TRANSITIONS:
            raise UserError(
                f"{mdl}: over the limit of {MAX_TRANSITIONS:,} transition ids; it may be damaged"
            )
        pdfs = [0]
        for phone, state, *own in states:
            pdfs += [own[-1] if target == state else own[0] for target in topology[phone][state]]
        return np.array(pdfs, np.int32)
    except (ValueError, LookupError, OverflowError, struct.error):
        raise UserError(
            f"{mdl}: expected a Kaldi model that begins with a whole <TransitionModel>, "
            f"of at most {MAX_BYTES >> 20} MiB"
        ) from None


def _parse_text(data: bytes) -> tuple[Topology, States]:
    def inside(tag: bytes, text: bytes) -> list[bytes]:
        # Splitting takes linear time, even where tags are never closed.
        closed = re.split(rb"</%b>" % tag, text)[:-1]
        return [re.split(rb"<%b>" % tag, part, maxsplit=1)[1] for part in closed]

    model = inside(b"TransitionModel", data)[0]
    topology: Topology = {}
    for entry in inside(b"TopologyEntry", model):
        hmm = [
            list(map(int, re.findall(rb"<Transition>\s+(\d+)", state)))
            for state in inside(b"State", entry)
        ]
        topology |= {int(phone): hmm for phone in inside(b"ForPhones", entry)[0].split()}
    count, *numbers = map(int, inside(b"(?:Triples|Tuples)", model)[0].split())
    return topology, np.reshape(numbers, (count, 3 if b"<Triples>" in model else 4)).tolist()


def _parse_binary(data: bytes) -> tuple[Topology, States]:
    fields = _Fields(data)
    fields.token(b"<TransitionModel>")
    fields.token(b"<Topology>")
    phones, hmm_of_phone = fields.vector(), fields.vector()
    count, pdf_classes = fields.integer(), 1
    if count == -1:  # Marks a topology whose self-loops have pdf classes of their own.
        count, pdf_classes = fields.integer(), 2
    hmms = [list(_binary_states(fields, pdf_classes)) for _ in range(count)]
    fields.token(b"</Topology>")
    width = 3 if fields.token(b"<Triples>", b"<Tuples>") == b"<Triples>" else 4
    states: States = [fields.integers(width) for _ in range(fields.integer())]
    fields.token(b"</Triples>", b"</Tuples>")
    return {phone: hmms[hmm_of_phone[phone]] for phone in phones}, states


def _binary_states(fields: "_Fields", pdf_classes: int) -> Iterator[list[int]]:
    for _ in range(fields.integer()):
        fields.integers(pdf_classes)
        # Each target is followed by its probability, a float of the same size.
        yield fields.integers(2 * fields.integer())[::2]


class _Fields:
    """A cursor over Kaldi's binary tokens and numbers."""

    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, len(codec.BINARY)

    def token(self, *expected: bytes) -> bytes:
        for token in expected:
            if self._data.startswith(token + b" ", self._position):
                self._position += len(token) + 1
                return token
        raise ValueError(expected)

    def integer(self) -> int:
        size, value = self._unpack("<bi")
        if size != 4:
            raise ValueError(size)
        return value

    def integers(self, count: int) -> list[int]:
        return [self.integer() for _ in range(count)]

    def vector(self) -> tuple[int, ...]:
        return self._unpack(f"<{self.integer()}i")

    def _unpack(self, layout: str) -> tuple[int, ...]:
        values = struct.unpack_from(layout, self._data, self._position)
        self._position += struct.calcsize(layout)
        return values
