import pytest

pytest.register_assert_rewrite("chart")

from chart import HELMS  # noqa: E402


@pytest.fixture(params=HELMS, ids=lambda helm: helm.version)
def helm(request):
    return request.param
