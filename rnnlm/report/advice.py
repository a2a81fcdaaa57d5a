"""The warnings of a report: what is wrong with a run, and what to do about it."""

from rnnlm.report.records import Advice, RunReport
from rnnlm.text.held_out import LONG_SENTENCE

NOT_COMPARABLE = "not_comparable"  # the one warning that is about all the runs together

_OVERFITTED = 1.05  # the last model's dev perplexity over the best's
_STILL_IMPROVING = 1.03  # dev perplexity three quarters of the way, over that at the end
_BEHIND = 1.02  # the model's dev perplexity over the n-gram's
_OVERLAP_SHARE = 0.03  # news text repeats 2% of its sentences by itself
_UNKNOWN_SHARE = 0.1
_NORMALIZER_RMS = 0.25


def advise(runs: list[RunReport]) -> list[Advice]:
    found = _not_comparable(runs)
    for run in runs:
        for check in (_many_unknown, _dev_overlap, _not_normalized, _unfinished, _overfitting, _behind_the_ngram):
            found += check(run)
    return found


def _not_comparable(runs: list[RunReport]) -> list[Advice]:
    dev_sets = {(run.dev.words, run.dev.oovs) for run in runs if run.dev}
    if len(dev_sets) < 2:
        return []
    problem = (
        f"These runs have {len(dev_sets)} different vocabularies or dev sets, so their perplexities do not compare."
    )
    return [Advice(NOT_COMPARABLE, runs[0].directory, problem, "Prepare them with the same --vocab and dev.txt.")]


def _many_unknown(run: RunReport) -> list[Advice]:
    rates = {"dev": run.analysis.unknown_rate} if run.analysis else {}
    for name, test in run.tests.items():
        rates[name] = test.oovs / max(1, test.words - test.sentences)
    more = "a larger vocabulary or more text" if run.model.has_word_units else "units that can spell it"
    return [
        Advice(
            "many_unknown",
            run.directory,
            f"{rate:.0%} of the words of {name} are unknown, which makes its perplexity look better than it is.",
            f"Check its case and punctuation, or prepare with {more}.",
        )
        for name, rate in rates.items()
        if rate > _UNKNOWN_SHARE
    ]


def _dev_overlap(run: RunReport) -> list[Advice]:
    if run.analysis is None:
        return []
    overlap = run.analysis.overlap
    if overlap.in_training_text <= _OVERLAP_SHARE * overlap.sentences:
        return []
    problem = (
        f"{overlap.in_training_text:,} of the {overlap.sentences:,} dev sentences of {LONG_SENTENCE} words or more "
        "also occur in the training text, so dev perplexity is too low, and favours a model that has overfitted."
    )
    remedy = "Remove them from dev.txt, or prepare from one file, which keeps them apart."
    return [Advice("dev_overlap", run.directory, problem, remedy)]


def _not_normalized(run: RunReport) -> list[Advice]:
    """Kaldi and Vosk take only word models."""
    if not (run.model.has_word_units and run.dev and run.dev.log_normalizer_rms > _NORMALIZER_RMS):
        return []
    rms = run.dev.log_normalizer_rms
    problem = f"Raw scores, which Kaldi and Vosk use, are typically {rms:.2f} from true log-probabilities."
    remedy = "Train again with --stage 0 and a higher --normalizer-penalty."
    return [Advice("not_normalized", run.directory, problem, remedy)]


def _unfinished(run: RunReport) -> list[Advice]:
    if run.is_finished:
        return []
    problem = "The run has not ended, so this is the best model so far."
    return [Advice("unfinished", run.directory, problem, "rnnlm train continues it.")]


def _dev_curve(run: RunReport) -> dict[int, float]:
    """Dev perplexity by iteration."""
    return {one.iteration: one.dev_perplexity for one in run.iterations if one.dev_perplexity}


def _overfitting(run: RunReport) -> list[Advice]:
    curve = _dev_curve(run)
    if not curve:
        return []
    best, last = min(curve, key=lambda iteration: curve[iteration]), max(curve)
    if curve[last] <= _OVERFITTED * curve[best]:
        return []
    rise = curve[last] / curve[best] - 1
    problem = f"Dev perplexity was lowest at iteration {best}, and had risen by {rise:.0%} by {last}."
    remedy = (
        "The best model is the one in use. For a better one, add text or regularise more: raise --dropout and "
        "--embedding-decay, or --embedding-l2 for natural gradient."
    )
    return [Advice("overfitting", run.directory, problem, remedy)]


def _was_still_improving(run: RunReport) -> bool:
    curve = _dev_curve(run)
    if len(curve) < 2:
        return False
    *earlier, last = curve
    since = earlier[: round(0.75 * len(curve))][-1]
    return curve[last] == min(curve.values()) and curve[since] > _STILL_IMPROVING * curve[last]


def _behind_the_ngram(run: RunReport) -> list[Advice]:
    """A falling rate makes nearly every curve fall to its end, so that alone is no reason to warn."""
    if not (run.is_finished and run.analysis and run.dev_perplexity):
        return []
    ngram = run.analysis.ngram
    if run.dev_perplexity <= _BEHIND * ngram.perplexity:
        return []
    problem = f"Dev perplexity is {run.dev_perplexity / ngram.perplexity - 1:.0%} above the {ngram.order}-gram's"
    if _was_still_improving(run):
        remedy = "Continue with a higher --num-epochs, or prepare with a larger --preset."
        return [Advice("still_improving", run.directory, f"{problem}, and was still falling at the end.", remedy)]
    remedy = "Prepare with a larger --preset, or mix an n-gram in with --ngram when you rescore."
    return [Advice("behind_ngram", run.directory, f"{problem}.", remedy)]
