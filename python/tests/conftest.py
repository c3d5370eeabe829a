import os

import pytest
import torch


def pytest_collection_modifyitems(items):
    begun = set()
    for item in items:
        if os.environ.get("QUICK") and item.get_closest_marker("sweep"):
            if item.function in begun:
                item.add_marker(pytest.mark.skip(reason="QUICK is set"))
            begun.add(item.function)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
