"""Exports one step of a Hugging Face language model, with its cache, for generate.cpp."""

import argparse
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import etbridge

CONTEXT = 1024


def vocabulary(tokenizer: Any) -> dict[str, torch.Tensor]:
    """The bytes of all tokens in a row, and where each starts. For byte-level BPE."""
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    names = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    pieces = [bytes(byte_of[letter] for letter in name) for name in names]
    return {
        "get_token_bytes": torch.frombuffer(bytearray().join(pieces), dtype=torch.uint8),
        "get_token_starts": torch.tensor([0, *accumulate(map(len, pieces))]),
    }


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the .pte file to write")
    parser.add_argument("--checkpoint", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompt", default="Once upon a time, there was a little")
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.checkpoint)
    model = AutoModelForCausalLM.from_pretrained(options.checkpoint, dtype=torch.float32).eval()

    prompt = tokenizer(options.prompt).input_ids
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=32, do_sample=False)[0]
    print("the prompt's tokens:", *prompt)
    print("PyTorch goes on with:", *tokens[len(prompt) :].tolist())

    model.generation_config = GenerationConfig(use_cache=True, cache_implementation="static")
    step = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=CONTEXT)
    example = {"input_ids": torch.tensor([[0]]), "cache_position": torch.tensor([0])}
    exported = torch.export.export(step, (), example, strict=True)
    facts = {"get_eos_id": tokenizer.eos_token_id, **vocabulary(tokenizer)}
    etbridge.lower(exported, xnnpack=True, constant_methods=facts).save(str(options.program))


if __name__ == "__main__":
    main()
