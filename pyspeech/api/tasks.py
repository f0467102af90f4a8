"""The settings and the stages of a task or network of your own. None of this loads torch."""

from pyspeech.data.inputs import FeatureSet
from pyspeech.data.settings import InputSettings
from pyspeech.nn.settings import AnyDecoder, AnyEncoder, DecoderSettings, EncoderSettings
from pyspeech.nn.synthesis_settings import SynthesizerSettings
from pyspeech.scoring.chance import Tallies
from pyspeech.settings import InputPath, Settings
from pyspeech.tasks.exhibits import AlignedErrors, DetCurve, Image, Table
from pyspeech.tasks.experiment import DATA, Experiment
from pyspeech.tasks.settings import Config
from pyspeech.tasks.system import Job, Queue, Result, System
from pyspeech.tasks.text import TextSystem

__all__ = [
    "DATA",
    "AlignedErrors",
    "AnyDecoder",
    "AnyEncoder",
    "Config",
    "DecoderSettings",
    "DetCurve",
    "EncoderSettings",
    "Experiment",
    "FeatureSet",
    "Image",
    "InputPath",
    "InputSettings",
    "Job",
    "Queue",
    "Result",
    "Settings",
    "SynthesizerSettings",
    "System",
    "Table",
    "Tallies",
    "TextSystem",
]
