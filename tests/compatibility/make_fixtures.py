"""Record what a release stores, in releases/COMMIT. It takes a few minutes.

PYTHONPATH=CHECKOUT python tests/compatibility/make_fixtures.py COMMIT

CHECKOUT is an unchanged copy of the release, whose own commands make everything.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import soundfile

import frozen_folder
import model_outputs
import network_shapes
import pyspeech

HERE, CHECKOUT = Path(__file__).resolve().parent, Path(pyspeech.__file__).parents[1]
RATE = 8000
WORDS = {"grave": 300, "médium": 1000, "aigu": 2500}
LETTERS = {"a": "AA", "k": "K", "x": "K S", "é": "EY"}


def write_speech(corpus):
    """Each word is a tone, and each speaker has a pitch and a background noise of their own."""
    random = np.random.default_rng(0)
    (corpus / "audio").mkdir(parents=True)
    (corpus / "lexicon.txt").write_text("grave G\nmédium M\naigu A\n", encoding="utf-8")
    for name, speakers in {"train": 6, "dev": 3, "test": 3}.items():
        tables = {"text": "", "wav.scp": "", "utt2spk": ""}
        for speaker in (f"{name}{number}" for number in range(speakers)):
            pitch, taps = random.uniform(0.95, 1.05), random.normal(size=4)
            for key in (f"{speaker}-{take}" for take in range(4)):
                words, sound = random.choice(list(WORDS), 3), [np.zeros(800)]
                for word in words:
                    tone = np.sin(2 * np.pi * pitch * WORDS[word] * np.arange(1280) / RATE)
                    sound += [0.1 * tone, np.zeros(800)]
                samples = np.concatenate(sound)
                samples += np.convolve(random.normal(0, 0.0005, len(samples)), taps, "same")
                soundfile.write(corpus / f"audio/{key}.flac", samples, RATE)
                tables["text"] += f"{key} {' '.join(words)}\n"
                tables["wav.scp"] += f"{key} audio/{key}.flac\n"
                tables["utt2spk"] += f"{key} {speaker}\n"
        (corpus / name).mkdir()
        for table, text in tables.items():
            (corpus / name / table).write_text(text, encoding="utf-8")


def write_spellings(corpus):
    words = ["".join(word) for n in (2, 3, 4) for word in itertools.product(LETTERS, repeat=n)]
    lines = (f"{word} {' '.join(LETTERS[letter] for letter in word)}\n" for word in words)
    corpus.mkdir()
    (corpus / "lexicon.txt").write_text("".join(lines), encoding="utf-8")


def copy_recipes(root):
    """Every recipe as `pyspeech new` copies it. Two get tiny configurations, in frozen/."""
    for name in sorted(script.parent.name for script in CHECKOUT.glob("egs/*/run.sh")):
        subprocess.run([sys.executable, "-m", "pyspeech", "new", name, name], cwd=root, check=True)
    for name in ("custom", "g2p"):
        shutil.copytree(HERE / "conf", root / name / "frozen")
    task = root / "g2p/local/task.py"  # Its sizes are in its code.
    small = task.read_text().replace("layers=2, width=64", "layers=1, width=8")
    task.write_text(small.replace("location_reach=3", "location_reach=3, width=16"))


def command(recipe, name, *options):
    return [recipe / "run.sh", "--nj", "1", "--conf", f"frozen/{name}.yaml", *options]


def run(recipe, name, *options):
    subprocess.run(command(recipe, name, *options), cwd=recipe, check=True)


def run_halfway(recipe):
    """Stop the hybrid within its second iteration, as Ctrl-C would."""
    experiment = recipe / "exp/halfway"
    with subprocess.Popen(command(recipe, "hybrid", "--exp", "exp/halfway"), cwd=recipe) as shell:
        while not (experiment / "checkpoints/iteration-002.pt").exists():
            if shell.poll() is not None:
                sys.exit("the run ended before its second iteration")
            time.sleep(0.002)
        started = psutil.Process(shell.pid).children(recursive=True)
        for process in (*(each for each in started if "worker" in each.cmdline()), shell):
            process.terminate()
    if len((experiment / "history.jsonl").read_text().splitlines()) != 2:
        sys.exit("the second iteration ended before the signal came; try again")


def write_json(path, record):
    path.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def record_defaults(release):
    import setting_defaults

    write_json(release / "defaults.json", setting_defaults.defaults())


def record_runs(root, release):
    recipe, speech = root / "custom", root / "speech"
    write_speech(speech)
    write_spellings(root / "spellings")
    copy_recipes(root)
    run(recipe, "hybrid", "--corpus", speech, "--stop-stage", "1")
    run(recipe, "joint", "--stop-stage", "1")
    import tiny_pretrained

    tiny_pretrained.whisper(recipe / "published", max_target_positions=32)
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(run, recipe, name) for name in model_outputs.MODELS]
        runs.append(pool.submit(run, root / "g2p", "text", "--corpus", root / "spellings"))
        for each in runs:
            each.result()
    run_halfway(recipe)
    for name in model_outputs.EXPORTED:
        export = ["export", recipe / "exp" / name, root / "exports" / name]
        subprocess.run([sys.executable, "-m", "pyspeech", *export], check=True)
    outputs = {
        name: model_outputs.outputs(name, recipe / "exp" / name, speech)
        for name in model_outputs.MODELS
    }
    write_json(release / "outputs.json", outputs)
    frozen_folder.pack(root, release)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="the release's commit, which names the folder")
    release = HERE / "releases" / parser.parse_args().commit
    if release.exists():
        sys.exit(f"{release} exists, and a release's fixtures never change")
    if os.environ.get("PYTHONPATH") != str(CHECKOUT):
        sys.exit("set PYTHONPATH to the absolute path of the release's checkout")
    os.environ.update(PYSPEECH_PYTHON=sys.executable, OMP_NUM_THREADS="1")
    sys.path.append(str(CHECKOUT / "tests/support"))
    with tempfile.TemporaryDirectory() as temporary:
        root, made = Path(temporary).resolve() / "recipes", Path(temporary, "release")
        root.mkdir()
        made.mkdir()
        write_json(made / "networks.json", network_shapes.all_shapes())
        record_defaults(made)
        record_runs(root, made)
        shutil.copytree(made, release)


if __name__ == "__main__":
    main()
