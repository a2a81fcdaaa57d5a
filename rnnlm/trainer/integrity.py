"""Which of a run's models are still on disk as they were written, and from which of them training can go on."""

from dataclasses import replace

from rnnlm.errors import RnnlmError
from rnnlm.model.storage import load_model
from rnnlm.workdir.layout import FINAL, ModelName, WorkDir
from rnnlm.workdir.records import Metrics, are_intact, checksum, read_typed_record


def is_readable(work: WorkDir, name: ModelName) -> bool:
    if not work.has_model(name):
        return False
    try:
        load_model(work, name)
    except RnnlmError:
        return False
    return True


def is_intact(work: WorkDir, record: Metrics) -> bool:
    """Of the network and the embedding. The optimiser's state is no part of the model."""
    names = [work.network(record.iteration).name, work.embedding(record.iteration).name]
    if not all(name in record.checksums for name in names):
        return False
    return are_intact(work.path, {name: record.checksums[name] for name in names})


def _has_lost_state(work: WorkDir, record: Metrics) -> bool:
    state = work.optimizer_state(record.iteration)
    if state.name not in record.checksums:  # as for Kaldi's models, which never had one
        return False
    return not state.exists() or checksum(state) != record.checksums[state.name]


def intact_final(work: WorkDir) -> Metrics | None:
    """The record in `final.json`, if `final.*` is the model that it describes."""
    record = read_typed_record(work.final_record, Metrics)
    if record is None or not work.has_model(FINAL):
        return None
    network, recorded = work.network(FINAL), record.checksums.values()
    if checksum(work.embedding(FINAL)) not in recorded:
        return None
    if checksum(network) in recorded:
        return record
    is_copy_in_test_mode = not network.is_symlink() and is_readable(work, FINAL)
    return record if is_copy_in_test_mode else None


def up_to_newest_intact(work: WorkDir, done: list[Metrics]) -> tuple[list[Metrics], list[str]]:
    """The records up to that of the newest intact model, and a note if that is not the last."""
    newest = next((record.iteration for record in reversed(done) if is_intact(work, record)), 0)
    if newest == len(done):
        return done, []
    return done[:newest], [
        f"model {len(done)} was cleaned up or is damaged, so the run is replayed from stage {newest}."
    ]


def with_usable_state(work: WorkDir, done: list[Metrics]) -> tuple[list[Metrics], list[str]]:
    """The records to train on from, and a note if the last model has lost its optimiser state."""
    if not done or not _has_lost_state(work, done[-1]):
        return done, []
    *earlier, last = done
    state = work.optimizer_state(last.iteration)
    can_redo_last = not earlier or (is_intact(work, earlier[-1]) and not _has_lost_state(work, earlier[-1]))
    if state.exists() and can_redo_last:
        return earlier, [f"{state} is damaged, so the run is replayed from stage {len(earlier)}."]
    without_state = {name: value for name, value in last.checksums.items() if name != state.name}
    note = f"{state} is missing or damaged, so training goes on from model {last.iteration} with a fresh optimiser."
    return [*earlier, replace(last, checksums=without_state)], [note]
