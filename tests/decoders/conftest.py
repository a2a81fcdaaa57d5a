import pytest
from support import rnnlm as run


@pytest.fixture(scope="session")
def slim(trained_original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slim")
    run("export", trained_original, folder)
    return folder
