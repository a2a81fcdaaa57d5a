"""N-best rescoring by way of Kaldi's `archives.J` tables, which the backward script reads from the forward one."""

from array import array
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.keyed_text import read_keyed_text
from rnnlm.formats.lattices import read_lattices
from rnnlm.options.rescoring import NbestOptions
from rnnlm.rescoring.decode_dir import DecodeDir, lang_words
from rnnlm.rescoring.nbest import model_costs
from rnnlm.rescoring.old_lm import OldLm, open_old_lm
from rnnlm.rescoring.paths import LatticePath, best_paths, joined_paths
from rnnlm.scoring.stepper import Stepper
from rnnlm.scoring.text_scorer import TextScorer

Table = dict[str, list[str]]  # by UTTERANCE-RANK
_PATH_TABLES = ("ali", "words", "words_text", "acwt", "lmwt.withlm", "lmwt.nolm", "lmwt.lmonly")


def _tables_of_lattices(
    source: DecodeDir, job: int, words: list[str], old_lm: OldLm, options: NbestOptions
) -> dict[str, Table]:
    tables: dict[str, Table] = {name: {} for name in _PATH_TABLES}
    for graph in source.lattices(job, len(words)):
        old_lm.forget()
        for rank, path in enumerate(best_paths(graph, options.acoustic_scale, options.n), 1):
            old = old_lm.sentence_cost(path.words)
            rows = [array("i", path.alignment), path.words, [words[word] for word in path.words]]
            rows += [[f"{cost:.7g}"] for cost in (path.acoustic, path.graph, path.graph - old, old)]
            for table, row in zip(tables.values(), rows):
                table[f"{graph.lattice.key}-{rank}"] = list(map(str, row))
    return tables


def _rescored_paths(
    tables: dict[str, Table], scorer: TextScorer, stepper: Stepper, weight: float
) -> dict[str, LatticePath]:
    """Adds the tables of the new costs."""
    keys = list(tables["words"])

    def column(name: str) -> Floats:
        return np.array([float(tables[name][key][0]) for key in keys])

    sentences = [tuple(map(int, tables["words"][key])) for key in keys]
    name, costs = "lmwt.rnn", model_costs(scorer, stepper, sentences)
    if scorer.tokenizer.reverse:
        name, costs = "lmwt.rnn_bi", (costs + column("lmwt.rnn")) / 2
    graph = column("lmwt.nolm") + (1 - weight) * column("lmwt.lmonly") + weight * costs
    for table, values in ((name, costs), (f"lmwt.interp.{weight}", graph)):
        tables[table] = {key: [f"{value:.7g}"] for key, value in zip(keys, values)}
    alignments = [array("i", map(int, tables.get("ali", {}).get(key, []))).tobytes() for key in keys]
    return dict(zip(keys, map(LatticePath, sentences, graph, column("acwt"), alignments)))


def rescore_through_tables(
    lang: Path, model: Path, in_decode: Path, out_decode: Path, options: NbestOptions, keep_alignments: bool
) -> None:
    """A backward model takes the paths from the tables, and its cost is averaged with the forward one."""
    source, target, words = DecodeDir(in_decode), DecodeDir(out_decode), lang_words(lang)
    target.check_is_not(source)
    scorer = TextScorer(model, reverse=options.reverse)
    stepper = scorer.word_stepper(words, normalize=False)
    old_lm = None if options.reverse else open_old_lm(lang, words, options)
    for job in source.jobs():
        folder = source.nbest_tables(job)
        if old_lm:
            tables = _tables_of_lattices(source, job, words, old_lm, options)
        else:
            tables = {
                name: read_keyed_text(folder / name) for name in (*_PATH_TABLES, "lmwt.rnn") if (folder / name).exists()
            }
        if not keep_alignments:
            tables.pop("ali", None)
        try:
            paths = _rescored_paths(tables, scorer, stepper, options.weight)
        except (KeyError, IndexError, ValueError, OverflowError):
            raise RnnlmError(f"{folder}: its tables are missing or damaged; run lmrescore_nbest.sh first.") from None
        for name, table in tables.items():
            write_lines(target.nbest_tables(job) / name, (" ".join([key, *row]) for key, row in table.items()))
        by_utterance: dict[str, list[LatticePath]] = {}
        for key, path in paths.items():
            by_utterance.setdefault(key.rpartition("-")[0], []).append(path)
        keys = (lattice.key for lattice in read_lattices(source.archive(job)))
        target.write(job, (joined_paths(key, by_utterance.get(key, [])) for key in keys), binary=True)
    target.finish(source.jobs())
