"""The name of every file in a working directory."""

import re
from pathlib import Path

FINAL = "final"
ModelName = int | str  # an iteration, FINAL, or what `job_model` returns

# These match only what we or Kaldi write, since what they match may be deleted.
_N = "(?:0|[1-9][0-9]*)"
_MODEL = rf"(?P<model>{_N})(?P<job>\.{_N})?"
_MODEL_FILES = (re.compile(rf"{_MODEL}\.(raw|state)"), re.compile(rf"(feat|word)_embedding\.{_MODEL}\.mat"))
_TRAINING_JOB = rf"train\.(?P<iteration>{_N})\.{_N}"
_LOG_FILE = re.compile(rf"({_TRAINING_JOB}|(compute_prob|average|progress)\.(?P<model>{_N}))\.(log|failed)")
_TASK_FILE = re.compile(rf"({_TRAINING_JOB}|compute_prob\.(?P<model>{_N}))\.(json|result|lease)")
_SPLIT_FILE = re.compile(r"[1-9][0-9]*\.txt")


def job_model(model: int, job: int) -> str:
    return f"{model}.{job}"


def _by_model(folder: Path, pattern: re.Pattern[str]) -> list[tuple[int, Path]]:
    """The files of numbered jobs, each with the number of the model that it is about."""
    found = []
    for path in folder.glob("*"):
        if match := pattern.fullmatch(path.name):
            model = int(match["iteration"]) + 1 if match["iteration"] else int(match["model"])
            found.append((model, path))
    return found


class ConfigDir:
    """Kaldi's config folder: the user's, or the copy in a working directory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.words = path / "words.txt"
        self.oov = path / "oov.txt"
        self.data_weights = path / "data_weights.txt"
        self.features = path / "features.txt"
        self.xconfig = path / "xconfig"
        self.train_conf = path / "train.conf"
        self.budget_conf = path / "budget.conf"
        self.text_conf = path / "text.conf"  # how text is to be read, if not just as it stands
        self.rare_words = path / "rare_words.txt"  # for the letter model that prices unknown words
        self.letter_counts = path / "letter_counts.txt"  # in their place, where they must not be given away
        # Of a model whose units are not words.
        self.known_words = path / "known_words.txt"
        self.tokens = path / "tokens.txt"
        self.bpe_model = path / "bpe.model"


class WorkDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = ConfigDir(path / "config")
        self.lock = path / ".lock"
        # Written by `prepare`.
        self.preparation = path / "prepare.json"
        self.held_out = path / "held_out"
        self.old_text = path / "old_text" / "sample.txt"
        self.old_pool = path / "old_text" / "pool.txt"  # more of it, as ids
        self.old_lines_per_split = path / "old_text" / "lines_per_split"
        self.counts = path / "counts"
        self.special_symbol_opts = path / "special_symbol_opts.txt"
        self.unigram_probs = path / "unigram_probs.txt"
        self.word_feats = path / "word_feats.txt"
        self.splits = SplitDir(path / "text")
        self.sampling_lm = path / "sampling.lm"
        # Written by `train`.
        self.run_record = path / "run.json"
        self.info = path / "info.txt"
        self.metrics = path / "metrics.jsonl"
        self.tasks = path / "tasks"
        self.logs = path / "log"
        self.final_record = path / "final.json"
        self.analysis = path / "analysis.json"
        self.report = path / "report.txt"
        self.report_json = path / "report.json"
        self.report_page = path / "report.html"
        # Written by `change-vocab`.
        self.vocabulary_record = path / "change_vocab.json"

    @property
    def has_features(self) -> bool:
        return self.word_feats.exists() and not self.embedding(0, features=False).exists()

    def network(self, name: ModelName) -> Path:
        return self.path / f"{name}.raw"

    def embedding(self, name: ModelName, features: bool | None = None) -> Path:
        """Of the kind that the directory has, unless `features` names one."""
        if features is None:
            features = self.has_features
        kind = "feat" if features else "word"
        return self.path / f"{kind}_embedding.{name}.mat"

    def optimizer_state(self, name: ModelName) -> Path:
        return self.path / f"{name}.state"

    def files_of_model(self, name: ModelName) -> list[Path]:
        return [self.network(name), self.embedding(name), self.optimizer_state(name)]

    def has_model(self, name: ModelName) -> bool:
        return self.network(name).exists() and self.embedding(name).exists()

    def model_files(self, jobs_only: bool = False) -> list[tuple[int, Path]]:
        """Every numbered network, embedding and optimiser state, with its model's number."""
        found = []
        for path in self.path.glob("*"):
            for pattern in _MODEL_FILES:
                match = pattern.fullmatch(path.name)
                if match and (match["job"] or not jobs_only):
                    found.append((int(match["model"]), path))
        return found

    def train_log(self, iteration: int, job: int) -> Path:
        """Iteration X reads model X and makes model X + 1."""
        return self.logs / f"train.{iteration}.{job}.log"

    def dev_log(self, name: ModelName) -> Path:
        return self.logs / f"compute_prob.{name}.log"

    def average_log(self, model: int) -> Path:
        return self.logs / f"average.{model}.log"

    def log_files(self) -> list[tuple[int, Path]]:
        return _by_model(self.logs, _LOG_FILE)

    def task_files(self) -> list[tuple[int, Path]]:
        return _by_model(self.tasks, _TASK_FILE)

    def task(self, log: Path) -> Path:
        """What the job with this log is asked to do."""
        return self.tasks / f"{log.stem}.json"

    @classmethod
    def of_task(cls, task: Path) -> "WorkDir":
        return cls(task.parent.parent)

    @staticmethod
    def task_result(task: Path) -> Path:
        return task.with_suffix(".result")

    @staticmethod
    def task_lease(task: Path) -> Path:
        return task.with_suffix(".lease")

    @staticmethod
    def failed_log(log: Path) -> Path:
        """Where a job's log goes when the job is run again."""
        return log.with_suffix(".failed")


class SplitDir:
    """Text as ids."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.dev = path / "dev.txt"
        self.num_splits = path / "info" / "num_splits"
        self.num_repeats = path / "info" / "num_repeats"

    def split(self, number: int) -> Path:
        return self.path / f"{number}.txt"

    def numbered_files(self) -> list[tuple[int, Path]]:
        """Every file that is named like a split, with its number."""
        return sorted((int(path.stem), path) for path in self.path.glob("*.txt") if _SPLIT_FILE.fullmatch(path.name))


def counts_file(folder: Path, corpus: str) -> Path:
    return folder / f"{corpus}.counts"
