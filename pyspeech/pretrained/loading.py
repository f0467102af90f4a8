"""Opening the parts of a published model that is on this machine, with one message for a fault."""

import os
from pathlib import Path
from typing import Any

import torch

from pyspeech.errors import UserError, first_line, some
from pyspeech.pretrained.sources import OFFLINE, quiet

# wav2vec2 uses it only for masking in training, and many models are published without it.
_UNUSED = "masked_spec_embed"


def load(kind: Any, folder: Path, name: str, **options: Any) -> Any:
    """`kind` is a class of Transformers', and `name` is the model's, for messages."""
    # Transformers would fetch compiled code from the Hub for some layers, whatever `OFFLINE` says.
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    try:
        with quiet(warnings=False):
            return kind.from_pretrained(folder, **OFFLINE, **options)
    except Exception as error:  # Each file's library has errors of its own.
        raise UserError(
            f"cannot load {name} ({first_line(error)}). It needs its weights, and any tokenizer or "
            "feature extractor, as Transformers saves them, and no code of its own"
        ) from error


def load_network(kind: Any, folder: Path, name: str, **options: Any) -> Any:
    """In single precision. Transformers would fill a gap in the weights with random ones."""
    network, report = load(
        kind, folder, name, dtype=torch.float32, output_loading_info=True, **options
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith(_UNUSED)):
        raise UserError(f"{name} has no weights for {some(missing)}; give a whole model")
    return network
