"""Non-maximum suppression, with a result whose size has a bound."""

import torch

from .declare import declare_operator
from .sizes import largest

MOST_BOXES = 1 << 17


def _empty_indices(boxes: torch.Tensor, scores: torch.Tensor, _: float) -> torch.Tensor:
    most = min(largest(boxes.shape[0]), MOST_BOXES)
    count = torch.library.get_ctx().new_dynamic_size(max=most) if most else 0
    return boxes.new_empty([count], dtype=torch.int64)


@declare_operator(
    "etbridge::nms.out(Tensor boxes, Tensor scores, float iou_threshold, *, Tensor(a!) out)"
    " -> Tensor(a!)",
    fake=_empty_indices,
)
def nms(boxes: torch.Tensor, scores: torch.Tensor, iou_threshold: float) -> torch.Tensor:
    """To run it in PyTorch takes torchvision, as the model that it came from does."""
    kept: torch.Tensor = torch.ops.torchvision.nms(boxes, scores, iou_threshold)
    return kept
