"""The public models that bench.py times, each whole and with its published weights."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers

Inputs = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Entry:
    """A Hugging Face checkpoint, and a call of it."""

    title: str
    checkpoint: str
    inputs: Callable[[], Inputs]
    architecture: str = "AutoModel"
    part: str = ""
    options: dict[str, Any] = field(default_factory=dict)

    def load(self) -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
        """The model as a function of tensors with one result, and the same inputs each time."""
        architecture = getattr(transformers, self.architecture)
        model = architecture.from_pretrained(self.checkpoint, dtype=torch.float32)
        torch.manual_seed(0)
        inputs = self.inputs()
        call = _Call(model.get_submodule(self.part), list(inputs), self.options)
        return call.eval(), tuple(inputs.values())


class _Call(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, names: list[str], options: dict[str, Any]) -> None:
        super().__init__()
        self.model, self.names, self.options = model, names, options

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.options)[0]


def _prompt() -> Inputs:
    return {"input_ids": torch.randint(1000, 30000, (1, 128))}


def _padded_text() -> Inputs:
    return _prompt() | {"attention_mask": (torch.arange(128) < 120).long()[None]}


def _image() -> Inputs:
    return {"pixel_values": torch.randn(1, 3, 224, 224)}


CATALOG = {
    "minilm": Entry(
        "all-MiniLM-L6-v2, 128 tokens", "sentence-transformers/all-MiniLM-L6-v2", _padded_text
    ),
    "t5": Entry(
        "T5-small's encoder, 128 tokens", "google-t5/t5-small", _padded_text, "T5EncoderModel"
    ),
    "gpt2": Entry(
        "DistilGPT2, a prompt of 128 tokens",
        "distilbert/distilgpt2",
        _prompt,
        "AutoModelForCausalLM",
        options={"use_cache": False, "logits_to_keep": 1},
    ),
    "whisper": Entry(
        "Whisper-tiny's encoder, 30 s",
        "openai/whisper-tiny",
        lambda: {"input_features": torch.randn(1, 80, 3000)},
        part="encoder",
    ),
    "wav2vec2": Entry(
        "wav2vec2-base, 3 s",
        "facebook/wav2vec2-base-960h",
        lambda: {"input_values": torch.randn(1, 48000)},
        "AutoModelForCTC",
    ),
    "dinov2": Entry("DINOv2-small, 224x224", "facebook/dinov2-small", _image),
    "resnet": Entry(
        "ResNet-50, 224x224", "microsoft/resnet-50", _image, "AutoModelForImageClassification"
    ),
}
