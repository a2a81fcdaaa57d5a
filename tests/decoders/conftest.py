import pytest
from support import rnnlm as run


@pytest.fixture(scope="session")
def slim(trained_original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("slim")
    run("export", trained_original, folder)
    return folder


@pytest.fixture(scope="session")
def arpa(trained_original, tmp_path_factory):
    path = tmp_path_factory.mktemp("ngram") / "lm.arpa"
    run("export-arpa", "--distil", "false", trained_original, path)
    return path
