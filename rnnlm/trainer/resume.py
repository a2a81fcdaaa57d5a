"""Deciding, without changing anything, what a call of `train` is to do with a directory as it stands."""

from dataclasses import dataclass

from rnnlm.errors import RnnlmError, counted
from rnnlm.options.declaration import Settings, flag
from rnnlm.options.training import TrainOptions, overridden, shaping_options, train_options
from rnnlm.text.storage import load_tokenizer
from rnnlm.trainer.finished import finished_models
from rnnlm.trainer.history import History, read_history, shaping_settings
from rnnlm.trainer.integrity import intact_final, up_to_newest_intact, with_usable_state
from rnnlm.trainer.plan import Segment, Stage, make_plan
from rnnlm.trainer.prepared import (
    changed_vocabulary_files,
    check_prepared,
    check_unchanged,
    input_checksums,
    require_file,
)
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.ownership import has_trained_models
from rnnlm.workdir.records import Metrics, best_of


@dataclass(frozen=True)
class Run:
    settings: Settings
    options: TrainOptions
    segments: list[Segment]
    plan: list[Stage]
    inputs: dict[str, str]  # checksums of the prepared files
    has_word_units: bool
    has_new_vocabulary: bool  # which an earlier final model does not fit
    initial_checksums: dict[str, str]  # of model 0, if training starts from it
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
    notes = _notes_on_options(options, given, num_splits)

    starts_again = options.stage is not None and options.stage <= 0
    old_plan, done = [], []
    if not starts_again and has_trained_models(work):
        old_plan = make_plan(history.segments, num_splits, num_repeats)
        done = finished_models(work, old_plan)
    segments = _segments(history, settings, options, len(done))
    plan = old_plan if old_plan and segments == history.segments else make_plan(segments, num_splits, num_repeats)

    inputs = input_checksums(work, num_splits, history.inputs or {})
    old_inputs = history.inputs or inputs  # Kaldi keeps no checksums
    if done:
        notes += check_unchanged(work, old_inputs, inputs, options.stage)

    done, notes_on_losses = _usable(work, options, plan, _up_to_stage(work, options, plan, done))
    initial_checksums = {}
    if not done:
        for path in (work.network(0), work.embedding(0)):
            require_file(path)
            initial_checksums[path.name] = inputs[path.name]
    return Run(
        settings=settings,
        options=options,
        segments=segments,
        plan=plan,
        inputs=inputs,
        has_word_units=load_tokenizer(work.config).has_word_units,
        has_new_vocabulary=bool(changed_vocabulary_files(work, old_inputs, inputs)),
        initial_checksums=initial_checksums,
        done=done,
        notes=notes + notes_on_losses,
    )


def is_out_of_patience(options: TrainOptions, num_done: int, best: Metrics | None) -> bool:
    if not options.patience or best is None:
        return False
    return num_done - best.iteration >= options.patience


def _has_iterations_left(options: TrainOptions, plan: list[Stage], done: list[Metrics]) -> bool:
    return len(done) < len(plan) and not is_out_of_patience(options, len(done), best_of(done))


def _notes_on_options(options: TrainOptions, given: Settings, num_splits: int) -> list[str]:
    notes = [f"{flag(name)} has no effect with {options.optimizer}." for name in given if options.has_no_effect(name)]
    most_jobs = max(options.num_jobs_initial, options.num_jobs_final)
    if most_jobs > num_splits:
        notes.append(
            f"the text has only {counted(num_splits, 'split')}, so training uses at most {counted(num_splits, 'job')}, "
            f"not {most_jobs}; for more, prepare with a smaller --words-per-split."
        )
    return notes


def _up_to_stage(work: WorkDir, options: TrainOptions, plan: list[Stage], done: list[Metrics]) -> list[Metrics]:
    if options.stage is None:
        return done[: len(plan)]
    if options.stage > len(done) and _has_iterations_left(options, plan, done):
        raise RnnlmError(
            f"{work.path}: stage {options.stage} cannot start, since only {len(done)} iterations are done; "
            "leave --stage out to continue."
        )
    return done[: min(max(0, options.stage), len(plan))]


def _usable(
    work: WorkDir, options: TrainOptions, plan: list[Stage], done: list[Metrics]
) -> tuple[list[Metrics], list[str]]:
    """The records that stand, given the files that were deleted or damaged, and notes on those files."""
    if not _has_iterations_left(options, plan, done) and intact_final(work):
        return done, []  # A run that has ended needs none of its numbered files.
    done, notes = up_to_newest_intact(work, done)
    if not _has_iterations_left(options, plan, done):
        return done, notes
    done, notes_on_state = with_usable_state(work, done)
    return done, notes + notes_on_state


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
    if history.inputs is None and changed == ["embedding_l2"]:  # which only Kaldi's logs record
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
