from contextlib import closing

import pytest
from temporal_world import Fleet, temporal_server


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with temporal_server(tmp_path_factory.mktemp("temporal")) as address:
        yield address


@pytest.fixture
def fleet(address, tmp_path):
    with closing(Fleet(address, tmp_path)) as fleet:
        yield fleet
