"""Loading a causal language model with Transformers, which is an extra."""

from pathlib import Path
from typing import Any

from pyspeech.errors import UserError
from pyspeech.pretrained import sources


def require_transformers() -> None:
    sources.require_transformers("rescoring by a neural language model")


def fetch(name: str, folder: Path) -> None:
    """Check a model, from the hub or a folder, and copy it to where `NeuralLm` reads it."""
    require_transformers()
    source = sources.locate(name)
    load(source.folder, name)
    source.copy_to(folder)


def load(folder: Path, name: str) -> tuple[Any, Any]:
    """The tokenizer and the model. `name` is the model's, for messages."""
    require_transformers()
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from pyspeech.pretrained import loading

    model = loading.load_network(AutoModelForCausalLM, folder, name)
    tokenizer = loading.load(AutoTokenizer, folder, name)
    if not tokenizer("a.", add_special_tokens=False)["input_ids"]:
        raise UserError(f"{name}: the tokenizer's files are missing; save it beside the model")
    # Transformers also opens a masked model, such as BERT, as if it were causal.
    with torch.inference_mode():
        first, second = model(input_ids=torch.tensor([[1, 2], [1, 3]])).logits[:, 0]
    if not torch.allclose(first, second, atol=1e-5):
        raise UserError(f"{name} looks ahead in the text; give a causal model, such as GPT-2")
    return tokenizer, model
