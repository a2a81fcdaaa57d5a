"""The panel of recognisers: what the default model and weights do to each set of real n-best lists, beside KenLM.

No default of rescoring changes without it. KenLM's 4-gram has the same training text and goes through the same command.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from measuring import lmplz_command, spread, timed
from parts import Benchmark
from tables import Figures, markdown, with_range
from whisper_normalizer.english import EnglishTextNormalizer

from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.keyed_text import read_transcripts
from rnnlm.formats.nbest import Hypothesis, NbestList
from rnnlm.formats.nbest_json import json_line
from rnnlm.options.rescoring import NbestOptions
from rnnlm.rescoring.nbest.hypotheses import read_hypotheses
from rnnlm.rescoring.word_errors.edit_distance import count_edits
from rnnlm.workdir.layout import WorkDir

TEXTS = {
    "clinic": ("clinic/text.txt.xz", "--clean-text", "true", "--lowercase", "true"),
    "atis": ("atis/text.txt.xz",),
    "novels": ("text/novels_2m.txt.xz",),
}


@dataclass(frozen=True)
class SpeechSet:
    lists: str
    references: str
    text: str
    description: str
    is_prose: bool = False  # and so is judged through Whisper's normaliser


SETS = {
    "clinic": SpeechSet(
        "clinic/whisper.jsonl.gz", "clinic/ref.txt", "clinic", "Whisper on medical interviews", is_prose=True
    ),
    "clinic, prompted": SpeechSet(
        "clinic/whisper-prompted.jsonl.gz",
        "clinic/ref.txt",
        "clinic",
        "the same, with the terms as a prompt",
        is_prose=True,
    ),
    "ATIS": SpeechSet("atis/nbest.jsonl.gz", "atis/ref.txt", "atis", "Whisper on travel requests"),
    "`dev_other`": SpeechSet(
        "nbest/dev_other.nbest.gz", "nbest/dev_other.ref.gz", "novels", "ESPnet on read novels, hard"
    ),
    "`dev_clean`": SpeechSet(
        "nbest/dev_clean.nbest.gz", "nbest/dev_clean.ref.gz", "novels", "ESPnet on read novels, clean"
    ),
}


def trained_model(benchmark: Benchmark, text: str, seed: int = 0) -> Path:
    name, *options = TEXTS[text]
    return benchmark.trained(benchmark.speech_file(name), f"panel_{text}_{seed}", *options, seed=seed).path


def whisper_words(text: str) -> list[str]:
    return ["okay" if word == "ok" else word for word in _NORMALIZER(text.replace("’", "'")).split()]


_NORMALIZER = EnglishTextNormalizer()


class Trials:
    """Ways to rescore one set. Each returns the WER."""

    def __init__(self, benchmark: Benchmark, speech: SpeechSet) -> None:
        self._benchmark, self._folder = benchmark, benchmark.out / "panel"
        self._path, self._references_path = (benchmark.speech_file(name) for name in (speech.lists, speech.references))
        self.hypotheses = read_hypotheses(self._path, NbestOptions())
        self._lists = self.hypotheses.lists
        self._words = whisper_words if speech.is_prose else str.split
        self.references = read_transcripts(self._references_path)

    @staticmethod
    def key(nbest: NbestList) -> str:
        """Of its reference."""
        return str(nbest.other_keys.get("recording", nbest.utterance))

    def recording(self, nbest: NbestList) -> str:
        """Or, of a book, its chapter."""
        return self.key(nbest).rsplit("-", 1)[0]

    def halves(self) -> list[list[int]]:
        """The numbers of the lists. A speaker or a recording stays in one half."""
        groups = [self.key(nbest).partition("-")[0] for nbest in self._lists]
        halves = {group: number % 2 for number, group in enumerate(sorted(set(groups)))}
        return [[number for number, group in enumerate(groups) if halves[group] == half] for half in range(2)]

    def wer(self, texts: dict[str, str]) -> float:
        said: dict[str, list[str]] = {key: [] for key in self.references}
        for nbest in self._lists:
            said[self.key(nbest)].append(texts[nbest.utterance])
        references = {key: self._words(" ".join(words)) for key, words in self.references.items()}
        errors = sum(count_edits(references[key], self._words(" ".join(said[key]))).total for key in references)
        return 100 * errors / sum(map(len, references.values()))

    def _written(self, name: str, lists: list[NbestList]) -> Path:
        write_lines(self._folder / name, map(json_line, lists))
        return self._folder / name

    def _rescored(self, models: Sequence[object], lists: Path, *options: object) -> dict[str, str]:
        output = self._folder / "best.txt"
        self._benchmark.rnnlm("rescore-nbest", *options, *models, lists, output)
        return {key: " ".join(words) for key, words in read_transcripts(output).items()}

    def first_pass(self) -> float:
        return self.wer({nbest.utterance: nbest.hypotheses[0].text for nbest in self._lists})

    def recordings(self) -> Path:
        """A file for `--utt2spk`."""
        write_lines(path := self._folder / "utt2spk", (f"{one.utterance} {self.recording(one)}" for one in self._lists))
        return path

    def untuned(self, *models: object) -> float:
        return self.wer(self._rescored(models, self._path))

    def with_ranks(self, *models: object) -> float:
        ranked = [
            replace(nbest, hypotheses=[Hypothesis(one.text, -rank) for rank, one in enumerate(nbest.hypotheses)])
            for nbest in self._lists
        ]
        return self.wer(self._rescored(models, self._written("ranks.jsonl", ranked)))

    def tuned(self, *models: object) -> float:
        """On each half for the other."""
        halves = [
            self._written(f"{name}.jsonl", [self._lists[number] for number in half])
            for name, half in enumerate(self.halves())
        ]
        config = self._folder / "tuned.conf"
        texts: dict[str, str] = {}
        for tuned_on, held_out in (halves, halves[::-1]):
            self._rescored(models, tuned_on, "--ref", self._references_path, "--output-config", config)
            texts |= self._rescored(models, held_out, "--config", config)
        return self.wer(texts)


def kenlm_arpa(benchmark: Benchmark, model: Path) -> Path:
    """Of the same text."""
    arpa = model.with_name(f"{model.name}.arpa")
    if not arpa.exists():
        (text,) = (path for path in WorkDir(model).held_out.glob("*.txt") if path.stem != "dev")
        timed(lmplz_command(4, text, arpa), benchmark.log)
    return arpa


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    models = {text: [trained_model(benchmark, text, seed) for seed in range(benchmark.runs)] for text in TEXTS}
    figures = {}
    for name, speech in SETS.items():
        trials, own = Trials(benchmark, speech), models[speech.text]
        # Our model gets no weight, and only lends its form of text and its price for unknown words.
        kenlm = ["--model-shares", "1,0", kenlm_arpa(benchmark, own[0]), own[0]]
        figures[name] = {
            "first_pass": trials.first_pass(),
            "kenlm": trials.untuned(*kenlm),
            "kenlm_tuned": trials.tuned(*kenlm),
            "ours": spread(list(map(trials.untuned, own))),
            "ours_tuned": spread(list(map(trials.tuned, own))),
            "ranks": spread(list(map(trials.with_ranks, own))),
            "wrong_text": {text: spread([trials.untuned(models[text][0])]) for text in TEXTS if text != speech.text},
        }
    return figures


def table(figures: Figures) -> str:
    rows = [
        [
            name,
            *(f"{one[key]:.2f}" for key in ("first_pass", "kenlm", "kenlm_tuned")),
            *(with_range(one[key], ".2f") for key in ("ours", "ours_tuned", "ranks")),
            ", ".join(f"{text} {values['median']:.2f}" for text, values in one["wrong_text"].items()),
        ]
        for name, one in figures.items()
    ]
    header = "WER | first pass | KenLM | KenLM, tuned | ours | ours, tuned | ours, with ranks for scores"
    return markdown(f"{header} | ours, of the wrong text", rows)


def headline(figures: Figures) -> str:
    rows = [
        [SETS[name].description, f"{one['first_pass']:.2f}", f"{one['kenlm']:.2f}", with_range(one["ours"], ".2f")]
        for name, one in figures.items()
    ]
    return markdown("WER, with no option set | first pass | KenLM's 4-gram | rnnlm-kit (range of seeds)", rows)
