"""Keeping torch's threads from spinning on shared cores."""

import os


def spin_briefly() -> None:
    """For this process, if torch has not loaded yet, and for its jobs.

    By default the threads spin for milliseconds between operations, which starves the sampler and makes training many
    times slower beside another process.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
