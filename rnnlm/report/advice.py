"""The warnings of a report: what is wrong with a run, and what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass

from rnnlm.report.run import RunReport

_OVERFITTED = 1.02  # the last model's dev perplexity over the best's
_STILL_IMPROVING = 1.03  # dev perplexity three quarters of the way, over that at the end
_OVERLAP_SHARE = 0.03  # news text repeats 2% of its sentences by itself
_UNKNOWN_SHARE = 0.1
_NORMALIZER_RMS = 0.25


@dataclass(frozen=True)
class Advice:
    code: str
    directory: str
    problem: str
    remedy: str


def _of_curve(run: RunReport) -> Iterator[tuple[str, str, str]]:
    curve = [(one.iteration, one.dev_perplexity) for one in run.iterations if one.dev_perplexity]
    if not run.is_finished:
        yield "unfinished", "The run has not ended, so this is the best model so far.", "rnnlm train continues it."
    if len(curve) < 2:
        return
    (best, lowest), (last, final) = min(curve, key=lambda point: point[1]), curve[-1]
    since, earlier = curve[min(len(curve) - 2, max(0, round(0.75 * len(curve)) - 1))]
    if final > _OVERFITTED * lowest:
        yield (
            "overfitting",
            f"Dev perplexity was lowest at iteration {best}, and had risen by {final / lowest - 1:.0%} by {last}.",
            "The best model is the one in use. For a better one, add text or regularise more: raise --dropout and "
            "--embedding-decay, or --embedding-l2 for natural gradient.",
        )
    elif run.is_finished and best == last and earlier > _STILL_IMPROVING * final:
        yield (
            "still_improving",
            f"Dev perplexity was still falling at the end, by {1 - final / earlier:.0%} since iteration {since}.",
            "For a better model, continue with a higher --num-epochs, or prepare with a larger preset.",
        )


def _of_text(run: RunReport) -> Iterator[tuple[str, str, str]]:
    rates = {"dev": run.analysis["unknown_rate"]} if run.analysis else {}
    rates |= {name: test["oovs"] / max(1, test["words"] - test["sentences"]) for name, test in run.tests.items()}
    for name, rate in rates.items():
        if rate > _UNKNOWN_SHARE:
            yield (
                "many_unknown",
                f"{rate:.0%} of the words of {name} are unknown, which makes its perplexity look better than it is.",
                "Check its case and punctuation, or prepare with a larger vocabulary or more text.",
            )
    if (
        run.analysis
        and (overlap := run.analysis["overlap"])["in_training_text"] > _OVERLAP_SHARE * overlap["sentences"]
    ):
        yield (
            "dev_overlap",
            f"{overlap['in_training_text']:,} of the {overlap['sentences']:,} dev sentences of five words or more also "
            "occur in the training text, so dev perplexity is too low, and favours a model that has overfitted.",
            "Unless your speakers repeat themselves as much, remove them from one of the two and prepare again.",
        )
    if run.dev and (rms := run.dev["log_normalizer_rms"] or 0) > _NORMALIZER_RMS:
        yield (
            "not_normalized",
            f"Raw scores, which Kaldi and Vosk use, are typically {rms:.2f} from true log-probabilities.",
            "Train for longer or with a higher --normalizer-penalty, or rescore with --normalize true.",
        )


def advise(runs: list[RunReport]) -> list[Advice]:
    found = [(run, advice) for run in runs for advice in (*_of_text(run), *_of_curve(run))]
    if len(kinds := {(run.dev["words"], run.dev["oovs"]) for run in runs if run.dev}) > 1:
        problem = (
            f"These runs have {len(kinds)} different vocabularies or dev sets, so their perplexities do not compare."
        )
        found.insert(0, (runs[0], ("not_comparable", problem, "Prepare them with the same --vocab and dev.txt.")))
    return [Advice(code, run.directory, problem, remedy) for run, (code, problem, remedy) in found]
