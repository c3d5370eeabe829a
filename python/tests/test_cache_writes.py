import torch
from graphs import arena, instructions
from models import Function
from test_caches import IN_PLACE, load
from torch.testing import assert_close


def test_each_way_to_write_rows_is_in_place():
    def step(x, at, a, b, c, d, e):
        a[:, at] = x
        b.index_copy_(1, at, x)
        c[:, 4:8:2] = x
        c[:, -1] = x[:, 0]
        start = at[0].item()
        torch._check(start >= 0)
        torch._check(start <= 510)
        d.narrow(1, start, 2).copy_(x)
        e[:1, at] += x
        return torch.stack([each.sum(1) for each in (a, b, c, d, e)])

    model = Function(step, **{name: torch.randn(1, 512, 8) for name in "abcde"})
    lowered, method = load(model, torch.randn(1, 2, 8), torch.tensor([3, 4]))
    assert instructions(lowered).count(IN_PLACE) == 6
    assert arena(lowered) < 5 * model.a.nbytes + 2048
    for at in [3, 4], [510, 0], [4, 9]:
        inputs = torch.randn(1, 2, 8), torch.tensor(at)
        assert_close(method.execute(inputs), [model(*inputs)], atol=1e-4, rtol=1e-4)
