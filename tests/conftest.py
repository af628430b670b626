import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    """Keep compiled code out of the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGERUN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def corpus():
    """A folder of real models and clips that is kept outside the repository."""
    if not os.environ.get("EDGERUN_CORPUS"):
        pytest.skip("EDGERUN_CORPUS does not name a corpus folder")
    return Path(os.environ["EDGERUN_CORPUS"])
