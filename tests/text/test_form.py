import pytest
from support import invoke
from support import rnnlm as run

from rnnlm.options.text import TextOptions
from rnnlm.text.form import form_of, plain_form
from rnnlm.text.storage import load_tokenizer
from rnnlm.workdir.layout import ConfigDir, WorkDir

SPOKEN = "<unk> the and he said no it's well known five dollars twenty one mister smith 'em a m mr [noise]"
TREEBANK = "<unk> the N he said no mr. smith u.s. well-known $ n't &"
CASED = "<unk> The the He he said Smith Paris , . 0 1 2 3 4 5"
PROSE = "<unk> The the he said, said. no, no! Smith"


@pytest.mark.parametrize(
    ("words", "written", "expected"),
    [
        (SPOKEN, "“No,” he said — it’s well-known…", "no he said it's well known"),
        (SPOKEN, "Mr. Smith: $5 & 21 (Zorblat)!", "mister smith five dollars and twenty one zorblat"),
        (SPOKEN, "He said 'no way', 'em [NOISE] ♪", "he said no way 'em [noise]"),
        (SPOKEN, "mr zorblat's goin' <unk>", "mr zorblat's goin' <unk>"),  # already in the model's form
        (SPOKEN.upper(), "He said: 21, Zorblat.", "HE SAID TWENTY ONE ZORBLAT"),
        (TREEBANK, "Mr. Smith said no. The well-known U.S.", "mr. smith said no the well-known u.s."),
        (CASED, "Said Smith, 25 in Paris.", "said Smith , 25 in Paris ."),
        (PROSE, "he said, Zorblat!", "he said, Zorblat!"),
        ("ışık ilk açık", "Işık İlk, ILIK.", "ışık ilk ılık"),
        ("der die hund katze", "Der Hund, 25.", "der hund 25"),  # English numbers would be no words of this model
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_a_hypothesis_takes_the_form_of_the_models_words(words, written, expected):
    assert form_of(words.split(), TextOptions()).normalize(written) == expected.split()


def test_without_a_model_text_is_lower_case_and_spoken():
    assert plain_form("de").normalize("Am 3. Mai, z. B. 5 €!") == ["am", "dritten", "mai", "z", "b", "fünf", "euro"]


def test_kaldis_directory_gives_the_form_of_its_text(golden):
    tokenizer = load_tokenizer(ConfigDir(golden / "lstm_words/config"))
    assert tokenizer.normalize("And Jesus said, “The 12.”") == ["and", "jesus", "said", "the", "twelve"]


def test_a_hypothesis_is_cleaned_as_the_training_text_was(tmp_path):
    prose = "Er wurde 30. Dann kam z. B. der 2. Zug, bei -5 °C."
    (tmp_path / "text.txt").write_text(f"{prose}\n" * 3)
    work = WorkDir(tmp_path / "exp")
    options = ["--preset", "tiny", "--clean-text", "true", "--lowercase", "true", "--language", "de"]
    run("prepare", *options, tmp_path / "text.txt", work.path)
    expected = "er wurde dreißig dann kam z b der zweite zug bei minus fünf grad celsius"
    assert " ".join((work.held_out / "text.txt").read_text().split()).startswith(expected)
    assert load_tokenizer(work.config).normalize(prose) == expected.split()

    work.config.text_conf.write_text("lowercase=true\nclean_text=true\n")  # as the first release wrote it
    released = load_tokenizer(work.config)
    assert released.normalize("On Jan. 5, $3.") == ["on", "jan", "5", "$3"]
    assert released.sentences("On Jan. 5", "") == [["on", "jan"], ["5"]]


def test_turkish_is_put_into_lower_case_by_its_own_rules_or_warned_of(tmp_path):
    (tmp_path / "text.txt").write_text("Işık İlk ışık ilk\n" * 3)
    arguments = ["--preset", "tiny", "--lowercase", "true", tmp_path / "text.txt", tmp_path / "exp"]
    assert "add --language tr" in invoke("prepare", *arguments).stderr
    assert "Warning" not in invoke("prepare", "--language", "tr", *arguments).stderr
    assert load_tokenizer(WorkDir(tmp_path / "exp").config).known_words == ["ilk", "ışık"]
