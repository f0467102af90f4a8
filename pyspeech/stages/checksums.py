"""The checksums of downloads, written `md5:HEX` or `sha256:HEX`."""

import hashlib
import re
from pathlib import Path

from pyspeech.errors import UserError

_DIGITS = {"md5": 32, "sha256": 64}


def parse(checksum: str) -> str:
    """Check a checksum's form, and give it in lower case."""
    algorithm, _, digits = checksum.lower().partition(":")
    if len(digits) != _DIGITS.get(algorithm) or not re.fullmatch("[0-9a-f]+", digits):
        raise UserError(
            f"cannot read the checksum '{checksum}': expected md5: and 32 hexadecimal digits, "
            "or sha256: and 64"
        )
    return f"{algorithm}:{digits}"


def find(listing: str, name: str) -> str | None:
    """A file's checksum in the output of `md5sum` or `sha256sum`."""
    for algorithm, digits in _DIGITS.items():
        line = rf"^([0-9a-fA-F]{{{digits}}})[ \t]+\*?(?:\S*/)?{re.escape(name)}\s*$"
        if match := re.search(line, listing, re.MULTILINE):
            return f"{algorithm}:{match[1].lower()}"
    return None


def of_file(path: Path, like: str) -> str:
    """A file's checksum, by the algorithm of another checksum."""
    algorithm = like.partition(":")[0]
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return f"{algorithm}:{digest.hexdigest()}"
