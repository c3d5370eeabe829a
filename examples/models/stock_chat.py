"""ExecuTorch's own recipe for a Llama-like model, for bench_chat.py to compare with: `export_llm`
with its attention and cache operators, 8-bit activations, 4-bit layers and an 8-bit table.

    stock_chat.py export MODEL.pte CHECKPOINT CONTEXT
    stock_chat.py generate MODEL.pte COUNT TOKEN...

The wheel has those operators for Python alone, so this also stands in for generate.cpp.
"""

import json
import re
import sys
import tempfile
import time
from pathlib import Path

import executorch.extension.llm.custom_ops.custom_ops
import executorch.kernels.quantized  # noqa: F401
import torch
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime

# Parts of Hugging Face's names for weights, and ExecuTorch's.
NAMES = {
    r"^model\.": "",
    "embed_tokens": "tok_embeddings",
    "lm_head": "output",
    r"self_attn\.(\w)_proj": r"attention.w\1",
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.down_proj": "feed_forward.w2",
    "mlp.up_proj": "feed_forward.w3",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
}


def export(program: Path, checkpoint: str, context: int) -> None:
    from executorch.examples.models.llama.export_llama_lib import build_args_parser, export_llama
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    weights, config = model.state_dict(), model.config
    for theirs, ours in NAMES.items():
        weights = {re.sub(theirs, ours, name): each for name, each in weights.items()}
    sizes = {
        "dim": config.hidden_size,
        "hidden_dim": config.intermediate_size,
        "n_layers": config.num_hidden_layers,
        "n_heads": config.num_attention_heads,
        "n_kv_heads": config.num_key_value_heads,
        "vocab_size": config.vocab_size,
        "norm_eps": config.rms_norm_eps,
        "rope_theta": config.rope_parameters["rope_theta"],
        "use_hf_rope": True,
    }
    with tempfile.TemporaryDirectory() as folder:
        torch.save(weights, f"{folder}/weights.pth")
        Path(folder, "sizes.json").write_text(json.dumps(sizes))
        flags = [
            *("--checkpoint", f"{folder}/weights.pth", "--params", f"{folder}/sizes.json"),
            *("--output_name", str(program), "--model", "smollm2"),
            *("--max_seq_length", str(context), "--max_context_length", str(context)),
            *("--use_kv_cache", "--use_sdpa_with_kv_cache", "--disable_dynamic_shape"),
            *("--xnnpack", "--xnnpack-extended-ops", "--embedding-quantize", "8,0"),
            *("--quantization_mode", "8da4w", "--group_size", "32"),
        ]
        export_llama(build_args_parser().parse_args(flags))


def megabytes(field: str) -> float:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(f"{field}:") + 1]) * 1024 / 1e6


def generate(program: Path, count: int, tokens: list[int]) -> None:
    """The memory is what the program adds to that of Python and PyTorch."""
    portable_lib._unsafe_reset_threadpool(1)
    torch.set_num_threads(1)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, given = megabytes("VmRSS"), len(tokens)
    step = Runtime.get().load_program(program).load_method("forward")
    begun = time.perf_counter()
    for at in range(given + count - 1):
        (logits,) = step.execute([torch.tensor([[tokens[at]]]), torch.tensor([at])])
        if at + 1 == len(tokens):
            tokens.append(int(logits.numpy().argmax()))
    speed = (len(tokens) - 1) / (time.perf_counter() - begun)
    print(*tokens[given:], file=sys.stderr)
    print(f"{speed} tokens a second\n{megabytes('VmHWM') - before} MB at most", file=sys.stderr)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["export", program, checkpoint, context]:
            export(Path(program).resolve(), checkpoint, int(context))
        case ["generate", program, count, *tokens] if tokens:
            generate(Path(program), int(count), list(map(int, tokens)))
        case _:
            sys.exit(__doc__)
