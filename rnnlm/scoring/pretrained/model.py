"""Opening a pretrained model, and giving it words as the prose that it has read."""

import math
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NoReturn

import numpy as np
import torch

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError, needs_extra, quoted
from rnnlm.formats.files.text import split_words
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary
from rnnlm.model.device import choose_device, half_type
from rnnlm.options.text import TextOptions
from rnnlm.scoring.pretrained.token_scores import TokenScorer
from rnnlm.scoring.word_model import Request, Sentences, WordModel, WordScores, WordState
from rnnlm.text.markup import without_control_tokens
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.unspaced import UNSPACED_LETTER

_ENDS_AS_A_SENTENCE = re.compile(r"""[.!?…。！？:;,]["'”’»)]*$""")
_PRONOUN_I = re.compile(r"i(?:'\w+)?")
_TOKENS_OF_CONTEXT = 64
_CONTEXTS_OF_A_WORD = ("And then the", "It was", "So what do you", "He said that,", "I went out to")
_BYTES_OF_A_FINGERPRINT = 1 << 16


class _AsWritten(Tokenizer):
    """Capitals, punctuation and digits stay."""

    def normalize(self, text: str) -> list[str]:
        return split_words(without_control_tokens(text))

    def word(self, word: str) -> str:
        return word

    def knows(self, word: str) -> bool:
        return True


def _as_prose(words: list[str]) -> list[str]:
    """The words, and then what stands for `</s>`: a final stop, unless there is one."""
    if "".join(words).isupper() and len(words) > 1:
        words = [word.lower() for word in words]
    words = [word.capitalize() if _PRONOUN_I.fullmatch(word) else word for word in words]
    if not words:
        return ["."]
    stop = "。" if UNSPACED_LETTER.match(words[-1][-1]) else "."
    return [words[0][0].upper() + words[0][1:], *words[1:], "" if _ENDS_AS_A_SENTENCE.search(words[-1]) else stop]


class Pretrained(WordModel):
    """A word's score is the sum of its tokens'. All its scores are normalised."""

    is_pretrained = True

    def __init__(self, name: str, use_gpu: bool, reading: TextOptions) -> None:
        with needs_extra("transformers"):
            import transformers

        device, self._name = choose_device(use_gpu), name
        dtype = torch.bfloat16 if half_type(device) is torch.bfloat16 else torch.float32
        source = os.path.expanduser(name)  # noqa: PTH111, since it may be a name on the hub
        try:
            model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=dtype, trust_remote_code=False)
            self._tokens = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        except (OSError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")[:200]
            raise RnnlmError(
                f"hf:{name}: it cannot be loaded ({reason}); give the name or the folder of a causal language model."
            ) from None
        if any("ForMaskedLM" in architecture for architecture in model.config.architectures or ()):
            raise RnnlmError(f"hf:{name}: this model fills in blanks; give a causal one, which predicts the next word.")
        self._model = model.to(device).eval()
        self._scorer = TokenScorer(self._model)
        self._longest = getattr(model.config, "max_position_embeddings", None) or 2048
        starts = self._tokens.bos_token_id, self._tokens.eos_token_id, *self._tokens.encode("\n")
        self._start = next(index for index in starts if index is not None)
        self.tokenizer = _AsWritten(Vocabulary([EPS, BOS, EOS, BRK]), None, style=reading)

    @cached_property
    def fingerprint(self) -> str:
        """In bfloat16, so that it is the same on every machine."""
        *_, last_matrix = (weights for weights in self._model.parameters() if weights.ndim == 2)
        some = last_matrix.detach().flatten()[:_BYTES_OF_A_FINGERPRINT].bfloat16().float().cpu().numpy()
        return f"{zlib.crc32(some.tobytes()):08x}"

    def knows(self, word: str) -> bool:
        return True

    @property
    def spells_words(self) -> bool:
        return True

    def _scores_of_parts(self, before: list[str], texts: list[list[str]]) -> list[Floats]:
        """Each text is some parts, with the blanks before them, and follows its item of `before`."""
        encodings = self._tokens(list(map("".join, texts)), add_special_tokens=False, return_offsets_mapping=True)
        prefixes = {
            text: [self._start, *self._tokens.encode(text, add_special_tokens=False)[-_TOKENS_OF_CONTEXT:]]
            for text in set(before)
        }
        sequences = [prefixes[earlier] + ids for earlier, ids in zip(before, encodings["input_ids"])]
        for parts, sequence in zip(texts, sequences):
            if len(sequence) > self._longest:
                raise RnnlmError(
                    f"hf:{self._name}: it reads at most {self._longest:,} tokens, and {quoted(''.join(parts))} has "
                    "more; split that into shorter sentences."
                )
        results: list[np.ndarray] = []
        for parts, spans, scores in zip(texts, encodings["offset_mapping"], self._scorer.score(sequences)):
            part_of_token = np.searchsorted(np.cumsum(list(map(len, parts))), [end for _, end in spans])
            results.append(np.bincount(part_of_token, scores[len(scores) - len(spans) :], len(parts)))
        return results

    def unigram(self, words: list[str]) -> Floats:
        if not words:
            return np.zeros(0)
        texts = [[f" {_as_prose(['a', word.lower() if word.isupper() else word])[1]}"] for word in words]
        before = [context for context in _CONTEXTS_OF_A_WORD for _ in words]
        scores = np.concatenate(self._scores_of_parts(before, texts * len(_CONTEXTS_OF_A_WORD)))
        return np.logaddexp.reduce(scores.reshape(-1, len(words))) - math.log(len(_CONTEXTS_OF_A_WORD))

    def _earlier_texts(self, prose: list[list[str]], request: Request) -> Iterator[str]:
        """For each sentence, and then for what follows the last turn."""
        text = request.before or ""
        for rows, turn in request.rows_of_turns():
            text = "" if turn.is_first else text
            yield from [text] * turn.size
            *words, stop = prose[rows][turn.said]
            text = " ".join([*text.split(), *words][-_TOKENS_OF_CONTEXT:]) + stop
        yield text

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        prose = list(map(_as_prose, sentences))
        *before, context = self._earlier_texts(prose, request) if request.turns else [""] * (len(prose) + 1)
        texts = [
            [*(f" {word}" if position or earlier else word for position, word in enumerate(words)), stop]
            for (*words, stop), earlier in zip(prose, before)
        ]
        return replace(WordScores.of(sentences, np.concatenate(self._scores_of_parts(before, texts))), context=context)

    def _refuse(self) -> NoReturn:
        raise RnnlmError(
            f"hf:{self._name}: a pretrained model scores only whole sentences; use it to rescore n-best lists, "
            "which rescore-nbest also takes from lattices."
        )

    @property
    def words(self) -> list[str]:
        self._refuse()

    def stepper(self, words: list[str], normalize: bool) -> NoReturn:
        self._refuse()

    def start(self) -> NoReturn:
        self._refuse()

    def step(self, state: WordState, word: str, normalize: bool) -> NoReturn:
        self._refuse()

    def for_stepper(self, state: WordState, normalize: bool) -> NoReturn:
        self._refuse()
