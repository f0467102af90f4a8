"""Upper and lower case, and writing words in the case that a corpus uses."""

from collections.abc import Callable, Iterable
from typing import Literal

DOTLESS_I_LANGUAGES = ("tr", "az")
"""In these, the capital of i is İ, and I is the capital of ı."""

_MOSTLY = 0.9


def lower(text: str, dotless_i: bool = False) -> str:
    return (text.replace("I", "ı") if dotless_i else text).replace("İ", "i").lower()


def upper(text: str, dotless_i: bool = False) -> str:
    return (text.replace("i", "İ") if dotless_i else text).upper()


def usual_case(words: Iterable[str]) -> Literal["lower", "upper"] | None:
    """The case of all these words but the odd one, such as `OK` or `[noise]`."""
    cased = [word for word in words if word != word.swapcase()]
    if sum(map(str.isupper, cased)) > _MOSTLY * len(cased):
        return "upper"
    return "lower" if sum(map(str.islower, cased)) > _MOSTLY * len(cased) else None


def written_like(words: Iterable[str], lower_others: bool = False) -> Callable[[str], str]:
    """Give a function that writes a word as `words` do, which come commonest first.

    A word that they lack gets their usual case. If they have none, it keeps its own, or with
    `lower_others` is put in lower case.
    """
    known = dict.fromkeys(words)
    dotless_i = any("ı" in word or "İ" in word for word in known)
    case = usual_case(known)
    commonest = {lower(word, dotless_i): word for word in reversed(known)}

    def rewrite(word: str) -> str:
        small = lower(word, dotless_i)
        if case == "upper":
            word = upper(word, dotless_i)
        elif case == "lower" or lower_others:
            word = small
        return word if word in known else commonest.get(small, word)

    return rewrite
