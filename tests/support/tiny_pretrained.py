"""Tiny models with random weights, made offline and saved as Transformers saves published ones."""

import json
import string
from pathlib import Path

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel
from transformers.models.whisper.tokenization_whisper import LANGUAGES

WIDTH, LAYERS = 16, 2
CTC_SYMBOLS = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]
_LANGUAGES = [f"<|{code}|>" for code in LANGUAGES]
# In Whisper's order, from which its tokenizer works out the ids of languages and timestamps.
_MARKERS = [
    *("<|startoftranscript|>", *_LANGUAGES, "<|translate|>", "<|transcribe|>"),
    *("<|startoflm|>", "<|startofprev|>", "<|nospeech|>", "<|notimestamps|>"),
]


def whisper(folder: Path, seed: int = 0, **changes) -> Path:
    """A multilingual Whisper whose tokens are bytes. `changes` go to its `WhisperConfig`."""
    pieces = [*sorted(ByteLevel.alphabet()), "<|endoftext|>"]
    tokenizer = transformers.WhisperTokenizer({piece: i for i, piece in enumerate(pieces)}, [])
    tokenizer.add_tokens(_MARKERS, special_tokens=True)
    tokenizer.add_special_tokens({"extra_special_tokens": _MARKERS})
    tokenizer.pad_token = tokenizer.eos_token
    tokenizer.set_prefix_tokens()
    ids, end = tokenizer.get_vocab(), tokenizer.eos_token_id
    tokens = {
        **dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), end),
        "decoder_start_token_id": ids["<|startoftranscript|>"],
    }
    sizes = {"vocab_size": len(tokenizer), "d_model": WIDTH, "max_target_positions": 128}
    for part in ("encoder", "decoder"):
        sizes |= {f"{part}_layers": LAYERS, f"{part}_attention_heads": 2, f"{part}_ffn_dim": 32}
    config = transformers.WhisperConfig(
        **{**tokens, **sizes, "begin_suppress_tokens": None, "init_std": 0.2, **changes}
    )
    model = _seeded(transformers.WhisperForConditionalGeneration, config, seed)
    model.generation_config = transformers.GenerationConfig(
        **tokens,
        max_length=config.max_target_positions,
        is_multilingual=True,
        lang_to_id={language: ids[language] for language in _LANGUAGES},
        task_to_id={task: ids[f"<|{task}|>"] for task in ("transcribe", "translate")},
        no_timestamps_token_id=ids["<|notimestamps|>"],
        prev_sot_token_id=ids["<|startofprev|>"],
        begin_suppress_tokens=[ids["Ġ"], end],
        suppress_tokens=[ids[marker] for marker in _MARKERS[:1] + _MARKERS[-6:-1]],
        alignment_heads=[[LAYERS - 1, 0], [LAYERS - 1, 1]],
    )
    extractor = transformers.WhisperFeatureExtractor(feature_size=config.num_mel_bins)
    return _save(folder, model, tokenizer, extractor)


def wav2vec2(folder: Path, seed: int = 0, family: str = "wav2vec2", **changes) -> Path:
    """A CTC model of capital letters. `family` is a model type, such as `hubert` or `wavlm`.

    Like the base models, it has group normalisation. For the form of the large ones, give
    `feat_extract_norm="layer", do_stable_layer_norm=True`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.json").write_text(json.dumps({s: i for i, s in enumerate(CTC_SYMBOLS)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(folder / "vocab.json")
    sizes = {
        "vocab_size": len(CTC_SYMBOLS),
        "hidden_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "conv_dim": (8,) * 7,
        "num_conv_pos_embeddings": 8,
        "num_conv_pos_embedding_groups": 2,
        "initializer_range": 0.2,
    }
    config = transformers.AutoConfig.for_model(family, **{**sizes, **changes})
    model = _seeded(transformers.AutoModelForCTC.from_config, config, seed)
    masks = getattr(config, "feat_extract_norm", "layer") == "layer"
    extractor = transformers.Wav2Vec2FeatureExtractor(return_attention_mask=masks)
    return _save(folder, model, tokenizer, extractor)


def _seeded(build, config, seed):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return build(config)


def _save(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder
