import gc
import itertools
import os

import pytest
import torch

pytest.register_assert_rewrite("static")


def pytest_collection_modifyitems(items):
    # Tracing makes millions of objects, and a collection walks all that the imports made too.
    gc.set_threshold(100_000)
    sweeps = (item for item in items if item.get_closest_marker("sweep"))
    if os.environ.get("QUICK"):
        for _, cases in itertools.groupby(sweeps, lambda item: item.function):
            for case in list(cases)[1:-1]:
                case.add_marker(pytest.mark.skip(reason="QUICK is set"))


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
