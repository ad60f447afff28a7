import pytest

pytest.register_assert_rewrite("release")

from chart import HELMS  # noqa: E402
from node import cluster_with_node  # noqa: E402
from release import IMAGES, Release  # noqa: E402


@pytest.fixture(scope="session")
def cluster():
    with cluster_with_node([IMAGES / "evictd.tar", IMAGES / "sleeper.tar"]) as made:
        yield made


@pytest.fixture
def release(cluster, request):
    """Not yet installed. A test that takes `helm` too runs under each version."""
    helm = request.getfixturevalue("helm") if "helm" in request.fixturenames else HELMS[-1]
    made = Release(cluster, helm)
    yield made
    made.close()
