"""export_classifier.py MODEL.pte [NAME]: exports a classifier of timm's, by default MobileNetV2."""

import sys
from collections.abc import Sequence

import torch

import etbridge


def save(model: torch.nn.Module, side: int, labels: Sequence[str], path: str) -> etbridge.Report:
    """The file also holds what main.cpp must know: the size of an image, and the classes' names."""
    exported = torch.export.export(model.eval(), (torch.randn(1, 3, side, side),))
    program = etbridge.lower(exported, constant_methods={"side": side, "labels": "\n".join(labels)})
    program.save(path)
    return etbridge.report(program)


def main(path: str, name: str = "mobilenetv2_100.ra_in1k") -> None:
    import timm

    model, classes = timm.create_model(name, pretrained=True), timm.data.ImageNetInfo()
    labels = [classes.index_to_description(index) for index in range(classes.num_classes())]
    print(save(model, model.pretrained_cfg["input_size"][-1], labels, path))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
