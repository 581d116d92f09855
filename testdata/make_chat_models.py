"""Writes language models in the layout of litert-torch's exporter, which it needs.

python testdata/make_chat_models.py                   # recipes/chat*.litertlm and their texts
python testdata/make_chat_models.py --billion FOLDER  # a billion random parameters, 4 GB
"""

import argparse
import os
import random
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

os.environ["USE_HUB_KERNELS"] = "0"
sys.modules["kernels"] = None  # Its release does not match that of transformers.
for unused in ("bonsai_flux2.bonsai_flux2", "flux2_klein.flux2_klein"):  # They import TensorFlow.
    sys.modules[f"litert_torch.generative.export_hf.model_ext.{unused}"] = MagicMock()

FOLDER = Path(__file__).parent / "recipes"
START, END = "<s>", "</s>"

TINY = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 3}
TINY |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 384}
BILLION = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
BILLION |= {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 32000}

EXPORTS = {
    "chat": {"prefill_lengths": [32], "cache_length": 128},
    "chat_parts": {
        "prefill_lengths": [16, 32],
        "cache_length": 128,
        "externalize_embedder": True,
        "single_token_embedder": True,
        "enable_gpu_dynamic_prefill": True,
        "enable_gpu_dynamic_cache": True,
        "apply_gpu_composites": True,
        "use_bool_mask": True,
    },
}

NAMES = "Ada", "Bo", "Cem", "Dara", "Eli", "Fay", "Gus", "Hana"
COLOURS = "red", "green", "blue", "grey", "white"
THINGS = "boat", "lamp", "key", "drum", "coat", "kite", "spoon", "book"
PLACES = "harbour", "garden", "market", "cellar", "school", "station"


def story(rng):
    """Its last sentences can be foretold only by looking back at the first."""
    (finder, owner), place = rng.sample(NAMES, 2), rng.choice(PLACES)
    colour, thing = rng.choice(COLOURS), rng.choice(THINGS)
    sentences = [
        f"The {thing} was {colour}, and it belonged to {owner}.",
        f"{owner} had left it at the {place}.",
        f"{finder} gave the {colour} {thing} to {owner}.",
        f"Then {finder} went back to the {place}.",
    ]
    opening = f"{finder} found {owner}'s {colour} {thing} at the {place}."
    return " ".join([opening, *rng.sample(sentences, 2)])


def text(count, seed):
    rng = random.Random(seed)
    return "".join(story(rng) + "\n" for _ in range(count))


def new_tokenizer(corpus):
    import tokenizers
    from transformers import PreTrainedTokenizerFast

    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([corpus], TINY["vocab_size"], special_tokens=[START, END])
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(tokenizer.to_str()),
        bos_token=START,
        eos_token=END,
        chat_template="{% for message in messages %}{{ message['content'] }}{% endfor %}",
    )


def new_model(sizes):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(**sizes, tie_word_embeddings=True, bos_token_id=0, eos_token_id=1)
    return LlamaForCausalLM(config)


def train(model, tokens, steps=900, length=127):
    import torch

    tokens, optimizer = torch.tensor(tokens), torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=steps)
    for _ in range(steps):
        windows = tokens[torch.randint(len(tokens) - length, (8, 1)) + torch.arange(length)]
        batch = torch.nn.functional.pad(windows, (1, 0), value=model.config.bos_token_id)
        optimizer.zero_grad()
        model(batch, labels=batch).loss.backward()
        optimizer.step()
        schedule.step()


def export(model, tokenizer, out, **options):
    from litert_torch.generative.export_hf import export

    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        export.export(model=folder, output_dir=f"{folder}/out", quantization_recipe="", **options)
        shutil.move(f"{folder}/out/model.litertlm", out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--billion", type=Path, metavar="FOLDER")
    folder = parser.parse_args().billion
    corpus = text(8000, seed=0)
    tokenizer = new_tokenizer(corpus)
    if folder:
        options = {"prefill_lengths": [64], "cache_length": 256}
        options["experimental_lightweight_conversion"] = True
        return export(new_model(BILLION), tokenizer, folder / "billion.litertlm", **options)
    model = new_model(TINY)
    train(model, tokenizer.encode(corpus))
    for name, options in EXPORTS.items():
        export(model, tokenizer, FOLDER / f"{name}.litertlm", **options)
    (FOLDER / "text.txt").write_text(text(400, seed=1), "utf-8", newline="\n")
    (FOLDER / "other_text.txt").write_text(text(60, seed=2), "utf-8", newline="\n")


if __name__ == "__main__":
    main()
