"""Exports one step of a Hugging Face language model, with its cache, for generate.cpp."""

import argparse
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
from torchao.quantization import IntxWeightOnlyConfig, PerGroup, quantize_
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import etbridge

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Once upon a time, there was a little"
CONTEXT = 1024


def load(checkpoint: str, quantize: bool) -> Any:
    """The model in f32, or with 4-bit layers and 8-bit tables."""
    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32).eval()
    if quantize:
        tables = (model.get_input_embeddings(), model.get_output_embeddings())
        quantize_(model, IntxWeightOnlyConfig(torch.int8), lambda layer, _: layer in tables)
        quantize_(
            model,
            IntxWeightOnlyConfig(torch.int4, PerGroup(32)),  # type: ignore[attr-defined]
            lambda layer, _: isinstance(layer, torch.nn.Linear) and layer not in tables,
        )
    return model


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
def export(model: Any, tokenizer: Any, path: Path) -> None:
    model.generation_config = GenerationConfig(use_cache=True, cache_implementation="static")
    step = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=CONTEXT)
    example = {"input_ids": torch.tensor([[0]]), "cache_position": torch.tensor([0])}
    exported = torch.export.export(step, (), example, strict=True)
    facts = {"get_eos_id": tokenizer.eos_token_id, **vocabulary(tokenizer)}
    etbridge.lower(exported, xnnpack=True, constant_methods=facts).save(str(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the .pte file to write")
    parser.add_argument("--checkpoint", default=CHECKPOINT, help="a name or a folder")
    parser.add_argument("--quantize", action="store_true", help="4-bit layers and 8-bit tables")
    parser.add_argument("--prompt", default=PROMPT, help="a text whose tokens to print")
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.checkpoint)
    export(load(options.checkpoint, options.quantize), tokenizer, options.program)
    print(*tokenizer(options.prompt).input_ids)


if __name__ == "__main__":
    main()
