"""Kaldi's data directories, tables and archives, and the other files that a corpus has."""

from pyspeech.graphs.lexicon import Lexicon
from pyspeech.importing.corpus import Imported, import_corpus
from pyspeech.importing.settings import ImportSettings
from pyspeech.kaldi.archive import ArchiveWriter, read_archive, read_int_vector, read_matrix
from pyspeech.kaldi.ctm import TimedWord, read_ctm, write_ctm
from pyspeech.kaldi.datadir import DataDir, combine, hold_out_speakers
from pyspeech.kaldi.htk import read_transcripts as read_mlf_transcripts
from pyspeech.kaldi.layout import Segment
from pyspeech.kaldi.tables import read_table, read_transcripts, write_table
from pyspeech.storage.textfile import read_lines, read_text
from pyspeech.storage.textfile import words as split_words
from pyspeech.tokens.normalisation import normalise

__all__ = [
    "ArchiveWriter",
    "DataDir",
    "ImportSettings",
    "Imported",
    "Lexicon",
    "Segment",
    "TimedWord",
    "combine",
    "hold_out_speakers",
    "import_corpus",
    "normalise",
    "read_archive",
    "read_ctm",
    "read_int_vector",
    "read_lines",
    "read_matrix",
    "read_mlf_transcripts",
    "read_table",
    "read_text",
    "read_transcripts",
    "split_words",
    "write_ctm",
    "write_table",
]
