"""Writing text as splits: lines of `weight id id ...`, dealt out over several files."""

import functools
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.files.atomic import atomic_path, write_lines
from rnnlm.formats.files.text import Block
from rnnlm.formats.symbols import EOS
from rnnlm.options.text import TextOptions
from rnnlm.text.corpus import TextFolder
from rnnlm.text.counts import DataWeight
from rnnlm.text.parallel import map_blocks
from rnnlm.text.sentences import sentences
from rnnlm.text.storage import load_tokenizer, save_tokenizer
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.inputs import read_count
from rnnlm.workdir.layout import ConfigDir, SplitDir
from rnnlm.workdir.ownership import refuse_foreign_files

_LINES_THAT_SPREAD_EVENLY = 100  # for each split, so that one more or less makes no difference


class _PrintedIds(dict[str, str]):
    """Each word's ids as they are printed. The tokenizer is asked once for each word, however often it occurs."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    def __missing__(self, word: str) -> str:
        self[word] = " ".join(map(str, self.tokenizer.word_ids(word, "the text")))
        return self[word]


@functools.lru_cache(maxsize=1)
def _printed_ids(tokenizer_folder: Path) -> _PrintedIds:
    return _PrintedIds(load_tokenizer(ConfigDir(tokenizer_folder)))


@contextmanager
def _saved(tokenizer: Tokenizer) -> Iterator[Path]:
    """A folder from which workers load the tokenizer once, where they would otherwise be sent it with every block."""
    with tempfile.TemporaryDirectory(prefix="rnnlm-") as folder:
        save_tokenizer(ConfigDir(Path(folder)), tokenizer)
        try:
            yield Path(folder)
        finally:
            _printed_ids.cache_clear()


def _in_stretches(sentences_as_ids: list[str], end: str, max_ids: int) -> list[str]:
    """Running text, joined by `</s>` as Kaldi joins the turns of a dialogue. An empty sentence ends a document."""
    stretches: list[list[str]] = []
    room = 0
    for ids in sentences_as_ids:
        size = ids.count(" ") + 2
        if not ids:
            room = 0
        elif size <= room:
            stretches[-1].append(ids)
            room -= size
        else:
            stretches.append([ids])
            room = max_ids - size
    return [f" {end} ".join(stretch) for stretch in stretches]


def _lines_of_block(tokenizer_folder: Path, style: TextOptions, weight: str, stretch: int, block: Block) -> list[str]:
    printed = _printed_ids(tokenizer_folder)
    tokenizer, lines = printed.tokenizer, []
    for number, words in sentences(block, style, keep_blank=stretch > 0):
        try:
            ids = " ".join(map(printed.__getitem__, tokenizer.in_reading_order(words)))
        except RnnlmError:
            tokenizer.encode(words, place(block.source, number))  # which fails too, and names the line
            raise
        lines.append(ids)
    if stretch:
        lines = _in_stretches(lines, printed[EOS], stretch)
    return [f"{weight} {ids}\n" for ids in lines]


def _deal(
    source: Path, style: TextOptions, weight: str, stretch: int, tokenizer_folder: Path, targets: list[Path], turn: int
) -> int:
    """Add a line to each target in turn, from number `turn` on. Returns the number of lines."""
    num_lines = 0
    to_lines = functools.partial(_lines_of_block, tokenizer_folder, style, weight, stretch)
    for lines in map_blocks(to_lines, source, style):
        for index in range(min(len(targets), len(lines))):
            # Opened for each block, since there may be more splits than a process may have files open.
            with targets[(turn + num_lines + index) % len(targets)].open("ab") as file:
                file.write("".join(lines[index :: len(targets)]).encode())
        num_lines += len(lines)
    return num_lines


def too_few_lines(num_splits: int) -> RnnlmError:
    return RnnlmError(f"the text has too few lines to fill {num_splits} splits; raise --words-per-split.")


def _num_earlier_splits(out: SplitDir) -> int:
    return read_count(out.num_splits) if out.num_splits.exists() else 0


def check_splits_are_ours(out: SplitDir) -> None:
    """Ours, and Kaldi's, are those that `info/num_splits` counts."""
    num_earlier = _num_earlier_splits(out)
    refuse_foreign_files(path for number, path in out.numbered_files() if number > num_earlier)
    if num_earlier == 0:
        refuse_foreign_files([out.dev])


def write_splits(
    text: TextFolder,
    weights: dict[str, DataWeight],
    tokenizer: Tokenizer,
    num_splits: int,
    out: SplitDir,
    stretch: int = 0,
) -> dict[str, int]:
    """Also writes the dev text and `info/num_splits`, and deletes any further splits that were written earlier.

    With a `stretch`, a line has as many sentences of running text as fit into so many ids.
    Returns the number of lines that each corpus gave.
    """
    check_splits_are_ours(out)
    lines_of_corpora = {}
    with ExitStack() as stack:
        folder = stack.enter_context(_saved(tokenizer))
        splits = [stack.enter_context(atomic_path(out.split(number))) for number in range(1, num_splits + 1)]
        turn = 0
        for name, weight in weights.items():
            path, num_lines = text.corpora[name], 0
            for copy in range(weight.repeats):
                start = turn + copy * num_splits // weight.repeats
                num_lines = _deal(path, text.style_of(path), str(weight.weight), stretch, folder, splits, start)
            lines_of_corpora[name] = num_lines
            # After a small corpus the next goes on where it stopped, or many such would all fall in the first splits.
            if num_lines < _LINES_THAT_SPREAD_EVENLY * num_splits:
                turn += num_lines
        if not all(split.exists() for split in splits):
            raise too_few_lines(num_splits)
        _deal(text.dev, text.style, "1", stretch, folder, [stack.enter_context(atomic_path(out.dev))], 0)
        # Before the splits take their names, so that a kill leaves none that is not counted.
        write_lines(out.num_splits, [str(max(num_splits, _num_earlier_splits(out)))])
    for number, path in out.numbered_files():
        if number > num_splits:
            path.unlink()
    write_lines(out.num_splits, [str(num_splits)])
    return lines_of_corpora


def write_as_one_split(source: Path, style: TextOptions, tokenizer: Tokenizer, stretch: int, target: Path) -> None:
    with _saved(tokenizer) as folder, atomic_path(target) as path:
        _deal(source, style, "1", stretch, folder, [path], 0)
