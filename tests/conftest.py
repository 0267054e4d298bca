from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real counts, which is not part of the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data are not in ../shared/data")
    return SHARED / "data"
