"""Exports SmolLM2-135M-Instruct with 8-bit activations and 4-bit weights, with no delegate."""

import torch
from bundle import Bundle, Inputs, folder_argument
from torchao.quantization import (
    Int8DynamicActivationIntxWeightConfig,
    PerGroup,
    quantize_,
)
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 16
PROMPTS = [
    "The capital of France is",
    "One, two, three, four,",
    "Water is made of hydrogen and",
    "def add(a, b):\n    return a +",
    "Once upon a time, there was a little",
]


class NextToken(torch.nn.Module):
    """The logits of the token after position `last`, on which later tokens have no effect."""

    def __init__(self) -> None:
        super().__init__()
        self.llama = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)

    def forward(self, tokens: torch.Tensor, last: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.llama(tokens, use_cache=False, logits_to_keep=last).logits
        return logits


def padded(tokens: list[int]) -> Inputs:
    return torch.tensor([tokens + [0] * (TOKENS - len(tokens))]), torch.tensor([len(tokens) - 1])


def main() -> None:
    folder = folder_argument(__doc__)
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    bundle = Bundle(folder, [padded(tokenizer(prompt).input_ids) for prompt in PROMPTS])
    model = NextToken().eval()
    bundle.add_stock("f32-stock", model, xnnpack=False)
    int4 = torch.int4  # type: ignore[attr-defined]
    quantize_(model, Int8DynamicActivationIntxWeightConfig(int4, weight_granularity=PerGroup(32)))
    bundle.add_stock("4bit-stock", model, xnnpack=False)
    bundle.add_etbridge("4bit-etbridge", model, xnnpack=False)


if __name__ == "__main__":
    main()
