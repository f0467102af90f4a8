"""The learning-rate curves that do not depend on cross-validation."""

import math

from pyspeech.schedule.settings import (
    CosineSettings,
    MultistepSettings,
    NoamSettings,
    ScheduleSettings,
    StepSettings,
)


def rate_factor(settings: ScheduleSettings, iteration: int, step: int) -> float:
    """The learning-rate multiplier. Steps count from 1 through the whole run."""
    match settings:
        case StepSettings(factor=factor, steps=steps):
            return factor ** ((step - 1) // steps)
        case MultistepSettings(factor=factor, milestones=milestones):
            return factor ** sum(iteration > milestone for milestone in milestones)
        case CosineSettings(warmup_steps=warmup) if step <= warmup:
            return step / warmup
        case CosineSettings(warmup_steps=warmup, steps=steps, final_factor=final):
            angle = math.pi * min((step - warmup) / (steps - warmup), 1.0)
            return final + (1 - final) * (1 + math.cos(angle)) / 2
        case NoamSettings(width=width, warmup_steps=warmup):
            return min(step / warmup, math.sqrt(warmup / step)) / math.sqrt(width * warmup)
    return 1.0
