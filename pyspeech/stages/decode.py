"""`run.sh --decode`: run a trained experiment on other data directories, and score them.

Each gets a folder that is an experiment of one set, so the recipe's stages 1 and 5 serve it.
"""

import argparse
import logging
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspeech.configuration import override, validate, write_yaml
from pyspeech.errors import UserError
from pyspeech.experiment.config import Config
from pyspeech.experiment.decoding import Origin
from pyspeech.experiment.final import MODEL_FILE, open_final
from pyspeech.experiment.layout import (
    CONFIG_FILE,
    DATA,
    DECODE,
    DEV,
    INFERENCE_STAMP,
    TEST,
    TRAIN,
    Experiment,
)
from pyspeech.experiment.registry import make_config, open_experiment
from pyspeech.kaldi.datadir import DataDir
from pyspeech.settings import find_input
from pyspeech.stages import scripts
from pyspeech.stages.decode_stage import DecodeStage
from pyspeech.stages.derived_sets import (
    EXTRA_FILES,
    anchored,
    link,
    settings_for_other_sets,
    write_set,
)
from pyspeech.stages.features import check_extractor
from pyspeech.stages.infer import InferStage
from pyspeech.stages.options import Resources
from pyspeech.stages.subruns import Subrun, run_alone
from pyspeech.storage import locks, stamps
from pyspeech.storage.stamps import Stamp
from pyspeech.tasks.base.recognition.settings import RecogniserConfig
from pyspeech.tokens.normalisation import Normaliser

log = logging.getLogger(__name__)

_MAY_BE_SET = (
    "score",
    "trials",
    "features.channel",
    "features.skip_bad",
    "features.max_skipped_share",
)


@dataclass(frozen=True)
class _Source:
    path: Path
    data: DataDir


def decode(arguments: argparse.Namespace) -> None:
    resources = Resources.given(arguments)
    trained = _open_trained(arguments.exp, resources)
    config = _settings(trained, arguments)
    check_extractor(config.features)
    sources = [_read(Path(each), arguments.caller, config) for each in arguments.decode]
    if arguments.lock is None:
        return

    locks.claim(arguments.lock, arguments.exp)
    if (own := _edited_script(4)) and own.read_bytes() != scripts.shipped_script(4).read_bytes():
        log.warning("--decode does not run %s; to run that on a set, use more_test_sets", own)
    for source in sources:
        folder = _prepare(trained, _scored_alike(config, trained, source), source)
        log.info("Decoding %s in %s", source.path, folder)
        with locks.claiming(folder / "lock"):  # By this, `pyspeech status` sees it running.
            _run_stage(1, folder, resources)
            DecodeStage(open_experiment(folder), resources).run()
            _run_stage(5, folder, resources)


def _open_trained(folder: Path, resources: Resources) -> Experiment[Any]:
    if not ((folder / CONFIG_FILE).exists() and (folder / "final" / MODEL_FILE).exists()):
        raise UserError(
            f"--decode needs a trained experiment, and {folder} has no final model; "
            "train it, or name another with --conf or --exp"
        )
    if script := scripts.plain_script(4):
        raise UserError(
            f"--decode cannot tell {script} which set to run on; put the directory under data/, "
            "and name it in more_test_sets"
        )
    if not ((stamp := Stamp.read(folder / INFERENCE_STAMP)) and stamp.inputs):
        raise UserError(
            f"--decode uses what stage 4 chooses on dev, and {folder} has not finished that stage; "
            "run with --stage 4 first"
        )
    return InferStage.of(open_experiment(folder), resources).experiment


