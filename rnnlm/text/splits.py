"""The splits: text as lines of `weight id id ...`, dealt out over several files."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, concatenated_ranges, offsets_of
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.atomic import atomic_path
from rnnlm.formats.number_rows import read_number_rows
from rnnlm.formats.symbols import EOS, Vocabulary, read_vocabulary
from rnnlm.formats.text_file import Block
from rnnlm.options.text import TextOptions
from rnnlm.text.corpus import TextFolder
from rnnlm.text.counts import DataWeight
from rnnlm.text.parallel import map_blocks
from rnnlm.text.sentences import sentences
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.inputs import read_cached
from rnnlm.workdir.layout import SplitDir

MAX_SPLITS = 100_000
# Events shape only the sampling proposal and the initial vectors, for which more text is not worth its memory.
_MAX_EVENTS = 5_000_000


def split_counts(num_words: int, words_per_split: int) -> tuple[int, int]:
    """How many splits there are, and how many times a job reads its split."""
    num_splits = math.ceil(num_words / words_per_split)
    if num_splits > MAX_SPLITS:
        raise RnnlmError(f"there would be over {MAX_SPLITS:,} splits; raise --words-per-split.")
    return num_splits, words_per_split // (num_words // num_splits)


def _read_written_ids(words_path: Path) -> tuple[Tokenizer, dict[str, str]]:
    """Looking up an id as text takes half the time of looking it up and printing it."""
    vocabulary = read_vocabulary(words_path)
    ids = vocabulary.ids | {EOS: vocabulary.special.eos}
    return Tokenizer(vocabulary, None), {word: str(index) for word, index in ids.items()}


def _convert_block(
    words_path: Path, unknown: str | None, reverse: bool, style: TextOptions, weight: str, block: Block
) -> list[str]:
    tokenizer, written_ids = read_cached(_read_written_ids, words_path)
    tokenizer, lines = replace(tokenizer, unknown=unknown, reverse=reverse), []
    unknown_id = written_ids.get(unknown or "")
    for number, words in sentences(block, style):
        if unknown_id is None:
            tokenizer.encode(words, place(block.source, number))  # for its error
        ids = map(written_ids.get, words[::-1] if reverse else words, repeat(unknown_id))
        lines.append(f"{weight} {' '.join(ids)}\n")  # type: ignore[arg-type]
    return lines


def write_splits(
    text: TextFolder,
    weights: dict[str, DataWeight],
    words_path: Path,
    unknown: str | None,
    num_splits: int,
    out: SplitDir,
    reverse: bool = False,
) -> None:
    def deal(source: Path, weight: str, targets: list[Path], turn: int) -> None:
        style = text.style_of(source)
        convert = partial(_convert_block, words_path.absolute(), unknown, reverse, style, weight)
        for lines in map_blocks(convert, source, style.encoding):
            for index in range(min(len(targets), len(lines))):
                # Opened for each block, since there may be more splits than a process may have files open.
                with targets[(turn + index) % len(targets)].open("ab") as file:
                    file.write("".join(lines[index :: len(targets)]).encode())
            turn += len(lines)

    with ExitStack() as stack:
        splits = [stack.enter_context(atomic_path(out.split(number + 1))) for number in range(num_splits)]
        for name, weight in weights.items():
            for copy in range(weight.repeats):
                deal(text.corpora[name], str(weight.weight), splits, copy * num_splits // weight.repeats)
        if not all(split.exists() for split in splits):
            raise RnnlmError(f"the text has too few lines to fill {num_splits} splits; raise --words-per-split.")
        deal(text.dev, "1", [stack.enter_context(atomic_path(out.dev))], 0)
    for path in out.path.glob("*.txt"):
        if path.stem.isdecimal() and int(path.stem) > num_splits:
            path.unlink()


@dataclass(frozen=True)
class Split:
    """N weighted sentences."""

    weights: Floats  # [N]
    offsets: Ints  # [N + 1] into `targets`
    targets: Ints  # the words of each sentence, then `</s>`

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @classmethod
    def of(cls, sentences: list[list[int]], eos: int) -> "Split":
        targets = np.array([word for sentence in sentences for word in (*sentence, eos)], np.int64)
        return cls(np.ones(len(sentences), np.float32), offsets_of([len(ids) + 1 for ids in sentences]), targets)

    def inputs(self, bos: int) -> Ints:
        """The word before each target."""
        previous = np.roll(self.targets, 1)
        previous[self.offsets[:-1]] = bos
        return previous

    def take(self, sentences: Ints) -> "Split":
        lengths = self.lengths[sentences]
        targets = self.targets[concatenated_ranges(self.offsets[sentences], lengths)]
        return Split(self.weights[sentences], offsets_of(lengths), targets)


def read_split(path: Path, vocabulary: Vocabulary) -> Split:
    rows = read_number_rows(path)
    if not len(rows.heads):
        raise RnnlmError(f"{path}: it is empty; prepare the directory again.")
    ends = np.cumsum(rows.lengths)
    bad_ids = np.flatnonzero((rows.tails < 1) | (rows.tails >= len(vocabulary)) | (rows.tails % 1 != 0))
    for row in [*np.searchsorted(ends, bad_ids[:1], side="right"), *np.flatnonzero(rows.heads <= 0)[:1]]:
        raise RnnlmError(
            f"{place(path, rows.lines[row])}: expected a positive weight, then ids of the vocabulary; "
            "prepare the directory again."
        )
    targets = np.insert(rows.tails.astype(np.int64), ends, vocabulary.special.eos)
    return Split(rows.heads.astype(np.float32), offsets_of(rows.lengths + 1), targets)


def word_events(splits: Iterable[Split], bos: int) -> list[np.ndarray]:
    """For each target, up to a limit: the word two before (0 if none), the word before, itself, and its weight."""
    events, room = [], _MAX_EVENTS
    for split in splits:
        previous = split.inputs(bos)
        older = np.where(previous == bos, 0, np.roll(previous, 1))
        # Corpora follow one another in a split, so thin it out evenly.
        step = -(-len(previous) // room)
        events.append(
            [column[::step] for column in (older, previous, split.targets, split.weights.repeat(split.lengths))]
        )
        room -= len(events[-1][0])
        if room < len(previous):
            break
    return [np.concatenate(columns) for columns in zip(*events)]
