"""Exports all-MiniLM-L6-v2, a sentence encoder, with float8 weights, under XNNPACK."""

import torch
import torch.nn.functional as F
from bundle import Bundle, folder_argument
from torchao.quantization import Float8WeightOnlyConfig, quantize_
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = 32
SENTENCES = [
    "A heron stood in the shallows, waiting for a fish.",
    "How do I reset the password of my router?",
    "Interest rates rose for the third quarter in a row, and house prices fell.",
    "Hello.",
]


class Encoder(torch.nn.Module):
    """BERT, then the mean over real tokens, scaled to length 1."""

    def __init__(self) -> None:
        super().__init__()
        self.bert = AutoModel.from_pretrained(NAME, add_pooling_layer=False)

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.bert(input_ids=tokens, attention_mask=mask).last_hidden_state
        return F.normalize((states * mask.unsqueeze(-1)).sum(1), dim=-1)


def main() -> None:
    folder = folder_argument(__doc__)
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    encoded = [
        tokenizer(sentence, padding="max_length", max_length=TOKENS, return_tensors="pt")
        for sentence in SENTENCES
    ]
    bundle = Bundle(folder, [(each.input_ids, each.attention_mask) for each in encoded])
    model = Encoder().eval()
    bundle.add_stock("f32-stock", model, xnnpack=True)
    quantize_(model, Float8WeightOnlyConfig())
    bundle.add_stock("float8-stock", model, xnnpack=True)
    bundle.add_etbridge("float8-etbridge", model, xnnpack=True)


if __name__ == "__main__":
    main()
