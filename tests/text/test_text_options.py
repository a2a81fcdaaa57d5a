import json
import unicodedata

import pytest
from support import contents, invoke, numbers, refusal, write_symbols
from support import rnnlm as run

import rnnlm


@pytest.mark.parametrize("as_folder", [False, True])
def test_prose_with_ids_in_another_encoding_prepares_like_clean_text(small_text, tmp_path, as_folder):
    for name in ("clean", "prose"):
        (tmp_path / name).mkdir()
    for file in small_text.iterdir():
        lines = file.read_text().replace(" he ", " hé ").splitlines()
        (tmp_path / "clean" / file.name).write_text("\n".join(lines))
        dressed = [line.capitalize().replace(" and ", ", And ") + "!" for line in lines]
        prose = [f"Utt-{number}\t{' '.join(dressed[number : number + 2])}" for number in range(0, len(lines), 2)]
        (tmp_path / "prose" / file.name).write_text("\r\n".join(prose), "cp1252")
    clean, prose = (tmp_path / name / ("" if as_folder else "mark.txt") for name in ("clean", "prose"))
    run("prepare", "--preset", "tiny", clean, tmp_path / "a")
    assert "name its encoding with --encoding" in refusal("prepare", prose, tmp_path / "b")
    options = ["--encoding", "cp1252", "--utt-ids", "true", "--clean-text", "true", "--lowercase", "true"]
    assert "Warning" not in invoke("prepare", "--preset", "tiny", *options, prose, tmp_path / "b").stderr
    ours, expected = contents(tmp_path / "b"), contents(tmp_path / "a")
    assert {str(name) for name in ours if ours[name] != expected.get(name)} == {"prepare.json", "config/text.conf"}


def test_a_model_reads_text_as_it_was_prepared_to(small_text, small_xconfig, tmp_path):
    model = tmp_path / "exp"
    rnnlm.prepare(small_text, model, xconfig=small_xconfig, lowercase=True, clean_text=True)
    rnnlm.train(model, num_epochs=0.2)
    plain = run("score", model, "-", input="and he said\nit is\n\n").splitlines()
    keyed = run("score", "--utt-ids", "true", model, "-", input="Ü-1 And he said! It is.\n\nb2\n").splitlines()
    assert len(keyed) == 3 and [line.split()[0] for line in keyed[::2]] == ["Ü-1", "b2"]
    assert numbers(keyed[0], skip=1) == pytest.approx(numbers(f"{plain[0]} {plain[1]}"), abs=1e-5)
    for empty in (numbers(keyed[1]), numbers(keyed[2], skip=1)):
        assert empty == pytest.approx(numbers(plain[2]), abs=1e-5)
    figures = json.loads(run("perplexity", "--json", model, "-", input="And he said! It is.\n"))
    lm = rnnlm.load(model)
    assert (figures["sentences"], figures["oovs"]) == (2, 0) and "And" in lm
    assert lm.score("And he said! It is.") == pytest.approx(figures["log_prob"], abs=1e-4)
    assert lm.perplexity(["And he said! It is."]) == pytest.approx(figures["perplexity"], rel=1e-5)
    assert lm.score(["And", "HE"]) == lm.score("and he") and lm.suggest("Yes. And") == lm.suggest("and")
    assert json.loads(run("perplexity", "--json", "--lowercase", "false", model, "-", input="And he\n"))["oovs"] == 1
    lists = "u -1 -1 SAID HE AND AND\nu -1 -1 AND HE SAID\n"
    record = json.loads(run("rescore-nbest", "--output-nbest", "-", model, "-", tmp_path / "best", input=lists))
    for one in record["hypotheses"]:
        assert one["model_scores"] == pytest.approx([lm.score(one["text"].lower(), normalize=False)], abs=1e-4)
    assert "--encoding cannot be 'hex'" in refusal("score", "--encoding", "hex", model, "-")


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("sw{n}-a the café is open", "--utt-ids true"),
        ("THE CAFÉ IS OPEN", "--lowercase true"),
        (unicodedata.normalize("NFD", "the café is open"), None),
        ("the café, it is open.", None),  # which is cleaned
        ("我们今天去咖啡馆喝咖啡", "unsegmented"),
        ("the café is\u00a0open", "no-break"),
        ("the café is the cafe\u0301", None),
        ("the \x1b[31mcafé\x1b[0m is open", "control character"),
        ("the bar was shut", "outside the vocabulary"),
        ("the café is open " * 200, "very long"),
        ("the café is open", None),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_likely_mistakes_are_warned_of(tmp_path, line, warning):
    write_symbols(tmp_path / "words.txt", ["<unk>", "the", "café", "is", "open", "it"])
    (tmp_path / "text.txt").write_text("".join(line.format(n=n) + "\n" for n in range(30)))
    result = invoke(
        "prepare", "--preset", "tiny", "--vocab", tmp_path / "words.txt", tmp_path / "text.txt", tmp_path / "e"
    )
    assert result.exit_code == 0 and (warning in result.stderr if warning else "Warning" not in result.stderr)


def test_scoring_warns_too_but_only_on_standard_error(trained_original):
    result = invoke("score", trained_original, "-", input="und er sprach\n" * 20)
    assert "outside the vocabulary" in result.stderr and len(result.stdout.split()) == 4 * 20
