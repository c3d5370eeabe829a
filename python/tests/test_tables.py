import torch
import torch.nn.functional as F
from static import UINT8, case, check_cases, codes, dq, q

import etbridge

LOOKUP = "lookup_int8"


def table(function, calls=LOOKUP, dtype=torch.int8, **buffers):
    model, _ = case(function, 1, dtype=dtype, **buffers)
    return model, torch.arange(-128.0, 128).view(2, 128), calls


def tabulate(program):
    return etbridge.tabulate_functions(etbridge.move_converters(program))


def test_a_function_of_one_tensor_is_one_table():
    functions = F.silu, F.gelu, F.hardswish, F.elu, F.mish, F.leaky_relu, F.softplus, torch.tanh
    cases = {each.__name__: table(lambda x, f=each: q(f(dq(x)))) for each in functions}
    cases |= {
        "another scale": table(lambda x: q(dq(x))),
        "another dtype": table(lambda x: q(dq(x), dtype=UINT8)),
        "unsigned": table(lambda x: q(dq(x).sigmoid(), 0.004, -128, UINT8), dtype=UINT8),
        "spelled out": table(lambda x: q(dq(x) * dq(q(dq(x).sigmoid(), 0.004), 0.004, -9))),
        "chosen": table(lambda x: q(torch.where(dq(x) > 0.3, dq(x), -dq(x) / 3))),
        "a quantized number": table(lambda x, c: q(dq(x) + dq(c)), c=codes(1)),
        "the same": table(lambda x: q(dq(x), 0.021, 11), ""),
        "a clamp": table(lambda x: q(F.hardtanh(dq(x), 0, 1.5), 0.021, 11), ""),
        "a clamp beside another reader": table(
            lambda x: torch.maximum(q(dq(x).relu(), 0.021, 11), x.flip(0)), f"{LOOKUP} flip maximum"
        ),
        "two tensors": table(
            lambda x: q(torch.maximum(dq(x), dq(x.flip(0)))),
            "dequantize flip dequantize maximum quantize",
        ),
        "another dim order": (
            *case(lambda x: dq(x).clone(memory_format=torch.channels_last), 2, 3, 4, 5),
            "dequantize clone",
        ),
        "many numbers": table(
            lambda x, c: q(dq(x) / c), "dequantize div quantize", c=torch.rand(128) + 1
        ),
        "a number of more dimensions": table(
            lambda x, c: q(dq(x) / c), "dequantize div quantize", c=torch.full((1, 1, 1), 1.5)
        ),
    }
    check_cases(cases, tabulate)
