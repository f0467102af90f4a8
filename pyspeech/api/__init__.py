"""The public names: all that later releases keep. docs/api.md says what is promised of them.

Each use has a module of its own, so that none pays for the imports of another.
"""

from pyspeech.errors import UserError

__all__ = ["UserError"]
