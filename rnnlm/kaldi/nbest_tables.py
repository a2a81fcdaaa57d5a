"""N-best rescoring by way of Kaldi's `archives.J` tables, which the backward script reads from the forward one.

Each table has a line for each path, which starts with `UTTERANCE-RANK`.
"""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.kaldi.lattice_writer import lattice_bytes
from rnnlm.formats.kaldi.lattices import Lattice, read_lattices
from rnnlm.formats.keyed_text import read_keyed_text
from rnnlm.formats.nbest import split_ranked_id
from rnnlm.options.rescoring import NbestOptions
from rnnlm.rescoring.lattices.decode_dir import DecodeDir, lang_words
from rnnlm.rescoring.lattices.old_lm import OldLm, open_old_lm, sentence_costs
from rnnlm.rescoring.lattices.old_lm_check import check_old_lm
from rnnlm.rescoring.lattices.paths import LatticePath, best_paths, joined_paths
from rnnlm.rescoring.weights import weights_of
from rnnlm.scoring.opening import open_models
from rnnlm.scoring.word_model import Request, WordModel


@dataclass(frozen=True)
class _Entry:
    """What the tables say of one path."""

    utterance: str
    rank: int
    path: LatticePath
    old_lm_cost: float
    forward_cost: float = 0.0
    two_way_cost: float | None = None  # the mean of the forward and the backward model's

    def graph_cost(self, weight: float) -> float:
        new_cost = self.forward_cost if self.two_way_cost is None else self.two_way_cost
        return self.path.graph + weight * (new_cost - self.old_lm_cost)


def _entries_of_lattices(
    source: DecodeDir, job: int, num_words: int, old_lm: OldLm, options: NbestOptions
) -> list[_Entry]:
    entries = []
    for graph in source.lattices(job, num_words):
        paths = best_paths(graph, options.acoustic_scale, options.n)
        old_lm_costs = sentence_costs(old_lm, [path.words for path in paths]).tolist()
        for rank, (path, cost) in enumerate(zip(paths, old_lm_costs), 1):
            entries.append(_Entry(graph.lattice.key, rank, path, cost))
    return entries


def _read_tables(folder: Path, num_words: int) -> list[_Entry]:
    def costs(name: str) -> dict[str, float]:
        return {key: float(cost) for key, (cost,) in read_keyed_text(folder / name).items()}

    try:
        acoustic, without_lm, old_lm, forward = map(costs, ("acwt", "lmwt.nolm", "lmwt.lmonly", "lmwt.rnn"))
        alignments = read_keyed_text(folder / "ali") if (folder / "ali").exists() else {}
        entries = []
        for key, fields in read_keyed_text(folder / "words").items():
            words = tuple(map(int, fields))
            if not all(0 < word < num_words for word in words):
                raise ValueError("not a word of the lang folder")
            alignment = array("i", map(int, alignments.get(key, []))).tobytes()
            path = LatticePath(words, without_lm[key] + old_lm[key], acoustic[key], alignment)
            entries.append(_Entry(*split_ranked_id(key), path, old_lm[key], forward[key]))
    except (RnnlmError, KeyError, ValueError, OverflowError):
        raise RnnlmError(f"{folder}: its tables are missing or damaged; run lmrescore_nbest.sh first.") from None
    return entries


def _write_tables(folder: Path, entries: list[_Entry], words: list[str], weight: float, keep_alignments: bool) -> None:
    def write(name: str, fields_of: Callable[[_Entry], Iterable[object]]) -> None:
        rows = ([f"{entry.utterance}-{entry.rank}", *map(str, fields_of(entry))] for entry in entries)
        write_lines(folder / name, map(" ".join, rows))

    def write_costs(name: str, cost_of: Callable[[_Entry], float | None]) -> None:
        write(name, lambda entry: [f"{cost_of(entry):.7g}"])

    if keep_alignments:
        write("ali", lambda entry: array("i", entry.path.alignment))
    write("words", lambda entry: entry.path.words)
    write("words_text", lambda entry: [words[word] for word in entry.path.words])
    write_costs("acwt", lambda entry: entry.path.acoustic)
    write_costs("lmwt.withlm", lambda entry: entry.path.graph)
    write_costs("lmwt.nolm", lambda entry: entry.path.graph - entry.old_lm_cost)
    write_costs("lmwt.lmonly", lambda entry: entry.old_lm_cost)
    write_costs("lmwt.rnn", lambda entry: entry.forward_cost)
    if any(entry.two_way_cost is not None for entry in entries):
        write_costs("lmwt.rnn_bi", lambda entry: entry.two_way_cost)
    write_costs(f"lmwt.interp.{weight}", lambda entry: entry.graph_cost(weight))


def _with_model_costs(entries: list[_Entry], words: list[str], model: WordModel, normalize: bool) -> list[_Entry]:
    if not entries:
        return []
    sentences = [[words[word] for word in entry.path.words] for entry in entries]
    costs = (-model.score(sentences, Request(normalize, are_rivals=True)).totals()).tolist()
    if model.tokenizer.reverse:
        return [replace(entry, two_way_cost=(entry.forward_cost + cost) / 2) for entry, cost in zip(entries, costs)]
    return [replace(entry, forward_cost=cost) for entry, cost in zip(entries, costs)]


def _lattices(utterances: list[str], entries: list[_Entry], weight: float, keep_alignments: bool) -> list[Lattice]:
    paths: dict[str, list[LatticePath]] = {}
    for entry in entries:
        alignment = entry.path.alignment if keep_alignments else b""
        path = replace(entry.path, graph=entry.graph_cost(weight), alignment=alignment)
        paths.setdefault(entry.utterance, []).append(path)
    return [joined_paths(utterance, paths.get(utterance, [])) for utterance in utterances]


def rescore_through_tables(
    lang: Path, model_path: Path, in_decode: Path, out_decode: Path, options: NbestOptions, keep_alignments: bool
) -> None:
    """A forward model takes the paths from the lattices, and a backward one from the forward one's tables."""
    source, target, words = DecodeDir(in_decode), DecodeDir(out_decode), lang_words(lang)
    target.check_can_take_results(source)
    jobs, weight = source.jobs(), weights_of(options, num_models=1).weight
    (model,) = open_models([model_path], options).each()
    old_lm = None
    if not model.tokenizer.reverse:
        old_lm = open_old_lm(lang, words, options)
        check_old_lm(source, words, old_lm, is_named=options.old_lm is not None)
    with target.replacing(jobs) as new:
        for job in jobs:
            if old_lm is None:
                entries = _read_tables(source.nbest_tables(job), len(words))
            else:
                entries = _entries_of_lattices(source, job, len(words), old_lm, options)
            entries = _with_model_costs(entries, words, model, options.normalize)
            _write_tables(new.nbest_tables(job), entries, words, weight, keep_alignments)
            utterances = [lattice.key for lattice in read_lattices(source.archive(job))]
            lattices = _lattices(utterances, entries, weight, keep_alignments)
            new.write(job, (lattice_bytes(lattice, binary=True) for lattice in lattices))
