"""One training job, and the merging of several."""
