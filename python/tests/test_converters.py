import torch
import torch.nn.functional as F
from static import UINT8, case, check_cases, dq, q

import etbridge

IMAGE = 2, 4, 6, 5


def moved(function, calls, dtype=torch.int8):
    """Whatever `function` leaves of the two converters then has no call between them."""
    return *case(lambda x: q(function(dq(x)), dtype=dtype), *IMAGE, dtype=dtype), calls


def test_moves_and_clamps_leave_the_converters_side_by_side():
    both = "dequantize quantize"
    cases = {
        "views": moved(
            lambda x: x.mT[1, :, 1:].unsqueeze(0), f"transpose select slice unsqueeze {both}"
        ),
        "flat": moved(lambda x: x.flatten(1), f"reshape {both}", UINT8),
        "maximum": moved(lambda x: F.max_pool2d(x, 3, 2, 1), f"max_pool2d {both}"),
        "maximum of rows": moved(lambda x: F.max_pool1d(x[0], 2), f"select max_pool1d {both}"),
        "zeros": moved(lambda x: F.pad(x, (1, 2, 0, 1)), f"constant_pad_nd {both}"),
        "filled": moved(lambda x: F.pad(x, (1, 2), value=0.7), f"{both} constant_pad_nd"),
        "reflected": moved(lambda x: F.pad(x, (1, 2, 0, 1), "reflect"), f"pad {both}"),
        "circular": moved(lambda x: F.pad(x, (1, 2, 0, 1), "circular"), f"pad {both}"),
        "larger": moved(lambda x: F.interpolate(x, scale_factor=2), f"upsample_nearest2d {both}"),
        "shuffled": moved(lambda x: F.pixel_shuffle(x, 2), f"pixel_shuffle {both}"),
        "joined": moved(lambda x: torch.cat(x.split(3, 1)[::-1], 1), f"split cat {both}"),
        "clamped": moved(
            lambda x: F.pad(x.relu(), (1, 1), value=-1).clamp(-0.5, 1),
            f"{both} constant_pad_nd",
            UINT8,
        ),
        "two scales": (
            *case(lambda x: q(torch.cat([dq(x), dq(x, 0.05)], 1)), *IMAGE),
            "dequantize dequantize quantize quantize cat",
        ),
        "clamp read twice": (
            *case(lambda x: q(y := dq(x).relu()) + y, *IMAGE),
            "dequantize relu quantize add",
        ),
        "clamp of integers": (
            *case(lambda x: q(x.clamp(min=0.5).mT), *IMAGE),
            "clamp quantize transpose",
        ),
        "floats wanted": (
            *case(lambda x: dq(x).mT.softmax(-1), *IMAGE),
            "dequantize transpose softmax",
        ),
    }
    check_cases(cases, etbridge.move_converters)
