"""All that a report says. `report.json` and `analysis.json` hold these fields under these names.

A perplexity or a score may be infinite or NaN, which the files give as null.
"""

from dataclasses import dataclass

from rnnlm.scoring.perplexity import PerplexityFigures


@dataclass(frozen=True)
class Band:
    """The dev words whose frequency rank, or position, is in some range."""

    band: str  # the range, as a label
    words: int
    perplexity: float


@dataclass(frozen=True)
class Accuracy:
    """How often the right word is among the model's best 1, 5 and 10."""

    top_1: float
    top_5: float
    top_10: float
    words: int  # how many it was measured on


@dataclass(frozen=True)
class Histogram:
    edges: list[float]
    words: list[int]  # how many fall between each edge and the next


@dataclass(frozen=True)
class Overlap:
    sentences: int  # of dev, without the shortest
    in_training_text: int


@dataclass(frozen=True)
class ScoredSentence:
    perplexity: float
    words: list[str]  # in the order of writing, then `</s>`
    scores: list[float]


@dataclass(frozen=True)
class NgramBaseline:
    """A Kneser-Ney n-gram of the training text, over the model's own words or units, on dev."""

    order: int
    share_of_text: float  # that it was estimated from, which is under 1 only for a very large text
    perplexity: float  # per word
    unit_perplexity: float
    mixed_perplexity: float  # per word, of the model with this n-gram mixed in at the default --ngram-weight


@dataclass(frozen=True)
class Analysis:
    """Where a model does well and badly on dev. With sub-word units, its bands, rates and counts are of units."""

    by_frequency: list[Band]
    by_position: list[Band]
    unknown_rate: float
    accuracy: Accuracy
    log_normalizers: Histogram
    overlap: Overlap
    hardest: list[ScoredSentence]
    ngram: NgramBaseline


@dataclass(frozen=True)
class ModelDescription:
    vocabulary: int
    dimension: int
    parameters: int
    has_word_units: bool
    xconfig: str = ""


@dataclass(frozen=True)
class Findings:
    """The part of a report that needs the model to be run. The trainer keeps it in `analysis.json`."""

    of: dict[str, str]  # checksums of the model's files and of dev, by name
    model: ModelDescription
    machine: dict[str, str]
    dev: PerplexityFigures | None  # None without a dev set, as is the analysis
    analysis: Analysis | None


@dataclass(frozen=True)
class Iteration:
    iteration: int
    words: int  # or units
    seconds: float
    train_perplexity: float | None  # per unit
    dev_perplexity: float | None  # per word
    dev_unit_perplexity: float | None
    learning_rate: float
    num_jobs: int
    words_per_second: float | None


@dataclass(frozen=True)
class RunReport:
    directory: str
    is_finished: bool
    best_iteration: int | None  # None for a model that was not trained here
    dev_perplexity: float | None  # per word, of the best model, on all of dev
    dev: PerplexityFigures | None
    tests: dict[str, PerplexityFigures]  # by file
    iterations: list[Iteration]
    analysis: Analysis | None
    model: ModelDescription
    options: dict[str, str]
    machine: dict[str, str]

    @property
    def unit_name(self) -> str:
        return "word" if self.model.has_word_units else "unit"


@dataclass(frozen=True)
class Advice:
    code: str
    directory: str
    problem: str
    remedy: str


@dataclass(frozen=True)
class Report:
    runs: list[RunReport]
    warnings: list[Advice]
