"""Choosing units smaller than words: a recogniser's, or ones learnt from the text."""

import io
import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from rnnlm.errors import RnnlmError, located, needs_extra, quoted
from rnnlm.text.byte_units import has_byte_fallback, is_byte_level, out_of_byte_letters
from rnnlm.text.counts import by_falling_count
from rnnlm.text.markup import TAG
from rnnlm.text.mistakes import wrong_case
from rnnlm.text.storage import read_bpe_model, unit_vocabulary
from rnnlm.text.token_table import WORD_START, TokenTable, read_token_table
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.units import HEX_UNITS, Units, is_cjk_character, is_symbol, open_bpe_model, pieces_of

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor

_log = logging.getLogger(__name__)
_MAX_WORDS_FOR_LEARNING = 500_000
_FEWEST_USUAL_UNITS, _MOST_USUAL_UNITS, _WORDS_FOR_A_UNIT = 500, 8000, 200
_MAX_TAGS = 20
_WORDS_TRIED = 20
_UNUSED_PIECE = "<no piece>"  # the unknown piece of a model that we learn, so that <unk> can be a word of its text


def _tokenizer(names: list[str], units: Units | None = None) -> Tokenizer:
    units = units or Units(names)
    return Tokenizer(unit_vocabulary(names), units.unknown, units=units)


def given_units(tokens: Path | None, bpe_model: Path | None, spaces_characters: bool | None = None) -> Tokenizer:
    """At least one of the files must be given. A BPE model alone is its own table."""
    table = read_token_table(tokens) if tokens else None
    content = read_bpe_model(bpe_model) if bpe_model else None
    if content is not None:
        with located(bpe_model):
            processor = open_bpe_model(content)
        if table is None:
            table = _table_of(processor)
        elif difference := _difference(table, pieces_of(processor)):
            raise RnnlmError(
                f"{tokens}: this table does not belong to {bpe_model}, since {difference}; "
                "give the two files of one recogniser."
            )
        if _spans_words(processor):
            raise RnnlmError(
                f"{bpe_model}: its pieces depend on the blanks between words, and rnnlm splits one word at a time; "
                "give --tokens alone, to split by the table's longest pieces."
            )
    assert table
    _refuse_other_marks(tokens or bpe_model, table)
    names = table.units()
    byte_level = is_byte_level(set("".join(name for name in names if not is_symbol(name))))
    if spaces_characters is None:
        spaces_characters = _shows_spaced_characters(names, byte_level)
    spells_bytes = byte_level or has_byte_fallback(set(names))
    return _tokenizer(names, Units(names, table, content, spells_bytes, spaces_characters))


def _refuse_other_marks(path: Path | None, table: TokenTable) -> None:
    units = table.units()
    for mark, has_mark in (("@@", str.endswith), ("##", str.startswith)):
        marked = [unit for unit in units if has_mark(unit, mark) and unit.strip(mark)]
        if len(marked) > sum(unit.startswith(WORD_START) for unit in units):
            raise RnnlmError(
                f"{path}: this table joins pieces with {mark}, as in {quoted(marked[0])}, and sherpa-onnx uses no LM "
                "with such recognisers; give a transducer's table, or leave out --tokens and rescore n-best lists."
            )


def _cjk_pieces(names: list[str]) -> tuple[set[str], set[str], bool]:
    """The CJK characters that are pieces after the mark, those that are without it, and whether a piece has two."""
    marked = {name[1:] for name in names if name.startswith(WORD_START) and is_cjk_character(name[1:])}
    has_longer = any(sum(map(is_cjk_character, name)) > 1 for name in names)
    return marked, set(filter(is_cjk_character, names)), has_longer


def _shows_spaced_characters(names: list[str], byte_level: bool) -> bool:
    """Several of icefall's recipes put blanks round each CJK character first, those of byte-level BPE among them."""
    if byte_level:
        names = [out_of_byte_letters(name).replace(" ", WORD_START) for name in names]
    marked, bare, has_longer = _cjk_pieces(names)
    return not has_longer and (byte_level or len(marked) > len(bare) / 2)


def warn_of_table(path: Path, units: Units, is_told_of_spacing: bool) -> None:
    """What is better known before the training than after."""
    assert units.table
    marked, _, has_longer = _cjk_pieces(list(units.names))
    if marked and not (has_longer or units.spaces_characters or is_told_of_spacing):
        _log.warning(
            "%s: it does not show whether the recogniser was trained with a blank before every Chinese or Japanese "
            "character; add --space-characters true if its tokens all start with %s, or else false.",
            path,
            WORD_START,
        )
    tokens = units.table.tokens[: units.table.size]
    if tokens[-1] == "<blk>":
        _log.warning(
            "%s: its blank comes last, as in NeMo's models, with which sherpa-onnx ignores an LM; "
            "use the model to rescore n-best lists instead.",
            path,
        )
    else:
        _log.info(
            "sherpa-onnx uses an LM only with icefall's transducers and modified_beam_search, "
            "and not from every language: see docs/sherpa-onnx.md."
        )


