"""A causal model as ExecuTorch's LLM runner calls it. Only this module needs `transformers`."""

import copy
import math
from typing import Any

import torch
from torch import nn
from torch.nn.utils.parametrize import register_parametrization
from transformers import GenerationMixin, PreTrainedModel
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer, DynamicSlidingWindowLayer
from transformers.pytorch_utils import Conv1D


class Decoder(nn.Module):
    """Gives the logits after the last of some tokens `[1, n]`, whose positions `[n]` are in a row.

    It has a copy of `model` that computes in f32, and shares the weights that are so already. With
    `casts_late` it also shares the layers and the table in 16 bits, and casts each as it is used.
    Its `context` is no more than the model's. Raises ValueError if it cannot run the model rightly.
    """

    def __init__(self, model: Any, context: int, casts_late: bool) -> None:
        super().__init__()
        config = model.config.get_text_config(decoder=True)
        self.context = int(min(context, _longest_text(config)))
        layers = DynamicCache(config=config).layers
        if {*map(type, layers)} - {DynamicLayer, DynamicSlidingWindowLayer}:
            raise ValueError("it has other state than the keys and values of attention")
        self.model = _float_copy(model, casts_late)
        is_capped = getattr(config, "attn_logit_softcapping", None) is not None
        has_sdpa = model._supports_sdpa and not is_capped
        self.model.config._attn_implementation = "sdpa" if has_sdpa else "eager"
        self.caches = nn.ModuleList(_Rows(self.context) for _ in layers)
        self._try_out()

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        # The model makes its own masks, from where the cache says that the tokens begin.
        start = positions[0]
        cache = Cache(layers=[_Layer(rows, positions, start) for rows in self.caches])
        logits: torch.Tensor = self.model(
            input_ids=tokens,
            position_ids=positions[None],
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
        ).logits
        return logits[:, -1]

    def _try_out(self) -> None:
        """Compares two calls with the model's own one. The caches get their sizes on the way."""
        positions = torch.arange(5)
        tokens = (positions[None] * 7 + 3) % self.model.get_input_embeddings().num_embeddings
        wanted = self.model(input_ids=tokens, use_cache=False).logits[:, -1]
        for module in self.model.modules():
            # These look at the length in each call, and within the context never change.
            if getattr(module, "rope_type", None) in ("dynamic", "longrope"):
                module.rope_type = "default"
        self(tokens[:, :3], positions[:3])
        error = (self(tokens[:, 3:], positions[3:]) - wanted).abs().max()
        if not wanted.isfinite().all():
            raise ValueError("its logits are not finite")
        if not error <= 1e-3 * wanted.abs().max():
            raise ValueError("its logits change when it is given a cache of a fixed size")
        for rows in self.caches.buffers():
            rows.zero_()


def is_causal_model(model: object) -> bool:
    if not isinstance(model, PreTrainedModel) or not isinstance(model, GenerationMixin):
        return False
    return not model.config.is_encoder_decoder


class _Rows(nn.Module):
    """The keys and values of one layer, with a row for each position."""

    def __init__(self, context: int) -> None:
        super().__init__()
        self.context = context

    def write(self, name: str, new: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        if not hasattr(self, name):
            self.register_buffer(name, new.new_zeros(*new.shape[:2], self.context, new.shape[3]))
        rows: torch.Tensor = getattr(self, name)
        rows[:, :, positions] = new
        return rows


class _Layer(DynamicLayer):
    """What the model sees of `rows` in one call. A sliding window is left to the mask."""

    is_compileable = True

    def __init__(self, rows: Any, positions: torch.Tensor, start: torch.Tensor) -> None:
        super().__init__()
        self._rows, self._positions, self._start = rows, positions, start

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> Any:
        self.keys = self._rows.write("keys", keys, self._positions)
        self.values = self._rows.write("values", values, self._positions)
        return self.keys, self.values

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self._rows.context, 0

    def get_seq_length(self) -> torch.Tensor:
        return self._start


class _Widen(nn.Module):
    def forward(self, weight: torch.Tensor) -> torch.Tensor:
        return weight.float()


def _float_copy(model: Any, casts_late: bool) -> Any:
    shared: dict[int, Any] = {}
    for name, weight in model.named_parameters():
        if type(weight.data) is not torch.Tensor or weight.element_size() < 2:
            raise ValueError(f"{name!r} is quantized already")
        shared[id(weight)] = nn.Parameter(weight.detach().cpu(), requires_grad=False)
    model = copy.deepcopy(model, shared).cpu().eval()
    layers: list[Any] = [each for each in model.modules() if isinstance(each, nn.Linear | Conv1D)]
    layers.append(model.get_input_embeddings())
    narrow = {each: each.weight for each in layers if casts_late and each.weight.itemsize == 2}
    for layer in narrow:
        layer.weight = None
    model.float()
    for layer, weight in narrow.items():
        layer.weight = weight
        register_parametrization(layer, "weight", _Widen(), unsafe=True)
    return model


def _longest_text(config: Any) -> float:
    """Past its original length, LongRoPE has other frequencies, which would outdate the cache."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return int(rope["original_max_position_embeddings"])
    return getattr(config, "max_position_embeddings", None) or math.inf
