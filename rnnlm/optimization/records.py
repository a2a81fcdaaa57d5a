"""What a training job is asked to do, and what it answers."""

from dataclasses import dataclass

from rnnlm.batches.stream import Shard
from rnnlm.formats.kaldi.job_log import Objective

MIN_WORDS_FOR_PERPLEXITY = 1000  # the perplexity of fewer can be anything


@dataclass(frozen=True)
class TrainingJob:
    iteration: int
    number: int  # from 1
    num_jobs: int
    shards: list[Shard]  # read in turn
    rate: float  # the learning rate at its start
    progress: tuple[float, float]  # the share of the run that is done before it, and after
    has_state: bool  # whether the model that it starts from has an optimiser state that belongs to it

    @property
    def share_of_run(self) -> float:
        return self.progress[1] - self.progress[0]

    def progress_after(self, words_done: float, num_words: int) -> float:
        """The share of the run that is done after so many of the job's words."""
        return self.progress[0] + self.share_of_run * words_done / num_words


@dataclass(frozen=True)
class JobResult:
    objective: Objective
    words: int
    diverged: bool  # if so, the job wrote no model
