"""Passing batches from loading workers to the training process, through shared memory.

`DataLoader` would do this in a background thread, tensor by tensor, where an error is printed and
the training then waits for ever. Here a failure is the worker's result. The slots are also reused,
which saves a page fault for every 4 kB.
"""

import io
import pickle
import sys
import tempfile
from contextlib import ExitStack
from typing import Any, Self

import torch
from torch import Tensor

from pyspeech.errors import UserError

FOLDER = "/dev/shm" if sys.platform == "linux" else tempfile.gettempdir()

_ALIGNMENT = 64
_HEADER_SIZE = 8


class SharedSlots:
    """Files in memory, which forked processes share. They have no names, so none is left behind.

    Message `number` overwrites message `number - count`. A slot holds the size of the tensors, the
    tensors, and a pickle of all else.
    """

    def __init__(self, count: int) -> None:
        self._count = count

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                self._files = [
                    stack.enter_context(tempfile.TemporaryFile(buffering=0, dir=FOLDER))
                    for _ in range(self._count)
                ]
            except OSError as error:
                raise UserError(
                    f"loading workers need shared memory, but {FOLDER}: {error.strerror}. "
                    "Set train.loading_workers to 0, or to fewer"
                ) from None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def write(self, number: int, message: object) -> None:
        rest = io.BytesIO()
        pickler = _Pickler(rest)
        try:
            pickler.dump(message)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise UserError(
                f"a loading worker cannot send its batch ({error}). Define the batch's classes at "
                "the top level of a module, or set train.loading_workers to 0"
            ) from None
        try:
            with open(self._files[number % self._count].fileno(), "wb", closefd=False) as file:
                file.seek(0)
                file.write(pickler.size.to_bytes(_HEADER_SIZE))
                for place, data in pickler.tensors:
                    file.seek(_HEADER_SIZE + place)
                    file.write(data.numpy().data)
                file.seek(_HEADER_SIZE + pickler.size)
                file.write(rest.getbuffer())
        except OSError as error:
            megabytes = -(-self._count * (pickler.size + rest.tell()) // 10**6)
            raise UserError(
                f"too little shared memory ({FOLDER}: {error.strerror}). Each training process "
                f"needs about {megabytes} MB there for its loading workers. Enlarge it (for "
                "Docker, --shm-size), or lower train.loading_workers; 0 needs none"
            ) from None

    def read(self, number: int, pinned: bool) -> Any:
        """A copy of a message. Its tensors are views of one block of memory."""
        with open(self._files[number % self._count].fileno(), "rb", closefd=False) as file:
            file.seek(0)
            size = int.from_bytes(file.read(_HEADER_SIZE))
            block = torch.empty(size, dtype=torch.uint8, pin_memory=pinned)
            file.readinto(block.numpy().data)
            return _Unpickler(file, block).load()


class _Pickler(pickle.Pickler):
    """Sets the bytes of tensors aside, each with its place in the block."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.tensors: list[tuple[int, Tensor]] = []
        self.size = 0

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not Tensor or value.layout != torch.strided or value.numel() < 2:
            return None
        data, place = value.detach().contiguous().view(-1).view(torch.uint8), self.size
        self.tensors.append((place, data))
        self.size += -(-len(data) // _ALIGNMENT) * _ALIGNMENT
        return place, len(data), value.dtype, tuple(value.shape)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BufferedReader, block: Tensor) -> None:
        super().__init__(file)
        self._block = block

    def persistent_load(self, description: Any) -> Tensor:
        place, size, dtype, shape = description
        return self._block[place : place + size].view(dtype).view(shape)