def _table_of(processor: "SentencePieceProcessor") -> TokenTable:
    pieces = [processor.id_to_piece(index) for index in range(processor.get_piece_size())]
    return TokenTable(["<unk>" if piece == _UNUSED_PIECE else piece for piece in pieces])


def _spans_words(processor: "SentencePieceProcessor") -> bool:
    """As when it was trained with `split_by_whitespace` or `add_dummy_prefix` turned off."""
    pieces = [piece for piece in pieces_of(processor) if piece.strip(WORD_START) and not is_symbol(piece)]
    words = [piece[1:] for piece in pieces if piece.startswith(WORD_START)][:_WORDS_TRIED]
    one_by_one = [piece for word in words for piece in processor.encode(word, out_type=str)]
    has_inner_marks = any(WORD_START in piece[1:] for piece in pieces)
    return has_inner_marks or processor.encode(" ".join(words), out_type=str) != one_by_one


def _difference(table: TokenTable, pieces: list[str]) -> str | None:
    """Beside the pieces, a table may have tags and single characters, as those for Chinese with English do.

    It may also lack the pieces that its training text never had, and rename one that a table cannot hold.
    """
    tokens, known = set(table.tokens), set(pieces)
    lacking = [piece for piece in pieces if piece not in tokens and not is_symbol(piece)]
    if len(lacking) > len(pieces) / 2:
        return f"it lacks {len(lacking):,} of that model's pieces, such as {quoted(lacking[0])}"
    further = [unit for unit in table.units() if unit not in known and len(unit) > 1 and not is_symbol(unit)]
    if len(further) > min(1, len(lacking)):
        return f"that model lacks {len(further):,} of its pieces, such as {quoted(further[0])}"
    return None


def check_fits_table(path: Path, counts: Counter[str], tokenizer: Tokenizer) -> None:
    """Refuse text of which a model over the table's units would learn nothing useful."""
    if problem := wrong_case(counts, tokenizer):
        raise RnnlmError(f"{path}: {problem}")
    in_pieces = sum(count for word, count in counts.items() if word.startswith(WORD_START))
    if in_pieces > 0.1 * counts.total():
        raise RnnlmError(f"{path}: this text is already split into pieces; give it as words, without {WORD_START}.")


def _tags_and_other_words(counts: Counter[str]) -> tuple[list[str], list[str]]:
    """The most frequent first. A tag such as <unk> or [noise] becomes one unit."""
    words = by_falling_count(counts)
    tags = [word for word in words if TAG.fullmatch(word)][:_MAX_TAGS]
    return [WORD_START + tag for tag in tags], [word for word in words if word not in tags]


def _characters(words: list[str]) -> list[str]:
    return [WORD_START, *sorted(set("".join(words)) - {WORD_START})]


def learn_characters(counts: Counter[str]) -> Tokenizer:
    tags, words = _tags_and_other_words(counts)
    return _tokenizer([*_characters(words), *tags, *HEX_UNITS])


def usual_num_units(num_words: int) -> int:
    """Longer pieces make a better model in the same time, as long as the text has enough examples of each."""
    return min(max(num_words // _WORDS_FOR_A_UNIT, _FEWEST_USUAL_UNITS), _MOST_USUAL_UNITS)


def learn_bpe(counts: Counter[str], num_units: int) -> Tokenizer:
    """A small text may give fewer. The units that spell unseen characters come on top."""
    with needs_extra("units"):
        import sentencepiece

    tags, words = _tags_and_other_words(counts)
    words = words[:_MAX_WORDS_FOR_LEARNING]
    if not words:
        return learn_characters(counts)
    fewest = len(_characters(words)) + len(tags)
    if num_units < fewest:
        raise RnnlmError(
            f"the text has {fewest:,} different characters, each of which needs a unit; "
            "raise --num-units, or use --units chars."
        )
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{word}\t{counts[word]}" for word in words),
        input_format="tsv",
        model_writer=model,
        model_type="bpe",
        vocab_size=num_units + 1,  # with sentencepiece's unknown piece, which we never use
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        user_defined_symbols=tags,
        unk_piece=_UNUSED_PIECE,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    content = model.getvalue()
    names = [*pieces_of(open_bpe_model(content)), *HEX_UNITS]
    return _tokenizer(names, Units(names, bpe_model=content))
