"""Deciding, without changing anything, what a call of `train` is to do with a directory as it stands."""

from dataclasses import dataclass

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings, flag
from rnnlm.options.training import TrainOptions, overridden, shaping_options, train_options
from rnnlm.preparation.record import is_half_prepared
from rnnlm.trainer.history import (
    History,
    finished_models,
    input_checksums,
    is_intact,
    read_history,
    shaping_settings,
)
from rnnlm.trainer.plan import Segment, Stage, make_plan
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import Metrics, best_model, ranked


@dataclass(frozen=True)
class Run:
    settings: Settings
    options: TrainOptions
    segments: list[Segment]
    plan: list[Stage]
    inputs: dict[str, str]
    done: list[Metrics]  # the models that stand; training goes on from the last
    notes: list[str]  # for the user


def goes_on(options: TrainOptions, plan: list[Stage], done: list[Metrics]) -> bool:
    """Whether there are iterations left, and patience for them."""
    best = ranked(done)
    is_out_of_patience = options.patience and best and len(done) - best[0].iteration >= options.patience
    return len(done) < len(plan) and not is_out_of_patience


def check_prepared(work: WorkDir) -> tuple[int, int]:
    if not work.path.is_dir():
        raise RnnlmError(f"{work.path}: there is no such directory; make it with rnnlm prepare.")
    if is_half_prepared(work):
        raise RnnlmError(f"{work.path}: preparing it did not finish; run rnnlm prepare again.")
    if work.embedding(0, True).exists() and work.embedding(0, False).exists():
        raise RnnlmError(f"{work.path}: it has both a word and a feature embedding; delete the one that is not meant.")
    splits = work.splits
    needed = [work.config.words, splits.num_splits, splits.num_repeats, splits.dev, work.network(0)]
    needed.append(work.word_feats if work.embedding(0, True).exists() else work.embedding(0))
    if all(path.exists() for path in needed):
        num_splits, num_repeats = load_split_counts(work)
        needed = [splits.split(number + 1) for number in range(min(num_splits, 10**6))]
    for path in needed:
        if not path.exists():
            raise RnnlmError(f"{path}: this file is missing; run rnnlm prepare first.")
    return num_splits, num_repeats


def _changed_options(old: TrainOptions, new: TrainOptions) -> list[str]:
    return [
        name for name in shaping_options() if getattr(old, name) != getattr(new, name) and not new.has_no_effect(name)
    ]


def _segments(history: History, settings: Settings, options: TrainOptions, num_done: int) -> list[Segment]:
    first_stage = num_done if options.stage is None else min(max(0, options.stage), num_done)
    new = Segment(first_stage, shaping_settings(settings))
    if first_stage == 0 and (options.stage is not None or len(history.segments) == 1):
        return [new]
    old = train_options(history.segments[-1].settings)
    changed = _changed_options(old, options)
    if history.inputs is None and changed == ["embedding_l2"]:  # which Kaldi does not record
        return [Segment(0, new.settings)]
    if options.stage is None and changed and not (changed == ["num_epochs"] and options.num_epochs > old.num_epochs):
        name = changed[0]
        raise RnnlmError(
            f"this run started with {flag(name)} {getattr(old, name)}, not {getattr(options, name)}; "
            "add --stage N to redo it from iteration N with the new value."
        )
    if not changed and (options.stage is None or history.segments[-1].first_stage <= first_stage):
        return history.segments
    earlier = [segment for segment in history.segments if segment.first_stage < first_stage]
    is_as_before = earlier and not _changed_options(train_options(earlier[-1].settings), options)
    return earlier if is_as_before else [*earlier, new]


def _check_inputs(work: WorkDir, old: dict[str, str], new: dict[str, str], stage: int | None) -> list[str]:
    changed = [work.path / name for name in old | new if old.get(name) != new.get(name)]
    if not changed or (stage is not None and stage <= 0):
        return []
    if stage is None or changed[0] in (work.config.words, work.word_feats):
        raise RnnlmError(
            f"{changed[0]}: it has changed since this run started; restore it, or start again with --stage 0."
        )
    return [f"{changed[0]} has changed, so the stages from {stage} on do not read what the earlier ones read."]


def _usable(work: WorkDir, done: list[Metrics], needs_last: bool) -> tuple[list[Metrics], list[str]]:
    """Go back far enough that the best model, and the one to continue from, are whole."""
    best = best_model(work, done)
    needed = [*([best] if best else ranked(done)[:1]), *(done[-1:] if needs_last else [])]
    lost = min((record.iteration for record in needed if not is_intact(work, record)), default=None)
    if lost is None:
        return done, []
    start = next((record.iteration for record in reversed(done[: lost - 1]) if is_intact(work, record)), 0)
    return done[:start], [f"model {lost} was cleaned up or is damaged, so the run is replayed from stage {start}."]


def resolve_run(work: WorkDir, given: Settings) -> Run:
    counts = check_prepared(work)
    history = read_history(work)
    settings = overridden(history.stored, given)
    options = train_options(settings)
    notes = [f"{flag(name)} has no effect with {options.optimizer}." for name in given if options.has_no_effect(name)]

    starts_again = options.stage is not None and options.stage <= 0
    has_models = any(number > 0 for number, _ in work.model_files())
    done = finished_models(work, make_plan(history.segments, *counts)) if has_models and not starts_again else []
    segments = _segments(history, settings, options, len(done))
    plan = make_plan(segments, *counts)
    inputs = input_checksums(work, counts[0])
    if done and history.inputs is not None:
        notes += _check_inputs(work, history.inputs, inputs, options.stage)

    if options.stage is not None and options.stage > len(done) and goes_on(options, plan, done):
        raise RnnlmError(
            f"{work.path}: stage {options.stage} cannot start, since only {len(done)} iterations are done; "
            "leave --stage out to continue."
        )
    done = done[: min(len(plan), len(done) if options.stage is None else max(0, options.stage))]
    # Once a run has ended, its last model may be thrown away.
    done, replay_notes = _usable(work, done, needs_last=goes_on(options, plan, done) or not work.final_record.exists())
    return Run(settings, options, segments, plan, inputs, done, notes + replay_notes)
