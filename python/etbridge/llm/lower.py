"""The whole way from a causal model to a program that ExecuTorch's LLM runner takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from executorch.exir import ExecutorchProgramManager

from ..lowering.errors import LoweringError
from ..lowering.lower import lower
from ..lowering.progress import begin, showing_progress
from .quantize import quantize_for_xnnpack, quantize_layers

# The bits of a layer's weights, by the names that users choose from.
WEIGHTS = {"int4": 4, "int8": 8, "f32": None}
# The most tokens of one call. More would read the weights less often, but overflow the caches.
_LONGEST_CALL = 256
_SHORTEST_CONTEXT = 8


def lower_llm(
    model: Any, weights: str = "int4", context: int = 2048, xnnpack: bool = False
) -> ExecutorchProgramManager:
    """Lowers a causal language model of Hugging Face's, such as a `LlamaForCausalLM`.

    The program's `forward` takes up to 256 tokens `[1, n]` and their positions `[n]`, which are in
    a row, and gives the logits `[1, vocabulary]` after the last. Position 0 starts a new text.

    Args:
        weights: "int4", "int8" or "f32".
        context: the most tokens of a text. It is cut to what the model was made for.
        xnnpack: whether that delegate runs the layers' products.

    Raises `LoweringError` for an architecture that it cannot take. `model` is not changed.
    """
    from .decoder import Decoder, is_causal_model

    check_options(weights, context)
    if not is_causal_model(model):
        found = type(model).__name__
        raise TypeError(f"model: expected a causal language model of transformers, got {found}")
    bits = WEIGHTS[weights]
    with showing_progress(after_seconds=0), torch.no_grad():
        with _blaming(type(model).__name__):
            begin("trying the model")
            decoder = Decoder(model, context, casts_late=bits is not None and not xnnpack)
            if bits and xnnpack:
                begin("quantizing")
                quantize_for_xnnpack(decoder.model, bits)
            begin("exporting")
            longest = min(_LONGEST_CALL, decoder.context)
            length = torch.export.Dim("length", min=1, max=longest)
            example = torch.zeros(1, 3, dtype=torch.int64), torch.arange(3)
            program = torch.export.export(
                decoder, example, dynamic_shapes=({1: length}, {0: length})
            )
            if bits:
                begin("quantizing")
                program = quantize_layers(program, bits, decoder.model)
        facts = _facts(decoder.model, longest, decoder.context)
        del model, decoder  # Unless the caller keeps it, this frees the weights that were rounded.
        return lower(program, xnnpack, constant_methods=facts)


def check_options(weights: str, context: int) -> None:
    if weights not in WEIGHTS:
        raise ValueError(f"weights: expected one of {', '.join(WEIGHTS)}, got {weights!r}")
    if not isinstance(context, int) or context < _SHORTEST_CONTEXT:
        raise ValueError(f"context: expected {_SHORTEST_CONTEXT} tokens or more, got {context!r}")


@contextmanager
def _blaming(architecture: str) -> Iterator[None]:
    """A model's own code runs inside, and may raise anything."""
    try:
        yield
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise LoweringError(f"cannot lower {architecture}: {reason}") from error


def _facts(model: Any, longest: int, context: int) -> dict[str, Any]:
    """The constant methods that the runner reads."""
    facts: dict[str, Any] = {
        "get_max_seq_len": longest,
        "get_max_context_len": context,
        "use_kv_cache": True,
        "enable_dynamic_shape": True,
    }
    tokens = model.generation_config
    if tokens.bos_token_id is not None:
        facts["get_bos_id"] = tokens.bos_token_id
    if (ends := tokens.eos_token_id) not in (None, []):
        facts["get_eos_ids"] = [ends] if isinstance(ends, int) else list(ends)
    return facts
