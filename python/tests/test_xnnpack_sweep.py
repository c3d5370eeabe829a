"""Every operator that XNNPACK's partitioner knows, alone and with others, against PyTorch.

A sample runs always. `make test-xnnpack` sets XNNPACK_SEED, and runs all of it.
"""

import itertools
import os
import random
from functools import partial

import pytest
from executorch.backends.xnnpack.partition.config import ALL_PARTITIONER_CONFIGS
from xnnpack_cases import KINDS, draw_case
from xnnpack_operators import GENERATORS
from xnnpack_trials import Trials

import etbridge
from etbridge.xnnpack.forms import FORMS

SEED = os.environ.get("XNNPACK_SEED")
NAMES = sorted(GENERATORS)
# The delegate fuses these with their neighbours, or changes the layout for them.
LAYERS = [
    "_native_batch_norm_legit_no_training.default",
    "add.Tensor",
    "convolution.default",
    "linear.default",
    "max_pool2d.default",
]

pytestmark = pytest.mark.filterwarnings("ignore::etbridge.WideningWarning")
wide = pytest.mark.skipif(SEED is None, reason="it takes minutes: make test-xnnpack")


def tried(chains, kind, batch, *lower):
    drawn = (draw_case(names, kind, f"{SEED}.{index}") for index, names in enumerate(chains))
    cases, trials = [case for case in drawn if case is not None], Trials(*lower)
    if kind == "pt2e":  # A program has one recipe.
        for case in cases:
            case.recipe = cases[cases.index(case) // batch * batch].recipe
    for start in range(0, len(cases), batch):
        trials.run(cases[start : start + batch])
    assert not trials.faults, "\n".join(trials.faults)
    assert trials.delegated
    return set(trials.delegated)


def test_each_operator_has_a_generator():
    assert {config.target_name for config in ALL_PARTITIONER_CONFIGS} == set(GENERATORS)
    assert {each.__name__ for each in FORMS} <= set(GENERATORS)


def test_each_operator_alone():
    tried([(name,) for name in NAMES], "special", batch=len(NAMES))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.sweep
def test_a_sample_of_pairs(kind):
    choose = random.Random(f"{SEED} {kind}").choice
    tried([(choose(LAYERS), choose(NAMES))[::way] for way in (1, -1) * 3], kind, batch=6)


@wide
@pytest.mark.parametrize("kind", KINDS)
def test_each_operator_in_many_forms(kind):
    tried([(name,) for name in (NAMES + LAYERS * 4) * 4], kind, batch=12)


@wide
def test_the_generators_reach_each_listed_operator():
    chains = [("linear.default", each.__name__, "neg.default") for each in FORMS] * 10
    # `lower` drops the copies that the delegate would take.
    lower = partial(etbridge.lower, xnnpack=True, skip=["remove_copies"])
    delegated = tried(chains, "f32", 12, lower) | tried(chains, "f16", 12, lower)
    assert set(FORMS) - delegated == set()


@wide
@pytest.mark.parametrize("kind", KINDS)
def test_every_pair(kind):
    """Each pair comes in one kind, which the seed chooses."""
    pairs = list(itertools.product(NAMES, NAMES))
    random.Random(SEED).shuffle(pairs)
    tried(pairs[KINDS.index(kind) :: len(KINDS)], kind, batch=12)


@wide
@pytest.mark.parametrize("kind", KINDS)
def test_chains_around_layers(kind):
    choose = random.Random(f"{SEED} {kind}").choice
    chains = [tuple(choose(choose([LAYERS, NAMES])) for _ in range(4)) for _ in range(150)]
    tried(chains, kind, batch=8)
