import pytest

from catalog.miniature import Miniature


@pytest.fixture
def miniature(tmp_path):
    return Miniature(tmp_path)
