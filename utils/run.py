#!/usr/bin/env python3
"""Run a command, or an array of them, on this machine. See --help."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # a checkout needs no set-up
    from pyspeech.api.scripts import queue_wrapper

    queue_wrapper("run.py")
