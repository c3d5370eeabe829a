"""llama.cpp's side of bench_chat.py: writes a Llama in Q4_0, and stands in for generate.cpp.

llama.py MODEL.gguf COUNT TOKEN...
"""

import ctypes
import sys
import time
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from rival import private_megabytes

CONTEXT = 1024


def write(model: Any, path: Path) -> None:
    """As `llama-quantize` does it: the layers have 4 bits, and a tied table has 8."""
    config, file = model.config, gguf.GGUFWriter(path, "llama")
    file.add_tokenizer_model("none")
    file.add_vocab_size(config.vocab_size)
    file.add_context_length(CONTEXT)
    file.add_block_count(config.num_hidden_layers)
    file.add_embedding_length(config.hidden_size)
    file.add_feed_forward_length(config.intermediate_size)
    file.add_head_count(config.num_attention_heads)
    file.add_head_count_kv(config.num_key_value_heads)
    file.add_layer_norm_rms_eps(config.rms_norm_eps)
    file.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    kinds = gguf.GGMLQuantizationType
    for name, parameter in model.named_parameters():
        values = parameter.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Its rotary embedding pairs each element with the next, and not with the other half.
            halves = values.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            values = halves.swapaxes(1, 2).reshape(values.shape)
        is_table = parameter is model.get_input_embeddings().weight
        kind = kinds.Q8_0 if is_table else kinds.Q4_0 if values.ndim == 2 else kinds.F32
        stored = f"{names.get_name(name.removesuffix('.weight'))}.weight"
        file.add_tensor(stored, gguf.quantize(values, kind), raw_dtype=kind)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def generate(path: str, count: int, prompt: list[int]) -> None:
    before, options = private_megabytes(), llama_cpp.llama_context_default_params()
    options.n_ctx, options.n_threads, options.n_threads_batch = CONTEXT, 1, 1
    llama_cpp.llama_backend_init()
    defaults = llama_cpp.llama_model_default_params()
    model: Any = llama_cpp.llama_model_load_from_file(path.encode(), defaults)
    context: Any = llama_cpp.llama_init_from_model(model, options)
    vocabulary: Any = llama_cpp.llama_model_get_vocab(model)
    sizes = [llama_cpp.llama_vocab_n_tokens(vocabulary)]

    def follow(given: list[int]) -> int:
        tokens = (ctypes.c_int32 * len(given))(*given)
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(tokens, len(given))):
            sys.exit("a call failed")
        logits = llama_cpp.llama_get_logits_ith(context, -1)
        return int(np.ctypeslib.as_array(logits, sizes).argmax())

    begun, tokens = time.perf_counter(), [follow(prompt)]
    read = time.perf_counter()
    while len(tokens) <= count:
        tokens.append(follow(tokens[-1:]))
    speeds = len(prompt) / (read - begun), count / (time.perf_counter() - read)
    print(*speeds, private_megabytes() - before, *tokens[:count])


if __name__ == "__main__":
    generate(sys.argv[1], int(sys.argv[2]), list(map(int, sys.argv[3:])))
