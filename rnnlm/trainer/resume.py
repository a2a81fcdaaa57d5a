"""Deciding, without changing anything, what a call of `train` is to do with a directory as it stands."""

from dataclasses import dataclass

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings, flag
from rnnlm.options.training import TrainOptions, overridden, shaping_options, train_options
from rnnlm.trainer.finished import finished_models, is_intact
from rnnlm.trainer.history import History, read_history, shaping_settings
from rnnlm.trainer.plan import Segment, Stage, make_plan
from rnnlm.trainer.prepared import check_prepared, check_unchanged, input_checksums
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import Metrics, best_model, ranked


@dataclass(frozen=True)
class Run:
    settings: Settings
    options: TrainOptions
    segments: list[Segment]
    plan: list[Stage]
    inputs: dict[str, str]  # checksums of the prepared files
    initial_checksums: dict[str, str]  # of model 0
    done: list[Metrics]  # the models that stand. Training goes on from the last, and adds to them.
    notes: list[str]  # for the user

    @property
    def has_iterations_left(self) -> bool:
        return _has_iterations_left(self.options, self.plan, self.done)

    @property
    def start_checksums(self) -> dict[str, str]:
        """Of the model that training goes on from."""
        return self.done[-1].checksums if self.done else self.initial_checksums

    def starts_after(self, stage: int) -> bool:
        return self.options.stage is not None and self.options.stage > stage

    def stops_before(self, stage: int) -> bool:
        return self.options.stop_stage is not None and self.options.stop_stage < stage


def resolve_run(work: WorkDir, given: Settings) -> Run:
    check_prepared(work)
    num_splits, num_repeats = load_split_counts(work)
    history = read_history(work)
    settings = overridden(history.stored, given)
    options = train_options(settings)
    notes = [f"{flag(name)} has no effect with {options.optimizer}." for name in given if options.has_no_effect(name)]

    starts_again = options.stage is not None and options.stage <= 0
    done = []
    if not starts_again and any(number > 0 for number, _ in work.model_files()):
        done = finished_models(work, make_plan(history.segments, num_splits, num_repeats))
    segments = _segments(history, settings, options, len(done))
    plan = make_plan(segments, num_splits, num_repeats)
    inputs = input_checksums(work, num_splits)
    if done and history.inputs is not None:
        notes += check_unchanged(work, history.inputs, inputs, options.stage)

    if options.stage is not None:
        if options.stage > len(done) and _has_iterations_left(options, plan, done):
            raise RnnlmError(
                f"{work.path}: stage {options.stage} cannot start, since only {len(done)} iterations are done; "
                "leave --stage out to continue."
            )
        done = done[: max(0, options.stage)]
    done = done[: len(plan)]
    # Once a run has ended, its last model may be thrown away.
    needs_last = _has_iterations_left(options, plan, done) or not work.final_record.exists()
    done, replay_notes = _usable(work, done, needs_last)
    initial = {path.name: inputs[path.name] for path in (work.network(0), work.embedding(0))}
    return Run(settings, options, segments, plan, inputs, initial, done, notes + replay_notes)


def _has_iterations_left(options: TrainOptions, plan: list[Stage], done: list[Metrics]) -> bool:
    if len(done) >= len(plan):
        return False
    best_first = ranked(done)
    if not options.patience or not best_first:
        return True
    return len(done) - best_first[0].iteration < options.patience


def _changed_options(old: TrainOptions, new: TrainOptions) -> list[str]:
    return [
        name for name in shaping_options() if getattr(old, name) != getattr(new, name) and not new.has_no_effect(name)
    ]


def _segments(history: History, settings: Settings, options: TrainOptions, num_done: int) -> list[Segment]:
    """The run's segments, once this call's options are taken into account."""
    has_stage = options.stage is not None
    first_stage = num_done if options.stage is None else min(max(0, options.stage), num_done)
    new = Segment(first_stage, shaping_settings(settings))
    if first_stage == 0 and (has_stage or len(history.segments) == 1):
        return [new]
    current = history.segments[-1]
    old = train_options(current.settings)
    changed = _changed_options(old, options)
    if history.inputs is None and changed == ["embedding_l2"]:  # which Kaldi does not record
        return [Segment(0, new.settings)]
    only_adds_epochs = changed == ["num_epochs"] and options.num_epochs > old.num_epochs
    if changed and not (has_stage or only_adds_epochs):
        name = changed[0]
        raise RnnlmError(
            f"this run started with {flag(name)} {getattr(old, name)}, not {getattr(options, name)}; "
            "add --stage N to redo it from iteration N with the new value."
        )
    if not changed and (not has_stage or current.first_stage <= first_stage):
        return history.segments
    earlier = [segment for segment in history.segments if segment.first_stage < first_stage]
    if earlier and not _changed_options(train_options(earlier[-1].settings), options):
        return earlier
    return [*earlier, new]


def _usable(work: WorkDir, done: list[Metrics], needs_last: bool) -> tuple[list[Metrics], list[str]]:
    """Go back far enough that the best model, and the one to continue from, are whole."""
    best = best_model(work, done)
    needed = [best] if best else ranked(done)[:1]
    if needs_last:
        needed += done[-1:]
    lost = min((record.iteration for record in needed if not is_intact(work, record)), default=None)
    if lost is None:
        return done, []
    start = next((record.iteration for record in reversed(done[: lost - 1]) if is_intact(work, record)), 0)
    return done[:start], [f"model {lost} was cleaned up or is damaged, so the run is replayed from stage {start}."]
