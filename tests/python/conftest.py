import pytest

import tablehold


@pytest.fixture
def db(tmp_path):
    with tablehold.open(tmp_path / "db") as db:
        yield db
