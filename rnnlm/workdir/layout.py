"""The name of every file in a working directory."""

import re
from pathlib import Path

FINAL = "final"
ModelName = int | str  # an iteration, FINAL, or what `job_model` returns

_MODEL_FILE = re.compile(r"(?:(?:feat|word)_embedding\.)?(\d+)(\.\d+)?\.(?:raw|mat|state)")
_JOB_FILE = re.compile(r"(train|compute_prob|average|progress)\.(\d+)(?:\.\d+)?\.(?:log|failed|json|result|lease)")


def job_model(model: int, job: int) -> str:
    return f"{model}.{job}"


def _by_model(folder: Path) -> list[tuple[int, Path]]:
    """The files of numbered jobs, each with the number of the model that it is about."""
    matches = ((_JOB_FILE.fullmatch(path.name), path) for path in folder.glob("*"))
    return [(int(match[2]) + (match[1] == "train"), path) for match, path in matches if match]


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
        self.text_conf = path / "text.conf"  # how text is to be read, if not just as it stands


class WorkDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = ConfigDir(path / "config")
        self.lock = path / ".lock"
        # Written by `prepare`.
        self.preparation = path / "prepare.json"
        self.held_out = path / "held_out"
        self.old_text = path / "old_text" / "sample.txt"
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
        features = self.has_features if features is None else features
        return self.path / f"{'feat' if features else 'word'}_embedding.{name}.mat"

    def optimizer_state(self, name: ModelName) -> Path:
        return self.path / f"{name}.state"

    def files_of_model(self, name: ModelName) -> list[Path]:
        return [self.network(name), self.embedding(name), self.optimizer_state(name)]

    def has_model(self, name: ModelName) -> bool:
        return self.network(name).exists() and self.embedding(name).exists()

    def model_files(self, jobs_only: bool = False) -> list[tuple[int, Path]]:
        """Every numbered network, embedding and optimiser state, with its model's number."""
        matches = ((_MODEL_FILE.fullmatch(path.name), path) for path in self.path.glob("*"))
        return [(int(match[1]), path) for match, path in matches if match and (match[2] or not jobs_only)]

    def final_files(self) -> list[Path]:
        embeddings = [self.embedding(FINAL, features) for features in (True, False)]
        reports = [self.analysis, self.report, self.report_json, self.report_page]
        return [self.final_record, *reports, self.network(FINAL), *embeddings, self.dev_log(FINAL)]

    def train_log(self, iteration: int, job: int) -> Path:
        """Iteration X reads model X and makes model X + 1."""
        return self.logs / f"train.{iteration}.{job}.log"

    def dev_log(self, name: ModelName) -> Path:
        return self.logs / f"compute_prob.{name}.log"

    def average_log(self, model: int) -> Path:
        return self.logs / f"average.{model}.log"

    def log_files(self) -> list[tuple[int, Path]]:
        return _by_model(self.logs)

    def task_files(self) -> list[tuple[int, Path]]:
        return _by_model(self.tasks)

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
    """Text as word ids."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.dev = path / "dev.txt"
        self.num_splits = path / "info" / "num_splits"
        self.num_repeats = path / "info" / "num_repeats"

    def split(self, number: int) -> Path:
        return self.path / f"{number}.txt"


def counts_file(folder: Path, corpus: str) -> Path:
    return folder / f"{corpus}.counts"
