import pytest

from tests.released.release import Depot, ReleasedDepot, restore


@pytest.fixture(scope="session")
def depot(tmp_path_factory):
    return Depot(tmp_path_factory.mktemp("depot")).generate()


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    return ReleasedDepot(tmp_path_factory.mktemp("released"))


@pytest.fixture
def store_url(new_store_url):
    """Here it is the first release that makes the tables."""
    return new_store_url


@pytest.fixture
def old_store(store_url):
    """The URL of a store that the first release filled, once for each kind."""
    return restore(store_url)
