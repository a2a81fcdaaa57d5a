import io
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st
from support import invoke, messages, refusal
from support import rnnlm as run

import rnnlm
from rnnlm.text.storage import load_tokenizer
from rnnlm.text.unit_choice import given_units, learn_bpe, learn_characters
from rnnlm.workdir.layout import WorkDir

TOY = "<blk> <sos/eos> <unk> ▁BUY ▁THE ▁FLO ▁FLOW UR WER ▁TO DAY #0 #1"
COUNTS = Counter({"the": 9, "then": 4, "other": 3, "<unk>": 2, "ışık": 1, "</s>": 5})


def write_table(path, tokens):
    path.write_text("".join(f"{token} {index}\n" for index, token in enumerate(tokens)))
    return path


def units_of(tokenizer, sentence):
    return " ".join(tokenizer.vocabulary.words[index] for index in tokenizer.encode(sentence.split(), "").ids)


def icefall_files(folder, lines, size, **options):
    """A BPE model and its table, with the symbols where icefall puts them."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=size,
        model_type="bpe",
        user_defined_symbols=["<blk>", "<sos/eos>"],
        character_coverage=1.0,
        unk_id=2,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
        **options,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    (folder / f"{size}.model").write_bytes(model.getvalue())
    table = write_table(folder / f"{size}.txt", [*map(processor.id_to_piece, range(size)), "#0"])
    return table, folder / f"{size}.model", processor


@pytest.mark.parametrize(
    ("tokens", "sentence", "units", "words"),
    [
        # Taking ▁FLOW, the longest, would leave ER without a unit.
        (TOY, "BUY FLOWER TODAY", "▁BUY ▁FLO WER ▁TO DAY", "BUY FLOWER TODAY"),
        ("<blk> <unk> ▁ A B ▁A AB", "AAB B <unk> AXB", "▁A AB ▁ B ▁ <unk> ▁A <unk> B", "AAB B <unk> A<unk>B"),
        ("<blk> <unk> 你 好 世", "你好 世界", "你 好 世 <unk>", "你 好 世 <unk>"),
        ("<blk> <unk> 你 好 ▁ ▁O K", "你好OK 好", "你 好 ▁O K 好", "你 好 OK 好"),
        ("<pad> <s> </s> <unk> | A B", "AB A", "▁ A B ▁ A", "AB A"),
    ],
)
def test_a_table_alone_splits_as_worked_by_hand(tmp_path, tokens, sentence, units, words):
    tokenizer = given_units(write_table(tmp_path / "tokens.txt", tokens.split()), None)
    ids = tokenizer.encode(sentence.split(), "").ids
    assert units_of(tokenizer, sentence) == units
    assert tokenizer.decode(ids) == words.split() and tokenizer.count_words(ids) == len(words.split())


def test_chinese_needs_no_blanks(tmp_path):
    table = write_table(tmp_path / "tokens.txt", ["<blk>", "<sos/eos>", "<unk>", *"我们今天去喝咖啡"])
    (tmp_path / "text.txt").write_text("我们今天去喝咖啡\n" * 3)
    work = WorkDir(tmp_path / "exp")
    printed = invoke("prepare", "--dim", 8, "--tokens", table, tmp_path / "text.txt", work.path).stderr
    assert "Warning" not in printed and "There are 18 units" in printed
    assert work.splits.dev.read_text() == "1 5 6 7 8 9 10 11 12\n"
    assert load_tokenizer(work.config).normalize("今天，喝咖啡。") == ["今天", "喝咖啡"]


def test_only_what_a_table_lacks_is_priced_by_its_spelling(tmp_path):
    tokenizer = given_units(write_table(tmp_path / "tokens.txt", ["<blk>", "<unk>", "你", "好"]), None)
    alone, in_a_sentence, two = np.array(list(map(tokenizer.spelling_score, ["界", "你好界你好", "世界"])))
    assert 0 > alone == in_a_sentence > two


def test_a_tables_ids_map_to_ours(tmp_path):
    tokenizer = given_units(write_table(tmp_path / "tokens.txt", TOY.split()), None)
    ours = [tokenizer.vocabulary.words[index] for index in tokenizer.table.model_ids(tokenizer.vocabulary)]
    assert ours == ["<eps>", "</s>", *TOY.split()[2:-2]] and tokenizer.table.start_id == 1


def test_the_splits_hold_what_sentencepiece_gives(small_text, tmp_path):
    table, model, processor = icefall_files(tmp_path, (small_text / "mark.txt").read_text().splitlines(), 120)
    work = WorkDir(tmp_path / "exp")
    run("prepare", "--preset", "tiny", "--tokens", table, "--bpe-model", model, small_text, work.path)
    model.unlink()
    tokenizer = load_tokenizer(work.config)
    to_ours = tokenizer.table.model_ids(tokenizer.vocabulary)
    sentences = (small_text / "dev.txt").read_text().splitlines()
    expected = [to_ours[ids].tolist() for ids in processor.encode(sentences)]
    assert [list(map(int, line.split()[1:])) for line in work.splits.dev.read_text().splitlines()] == expected
    assert work.config.tokens.read_bytes() == table.read_bytes()


def test_files_that_do_not_belong_together_are_named(small_text, tmp_path):
    lines = (small_text / "mark.txt").read_text().upper().splitlines()
    (small, small_model, _), (large, _, _) = (icefall_files(tmp_path, lines, size) for size in (60, 80))
    (tmp_path / "pieces.txt").write_text("▁AND ▁HE\n" * 30)

    def problem(table, model, text=small_text):
        return refusal("prepare", "--tokens", table, "--bpe-model", model, text, tmp_path / "exp")

    assert "does not belong to" in problem(large, small_model)
    assert "not a sentencepiece model" in problem(small, small)
    assert "the units are in upper case" in problem(small, small_model)
    assert "already split into pieces" in problem(small, small_model, tmp_path / "pieces.txt")
    for size, name in ((200, "split_by_whitespace"), (71, "add_dummy_prefix")):
        assert "depend on the blanks" in problem(*icefall_files(tmp_path, lines, size, **{name: False})[:2])
    options = ["--preset", "tiny", "--tokens", small, "--bpe-model", small_model, "--uppercase", "true"]
    assert "Warning" not in messages("prepare", *options, small_text, tmp_path / "exp")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a 0\nb 2\n", "no token has id 1"),
        ("a 0\na 1\n", "line 2: the token 'a' is listed twice"),
        ("a\nb\n", "line 1: expected a token and its id"),
        ("<blk> 0\n<unk> 1\n", "it lists no units"),
        ("<blk> 0\n▁ 1\na 2\n", "'ab' cannot be spelt in the table's units"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, table, message):
    (tmp_path / "tokens.txt").write_text(table)
    (tmp_path / "text.txt").write_text("a ab\n" * 30)
    assert message in refusal("prepare", "--tokens", tmp_path / "tokens.txt", tmp_path / "text.txt", tmp_path / "exp")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--units bpe --num-units 5", "raise --num-units"),
        ("--num-units 50", "add --units bpe"),
        ("--units chars --max-vocab 9", "leave out --max-vocab"),
        ("--tokens t --units bpe", "leave out --units"),
    ],
)
def test_options_that_cannot_work_are_refused(small_text, tmp_path, options, message):
    assert message in refusal("prepare", *options.split(), small_text, tmp_path)


@pytest.fixture(scope="module", params=["bpe", "chars"])
def learnt(request):
    return learn_bpe(COUNTS, 16) if request.param == "bpe" else learn_characters(COUNTS)


@given(
    words=st.lists(st.sampled_from(list(COUNTS)) | st.text("the<>0xé语😀", min_size=1)),
    reverse=st.booleans(),
)
def test_learnt_units_spell_any_word(learnt, words, reverse):
    tokenizer = replace(learnt, reverse=reverse)
    encoded = tokenizer.encode(words, "")
    assert tokenizer.decode(encoded.ids) == words and not encoded.unknown_positions
    assert tokenizer.count_words(encoded.ids) == len(words)


def test_a_learnt_bpe_model_can_be_given_again_but_not_as_a_table(tmp_path):
    learnt, path = learn_bpe(Counter({"abab": 5, "ba": 2}), 6), tmp_path / "bpe.model"
    path.write_bytes(learnt.units.bpe_model)
    given = given_units(None, path)
    assert given.unknown == "<unk>" and units_of(given, "abab ba") == units_of(learnt, "abab ba")
    assert "this is a sentencepiece model" in refusal("prepare", "--tokens", path, path, tmp_path / "exp")
    assert "not a folder" in refusal("prepare", "--bpe-model", path, path, "-")


def test_learnt_units_worked_by_hand():
    assert units_of(learn_characters(COUNTS), "the <unk> é") == "▁ t h e ▁<unk> ▁ <0xC> <0x3> <0xA> <0x9>"
    assert units_of(learn_bpe(COUNTS, 16), "the <unk>") == "▁the ▁<unk>"
    assert len(learn_bpe(COUNTS, 16).vocabulary) == 4 + 16 + 16


def test_a_model_of_units_takes_words_and_can_be_fine_tuned(small_text, tmp_path):
    rnnlm.prepare(small_text, tmp_path / "a", units="bpe", num_units=100, dim=16)
    assert not (tmp_path / "a/sampling.lm").exists() and not (tmp_path / "a/word_feats.txt").exists()
    rnnlm.train(tmp_path / "a", num_epochs=0.25)
    scores = rnnlm.load(tmp_path / "a").word_scores("and Żółw said")
    assert [score.word for score in scores] == ["and", "Żółw", "said", "</s>"]
    assert not any(score.is_unknown for score in scores)
    assert "needs no new ones" in refusal(
        "prepare", "--init-from", tmp_path / "a", "--min-count", 2, small_text, tmp_path / "b"
    )
    run("export", tmp_path / "a", tmp_path / "slim")
    for old, options in (("a", {"old_share": 0.2}), ("slim", {})):
        rnnlm.prepare(small_text, tmp_path / "b", init_from=tmp_path / old, **options)
        assert (tmp_path / "b/text/dev.txt").read_bytes() == (tmp_path / "a/text/dev.txt").read_bytes()
        assert load_tokenizer(WorkDir(tmp_path / "b").config).normalize("And he SAID.") == ["and", "he", "said"]
