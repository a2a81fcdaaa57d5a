"""What the user's options for `sbatch`, and its variables, say about where jobs go and about GPUs."""

import argparse
import os
import re
from dataclasses import dataclass

# Slurm's generic resources that give a job a GPU, or a share of one.
_GPU_RESOURCES = frozenset({"gpu", "mps", "shard"})


def resource_names(resources: str) -> set[str]:
    """From a list such as `gpu:a100:2,tmp:10G` or `cpu=2,gres/gpu=1`."""
    return {re.split(r"[:=]", item.removeprefix("gres/").removeprefix("gres:"))[0] for item in resources.split(",")}


@dataclass(frozen=True)
class SbatchOptions:
    words: list[str]
    partitions: list[str]  # none for the default one
    clusters: str | None
    gres: str | None
    names_gpus: bool

    @classmethod
    def parse(cls, words: list[str]) -> "SbatchOptions":
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)

        def add(variable: str, *flags: str) -> None:
            parser.add_argument(*flags, nargs="?", default=os.environ.get(variable))

        add("SBATCH_PARTITION", "--partition", "-p")
        add("SBATCH_CLUSTERS", "--clusters", "--cluster", "-M")
        add("SBATCH_GRES", "--gres")
        add("SBATCH_TRES_PER_TASK", "--tres-per-task")
        add("SBATCH_GPUS", "--gpus", "-G")
        add("SBATCH_GPUS_PER_NODE", "--gpus-per-node")
        add("SBATCH_GPUS_PER_SOCKET", "--gpus-per-socket")
        add("SBATCH_GPUS_PER_TASK", "--gpus-per-task")
        given, _ = parser.parse_known_args(words)

        resources = resource_names(given.gres or "") | resource_names(given.tres_per_task or "")
        counts_gpus = any((given.gpus, given.gpus_per_node, given.gpus_per_socket, given.gpus_per_task))
        return cls(
            words,
            partitions=given.partition.split(",") if given.partition else [],
            clusters=given.clusters,
            gres=given.gres,
            names_gpus=counts_gpus or not resources.isdisjoint(_GPU_RESOURCES),
        )

    def with_a_gpu(self) -> list[str]:
        """A later `--gres` replaces an earlier one, so ours repeats the user's other resources."""
        if self.names_gpus:
            return self.words
        if self.gres and self.gres != "none":
            return [*self.words, f"--gres={self.gres},gpu:1"]
        return [*self.words, "--gres=gpu:1"]
