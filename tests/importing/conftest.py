from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyspeech.cli import main
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.validate import validate


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write():
    """Write files: a number is that many seconds of audio."""

    def write_files(files):
        for name, content in files.items():
            path = Path(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str | bytes):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            else:
                soundfile.write(path, 0.1 * np.sin(np.arange(int(8000 * content))), 8000)

    return write_files


@pytest.fixture
def imported():
    """Import into a new directory that Kaldi would take, and read it."""

    def run(source, *options, part=""):
        out = Path(f"out{len(list(Path().glob('out*')))}")
        assert main(["data", "import", source, str(out), *options]) == 0
        report = validate(out / part)
        assert report.valid, report.faults
        return DataDir.read(out / part)

    return run


@pytest.fixture
def refused(capsys):
    def run(source, *options):
        assert main(["data", "import", source, "refused", *options]) == 1
        assert not list(Path().glob("refused*"))
        return capsys.readouterr().err.partition("error: ")[2]

    return run
