import pytest
from raw import Raw

from tests.support.clickhouse import ClickHouse


@pytest.fixture
def raw(ch, url, tmp_path):
    return Raw(ch, url, tmp_path)


@pytest.fixture
def own_server(request, tmp_path_factory):
    """One that the test may restart, of any version."""
    with ClickHouse(tmp_path_factory.mktemp("clickhouse"), request.config.option.wire) as server:
        yield server
