"""The manual's commands, run as they stand on a small text."""

import lzma
import os
import re
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from support import ROOT, copy, rnnlm, shell

from rnnlm.cli.main import main
from rnnlm.export.arpa import exporting as arpa
from rnnlm.options import presets

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WALK_THROUGH = ROOT / "docs/walk-through.md"
# Left out: installing, and what has tests of its own: the recipes, clusters and torchrun.
ELSEWHERE = re.compile(r"pip install|python utils/install|egs/[\w-]+/run\.sh|utils/test\.sh|rnnlm check --cmd|torchrun")
# Of Slurm, torchrun and Kaldi's scripts.
FOREIGN_FLAGS = {"--mem", "--partition", "--standalone", "--nproc-per-node", "--top-word-features"}


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if not ELSEWHERE.match(line)]


@pytest.fixture(scope="module")
def users_files(golden, tmp_path_factory):
    """All that the pages take for granted."""
    folder, example = tmp_path_factory.mktemp("docs"), ROOT / "egs/rescore/example"
    verses = lzma.decompress((example / "text/genesis.txt.xz").read_bytes()).decode().splitlines(keepends=True)
    files = {
        "corpus.txt": verses[:100],
        "domain.txt": verses[200:260],
        "test.txt": verses[260:280],
        "book.txt": [verse.capitalize().replace("\n", ". ") for verse in verses[:50]],
        "nbest.txt": ["utt1 -10 -3 and god said\n", "utt1 -11 -2 and got said\n"],
        **dict.fromkeys(("dev.jsonl", "test.jsonl"), re.findall(r'{"id".*\n', WALK_THROUGH.read_text())),
        **dict.fromkeys(("dev.ref", "test.ref"), ("utt1 and god said\n",)),
        "data/dev/text": [(example / "decode/text").read_text()],
        **{f"text/{name}.txt": verses[start : start + 40] for name, start in (("a", 0), ("b", 300), ("dev", 340))},
    }
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(lines))
    for source, name in ((example / "lang", "data/lang"), (example / "decode", "exp/decode")):
        copy(source, folder / name)
    copy(golden / "vosk-toy/model", folder / "vosk-model")
    copy(golden / "vosk-small-toy/model", folder / "vosk-model-small")
    (folder / "kaldi/egs/swbd/s5c").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(presets, "MAX_EPOCHS", 1)
        rnnlm("prepare", folder / "corpus.txt", folder / "exp/rnnlm")
        rnnlm("train", folder / "exp/rnnlm")
    return folder


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_work(page, users_files, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setattr(presets, "MAX_EPOCHS", 1)  # so small a text would be read dozens of times
    monkeypatch.setattr(arpa, "_MOST_WORDS", 5000)  # of text to distil on
    # The text is too small for the splits that the pages suggest.
    lines = [line.replace("--words-per-split 30000", "--words-per-split 1200") for line in commands(page)]
    with chdir(copy(users_files, tmp_path / "home")):
        if any(re.match(r"rnnlm prepare .* exp/rnnlm\s*(#|$)", line) for line in lines):
            shutil.rmtree("exp/rnnlm")
        for line in lines:
            words = shlex.split(line, comments=True)
            if words[0] == "rnnlm" and not {"|", ">"} & set(words):
                rnnlm(*words[1:])  # in this process, which saves loading torch
            else:
                shell(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def wrong_flags(page):
    """A flag must belong to the last command that its line of code names before it, or else to any."""
    of_commands = {
        name: {"--help", *(flag for parameter in command.params for flag in parameter.opts)}
        for name, command in main.commands.items()
    }
    for recipe in ROOT.glob("egs/*/run.sh"):
        source = recipe.with_name("main.py") if recipe.parent.name == "benchmark" else recipe
        of_commands[str(recipe.relative_to(ROOT))] = flags_in(source.read_text()) | {"--help"}
    wrong = flags_in(page) - FOREIGN_FLAGS.union(*of_commands.values())
    code = re.findall(r"`([^`\n]+)`", page) + "".join(re.findall(r"```\w*\n(.*?)```", page, re.DOTALL)).splitlines()
    for line in code:
        # What is in quotes is the value of an option, and a comment may speak of any command.
        words = re.sub(r"'[^']*'|\"[^\"]*\"| #.*", "", line).split()
        command = None
        for previous, word in zip(["rnnlm", *words], words):
            if word in of_commands and (previous == "rnnlm" or word.startswith("egs/")):
                command = word
            elif word in ("|", "&&", ";"):
                command = None
            elif command:
                wrong |= {f"{command} {flag}" for flag in flags_in(word) - of_commands[command]}
    return wrong


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_options_that_a_page_names_belong_to_their_commands(page):
    assert wrong_flags(page.read_text()) == set()


def test_a_flag_under_the_wrong_command_is_noticed():
    page = "`prepare --reverse true`, `train --reverse true`, `--no-such`\n```sh\nrnnlm wer --json --beam 3 a b\n```"
    assert wrong_flags(page) == {"train --reverse", "--no-such", "wer --beam"}
