"""Frame labels made by Kaldi or HTK, as pdf ids at 10 ms. No Kaldi program is needed."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError
from pyspeech.kaldi import archive, htk
from pyspeech.kaldi.transitions import pdf_of_transition
from pyspeech.storage import textfile

MAX_SUBSAMPLING, MAX_JOBS, MAX_PDFS = 100, 100_000, 1_000_000

_JOB_ARCHIVE = re.compile(r"ali\.[0-9]+\.gz")
_STATE_LISTS = ("states.list", "state.list", "statelist")


def read_pdf_alignments(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Stream each utterance's pdf ids from a directory, an archive, an scp file or an MLF."""
    files = _files(path)
    folder = files[0].parent
    pdfs, repeats = None, 1
    if _JOB_ARCHIVE.fullmatch(files[0].name):
        pdfs = pdf_of_transition(_model_beside(files[0]))
        repeats = _read_count(folder / "frame_subsampling_factor", MAX_SUBSAMPLING) or 1
    found_in: dict[str, Path] = {}
    for file in files:
        for key, labels in _read_labels(file):
            if found_in.setdefault(key, file) != file:
                raise UserError(f"{key} is aligned in both {found_in[key]} and {file}; remove one")
            if pdfs is None:
                if labels.min(initial=0) < 0:
                    raise UserError(f"{key} in {file}: found the negative pdf id {labels.min()}")
                yield key, labels
            elif len(wrong := labels[(labels < 1) | (labels >= len(pdfs))]):
                raise UserError(
                    f"{key} in {file}: found {wrong[0]}, but the transition ids of final.mdl run "
                    f"from 1 to {len(pdfs) - 1}; use the model that made these alignments"
                )
            else:
                yield key, pdfs[labels].repeat(repeats)
    if not found_in:
        raise UserError(f"{path}: holds no alignments")


def count_pdfs(path: Path) -> int | None:
    """Count the pdfs by an MLF's state list, or by final.mdl or num_pdfs in or beside `path`."""
    folder = path if path.is_dir() else path.parent
    if path.is_file() and htk.is_mlf(path) and (states := _states_beside(path)):
        return len(states)
    if (folder / "final.mdl").exists():
        return int(pdf_of_transition(folder / "final.mdl").max()) + 1
    return _read_count(folder / "num_pdfs", MAX_PDFS)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    jobs = sorted(file for file in path.iterdir() if _JOB_ARCHIVE.fullmatch(file.name))
    pdf_archives = sorted(path.glob("pdf*.gz"))
    if pdf_archives and not (jobs and (path / "final.mdl").exists()):
        return pdf_archives
    if not jobs:
        raise UserError(f"{path}: expected ali.N.gz with final.mdl, or pdf*.gz, in this directory")
    # An earlier run with more jobs leaves archives behind, and a failed job leaves none.
    if count := _read_count(path / "num_jobs", MAX_JOBS):
        return [path / f"ali.{job}.gz" for job in range(1, count + 1)]
    return jobs


def _model_beside(file: Path) -> Path:
    model = file.with_name("final.mdl")
    if not model.exists():
        raise UserError(
            f"{file}: transition ids need their model, {model}; if these are pdf ids already, "
            f"rename the file to pdf{file.name.removeprefix('ali')}"
        )
    return model


def _read_labels(file: Path) -> Iterator[tuple[str, np.ndarray]]:
    if htk.is_mlf(file):
        yield from htk.read_frame_labels(file, _states_beside(file))
        return
    for key, array in archive.read_scp(file) if file.suffix == ".scp" else archive.read_ark(file):
        try:
            yield key, archive.as_int_vector(array)
        except UserError as error:
            raise UserError(f"{key} in {file}: {error}") from None


def _states_beside(mlf: Path) -> dict[str, int] | None:
    lists = [mlf.with_suffix(".statelist"), *map(mlf.with_name, _STATE_LISTS)]
    return next((htk.read_states(path) for path in lists if path.exists()), None)


def _read_count(path: Path, limit: int) -> int | None:
    if not path.exists():
        return None
    text = textfile.read_text(path).strip()
    if not re.fullmatch(r"[1-9][0-9]{0,6}", text) or int(text) > limit:
        raise UserError(
            f"{path}: expected one positive integer up to {limit:,}, but found {text[:20]!r}"
        )
    return int(text)
