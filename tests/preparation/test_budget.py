import pytest
from support import rnnlm

from rnnlm.errors import RnnlmError
from rnnlm.optimization import pace
from rnnlm.options.declaration import parse_settings, read_settings_file
from rnnlm.options.preparing import PrepareOptions
from rnnlm.options.training import TrainOptions


@pytest.fixture
def speeds(monkeypatch):
    """A machine whose speed falls with the square of the width. Gives the speeds that were asked for, by width."""
    asked = {}

    def words_per_second(model, *arguments):
        dim = model.table.shape[1]
        asked[dim] = 1000 * (160 / dim) ** 2
        return asked[dim]

    monkeypatch.setattr(pace, "words_per_second", words_per_second)
    return asked


def choice_in(directory):
    return parse_settings(PrepareOptions, read_settings_file(PrepareOptions, directory / "config/budget.conf"))


def test_a_longer_budget_buys_a_wider_network_and_is_filled(small_text, tmp_path, speeds):
    num_words = len((small_text / "mark.txt").read_text().split())
    dims = []
    for budget, seconds in (("1m", 60), ("150s", 150), ("0.2h", 720)):
        rnnlm("prepare", "--budget", budget, small_text, tmp_path / budget)
        choice = choice_in(tmp_path / budget)
        dims.append(choice.dim)
        assert 0.5 * seconds < choice.num_epochs * num_words / speeds[choice.dim] < seconds
    assert dims[0] < dims[1] < dims[2]


def test_the_stored_choice_gives_the_same_directory_without_measuring(small_text, tmp_path, speeds):
    first, second = tmp_path / "first", tmp_path / "second"
    rnnlm("prepare", "--budget", "3m", small_text, first)
    speeds.clear()
    rnnlm("prepare", "--config", first / "config/budget.conf", small_text, second)
    assert not speeds
    for name in ("config/train.conf", "config/xconfig", "0.raw", "feat_embedding.0.mat"):
        assert (first / name).read_bytes() == (second / name).read_bytes()
    stored = read_settings_file(TrainOptions, first / "config/train.conf")
    assert float(stored["num_epochs"]) == choice_in(first).num_epochs


def test_a_trained_directory_keeps_its_choice(small_text, tmp_path, monkeypatch):
    directory = tmp_path / "exp"
    rnnlm("prepare", "--budget", "5s", small_text, directory)  # with a real measurement
    rnnlm("train", "--stop-stage", 0, directory)
    chosen = (directory / "0.raw").read_bytes()
    monkeypatch.setattr(pace, "words_per_second", lambda *arguments: 1e9)
    rnnlm("prepare", "--stage", 4, small_text, directory)
    assert (directory / "0.raw").read_bytes() == chosen


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": "10"}, "such as 90s"),
        ({"budget": "0m"}, "such as 90s"),
        ({"budget": "10m", "preset": "base"}, "leave out --preset"),
        ({"budget": "10m", "init_from": "old"}, "leave out --budget"),
        ({"num_epochs": "3", "config_dir": "config"}, "add --preset"),
    ],
)
def test_what_cannot_be_budgeted_is_refused(settings, message):
    with pytest.raises(RnnlmError, match=message):
        parse_settings(PrepareOptions, settings)
