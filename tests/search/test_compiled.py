"""Compiled loops in an installation that cannot be written to."""

import pytest
from numba import njit
from numba.core import caching

from pyspeech.search.compiled import compiled


def double(number):
    return 2 * number


def test_a_loop_is_compiled_even_if_no_folder_can_hold_its_cache(monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    with pytest.raises(RuntimeError, match="cannot cache"):
        njit(cache=True)(double)
    loop = compiled(double)
    assert loop(21) == 42 and loop.signatures
