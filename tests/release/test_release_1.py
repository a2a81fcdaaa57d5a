"""What the first release offered and wrote. Later ones may add to it, but these tests and their data never change."""

import inspect
import json
import math
import re
import subprocess
import sys
import tarfile

import pytest
from support import DATA, metrics, numbers, shell
from support import rnnlm as run

import rnnlm
from rnnlm.cli.kaldi_scripts import run_script

COMMANDS = {
    name: words.split()
    for name, _, words in (line.partition(":") for line in (DATA / "release_1/commands.txt").read_text().splitlines())
}
SIGNATURES = {
    "load": "path, *, use_gpu=True",
    "prepare": "text, directory, **options",
    "train": "directory, **options",
    "LanguageModel": "path, *, use_gpu=True",
    "LanguageModel.score": "self, sentence, *, normalize=True",
    "LanguageModel.score_batch": "self, sentences, *, normalize=True",
    "LanguageModel.word_scores": "self, sentence, *, normalize=True",
    "LanguageModel.perplexity": "self, lines",
    "LanguageModel.suggest": "self, prefix='', n=10",
    "LanguageModel.start": "self",
    "LanguageModel.step": "self, states, words, *, normalize=True",
    "LanguageModel.__contains__": "self, word",
    "WordScore": "word, score, is_unknown",
}


def unpacked(archive, folder):
    with tarfile.open(DATA / archive) as packed:
        packed.extractall(folder, filter="data")
    return folder


@pytest.fixture
def released(tmp_path):
    return unpacked("release_1/directories.tar.xz", tmp_path)


def help_of(command, capfd):
    if command.startswith("rnnlm "):
        return run(command.split()[1], "--help")
    with pytest.raises(SystemExit):
        run_script(command, ["--help"])
    return capfd.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_keeps_its_arguments_and_flags(command, capfd):
    """In the list, a flag that takes a value ends in `=`."""
    text = help_of(command, capfd)
    arguments = text.partition("[OPTIONS]")[2].partition("\n\n")[0].split()
    required = [argument for argument in arguments if not argument.startswith("[")]
    assert len(required) <= sum(word.isupper() for word in COMMANDS[command]) <= len(arguments)
    flags = set()
    for spellings, value in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)( \S)?", text, re.MULTILINE):
        flags |= {spelling + "=" if value else spelling for spelling in spellings.split(", ")}
    assert {word for word in COMMANDS[command] if word.startswith("--")} <= flags


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_python_name_takes_the_calls_that_it_took(name):
    released = inspect.signature(eval(f"lambda {SIGNATURES[name]}: None")).parameters
    current = dict(inspect.signature(eval(f"rnnlm.{name}")).parameters)
    for position, old in enumerate(released.values()):
        if old.kind is old.POSITIONAL_OR_KEYWORD:
            assert list(current)[position] == old.name
        assert (current[old.name].kind, current[old.name].default) == (old.kind, old.default)
    for new in current.values():
        assert new.name in released or new.default is not new.empty


def test_the_other_python_names_stay():
    assert {"LanguageModel", "RnnlmError", "State", "WordScore", "__version__", "load", "prepare", "train"} <= {
        name for name in rnnlm.__all__ if hasattr(rnnlm, name)
    }
    assert issubclass(rnnlm.RnnlmError, Exception)


def test_a_finished_directory_gives_the_same_scores_and_stays_finished(released):
    directory, before = released / "finished", metrics(released / "finished")
    assert "4 of 4 iterations done" in run("status", directory)
    run("train", directory)
    assert metrics(directory) == before
    scores = numbers(run("score", directory, released / "sentences.txt"))
    assert scores == pytest.approx(numbers((released / "expected/finished.scores").read_text()), abs=1e-4)
    assert "dev perplexity" in run("report", directory)


def test_preparing_a_finished_directory_again_from_the_same_text_changes_nothing(released):
    directory = released / "finished"
    before = (directory / "final.raw").read_bytes(), (directory / "config/words.txt").read_bytes()
    options = ["--lowercase", "true", "--min-count", 3, "--features", "false", "--reverse", "true"]
    run("prepare", "--xconfig", directory / "config/xconfig", *options, released / "corpus.txt", directory)
    assert ((directory / "final.raw").read_bytes(), (directory / "config/words.txt").read_bytes()) == before


@pytest.mark.parametrize("name", ["half_muon", "half_natural_gradient"])
def test_a_half_trained_directory_ends_as_the_release_would_have_ended_it(released, name):
    before = metrics(released / name)
    run("train", released / name)
    assert metrics(released / name)[:2] == before
    scores = numbers(run("score", released / name, released / "sentences.txt"))
    assert scores == pytest.approx(numbers((released / f"expected/{name}.scores").read_text()), abs=0.01)


def test_a_recipe_that_the_release_linked_works_without_being_linked_again(released):
    for script in (released / "recipe/rnnlm").iterdir():
        script.write_text(script.read_text().replace("@PYTHON@", sys.executable))
    output = shell(
        "rnnlm/train_rnnlm.sh --stage 2 ../half_muon; python3 rnnlm/get_best_model.py ../half_muon; "
        "rnnlm/compute_perplexity.sh ../half_muon ../sentences.txt",
        cwd=released / "recipe",
    )
    *_, best, perplexity = output.splitlines()
    assert int(best) == json.loads((released / "half_muon/final.json").read_text())["iteration"]
    expected = numbers((released / "expected/half_muon.scores").read_text())
    assert float(perplexity.split()[-1]) == pytest.approx(math.exp(-expected.mean()), rel=0.01)


def test_the_trainer_runs_as_a_module(released):
    command = [sys.executable, "-m", "rnnlm.train", "--dry-run", "--stage", "1", released / "half_muon"]
    assert "1 of 4 iterations done" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_directory_of_format_version_1_opens_scores_and_resumes(tmp_path):
    directory = unpacked("format_1.tar.gz", tmp_path) / "exp"
    before = metrics(directory)
    figures = json.loads(run("perplexity", "--json", directory, directory / "held_out/dev.txt"))
    assert figures["perplexity"] == pytest.approx(before[-1]["dev_perplexity"], rel=1e-4)
    run("train", "--stage", 3, directory)
    assert metrics(directory)[:3] == before[:3]
    assert metrics(directory)[3]["dev_perplexity"] == pytest.approx(before[3]["dev_perplexity"], rel=0.01)
