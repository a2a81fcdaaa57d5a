"""The options of training."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from rnnlm.errors import RnnlmError, located
from rnnlm.options.declaration import Settings, declared_options, option, parse_setting, parse_settings

NATURAL_GRADIENT = "natural-gradient"

# The groups of options, by their headings in the manual.
STAGES = "Stages"
SCHEDULE = "Schedule"
EGS = "Minibatches"
ADAPTIVE = "Muon and AdamW"
KALDI = "Natural gradient"
RUNNING = "Where jobs run"
KEEPING = "Evaluation and cleanup"

_GPU_CHOICES = ("true", "false", "yes", "no", "optional", "wait")

# Where another optimiser's default differs from the declared one, which is Kaldi's.
OPTIMIZER_DEFAULTS: dict[str, Settings] = {
    NATURAL_GRADIENT: {},
    "muon": {
        "initial_effective_lrate": "0.01",
        "final_effective_lrate": "0.001",
        "embedding_lrate_factor": "0.4",
        "minibatch_size": "1500",
        "weight_decay": "0.15",
    },
    "adamw": {
        "initial_effective_lrate": "0.004",
        "final_effective_lrate": "0.0004",
        "embedding_lrate_factor": "2",
        "minibatch_size": "1000",
        "weight_decay": "0.15",
    },
}
_OPTIMIZERS_OWN = {name for defaults in OPTIMIZER_DEFAULTS.values() for name in defaults}


@dataclass(frozen=True)
class TrainOptions:
    stage: int | None = option(
        None, "Redo the run from this iteration. Without it, continue where the run stopped.", STAGES, at_least=-(2**31)
    )
    stop_stage: int | None = option(None, "Stop after this stage.", STAGES)
    dry_run: bool = option(False, "Print the plan and change nothing.", STAGES, is_flag=True)

    optimizer: str = option(
        NATURAL_GRADIENT,
        "The training method. Natural gradient is Kaldi's.",
        SCHEDULE,
        choices=tuple(OPTIMIZER_DEFAULTS),
    )
    num_epochs: float = option(100, "Passes over the text; fractions work.", SCHEDULE, above=0)
    max_iterations: int = option(
        0, "The most iterations of a run with one job, which reads more splits in each; 0 for no limit.", SCHEDULE
    )
    num_jobs_initial: int = option(1, "Parallel jobs in the first iteration.", SCHEDULE, at_least=1)
    num_jobs_final: int = option(1, "Parallel jobs towards the end.", SCHEDULE, at_least=1)
    average: str = option(
        "mean",
        "How parallel jobs are merged: by their mean, or with momentum on its change.",
        SCHEDULE,
        choices=("mean", "momentum"),
    )
    initial_effective_lrate: float = option(0.001, "Learning rate at the start, for one job.", SCHEDULE, above=0)
    final_effective_lrate: float = option(0.0001, "Learning rate at the end, for one job.", SCHEDULE, above=0)
    embedding_lrate_factor: float = option(0.1, "The embedding's rate over the network's.", SCHEDULE)
    lr_schedule: str = option(
        "exponential",
        "How the rate goes from initial to final; step does it in four equal ratios.",
        SCHEDULE,
        choices=("exponential", "linear", "cosine", "step"),
    )
    hold_fraction: float = option(0.0, "Share of the run before the rate starts to fall.", SCHEDULE, below=1)
    half_precision: bool = option(True, "Multiply matrices in 16 bits, where the GPU or the CPU can.", SCHEDULE)
    seed: int = option(0, "Seed for shuffling, sampling and dropout.", SCHEDULE)

    minibatch_size: int = option(0, "Words in a minibatch, with padding; 0 means Kaldi's 128 rows.", EGS, below=10**7)
    chunk_length: int = option(32, "Longer sentences are cut into pieces of this size.", EGS, at_least=13, below=10**5)
    num_samples: int = option(
        512,
        "Words drawn for a set of samples, beside as many of the most frequent. For natural gradient, it is the size "
        "of a set, which includes its targets. 0 scores every word.",
        EGS,
    )

    mixed_length: int = option(
        0, "Sentences up to this long share minibatches at random. Longer ones go with their like.", ADAPTIVE
    )
    dropout: float = option(0.0, "Share of each weight matrix's inputs dropped in training.", ADAPTIVE, below=1)
    word_dropout: float = option(0.0, "Share of the input words that are blanked.", ADAPTIVE, below=1)
    recurrent_dropout: float = option(0.0, "Share of a plain LSTM's recurrent weights dropped.", ADAPTIVE, below=1)
    weight_decay: float = option(0.0, "Decoupled decay of the network's matrices.", ADAPTIVE)
    embedding_decay: float = option(
        0.0, "Pull of word vectors towards 0, on the scale of their gradients. It is felt most by rare words.", ADAPTIVE
    )
    undecayed_columns: int = option(
        0, "That pull leaves alone so many of the first columns, which belong to an old network.", ADAPTIVE
    )
    embedding_floor: float = option(
        0.0, "Words rarer than about this frequency take no larger steps than such words do.", ADAPTIVE, below=1
    )
    adam_beta1: float = option(0.9, "Momentum of the network's parameters, for Muon too.", ADAPTIVE, below=1)
    adam_beta2: float = option(0.99, "Decay of Adam's mean squared gradients.", ADAPTIVE, below=1)
    warmup_fraction: float = option(0.02, "Share of the run in which the rate rises from 0.", ADAPTIVE, below=1)
    average_fraction: float = option(
        0.0, "Over this last share of the run, models are the mean of the weights so far.", ADAPTIVE, at_most=1
    )
    grad_clip: float = option(1.0, "Largest norm of the gradient per word; 0 for no limit.", ADAPTIVE)
    normalizer_penalty: float = option(0.5, "Weight of (ln Z)^2, which keeps raw scores normalised.", ADAPTIVE)
    num_sample_sets: int = option(
        1, "Parts of a minibatch that each have samples of their own.", ADAPTIVE, at_least=1, at_most=64
    )
    fixed_shapes: bool = option(
        False,
        "Give a step's tensors one of eight shapes, so that a GPU replays it as a CUDA graph. It is slower on a CPU.",
        ADAPTIVE,
    )

    sample_group_size: int = option(2, "Consecutive positions that share a set of samples.", KALDI, at_least=1)
    rnnlm_max_change: float = option(0.5, "Largest change of the network in a step; 0 for no limit.", KALDI)
    embedding_max_change: float = option(0.5, "The same for the embedding.", KALDI)
    embedding_l2: float = option(0.005, "The embedding's l2 regularisation.", KALDI)
    backstitch_training_scale: float = option(0.0, "Size of backstitch's step backwards; 0 for none.", KALDI)
    backstitch_training_interval: int = option(1, "Backstitch one minibatch in this many.", KALDI, at_least=1)

    cmd: str = option(
        "",
        "'slurm' and options for sbatch, or Kaldi's job runner, such as 'queue.pl --mem 4G'. "
        "By default jobs run locally.",
        RUNNING,
    )
    max_retries: int = option(2, "How often a job that fails is run again.", RUNNING)
    job_timeout: float | None = option(
        None,
        "A job that writes nothing to its log for this many seconds has failed. By default 3600, but a single local "
        "job, which then runs in the trainer's process, is not watched.",
        RUNNING,
        above=0,
    )
    grad_accum: int = option(
        1, "Work through each minibatch in this many parts, to save memory.", RUNNING, at_least=1, below=4096
    )
    use_gpu: str = option(
        "optional",
        "Train on a GPU if the job finds one; true also warns if it finds none.",
        RUNNING,
        choices=_GPU_CHOICES,
    )
    use_gpu_for_diagnostics: str = option("false", "The same for dev evaluation.", RUNNING, choices=_GPU_CHOICES)
    deterministic: bool = option(False, "Make a GPU give the same bytes every time, as a CPU does; slower.", RUNNING)
    num_threads: int | None = option(
        None, "Threads for each job. By default the jobs share the available cores.", RUNNING, at_least=1, below=4096
    )
    num_egs_threads: int = option(
        10, "Without --num-threads, a job asks a queue for at most 2/3 of this many threads.", RUNNING, at_least=1
    )

    max_dev_words: int = option(0, "Compare iterations on a fixed part of dev this large; 0 for all.", KEEPING)
    patience: int = option(0, "Stop after this many iterations with no better model; 0 for never.", KEEPING)
    cleanup: bool | None = option(
        None, "Delete old models, but never the best or the newest. By default, once they pass 2 GB.", KEEPING
    )
    cleanup_strategy: str = option("keep_latest", "Which models stay.", KEEPING, choices=("keep_latest", "keep_best"))
    cleanup_keep_iters: int = option(3, "How many models stay.", KEEPING)

    def __post_init__(self) -> None:
        if self.is_kaldi_method and self.chunk_length % self.sample_group_size:
            raise RnnlmError("--sample-group-size does not divide --chunk-length; change one of them.")
        if not self.is_kaldi_method and not self.minibatch_size:
            raise RnnlmError(f"--minibatch-size cannot be 0 with {self.optimizer}; give a number of words.")

    @property
    def is_kaldi_method(self) -> bool:
        return self.optimizer == NATURAL_GRADIENT

    def has_no_effect(self, name: str) -> bool:
        """Whether the option belongs to another optimiser."""
        other_group = ADAPTIVE if self.is_kaldi_method else KALDI
        return declared_options(TrainOptions)[name].group == other_group


def with_defaults(settings: Mapping[str, str]) -> Settings:
    optimizer = settings.get("optimizer", NATURAL_GRADIENT)
    return OPTIMIZER_DEFAULTS.get(optimizer, {}) | dict(settings)


def train_options(settings: Mapping[str, str]) -> TrainOptions:
    return parse_settings(TrainOptions, with_defaults(settings))


def environment_settings() -> Settings:
    settings = {}
    for name in declared_options(TrainOptions):
        variable = f"RNNLM_{name.upper()}"
        text = os.environ.get(variable)
        if text:
            with located(f"${variable}"):
                parse_setting(TrainOptions, name, text)
            settings[name] = text
    return settings


def overridden(stored: Settings, given: Settings) -> Settings:
    """One optimiser's rates would wreck another's training, so a change of optimiser forgets the stored ones."""
    optimizer = stored.get("optimizer", NATURAL_GRADIENT)
    if given.get("optimizer", optimizer) != optimizer:
        stored = {name: text for name, text in stored.items() if name not in _OPTIMIZERS_OWN}
    return {"optimizer": optimizer} | stored | given


def storable(settings: Settings) -> Settings:
    """Without those that hold for one call only, such as `--stage`."""
    return {name: text for name, text in settings.items() if declared_options(TrainOptions)[name].group != STAGES}


def options_of(*groups: str) -> list[str]:
    return [name for name, declared in declared_options(TrainOptions).items() if declared.group in groups]


def shaping_options() -> list[str]:
    """Those on which the models depend."""
    return options_of(SCHEDULE, EGS, ADAPTIVE, KALDI)
