"""The models that bench.py times, each whole. Those with a checkpoint have its weights."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import torch
import transformers
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

Inputs = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Entry:
    """A Hugging Face checkpoint or a function that makes a model, and a call of it."""

    title: str
    source: str | Callable[[], torch.nn.Module]
    inputs: Callable[[], Inputs]
    architecture: str = "AutoModel"
    part: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    # How PT2E takes it to int8, if it does.
    quantizes: Literal["static", "dynamic"] | None = None

    def load(self) -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
        """The model as a function of tensors with one result, and the same inputs each time."""
        torch.manual_seed(0)
        inputs = self.inputs()
        if isinstance(self.source, str):
            architecture = getattr(transformers, self.architecture)
            model = architecture.from_pretrained(self.source, dtype=torch.float32)
        else:
            model = self.source()
        call = _Call(model.get_submodule(self.part), list(inputs), self.options).eval()
        example = tuple(inputs.values())
        return self._quantized(call, example) if self.quantizes else call, example

    def _quantized(self, model: torch.nn.Module, example: tuple[torch.Tensor, ...]) -> Any:
        is_dynamic = self.quantizes == "dynamic"
        config = xnnpack.get_symmetric_quantization_config(True, is_dynamic=is_dynamic)
        quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
        observed = prepare_pt2e(torch.export.export(model, example).module(), quantizer)
        observed(*example)
        return convert_pt2e(observed)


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


def _mobilenet() -> torch.nn.Module:
    config = transformers.MobileNetV2Config(num_labels=1000, tf_padding=False)
    model: torch.nn.Module = transformers.MobileNetV2ForImageClassification(config)
    # Without real statistics, the activations of random weights would fade to zero.
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = 1.0
    model.train()(torch.randn(4, 3, 224, 224))
    return model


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
    "mobilenet": Entry("MobileNetV2, 224x224", _mobilenet, _image),
    "lstm": Entry(
        "LSTM, 2 layers of 256, 25 steps",
        lambda: torch.nn.LSTM(80, 256, 2),
        lambda: {"input": torch.randn(25, 1, 80)},
    ),
}
CATALOG |= {
    "minilm-int8": replace(CATALOG["minilm"], title="MiniLM, dynamic int8", quantizes="dynamic"),
    "mobilenet-int8": replace(CATALOG["mobilenet"], title="MobileNetV2, int8", quantizes="static"),
}
