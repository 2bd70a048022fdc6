import pytest
from raw import Raw


@pytest.fixture
def raw(ch, url, tmp_path):
    return Raw(ch, url, tmp_path)
