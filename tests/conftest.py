from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    "The folder of outside corpora and vector files, which not every checkout has beside it."
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside test data is not beside this checkout")
    return folder
