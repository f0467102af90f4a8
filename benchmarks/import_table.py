"""Time `pyspeech data import` on a table in Common Voice's layout, with a file for each row."""

import argparse
import io
import random
import sys
import tempfile
from pathlib import Path

import measure
import numpy as np
import soundfile

PER_SPEAKER = 100
SENTENCE = (
    "“We drove {} miles north,” she said, “until the road ran out — near Zoë’s café, no. {}.”"
)


def write_corpus(folder: Path, rows: int, suffix: str) -> Path:
    """Every sentence differs and has two numbers. Every clip has the same 0.1 s of audio."""
    clip, generator = io.BytesIO(), random.Random(0)
    soundfile.write(clip, 0.1 * np.sin(np.arange(4800) / 9), 48000, format=suffix)
    (folder / "clips").mkdir()
    with (folder / "validated.tsv").open("w", encoding="utf-8") as table:
        table.write("client_id\tpath\tsentence\tup_votes\tdown_votes\tage\tgender\tlocale\n")
        for row in range(rows):
            if row % PER_SPEAKER == 0:
                speaker = generator.randbytes(64).hex()
            name = f"common_voice_en_{row}.{suffix}"
            (folder / "clips" / name).write_bytes(clip.getvalue())
            sentence = SENTENCE.format(*divmod(row, 1000))
            table.write(f"{speaker}\t{name}\t{sentence}\t2\t0\t\t\ten\n")
    return folder / "validated.tsv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--format", choices=("mp3", "wav", "flac", "ogg"), default="mp3")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = write_corpus(folder, arguments.rows, arguments.format)
        command = [sys.executable, "-m", "pyspeech", "data", "import", "--language", "en"]
        cost = measure.of_command([*command, table, folder / "data"], folder / "log")
        print((folder / "log").read_text(encoding="utf-8"), end="")
    print(
        f"{arguments.rows:,} rows: {cost.wall:.1f} s elapsed, {cost.cpu:.1f} s of CPU time, "
        f"{cost.megabytes:.0f} MB at the peak"
    )


if __name__ == "__main__":
    main()
