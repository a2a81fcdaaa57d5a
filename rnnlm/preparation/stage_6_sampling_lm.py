"""Stage 6: estimate the n-gram model from which training samples words."""

from rnnlm.batches.sampling_lm import estimate_sampling_lm
from rnnlm.formats.kaldi import sampling_lm
from rnnlm.preparation.context import Preparation


def write_sampling_lm(preparation: Preparation) -> None:
    options, path = preparation.options, preparation.work.sampling_lm
    uses_full_softmax = preparation.preset is not None and preparation.preset.num_samples == 0
    if options.sampling and not uses_full_softmax:
        lm = estimate_sampling_lm(preparation.splits(), preparation.tokenizer.vocabulary, options.unigram_factor)
        sampling_lm.write_sampling_lm(path, lm)
    else:
        path.unlink(missing_ok=True)
