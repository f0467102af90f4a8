"""The error that users see, and how a program ends on it."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(Exception):
    """A fault in input, settings or surroundings, shown as one message with no traceback.

    The message names the file and line or the utterance, what was expected, and what to do.
    """


def some(names: Iterable[str], limit: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    listed = list(names)
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def suggest(wrong: str, valid: Iterable[str]) -> str:
    """Point to the valid name nearest to a wrong one, or else list them all."""
    names = sorted(valid)
    nearest = get_close_matches(wrong, names, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(names)}"


def first_line(error: Exception) -> str:
    """The start of another library's error, to quote in a message of ours."""
    return str(error).strip().partition("\n")[0]


def describe(error: UserError | OSError) -> str:
    """Word an error for a user: a missing file or a full disk is no bug of ours."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return prefix + record.getMessage()


@contextmanager
def as_program() -> Iterator[None]:
    """Run a block with pyspeech's log on stderr. An error in it is one message, and an exit."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log = logging.getLogger("pyspeech")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except BrokenPipeError:
        raise _Failure(141) from None
    except (UserError, OSError) as error:
        log.error(describe(error))
        raise _Failure(1) from None
    except KeyboardInterrupt:
        raise _Failure(130) from None
    finally:
        log.removeHandler(handler)


class _Failure(SystemExit):
    code: int


def run_program(body: Callable[[], int | None]) -> int:
    """The same for a program's whole body, whose exit status is returned."""
    try:
        with as_program():
            return body() or 0
    except _Failure as failure:
        return failure.code
