"""A detector's metrics, and the reference times that they need."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError, some
from pyspeech.experiment.report_items import AlignedErrors, worst
from pyspeech.experiment.system import Result
from pyspeech.kaldi.ctm import TimedWord, read_ctm
from pyspeech.scoring.details import align
from pyspeech.scoring.f_measure import Average, Score, by_count, by_time
from pyspeech.scoring.significance import Tallies
from pyspeech.storage import stamps
from pyspeech.tasks.events.settings import EventsConfig

log = logging.getLogger(__name__)

Words = Mapping[str, Sequence[str]]
Times = Mapping[str, Sequence[TimedWord]]


def reference_times(ctm: Path, text: Words, classes: Sequence[str]) -> Times:
    """The times of a set's utterances, from a file that may cover others too.

    An utterance with no line has no events, unless its transcript says otherwise. Then its
    alignment failed, and it is left out.
    """
    times = read_ctm(ctm)
    eventful = [key for key, words in text.items() if any(word in classes for word in words)]
    if eventful and not any(e.word in classes for key in eventful for e in times.get(key, ())):
        raise UserError(
            f"{ctm} times no event of utterances such as {some(eventful, 3)}; its keys must be "
            "utterance ids, and its words spelled as in `text`"
        )
    untimed = set(eventful) - times.keys()
    return {key: times.get(key, []) for key in text if key not in untimed}


def report_by_count(config: EventsConfig, text: Words, detected: Words) -> Result:
    if missing := [key for key in text if key not in detected]:
        log.warning("no output for %s, whose events count as missed", some(missing))
    score = by_count(config.events.classes, ((text[key], detected.get(key, ())) for key in text))
    pairs = {key: (text[key], detected.get(key, ())) for key in text}
    counts = {key: by_count(config.events.classes, [pair]).pooled for key, pair in pairs.items()}
    # F is twice the hits, over the events on both sides.
    parts = {key: (200 * each.hits, each.hits + sum(each)) for key, each in counts.items()}
    pooled = "f_measure" if config.events.average == "pooled" else "pooled_f_measure"
    errors = {key: each.false_alarms + each.misses for key, each in counts.items()}
    aligned = {
        key: align(*([w for w in side if w in config.events.classes] for side in pairs[key]))
        for key in worst(errors)
    }
    return Result(
        _metrics(score, config.events.average),
        score.table("By count"),
        Tallies(pooled, "utterances", parts, stamps.digest([sorted(config.events.classes), text])),
        [AlignedErrors(aligned)],
    )


def report_by_time(config: EventsConfig, text: Words, ctm: Path, detected: Times) -> Result:
    classes, collar = config.events.classes, config.score.collar
    times = reference_times(ctm, text, classes)
    if untimed := [key for key in text if key not in times]:
        log.warning("not scored by time, as %s lacks them: %s", ctm, some(untimed))
    score = by_time(classes, ((times[key], detected.get(key, ())) for key in times), collar)
    metrics = {**_metrics(score, config.events.average), "collar": collar}
    return Result(metrics, score.table(f"By time, ±{collar:g} s"))


def _metrics(score: Score, average: Average) -> dict[str, Any]:
    return {
        "f_measure": score.rates(average).f_measure,
        **score.rates(average)._asdict(),
        "pooled_f_measure": score.rates("pooled").f_measure,
        "mean_f_measure": score.rates("mean").f_measure,
        **score.pooled._asdict(),
        "classes": {
            name: {**counts.rates._asdict(), **counts._asdict()}
            for name, counts in score.classes.items()
        },
    }