def _settings(trained: Experiment[Any], arguments: argparse.Namespace) -> Config:
    """The experiment's stored settings, with the features exactly as its model was given them."""
    values = settings_for_other_sets(trained.config)
    values["features"] = open_final(trained.final)[1].features.model_dump(mode="json")
    if arguments.feats not in (None, values["features"]["extractor"]):
        raise UserError("--decode makes the features as they were for training; leave out --feats")
    given: dict[str, Any] = {}
    for assignment in arguments.set:
        if not re.match(rf"({'|'.join(map(re.escape, _MAY_BE_SET))})[.=]", assignment):
            raise UserError(
                f"--decode uses the settings that {trained.folder} has stored, so leave out --set "
                f"{assignment}. Only these may be set: {', '.join(_MAY_BE_SET)}"
            )
        values, given = override(values, assignment), override(given, assignment)
    source = f"{trained.folder / CONFIG_FILE} with --set"
    make_config(values, source)
    # Paths are looked up only in the groups that --set touched: the model's inputs may be gone.
    for group in given:
        kind = type(getattr(trained.config, group))
        values[group] = validate(kind, values[group], source, arguments.caller, group)
    return make_config(values, source)


def _read(given: Path, caller: Path, config: Config) -> _Source:
    try:
        path = find_input(given, caller)
    except ValueError as error:
        raise UserError(f"--decode {error}") from None
    data = anchored(DataDir.read(path), [caller, Path(), path.parent, path])
    if not config.reads_audio:
        needed, table = "text", data.text
    elif config.features.extractor == "existing":
        needed, table = "feats.scp", data.feats
    else:
        needed, table = "wav.scp", data.wav
    if table is None:
        raise UserError(f"{path} has no {needed}, which is where this model's input comes from")
    return _Source(path, data)


def _scored_alike(config: Config, trained: Experiment[Any], source: _Source) -> Config:
    """Import has normalised the references, so words that were trained as written must be too."""
    normaliser = Normaliser.of_data(source.path)
    if not (normaliser and isinstance(config, RecogniserConfig)) or config.score.normalise:
        return config
    if Normaliser.of_data(trained.data / TRAIN):
        return config
    log.info("The text of %s is normalised, so the model's words are too when scored", source.path)
    score = config.score.model_copy(update={"normalise": True, "language": normaliser.language})
    return config.model_copy(update={"score": score})


def _folder_for(trained: Path, source: Path) -> Path:
    """It is named after the data directory, unless another of that name was decoded before."""
    folder = trained / DECODE / (re.sub(r"[^\w.+-]+", "_", source.name) or "_")
    if (origin := Origin.read(folder)) and origin.source != str(source):
        return folder.with_name(f"{folder.name}-{stamps.digest(str(source))[:6]}")
    return folder


def _prepare(trained: Experiment[Any], config: Config, source: _Source) -> Path:
    folder = _folder_for(trained.folder, source.path)
    for name in (DATA, "final"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    features = Stamp.read(trained.features / DEV / stamps.FILE_NAME)
    dimension = features.facts["dimension"] if features else None
    Origin(str(source.path), trained.features.name, dimension).write(folder)
    write_yaml(folder / CONFIG_FILE, config)
    extras = [source.path / name for name in EXTRA_FILES if (source.path / name).is_file()]
    write_set(source.data, folder / DATA / TEST, extras)
    for name in (*trained.labelled, trained.local.name, "targets", "rescoring"):
        link(folder / DATA / name, trained.data / name)
    link(folder / DEV, trained.folder / DEV)
    # A link for each file, so that a task which writes one again replaces only the link.
    for name in {
        path.name for final in (folder / "final", trained.final) for path in final.iterdir()
    }:
        link(folder / "final" / name, trained.final / name)
    return folder


def _edited_script(number: int) -> Path | None:
    """The recipe's script for a stage, if it works on whichever experiment it is given."""
    local = None if scripts.plain_script(number) else scripts.local_script(number)
    copied = Path("stages", scripts.shipped_script(number).name)
    return local or (copied if copied.is_file() else None)


def _run_stage(number: int, folder: Path, resources: Resources) -> None:
    script = _edited_script(number) or scripts.shipped_script(number)
    options = [f"--{name}={value}" for name, value in {"exp": folder, **vars(resources)}.items()]
    command = [sys.executable, str(script), *options]
    variables = {
        "PYSPEECH_EXP": str(folder),
        "PYSPEECH_NJ": str(resources.nj),
        "PYSPEECH_CMD": resources.cmd,
    }
    if script.suffix == ".sh":
        command = ["bash", str(script)]
    run_alone(Subrun("", command, folder / "log" / "run.log", environment=variables))
