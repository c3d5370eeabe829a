import torch
from graphs import operators, randn, transformed
from models import Function
from torch.export import export

from etbridge.graph.patterns import Call, Rule, apply_rules, named
from etbridge.graph.rewrite import insert

aten = torch.ops.aten


def applied(rules, function):
    inputs = randn((3, 3), (3, 3))
    return operators(transformed(lambda p: apply_rules(p, rules), Function(function), *inputs))


def double(edit, node, x):
    return insert(node, aten.mul.Tensor, x, 2)


DOUBLE = Rule(Call(aten.add.Tensor, named("x"), named("x"), alpha=1), double)


def test_a_name_is_one_node_and_defaults_count():
    found = applied([DOUBLE], lambda x, y: (x + x, x + y, x.add(x, alpha=2)))
    assert found == {"mul": 1, "add": 2}


def test_operands_commute_and_what_a_declining_rule_inserted_goes():
    def decline(edit, node):
        insert(node, aten.sin.default, node.args[0])

    def subtract(edit, node, x, y):
        return insert(node, aten.sub.Tensor, x, y)

    negated = Call(aten.neg.default, named("y")) | Call(aten.mul.Tensor, named("y"), -1)
    rules = [
        Rule(Call(aten.add.Tensor), decline),
        Rule(Call(aten.add.Tensor, named("x"), negated, commutes=True), subtract),
    ]
    assert applied(rules, lambda x, y: (x + -y, y * -1 + x)) == {"sub": 2}


def test_a_view_survives_a_change_of_strides():
    rule = Rule(Call(aten.clone.default, named("x")), lambda edit, node, x: x)
    found = applied([rule], lambda x, y: x.T.contiguous().view(-1) + 1)
    assert found == {"permute": 1, "reshape": 1, "add": 1}


def test_a_program_that_no_rule_can_fit_is_not_copied():
    program = export(torch.nn.Tanh(), randn((3,)))
    assert apply_rules(program, [DOUBLE]) is program
