"""Small lattices whose every path can be listed, and a tiny language model to rescore them."""

import numpy as np

from pyspeech.search.lattice import ARC, Lattice

WORDS = {1: "ONE", 2: "TWO", 3: "I"}


def random_lattice(seed, nodes=7):
    random = np.random.default_rng(seed)
    ends = [(n, n + 1) for n in range(nodes - 1)]
    ends += [sorted(random.choice(nodes, 2, replace=False)) for _ in range(2 * nodes)]
    arcs = np.zeros(len(ends), ARC)
    arcs["source"], arcs["target"] = np.transpose(ends)
    arcs["word"] = random.integers(4, size=len(arcs))
    arcs["graph"], arcs["acoustic"] = random.uniform(0, 1, (2, len(arcs)))
    return Lattice.of(arcs, 3 * np.arange(nodes))


def all_paths(lattice, node=0):
    """Each as the numbers of its arcs."""
    if node == len(lattice.frames) - 1:
        return [[]]
    leaving = np.flatnonzero(lattice.arcs["source"] == node)
    return [[n, *rest] for n in leaving for rest in all_paths(lattice, lattice.arcs["target"][n])]


def write_language_model(folder, kind="gpt2", **options):
    """Random weights, over single bytes."""
    import tokenizers
    import torch
    import transformers

    symbols = ["<end>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    core = tokenizers.Tokenizer(tokenizers.models.BPE({s: n for n, s in enumerate(symbols)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<end>")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, **options}
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(symbols),
        bos_token_id=0,
        eos_token_id=0,
        initializer_range=0.3,
        **sizes,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return tokenizer, model
