"""Writing an experiment's `final/`, and telling whether it holds the history's best model."""

from typing import TYPE_CHECKING, Any

from pyspeech.experiment.config import Config
from pyspeech.experiment.final import MODEL, MODEL_FILE
from pyspeech.experiment.layout import INFERENCE_STAMP, RESULTS_FILE, Experiment
from pyspeech.experiment.system import System
from pyspeech.features.hidden_states import FINAL_FOLDER, HiddenStates
from pyspeech.features.settings import FeatureSettings
from pyspeech.nn.encoders.settings import PretrainedSettings
from pyspeech.schedule.history import History
from pyspeech.storage import atomic, backups, manifest
from pyspeech.storage.stamps import Stamp

if TYPE_CHECKING:
    from torch import nn

ENSEMBLE_FILES = r"\d+/model\.(json|pt)"
_USUAL_FILES = (
    r"(model|search|second_pass|states|vocabulary|typical_speaker|verifier|decode)\.json",
    r"model\.pt|(lexicon|letters|tokens)\.txt",
    r"graph/(HCLG\.fst|(words|added_lexicon)\.txt|final\.mdl)",
    r"rescoring/(ngram|neural/.*)",
    f"{FINAL_FOLDER}/.*",
    f"ensemble/{ENSEMBLE_FILES}",
    r"whisper\.json|transformers/[^/]+\.(json|safetensors)",
)


def origin(config: Config, history: History) -> dict[str, object]:
    """The best iteration, and all that are averaged if there are several."""
    best = history.best_iterations(config.train.average_best, config.schedule)
    return {"iteration": best[0], "averaged": sorted(best) if len(best) > 1 else None}


def is_written(experiment: Experiment[Any], history: History) -> bool:
    config, path = experiment.config, experiment.final / MODEL_FILE
    if not (history.is_finished(config.schedule.max_iterations) and path.exists()):
        return False
    written = MODEL.read(path)
    return all(written.get(key) == value for key, value in origin(config, history).items())


def write(
    system: System[Any],
    model: "nn.Module",
    features: FeatureSettings,
    history: History,
    feature_model: HiddenStates | None = None,
) -> None:
    experiment, final = system.experiment, system.experiment.final
    config = experiment.config.model_copy(update={"features": features})
    if isinstance(encoder := getattr(config, "model", None), PretrainedSettings):
        config = config.model_copy(update={"model": encoder.with_architecture()})
    # What stage 4 chose on dev goes with the old folder, even if the weights are the same.
    if (inference := experiment.folder / INFERENCE_STAMP).exists():
        Stamp({}).write(inference)
    (experiment.folder / RESULTS_FILE).unlink(missing_ok=True)
    with backups.keeping(final, _USUAL_FILES), atomic.building(final) as folder:
        system.export(model, folder)
        if feature_model:
            feature_model.save(folder / FINAL_FOLDER)
        record = {**origin(config, history), "config": config.model_dump(mode="json")}
        MODEL.write(folder / MODEL_FILE, record)
        manifest.record(folder)


def summary(experiment: Experiment[Any], history: History) -> str:
    """Why training ended, and which model is the final one."""
    config = experiment.config
    if history.steps == config.train.max_steps:
        end = "Reached train.max_steps"
    elif history.state.converged:
        end = "Newbob stopped" if config.schedule.name == "newbob" else "Stopped early"
    else:
        end = "Reached schedule.max_iterations, which may be raised,"
    best, averaged = history.best, origin(config, history)["averaged"]
    mean = f"the mean of iterations {averaged}; the best is " if averaged else ""
    return (
        f"{end} after iteration {len(history.records) - 1}. {experiment.final} holds "
        f"{mean}iteration {best.iteration}, with CV {config.schedule.metric} {best.cv:#.4g}"
    )
