"""Loading a causal language model with Transformers, which is an extra."""

from pathlib import Path
from typing import Any

from pyspeech.errors import UserError
from pyspeech.pretrained import sources


def require_transformers() -> None:
    sources.require_transformers("rescoring by a neural language model")


def fetch(name: str, folder: Path) -> None:
    """Save a model, from the hub or from a folder, where `NeuralLm` reads it with no network."""
    for part in load(name, local_files_only=False, dtype="auto"):
        with sources.quiet():
            part.save_pretrained(folder)


def load(name: str, *, local_files_only: bool, dtype: str) -> tuple[Any, Any]:
    """The tokenizer and the model. No code of the repository's runs, and no pickle is opened."""
    require_transformers()
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": local_files_only}
    try:
        with sources.quiet():
            model = AutoModelForCausalLM.from_pretrained(
                name, use_safetensors=True, dtype=dtype, **options
            )
            tokenizer = AutoTokenizer.from_pretrained(name, **options)
    except Exception as error:  # The hub, safetensors and tokenizers share no narrower class.
        reason = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{name}: cannot load a causal language model ({reason}); give the name on Hugging "
            "Face, or the folder, of one with safetensors weights and no code of its own"
        ) from error
    if not tokenizer("a.", add_special_tokens=False)["input_ids"]:
        raise UserError(f"{name}: the tokenizer's files are missing; save it beside the model")
    # Transformers also opens a masked model, such as BERT, as if it were causal.
    with torch.inference_mode():
        first, second = model(input_ids=torch.tensor([[1, 2], [1, 3]])).logits[:, 0]
    if not torch.allclose(first, second, atol=1e-5):
        raise UserError(f"{name} looks ahead in the text; give a causal model, such as GPT-2")
    return tokenizer, model
