#!/usr/bin/env python3
"""Run a command, or an array of them, on Grid Engine. See --help."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # a checkout needs no set-up
    from pyspeech.api.scripts import queue_wrapper

    queue_wrapper("queue.py")
elif __name__ == "queue":
    # A script in this folder wants the standard library's module of this name, so become that.
    __file__ = str(Path(os.__file__).with_name("queue.py"))
    exec(compile(Path(__file__).read_bytes(), __file__, "exec"))
