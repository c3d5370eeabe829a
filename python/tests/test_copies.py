import torch
from executorch.exir import to_edge
from graphs import instructions, operators
from layers import run
from models import Function
from torch.export import Dim, export
from torch.testing import assert_close

import etbridge


def test_copies_that_do_nothing_cost_nothing():
    def wasteful(x):
        x = x.clone().detach().float().expand(-1, 1, 4)[:, :, 0:].repeat(1, 1, 1)
        x = x.transpose(0, 2).contiguous().transpose(0, 2).transpose(0, 1)
        return torch.empty_like(x).copy_(x).squeeze(0).unsqueeze(2).sin()

    model, rows = Function(wasteful), [({0: Dim("rows", min=2, max=9)},)]
    lowered = etbridge.lower(export(model, (torch.randn(3, 1, 4),), dynamic_shapes=rows))
    found = [name for name in instructions(lowered) if not name.startswith("executorch_prim")]
    assert [name for name in found if "sym_size" not in name] == ["aten::sin.out"]
    x = torch.randn(7, 1, 4)
    assert_close(run(lowered, x), [model(x)])


def test_copies_that_do_something_stay():
    def useful(x, image):
        results = (
            x.double(),
            x.T,
            x[:, ::2],
            x.expand(2, 4, 4),
            x.repeat(1, 2),
            image.contiguous(),
            image.unsqueeze(0),
        )
        return *(each.sin() for each in results), x.clone()

    image = torch.randn(1, 2, 3, 4).contiguous(memory_format=torch.channels_last)
    program = export(Function(useful), (torch.randn(4, 4), image))
    edge = to_edge(program, compile_config=etbridge.edge_config()).exported_program()
    assert operators(etbridge.remove_copies(edge)) == operators(edge)
