import csv
from fractions import Fraction
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA

from rnnlm.trainer.plan import Segment, make_plan

ROWS = list(csv.DictReader((DATA / "schedule.tsv").read_text().splitlines(), delimiter="\t"))
CASES = {case: list(rows) for case, rows in groupby(ROWS, key=lambda row: row["case"])}


@pytest.mark.parametrize("case", CASES)
def test_the_schedule_is_kaldis_row_for_row(case):
    rows = CASES[case]
    words = rows[0]["options"].split()
    settings = {name[2:].replace("-", "_"): value for name, value in zip(words[::2], words[1::2])}
    plan = make_plan([Segment(0, settings)], int(rows[0]["num_splits"]), int(rows[0]["num_repeats"]))
    ours = [
        (len(plan), stage.number, len(stage.shards), job, shard.split, shard.end - shard.start, stage.rate)
        for stage in plan
        for job, shard in enumerate(stage.shards, 1)
    ]
    columns = ("num_iters", "iter", "num_jobs", "job", "split", "num_repeats", "learning_rate")
    assert ours == [pytest.approx(tuple(float(row[column]) for column in columns), rel=1e-12) for row in rows]


def passes(plan):
    return sum(stage.passes * len(stage.shards) for stage in plan)


@given(
    hundredths=st.integers(1, 999).filter(lambda value: value % 100),
    num_splits=st.integers(3, 9),
    jobs=st.tuples(st.integers(1, 3), st.integers(1, 3)),
    num_repeats=st.integers(1, 6),
)
def test_fractional_epochs_train_for_exactly_what_was_asked(hundredths, num_splits, jobs, num_repeats):
    settings = {"num_epochs": str(hundredths / 100), "num_jobs_initial": str(jobs[0]), "num_jobs_final": str(jobs[1])}
    plan = make_plan([Segment(0, settings)], num_splits, num_repeats)
    assert len(plan) >= 2
    assert passes(plan) == Fraction(hundredths, 100) * num_splits
    read_so_far = dict.fromkeys(range(1, num_splits + 1), 0)
    for shard in (shard for stage in plan for shard in stage.shards):
        assert shard.start == read_so_far[shard.split] < shard.end
        read_so_far[shard.split] = shard.end
    assert max(read_so_far.values()) - min(read_so_far.values()) <= num_repeats + 1e-9


@pytest.mark.parametrize(("epochs", "num_repeats"), [("1", 1), ("3", 5), ("9", 5), ("100", 4000)])
def test_where_kaldi_would_get_under_two_iterations_we_get_two(epochs, num_repeats):
    plan = make_plan([Segment(0, {"num_epochs": epochs})], 1, num_repeats)
    assert [stage.passes for stage in plan] == [Fraction(epochs) / 2] * 2
    assert [stage.rate for stage in plan] == pytest.approx([0.001, 0.0001])


@pytest.mark.parametrize(("before", "after"), [("0.3", "0.6"), ("1", "2"), ("0.5", "3"), ("2", "2.5")])
def test_added_epochs_follow_the_finished_stages(before, after):
    first = make_plan([Segment(0, {"num_epochs": before})], 4, 1)
    longer = make_plan([Segment(0, {"num_epochs": before}), Segment(len(first), {"num_epochs": after})], 4, 1)
    assert longer[: len(first)] == first
    assert passes(longer) == 4 * Fraction(after)


@pytest.mark.parametrize(("epochs", "num_iterations"), [("4", 16), ("5", 10), ("32", 16), ("5.1", 11)])
def test_joined_iterations_read_the_same_shards_at_the_same_rates(epochs, num_iterations):
    settings = {"optimizer": "muon", "num_epochs": epochs}
    apart = make_plan([Segment(0, settings)], 4, 1)
    joined = make_plan([Segment(0, settings | {"max_iterations": "16"})], 4, 1)
    assert len(joined) == num_iterations
    assert [shard for stage in joined for shard in stage.shards_of(1)] == [stage.shards[0] for stage in apart]
    starts = {stage.shards[0]: (stage.progress[0], stage.rate) for stage in apart}
    assert all((stage.progress[0], stage.rate) == starts[stage.shards[0]] for stage in joined)
    assert joined[-1].progress[1] == 1


def test_epochs_added_to_joined_iterations_are_read_once_and_parallel_jobs_are_never_joined():
    settings = {"optimizer": "muon", "num_epochs": "8", "max_iterations": "16"}
    longer = make_plan([Segment(0, settings), Segment(16, settings | {"num_epochs": "12"})], 4, 1)
    assert passes(longer) == 48 and {shard.end for shard in longer[-1].shards} == {12}
    parallel = make_plan(
        [Segment(0, settings | {"num_epochs": "32", "num_jobs_initial": "2", "num_jobs_final": "2"})], 4, 1
    )
    assert len(parallel) == 64
