"""Constants that are made from weights, and the files that those are stored in."""

import pytest
import torch
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.passes.external_constants_pass import (
    delegate_external_constants_pass_unlifted,
)
from executorch.runtime import Runtime
from layers import quantized
from models import Function
from torch import nn
from torch.export import export
from torch.testing import assert_close
from torchao.quantization import Int8WeightOnlyConfig

import etbridge
from etbridge.graph.constants import FILE_TAG, MixedTagsError
from etbridge.graph.nodes import annotate, annotation
from etbridge.graph.patterns import Editor

X = torch.randn(2, 64)


def adapted():
    def layer(x, base, lora_a, lora_b):
        return x @ (base.T + (lora_b * 0.5) @ lora_a.sin())

    return Function(
        layer, base=torch.randn(64, 64), lora_a=torch.randn(4, 64), lora_b=torch.randn(64, 4)
    )


def by_name(node):
    return "adapter" if "lora" in node.name else "base"


def test_derive_stores_once_keeps_the_tag_and_merges_no_two():
    def derived():
        edit = Editor(export(adapted(), (X,)))
        base, a, b, _ = edit.program.graph.find_nodes(op="placeholder")
        for node in base, a, b:
            annotate(node, FILE_TAG, by_name(node))
        derive, get = edit.constants.derive, edit.constants.get
        product = derive("product", [b, a], lambda: get(b) @ get(a))
        assert derive("product", [b, a], pytest.fail) is product
        assert derive("product", [b, a], lambda: get(b) @ get(a) * 2, details=2) is not product
        with pytest.raises(MixedTagsError):
            derive("sum", [base, product], pytest.fail)
        return product

    first, second = derived(), derived()
    assert (first.name, annotation(first, FILE_TAG)) == (second.name, "adapter")


def test_an_adapter_stays_out_of_its_base_and_can_be_changed(tmp_path):
    first, second = adapted(), adapted()
    second.base = first.base
    config, programs = ExecutorchBackendConfig(external_constants=by_name), {}
    for name, model in ("first", first), ("second", second):
        programs[name] = etbridge.lower(export(model, (X,)), backend_config=config)
        (tmp_path / name).mkdir()
        programs[name].write_tensor_data_to_file(tmp_path / name)
    data = [tmp_path / "first/base.ptd", tmp_path / "second/adapter.ptd"]
    assert data[1].stat().st_size < 4096
    assert etbridge.verify(programs["first"], export(second, (X,)), data=data)["forward"] < 1e-5


def test_a_program_loads_the_weights_of_another_checkpoint(tmp_path):
    def checkpoint(bias):
        def attend(x, bias):
            return (x @ x.T + bias).softmax(-1) @ x

        normalised = nn.utils.parametrizations.weight_norm(nn.Linear(64, 64))
        layers = normalised, quantized(Int8WeightOnlyConfig()), Function(attend, bias=bias)
        return nn.Sequential(*layers)

    # A mask of zeros would be dropped, were it known to stay so.
    models = checkpoint(torch.zeros(2, 2)), checkpoint(torch.randn(2, 2))
    config = ExecutorchBackendConfig(external_constants=True)
    first, second = (etbridge.lower(export(m, (X,)), backend_config=config) for m in models)
    second.write_tensor_data_to_file(tmp_path)
    etbridge.register_kernels()
    first.save(str(tmp_path / "a.pte"))
    loaded = Runtime.get().load_program(tmp_path / "a.pte", data_path=next(tmp_path.glob("*.ptd")))
    assert_close(loaded.load_method("forward").execute([X]), [models[1](X)])


def test_two_methods_weights_of_one_name_are_both_in_the_file():
    methods = {name: export(nn.Linear(64, 2), (X,)) for name in ("encode", "decode")}
    config = ExecutorchBackendConfig(external_constants=True)
    errors = etbridge.verify(etbridge.lower(methods, backend_config=config), methods)
    assert max(errors.values()) < 1e-5


def test_a_folded_weight_keeps_the_delegates_tag():
    def layer(x, base, lora):
        return nn.functional.linear(x, base * 2) + nn.functional.linear(x, lora.sin())

    model = Function(layer, base=torch.randn(64, 64), lora=torch.randn(64, 64))
    module = export(model, (X,)).module()
    delegate_external_constants_pass_unlifted(module, by_name)
    lowered = etbridge.lower(export(module, (X,)), xnnpack=True)
    assert {
        name: len(data) // model.base.nbytes for name, data in lowered._tensor_data.items()
    } == {
        "base": 1,
        "adapter": 1,
    }
    assert len(lowered.buffer) < 8192
