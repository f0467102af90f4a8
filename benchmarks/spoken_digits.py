"""Have synthesisers say the ten digits, and a recogniser trained on real speech listen to them."""

import argparse
import tempfile
import time
from pathlib import Path

import soundfile
import torch

from pyspeech.errors import run_program
from pyspeech.inference.transcriber import Transcriber
from pyspeech.tasks.tts.voice import Voice

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def judge(model: Path, front_end: Transcriber, wav: Path) -> None:
    voice = Voice(model)
    stopped = understood = 0
    print(f"{model}\ndigit  seconds  CPU s  stopped  heard")
    for digit in DIGITS:
        began = time.process_time()
        speech = voice.speak(voice.spell(digit))
        voice.write_wav(voice.samples(speech), wav)
        cost, heard = time.process_time() - began, front_end.transcribe(wav)
        stopped, understood = stopped + speech.stopped, understood + (heard == [digit])
        seconds, ending = soundfile.info(wav).duration, "yes" if speech.stopped else "no"
        print(f"{digit:6}{seconds:8.2f}{cost:7.2f}  {ending:7}", "", *heard)
    print(f"{stopped} of 10 stopped by themselves; {understood} of 10 were understood\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recogniser", type=Path, help="such as egs/fsdd/exp/ctc")
    parser.add_argument("synthesisers", type=Path, nargs="+", help="such as egs/fsdd/exp/tacotron")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    front_end = Transcriber(arguments.recogniser)
    with tempfile.TemporaryDirectory() as folder:
        for model in arguments.synthesisers:
            judge(model, front_end, Path(folder, "digit.wav"))


if __name__ == "__main__":
    raise SystemExit(run_program(main))
