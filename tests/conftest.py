import lzma
import os
import shutil
import sys

import pytest
import torch
from hypothesis import settings
from support import DATA, SMALL_LSTM, copy, rnnlm

from rnnlm.cli.kaldi_scripts import run_script
from rnnlm.kernels import library
from rnnlm.optimization.optimizers import precision

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("quick")


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("RNNLM_") and name != "RNNLM_LIGHT_PYTHON"]:
        del os.environ[name]
    # The models are tiny, so more threads would only wait for one another. A GPU would not give identical bytes.
    os.environ.update(RNNLM_NUM_THREADS="1", RNNLM_USE_GPU="false", OMP_NUM_THREADS="1")
    os.environ["RNNLM_PYTHON"] = sys.executable
    torch.set_num_threads(1)
    library.load(may_compile=True)  # once, before the workers start


def pytest_collection_modifyitems(config, items):
    if not torch.cuda.is_available():
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("gpu")])
        items[:] = [item for item in items if not item.get_closest_marker("gpu")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture
def kaldi():
    """For tests that run Kaldi's own programs."""
    if not shutil.which("rnnlm-sentence-probs"):
        pytest.skip("Kaldi's programs are not on PATH; utils/test.sh installs them where micromamba or conda exists")


@pytest.fixture
def kernels():
    """For tests of our own kernels."""
    if not library.load(may_compile=True):
        pytest.skip("the kernels need Linux, AVX2 and a C compiler")


@pytest.fixture
def half_type(monkeypatch):
    """Sets the half type of a CPU that has no kernels of ours, so that it trains as a GPU would."""

    def set_to(dtype):
        monkeypatch.setattr(library, "load", lambda may_compile: False)
        monkeypatch.setattr(precision, "half_type", lambda device: dtype)

    return set_to


@pytest.fixture(scope="session")
def golden(tmp_path_factory):
    """Kaldi's golden data, unpacked. Copy what a test changes."""
    folder = copy(DATA, tmp_path_factory.mktemp("golden") / "data")
    for packed in folder.rglob("*.xz"):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
        packed.unlink()
    return folder


@pytest.fixture
def script(golden, tmp_path, monkeypatch, capfd):
    """Runs a linked script in this process, in a folder that holds the golden cases, and returns what it prints."""
    for name in ("tdnn_lstm", "lstm_words", "lattice"):
        copy(golden / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False):
        name, *arguments = line.split()
        with pytest.raises(SystemExit) as end:
            run_script(f"rnnlm/{name}", arguments)
        out, err = capfd.readouterr()
        assert bool(end.value.code) == fails, err
        return err if fails else out

    return run


@pytest.fixture(scope="session")
def small_text(golden, tmp_path_factory):
    """A text folder of 8,000 words."""
    folder = tmp_path_factory.mktemp("text")
    lines = (golden / "lstm_words/text/mark.txt").read_text().splitlines(keepends=True)
    (folder / "mark.txt").write_text("".join(line for number, line in enumerate(lines) if number % 10))
    (folder / "dev.txt").write_text("".join(lines[::10]))
    return folder


@pytest.fixture(scope="session")
def small_xconfig(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "xconfig"
    path.write_text(SMALL_LSTM)
    return path


@pytest.fixture(scope="session")
def prepared_original(small_text, small_xconfig, tmp_path_factory):
    directory = tmp_path_factory.mktemp("prepared") / "exp"
    rnnlm("prepare", "--xconfig", small_xconfig, "--features", "true", small_text, directory)
    with (directory / "config/train.conf").open("a") as conf:
        conf.write("num_epochs=2\nminibatch_size=256\nnum_samples=64\ndropout=0.1\n")
    return directory


@pytest.fixture(scope="session")
def trained_original(prepared_original, tmp_path_factory):
    directory = copy(prepared_original, tmp_path_factory.mktemp("trained") / "exp")
    rnnlm("train", directory)
    return directory


@pytest.fixture(scope="session")
def arpa(trained_original, tmp_path_factory):
    path = tmp_path_factory.mktemp("ngram") / "lm.arpa"
    rnnlm("export-arpa", "--distil", "false", trained_original, path)
    return path


@pytest.fixture
def prepared(prepared_original, tmp_path):
    """A directory of 4 splits that is ready for 8 iterations with Muon, features, sampling and dropout."""
    return copy(prepared_original, tmp_path / "prepared")


@pytest.fixture
def trained(trained_original, tmp_path):
    """`prepared`, after an undisturbed run."""
    return copy(trained_original, tmp_path / "trained")
