"""Time `pyspeech data validate` on a large synthetic data directory, and give its peak memory."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import measure

PER_RECORDING = 50
PER_SPEAKER = 200
TRANSCRIPT = "we drove north along the river until the road ran out near the old café by the mill"


def rows(name: str, count: int) -> Iterator[str]:
    """Give the lines of one table, one at a time, so that this process stays small."""
    for index in range(count):
        speaker = f"speaker{index // PER_SPEAKER:06}"
        recording = f"{speaker}-call{index // PER_RECORDING:07}"
        utterance = f"{recording}-{index:08}"
        start = index % PER_RECORDING * 6
        match name:
            case "utt2spk":
                yield f"{utterance} {speaker}\n"
            case "text":
                yield f"{utterance} {TRANSCRIPT}\n"
            case "segments":
                yield f"{utterance} {recording} {start}.25 {start + 5}.75\n"
            case "feats.scp":
                yield f"{utterance} /corpus/fbank/raw_fbank.{index % 64}.ark:{index * 22_000}\n"
            case "utt2dur":
                yield f"{utterance} 5.5\n"
            case "wav.scp" if index % PER_RECORDING == 0:
                yield f"{recording} sph2pipe -f wav /corpus/audio/{recording}.sph |\n"
            case "spk2utt":
                first = index % PER_SPEAKER == 0
                last = (index + 1) % PER_SPEAKER == 0 or index + 1 == count
                yield speaker * first + f" {utterance}" + "\n" * last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=1_000_000)
    count = parser.parse_args().utterances
    with tempfile.TemporaryDirectory() as folder:
        for name in ("utt2spk", "spk2utt", "text", "segments", "wav.scp", "feats.scp", "utt2dur"):
            with Path(folder, name).open("w", encoding="utf-8") as stream:
                stream.writelines(rows(name, count))
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        log = Path(folder, "log")
        command = [sys.executable, "-m", "pyspeech", "data", "validate", folder]
        cost = measure.of_command(command, log)
        print(log.read_text(), end="")
    print(
        f"{size / 1e6:.0f} MB of tables: {cost.wall:.1f} s elapsed, {cost.cpu:.1f} s of CPU time, "
        f"{cost.megabytes:.0f} MB at the peak"
    )


if __name__ == "__main__":
    main()
