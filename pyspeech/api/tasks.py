"""The settings and the stages of a task or network of your own. None of this loads torch."""

from pyspeech.data.inputs import FeatureSet
from pyspeech.data.settings import InputSettings
from pyspeech.experiment.config import Config
from pyspeech.experiment.layout import DATA, Experiment
from pyspeech.experiment.report_items import AlignedErrors, DetCurve, Image, Table
from pyspeech.experiment.system import Job, Queue, Result, System
from pyspeech.nn.decoders.settings import AnyDecoder, DecoderSettings
from pyspeech.nn.encoders.settings import AnyEncoder, EncoderSettings, ReceptiveField
from pyspeech.nn.synthesis.settings import SynthesizerSettings
from pyspeech.scoring.significance import Tallies
from pyspeech.settings import InputPath, Settings
from pyspeech.tasks.base.text import TextSystem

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
    "ReceptiveField",
    "Result",
    "Settings",
    "SynthesizerSettings",
    "System",
    "Table",
    "Tallies",
    "TextSystem",
]
