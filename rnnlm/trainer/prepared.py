"""The prepared files that training reads: that they are there, and that they stay the same during a run."""

from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.model.slim import SlimDir
from rnnlm.preparation.record import is_half_prepared
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import checksum


def require_file(path: Path) -> None:
    if not path.exists():
        raise RnnlmError(f"{path}: this file is missing; run rnnlm prepare first.")


def check_prepared(work: WorkDir) -> None:
    """Model 0 is left to the caller, since only a run that starts from it needs it."""
    if not work.path.is_dir():
        raise RnnlmError(f"{work.path}: there is no such directory; make it with rnnlm prepare.")
    if SlimDir(work.path).exists:
        raise RnnlmError(f"{work.path}: a slim model is only for scoring; to fine-tune it, use prepare --init-from.")
    if is_half_prepared(work):
        raise RnnlmError(f"{work.path}: preparing it did not finish; run rnnlm prepare again.")
    has_feature_embedding = work.embedding(0, features=True).exists()
    if has_feature_embedding and work.embedding(0, features=False).exists():
        raise RnnlmError(f"{work.path}: it has both a word and a feature embedding; delete the one that is not meant.")
    splits = work.splits
    for path in (work.config.words, splits.num_splits, splits.num_repeats, splits.dev):
        require_file(path)
    if has_feature_embedding:
        require_file(work.word_feats)
    num_splits, _ = load_split_counts(work)
    for number in range(1, num_splits + 1):
        require_file(splits.split(number))


def _key(work: WorkDir, path: Path) -> str:
    return path.relative_to(work.path).as_posix()


def input_checksums(work: WorkDir, num_splits: int, old: dict[str, str]) -> dict[str, str]:
    """By their path in the directory. If model 0 has been deleted, it keeps its `old` checksums."""
    splits = work.splits
    paths = [work.config.words, work.word_feats, work.network(0), work.embedding(0), work.sampling_lm, splits.dev]
    paths += [work.old_pool, work.old_lines_per_split, splits.num_repeats]
    paths += [splits.split(number) for number in range(1, num_splits + 1)]
    initial = {path.name: old[path.name] for path in work.files_of_model(0) if path.name in old}
    return initial | {_key(work, path): checksum(path) for path in paths if path.exists()}


def changed_vocabulary_files(work: WorkDir, old: dict[str, str], new: dict[str, str]) -> list[Path]:
    """Those of the changed files without which a trained model means nothing."""
    paths = [work.config.words, work.word_feats]
    return [path for path in paths if old.get(_key(work, path)) != new.get(_key(work, path))]


def check_unchanged(work: WorkDir, old: dict[str, str], new: dict[str, str], stage: int | None) -> list[str]:
    """For a run that keeps some of its models. Returns notes on the changes that `--stage` allows."""
    changed = [work.path / name for name in old | new if old.get(name) != new.get(name)]
    if not changed:
        return []
    not_allowed = changed if stage is None else changed_vocabulary_files(work, old, new)
    if not_allowed:
        raise RnnlmError(
            f"{not_allowed[0]}: it has changed since this run started; restore it, or start again with --stage 0."
        )
    return [f"{changed[0]} has changed, so the stages from {stage} on do not read what the earlier ones read."]
