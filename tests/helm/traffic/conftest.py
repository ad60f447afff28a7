import sys

import pytest

from support import ROOT

sys.path.append(str(ROOT / "tests/bench"))

from shop import open_shop  # noqa: E402


@pytest.fixture(scope="session")
def shop():
    with open_shop() as made:
        made.stock_for_drains(start_up=1)
        yield made
