"""Numbers as words, by the spelling rules and number formats of Unicode's CLDR."""

import re
from functools import cache, lru_cache

from babel import Locale, UnknownLocaleError
from babel.numbers import get_decimal_symbol, get_group_symbol
from babel.units import format_unit
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from pyspeech.errors import UserError

# A longer number is a code, and is read digit by digit.
_MAX_DIGITS = 12
_YEARS = range(1100, 2100)
# These say 1984 as "nineteen eighty-four".
_READ_YEARS_APART = ("da", "de", "en", "nb", "nl", "nn", "no", "sv")
_SAME_LANGUAGE = {"nb": "no"}


class NumberSpeller:
    """Writes the numbers of one language as words, in their dictionary form."""

    def __init__(self, locale: Locale, engine: RbnfEngine) -> None:
        self._locale, self._engine = locale, engine
        self._format = lru_cache(100_000)(self._formatted)
        one = engine.format_number(1)
        plain = "spellout-cardinal"
        self._cardinal = plain if plain in one.text_by_ruleset else one.text_ruleset
        has_years = locale.language in _READ_YEARS_APART
        self._year = "spellout-numbering-year" if has_years else self._cardinal
        self._point = self._decimal_point()
        self._percent = re.sub(r"\d", "", format_unit(5, "percent", locale=locale))

        group = get_group_symbol(locale)
        group = r"[ \u00a0\u202f]" if group.isspace() else f"[{re.escape(group)}\u066c]"
        decimal = f"[.{re.escape(get_decimal_symbol(locale))}\u066b]"
        ordinal = "st|nd|rd|th" if locale.language == "en" else "(?!)"
        decade = r"(?<=\b(?:1[1-9]|20)\d0)'?s" if locale.language == "en" else "(?!)"
        self._number = re.compile(
            rf"(?P<minus>(?<=\s)-|(?<!\w)−)?"
            rf"(?P<whole>(?!0)\d{{1,3}}(?:(?:{group}\d{{2,3}})*{group}\d{{3}})(?!\d)|\d+)"
            rf"(?:(?P<ordinal>(?i:{ordinal}))\b|(?P<decade>{decade})\b"
            rf"|(?P<fraction>(?:{decimal}\d+)+))?"
            r"(?P<percent>\s?[%٪](?!\d))?"
        )

    def spell(self, text: str) -> str:
        """Replace each number. One that the rules cannot read stays as it is."""
        return re.sub("[%٪]", f" {self._percent} ", self._number.sub(self._spelled, text))

    def _decimal_point(self) -> str | None:
        """The word for the point. The library misreads decimals that are not said as digits."""
        for name in sorted(self._engine.rulesets):
            if name.startswith("spellout-cardinal"):
                three, four, both = (self._format(each, name) for each in (3, 4, "3.4"))
                if point := re.fullmatch(rf"{three}\s*([^\W\d]\D*?)\s*{four}", both):
                    return point[1]
        return None

    def _spelled(self, number: re.Match[str]) -> str:
        whole = re.sub(r"\D", "", number["whole"])
        fractions = re.findall(r"\d+", number["fraction"] or "")
        sign = -1 if number["minus"] else 1
        rest = number.string[number.start() : number.start() + 5]
        if len(fractions) > 1:  # A date or a version.
            words = " ".join(map(self._integer, [whole, *fractions]))
        elif fractions:
            if not self._point or (sign < 0 and not whole.strip("0")):
                return number[0]
            words = f"{self._integer(whole, sign)} {self._point} {self._digits(fractions[0])}"
        elif number["ordinal"] and len(whole) <= _MAX_DIGITS:
            words = self._format(int(whole), "spellout-ordinal")
        elif number["decade"] and len(whole) == 4:
            words = re.sub("y$", "ie", self._format(int(whole), self._year)) + "s"
        elif self._locale.language in ("yue", "zh") and re.match(r"\d{4}年", rest):
            words = self._digits(whole).replace(" ", "")
        elif re.match(r"\d{4}(?!\w)", rest) and len(number[0]) == 4 and int(whole) in _YEARS:
            words = self._format(int(whole), self._year)
        else:
            words = self._integer(whole, sign)
        if number["percent"]:
            count = 1.5 if fractions else int(whole[-_MAX_DIGITS:])
            unit = format_unit(count, "percent", locale=self._locale)
            words = re.sub(r"\d+(?:\D\d+)*", lambda _: words, unit, count=1)
        return f" {words} "

    def _integer(self, digits: str, sign: int = 1) -> str:
        if len(digits) > _MAX_DIGITS or (len(digits) > 1 and int(digits[0]) == 0):
            return self._digits(digits)
        return self._format(sign * int(digits), self._cardinal)

    def _digits(self, digits: str) -> str:
        return " ".join(self._format(int(digit), self._cardinal) for digit in digits)

    def _formatted(self, number: int | str, ruleset: str) -> str:
        try:
            result = self._engine.format_number(number, FormatPurpose.CARDINAL, [ruleset])
        except (RbnfError, RecursionError):
            return str(number)
        # In Thai and Lao, zero-width spaces mark the syllables of a number.
        return result.text.replace("\u200b", "") or str(number)


@cache
def parse_language(language: str) -> Locale:
    try:
        return Locale.parse(language.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        raise UserError(
            f"{language!r} is not a known language code; give one such as en, de or pt-BR, or "
            "give none, and numbers stay as digits"
        ) from None


@cache
def speller(language: str) -> NumberSpeller:
    locale = parse_language(language)
    base = _SAME_LANGUAGE.get(locale.language, locale.language)
    supported = RbnfEngine.get_supported_languages()
    for name in (f"{base}_{locale.script}", f"{base}_{locale.territory}", base):
        if name in supported:
            return NumberSpeller(locale, RbnfEngine.for_language(name))
    raise UserError(
        f"there are no rules for the numbers of {locale.english_name} ({language}); "
        "give no language, and write the numbers as words in the text"
    )
