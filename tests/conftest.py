import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public vote tables, which is not part of the repository."""
    folder = os.environ.get("VOTEBOUND_DATA")
    if not folder or not Path(folder, "votes").is_dir():
        pytest.skip("set VOTEBOUND_DATA to the folder of public vote tables")
    return Path(folder).resolve()
