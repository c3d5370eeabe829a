from dataclasses import replace

import torch
from models import Function
from torch.export import export

import etbridge


def test_it_says_who_runs_each_call_and_what_to_link(tmp_path):
    def forward(x):
        return x.floor().tan(), x.floor() @ x, x.kthvalue(1)[0]

    program = export(Function(forward), (torch.ones(2, 2),))
    lowered = etbridge.lower(program, kernels=["aten::kthvalue.values"])
    lowered.save(str(tmp_path / "model.pte"))
    for found in map(etbridge.report, (lowered, tmp_path / "model.pte")):
        method = found.methods["forward"]
        assert method.ours.keys() == {"aten::floor", "aten::mm"}
        assert method.needs_stock == {"aten::tan": 1}
        assert found.libraries == [
            "etbridge::kernels",
            "executorch::kernels_optimized",
            "executorch::runtime",
        ]
        assert str(found).endswith("need other kernels: 1\n       1 aten::kthvalue")
    quantized = replace(method, ours={}, needs_stock={"quantized_decomposed::add": 1})
    libraries = replace(found, methods={"forward": quantized}).libraries
    assert libraries == ["executorch::kernels_quantized", "executorch::runtime"]
    viewing = replace(method, stock={**method.stock, "executorch_prim::et_view": 2})
    assert "run by the runtime: 2\n     2 executorch_prim::et_view\n" in str(viewing)
