"""The options of rescoring."""

import math
from dataclasses import dataclass
from pathlib import Path

from rnnlm.options.declaration import option

_SCORES, _SEARCH, _FILES = "Scores", "Search", "Files"


@dataclass(frozen=True)
class RescoringOptions:
    weight: float = option(0.5, "The model's share; the old LM keeps the rest.", _SCORES, at_most=1)
    acwt: float | None = option(
        None, "Scale of the acoustic scores. By default 0.1, or 1 for lists with a single score.", _SCORES, above=0
    )
    normalize: bool = option(False, "Use exact log-probabilities in place of raw scores; slower.", _SCORES)
    unk_penalty: float | None = option(
        None,
        "Cost added to the unknown word's for a word that the model lacks. By default ln of how many it lacks.",
        _SCORES,
        at_least=-1000,
        at_most=1000,
    )
    reverse: bool | None = option(None, "The model reads backwards. By default as it was prepared.", _SCORES)
    old_lm: Path | None = option(None, "The lattices' LM, as G.fst, G.carpa or ARPA, if not LANG's.", _FILES)
    backoff: str = option(
        "failure",
        "How G.fst backs off: only for a word with no arc, as in ARPA, or whenever that is cheaper.",
        _FILES,
        choices=("failure", "best-path"),
    )

    @property
    def acoustic_scale(self) -> float:
        return self.acwt or 0.1


@dataclass(frozen=True)
class LatticeOptions(RescoringOptions):
    max_ngram_order: int = option(
        4, "Merge histories that agree in the last N - 1 words; 0 is exact.", _SEARCH, at_most=100
    )
    beam: float = option(8.0, "Drop paths this much worse than the best; inf keeps all.", _SEARCH, at_most=math.inf)
    max_arcs: int = option(100_000, "Bound on the arcs, and so the time and memory, of a lattice.", _SEARCH, at_least=1)
    binary: bool = option(True, "Write binary lattices, or text.", _FILES)


@dataclass(frozen=True)
class NbestOptions(RescoringOptions):
    word_penalty: float = option(0.0, "Cost added for each word.", _SCORES, at_least=-1000, at_most=1000)
    ref: Path | None = option(None, "References, on which the weight, acwt and word penalty are tuned.", _SCORES)
    n: int = option(100, "Hypotheses taken from each lattice.", _SEARCH, at_least=1, at_most=100_000)
    lang: Path | None = option(None, "For a decode folder: the folder with its words.txt and LM.", _FILES)
    score_columns: int = option(
        2, "For a list: 2 for acoustic and LM scores, 1 for one.", _FILES, at_least=1, at_most=2
    )
    costs: bool = option(False, "For a list: lower scores are better, as in Kaldi.", _FILES)

    @property
    def acoustic_scale(self) -> float:
        return self.acwt or (1.0 if self.score_columns == 1 else 0.1)
