import torch
from layers import run
from models import Function
from torch.export import export
from torch.testing import assert_close

import etbridge


def test_a_view_of_channels_last_is_in_pytorchs_order():
    model = Function(lambda x: (x + x).flatten(2).sin())
    x = torch.randn(1, 2, 3, 4).contiguous(memory_format=torch.channels_last)
    assert_close(run(etbridge.lower(export(model, (x,))), x), [model(x)])
