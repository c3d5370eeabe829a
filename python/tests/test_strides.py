import torch
from layers import assert_runs_as_pytorch
from models import Function
from torch.export import export

import etbridge


def test_as_strided_reads_the_memory_that_pytorch_does():
    def windows(x, image, w):
        sources = x, x.T, x[1:], x[:, 1::2], x.split(2)[1], x.T.sin(), w.T * 2, image, image + 1
        found = [each.as_strided((2, 2), (1, 2)) for each in sources]
        return [each + 1 for each in (*found, x[2:].as_strided((3,), (2,), 5))]

    image = torch.randn(1, 2, 3, 4).contiguous(memory_format=torch.channels_last)
    model, inputs = Function(windows, w=torch.randn(3, 4)), (torch.randn(5, 4)[1:], image)
    assert_runs_as_pytorch(etbridge.lower(export(model, inputs)), model, inputs)
