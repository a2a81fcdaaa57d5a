"""The manual's commands, run as they stand on a small text."""

import lzma
import os
import re
import shlex
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from support import ROOT, copy, rnnlm, shell

from rnnlm.cli.main import main
from rnnlm.options import presets

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Left out: installing, the recipes, and what needs a cluster.
ELSEWHERE = re.compile(r"pip install|egs/\w+/run\.sh|utils/test\.sh|rnnlm check --cmd")


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if not ELSEWHERE.match(line)]


@pytest.fixture(scope="module")
def users_files(golden, tmp_path_factory):
    """All that the pages take for granted."""
    folder, example = tmp_path_factory.mktemp("docs"), ROOT / "egs/rescore/example"
    verses = lzma.decompress((example / "text/genesis.txt.xz").read_bytes()).decode().splitlines(keepends=True)
    files = {
        "corpus.txt": verses[:200],
        "domain.txt": verses[200:260],
        "test.txt": verses[260:280],
        "book.txt": [verse.capitalize().replace("\n", ". ") for verse in verses[:50]],
        "nbest.txt": ["utt1 -10 -3 and god said\n", "utt1 -11 -2 and got said\n"],
        "data/dev/text": [(example / "decode/text").read_text()],
        **{f"text/{name}.txt": verses[start : start + 40] for name, start in (("a", 0), ("b", 300), ("dev", 340))},
    }
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(lines))
    for source, name in ((example / "lang", "data/lang"), (example / "decode", "exp/decode")):
        copy(source, folder / name)
    copy(golden / "vosk-toy/model", folder / "vosk-model")
    (folder / "kaldi/egs/swbd/s5c").mkdir(parents=True)
    return folder


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_work(page, users_files, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setattr(presets, "_MAX_EPOCHS", 1)  # so small a text would be read 40 times
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    # The text is too small for the splits that the pages suggest.
    lines = [line.replace("--words-per-split 30000", "--words-per-split 3000") for line in commands(page)]
    lines = [line.replace("--standalone", "--standalone --local-addr 127.0.0.1") for line in lines]
    if not any(re.match(r"rnnlm prepare .* exp/rnnlm\b(?!_)\s*(#|$)", line) for line in lines):
        lines = ["rnnlm prepare corpus.txt exp/rnnlm", "rnnlm train exp/rnnlm", *lines]
    with chdir(copy(users_files, tmp_path / "home")):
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_options_that_a_page_names_exist(page):
    ours = {flag for command in main.commands.values() for one in command.params for flag in one.opts}
    others = "".join(path.read_text() for path in [*ROOT.glob("egs/*/run.sh"), ROOT / "egs/benchmark/main.py"])
    foreign = {"--mem", "--partition", "--standalone", "--nproc-per-node", "--max-restarts", "--help"}
    foreign |= {"--oov-unigram-prob", "--top-word-features"}
    for flag in set(re.findall(r"(?<![\w-])--[a-z][\w-]*", page.read_text())) - ours - foreign:
        assert flag in others
