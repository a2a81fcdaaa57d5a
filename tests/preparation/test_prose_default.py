import pytest
from support import rnnlm, write_symbols

from rnnlm.text.storage import load_tokenizer
from rnnlm.workdir.layout import WorkDir

PROSE = "".join(f"Well, the {word} had 2 cats. The cats sat!\n" for word in ["king", "queen", "cook"] * 20)
WORDS = ["well", "the", "king", "queen", "cook", "had", "two", "cats", "sat"]


@pytest.fixture
def prepare(tmp_path):
    """Returns the words of the vocabulary that the training text has."""

    def prepare(*options, text=PROSE):
        (tmp_path / "text.txt").write_text(text)
        rnnlm("prepare", "--preset", "tiny", "--num-epochs", 1, *options, tmp_path / "text.txt", tmp_path / "exp")
        vocabulary = load_tokenizer(WorkDir(tmp_path / "exp").config).vocabulary
        return set((tmp_path / "exp/held_out/text.txt").read_text().split()) & set(vocabulary.words)

    return prepare


def test_prose_is_cleaned_and_put_into_lower_case(prepare):
    assert prepare() == set(WORDS)


def test_given_options_stand(prepare):
    assert {"Well,", "2", "cats."} < prepare("--clean-text", "false")
    assert {"Well", "two", "The", "the"} < prepare("--lowercase", "false")
    assert prepare("--uppercase", "true") == set(map(str.upper, WORDS))


def test_plain_sentences_stay_as_they_are(prepare):
    assert prepare(text="Mr. Lee had 2 cats\nthe U.S. had 3\n" * 30) == {
        "Mr.",
        "Lee",
        "had",
        "2",
        "cats",
        "the",
        "U.S.",
        "3",
    }


@pytest.mark.parametrize("words", [[word.upper() for word in WORDS], ["Well,", "the", "cats.", "2"]])
def test_prose_takes_the_form_of_the_decoders_words(prepare, tmp_path, words):
    write_symbols(tmp_path / "words.txt", [*words, "<unk>", "#0", "<s>", "</s>"])
    assert prepare("--vocab", tmp_path / "words.txt") == set(words)


def test_a_run_that_was_prepared_from_uncleaned_prose_keeps_its_text(prepare, tmp_path, monkeypatch):
    with monkeypatch.context() as as_released:
        as_released.setattr("rnnlm.preparation.prose_default.looks_like_prose", lambda text: False)
        words = prepare()
    rnnlm("train", tmp_path / "exp")
    assert "cats." in words == prepare() == prepare("--stage", 1)
    assert (tmp_path / "exp/final.raw").exists()
