"""Exports a style-transfer network with reflection padding, under XNNPACK.

It has the architecture of Johnson, Alahi and Fei-Fei (2016), with instance normalization. The
weights are random: it takes as long as a trained one, and paints nothing worth seeing.
"""

import torch
from bundle import Bundle, folder_argument
from torch import nn

SIDE = 224


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, padding_mode="reflect")


def normalized(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        convolution(inputs, outputs, kernel, stride),
        nn.InstanceNorm2d(outputs, affine=True),
    )


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(normalized(width, width, 3), nn.ReLU(), normalized(width, width, 3))

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input.add(super().forward(input))


def network() -> nn.Module:
    layers: list[nn.Module] = []
    for shape in [(3, 32, 9, 1), (32, 64, 3, 2), (64, 128, 3, 2)]:
        layers += [normalized(*shape), nn.ReLU()]
    layers += [Residual(128) for _ in range(5)]
    for width in (128, 64):
        layers += [
            nn.Upsample(scale_factor=2),
            normalized(width, width // 2, 3),
            nn.ReLU(),
        ]
    return nn.Sequential(*layers, convolution(32, 3, 9))


def main() -> None:
    torch.manual_seed(0)
    bundle = Bundle(folder_argument(__doc__), [(torch.rand(1, 3, SIDE, SIDE),)])
    model = network().eval()
    bundle.add_stock("stock", model, xnnpack=True)
    bundle.add_etbridge("etbridge", model, xnnpack=True)


if __name__ == "__main__":
    main()
