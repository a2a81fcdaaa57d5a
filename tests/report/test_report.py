import json
import math
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import contents, copy, invoke, metrics, refusal
from support import rnnlm as run

import rnnlm
from rnnlm.ngram.kneser_ney import kneser_ney
from rnnlm.report import training_text
from rnnlm.report.advice import advise
from rnnlm.report.records import Report
from rnnlm.report.tables import format_perplexity, problems_by_remedy
from rnnlm.workdir.records import read_typed_record

AWKWARD = ["<script>window.ran=1</script>", "</bdi>", "$x$", "&amp;", '"><img', "שלום", "مرحبا", "日本語", "\u202eabc"]


def report(directory):
    return json.loads((directory / "report.json").read_text())


def codes(directory):
    return [warning["code"] for warning in report(directory)["warnings"]]


def test_the_figures_are_those_that_the_scoring_api_gives(trained, small_text):
    (trained / "test.txt").write_text("and he said\nunto them xyzzy\n")
    by_trainer = report(trained)["runs"][0]
    (trained / "analysis.json").unlink()
    output = run("report", "--test", trained / "test.txt", trained)
    ours, lm = report(trained)["runs"][0], rnnlm.load(trained, spell_unknown=False)
    analysis, lines = ours["analysis"], (small_text / "dev.txt").read_text().splitlines()
    assert analysis == by_trainer["analysis"] and ours["best_iteration"] == 8
    assert (
        ours["dev_perplexity"] == pytest.approx(lm.perplexity(lines), rel=1e-5)
        and f"{lm.perplexity(lines):.1f}" in output
    )
    assert ours["tests"][str(trained / "test.txt")]["perplexity"] == pytest.approx(
        lm.perplexity(["and he said", "unto them xyzzy"])
    )
    assert [one["dev_perplexity"] for one in ours["iterations"]] == [
        line["dev_perplexity"] for line in metrics(trained)
    ]

    scored = [lm.word_scores(line) for line in lines]
    words = [one for sentence in scored for one in sentence]
    bands = {one["band"]: one for one in analysis["by_frequency"] + analysis["by_position"]}
    chosen = {
        "1": [sentence[0] for sentence in scored],
        "6–10": [one for sentence in scored for one in sentence[5:10]],
        "unknown": [one for one in words if one.is_unknown],
        "</s>": [sentence[-1] for sentence in scored],
    }
    for name, members in chosen.items():
        expected = math.exp(-np.mean([one.score for one in members]))
        assert (bands[name]["words"], bands[name]["perplexity"]) == (len(members), pytest.approx(expected, rel=1e-4))
    assert sum(one["words"] for one in analysis["by_frequency"]) == len(words)
    assert analysis["unknown_rate"] == len(chosen["unknown"]) / (len(words) - len(lines))
    hardest = min(scored, key=lambda sentence: np.mean([one.score for one in sentence]))
    assert analysis["hardest"][0]["scores"] == pytest.approx([one.score for one in hardest], abs=0.006)

    beaten_by = []
    for line, sentence in zip(lines, scored):
        for position, one in enumerate(sentence):
            prefix = line.split()[:position]
            rivals = [*lm.suggest(prefix, 10), lm.word_scores([*prefix, "<unk>"])[-2]]
            beaten_by.append(sum(rival.score > one.score + 1e-3 for rival in rivals))
    for n in (1, 5, 10):
        assert analysis["accuracy"][f"top_{n}"] == pytest.approx(np.mean(np.array(beaten_by) < n), abs=0.003)


def test_dev_sentences_in_the_training_text_and_unknown_words_are_warned_of(trained_original, small_text, tmp_path):
    text = copy(small_text, tmp_path / "text")
    (text / "leak.txt").write_text("".join((text / "dev.txt").read_text().splitlines(keepends=True)[:7]))
    run("prepare", "--preset", "tiny", "--max-vocab", 30, text, tmp_path / "exp")
    assert "also occur in the training text" in " ".join(run("train", "--num-epochs", 0.5, tmp_path / "exp").split())
    assert {"dev_overlap", "many_unknown"} <= set(codes(tmp_path / "exp"))
    assert report(tmp_path / "exp")["runs"][0]["analysis"]["overlap"]["in_training_text"] == 7
    assert "dev_overlap" not in codes(trained_original)


def with_curve(run, curve, ngram_perplexity):
    iterations = [replace(run.iterations[0], iteration=n, dev_perplexity=dev) for n, dev in enumerate(curve, 1)]
    analysis = replace(run.analysis, ngram=replace(run.analysis.ngram, perplexity=ngram_perplexity), unknown_rate=0)
    dev = replace(run.dev, log_normalizer_rms=0)
    return replace(run, iterations=iterations, dev_perplexity=min(curve), analysis=analysis, dev=dev)


@pytest.mark.parametrize(
    ("curve", "ngram", "expected"),
    [
        ([9, 7, 6, 5], 6, []),
        ([9, 7, 6, 5], 4, ["still_improving"]),
        ([9, 6, 5.01, 5], 4, ["behind_ngram"]),
        ([9, 5, 6, 7], 6, ["overfitting"]),
        ([9, 5, 5.2], 6, []),
    ],
)
def test_advice_on_the_curve(trained_original, curve, ngram, expected):
    (real,) = read_typed_record(trained_original / "report.json", Report).runs
    one = with_curve(real, curve, ngram)
    assert [advice.code for advice in advise([one])] == expected
    assert advise([replace(one, is_finished=False)])[0].code == "unfinished"


def test_runs_share_a_warning_and_go_by_short_names(trained_original):
    (real,) = read_typed_record(trained_original / "report.json", Report).runs
    runs = [replace(with_curve(real, [9, 5], 6), directory=f"exp/lm/{name}", is_finished=False) for name in "ab"]
    assert problems_by_remedy(Report(runs, advise(runs))) == {
        "rnnlm train continues it.": ["a, b: The run has not ended, so this is the best model so far."]
    }


def ngram_of(directory):
    return report(directory)["runs"][0]["analysis"]["ngram"]


def test_the_ngram_beside_the_model_is_kneser_ney_of_the_training_text(trained, small_text):
    ngram, lm = ngram_of(trained), rnnlm.load(trained, spell_unknown=False)
    words = [line.split()[0] for line in (trained / "config/words.txt").read_text().splitlines()]
    lines = [line for path in (trained / "text").glob("[0-9].txt") for line in path.read_text().splitlines()]
    ids = [index for line in lines for index in (words.index("<s>"), *map(int, line.split()[1:]), words.index("</s>"))]
    dev = (small_text / "dev.txt").read_text().splitlines()
    theirs = kneser_ney(words, np.array(ids), ngram["order"]).score_sentences([line.split() for line in dev])
    ours = np.array([word.score for line in dev for word in lm.word_scores(line)])
    assert ngram["share_of_text"] == 1 and ngram["perplexity"] == pytest.approx(math.exp(-theirs.mean()), rel=1e-4)
    mixed = np.log(0.7 * np.exp(ours) + 0.3 * np.exp(theirs))
    assert ngram["mixed_perplexity"] == pytest.approx(math.exp(-mixed.mean()), rel=1e-4)


def test_the_ngram_takes_a_repeated_corpus_once_and_says_if_it_has_only_a_part(trained, monkeypatch):
    whole = ngram_of(trained)
    for path in (trained / "text").glob("[0-9].txt"):
        path.write_text(3 * path.read_text())
    (trained / "config/data_weights.txt").write_text("mark 3 1.0\n")
    (trained / "analysis.json").unlink()
    run("report", trained)
    assert ngram_of(trained)["perplexity"] == pytest.approx(whole["perplexity"], rel=0.01)

    monkeypatch.setattr(training_text, "_WORDS_SAMPLED", 1000)
    assert "-gram of 25% of the text" in run("report", trained)
    assert ngram_of(trained)["perplexity"] > whole["perplexity"]


@pytest.mark.parametrize("reverse", ["false", "true"])
def test_a_model_of_characters_has_each_perplexity_labelled(small_text, small_xconfig, tmp_path, reverse):
    run("prepare", "--units", "chars", "--reverse", reverse, "--xconfig", small_xconfig, small_text, tmp_path)
    result = invoke("train", "--num-epochs", 0.2, tmp_path)
    figures = json.loads(run("perplexity", "--json", tmp_path, small_text / "dev.txt"))
    per_word, per_unit = format_perplexity(figures["perplexity"]), format_perplexity(figures["unit_perplexity"])
    for output in (result.stdout, run("status", tmp_path)):
        assert f"{per_word} per word, {per_unit} per unit" in output
    assert " per unit, dev " in result.stderr and "units/s" in result.stderr
    page = (tmp_path / "report.html").read_text()
    assert f"{per_word}</b>dev perplexity per word" in page and f"{per_unit}</b>per unit" in page

    hardest = report(tmp_path)["runs"][0]["analysis"]["hardest"][0]
    expected = rnnlm.load(tmp_path, spell_unknown=False).word_scores(hardest["words"][:-1])
    assert " ".join(hardest["words"][:-1]) in (small_text / "dev.txt").read_text().splitlines()
    assert hardest["scores"] == pytest.approx([word.score for word in expected], abs=0.006)


def test_kaldis_run_and_an_unfinished_one_are_reported_side_by_side(golden, prepared, tmp_path):
    kaldis, bare = copy(golden / "tdnn_lstm/exp", tmp_path / "kaldi"), copy(golden / "tdnn_lstm/exp", tmp_path / "bare")
    shutil.rmtree(bare / "log")
    assert "no trained model" in refusal("report", prepared)
    run("train", "--stop-stage", 1, prepared)
    before = contents(kaldis)
    run("report", "--out", tmp_path / "out", kaldis, prepared, bare)
    first, second, third = report(tmp_path / "out")["runs"]
    assert contents(kaldis) == before and {"unfinished", "not_comparable"} <= set(codes(tmp_path / "out"))
    kaldis_dev = (kaldis / "report.txt").read_text().splitlines()[1].split()
    assert (tmp_path / "out/report.txt").read_text().splitlines()[1].split()[: len(kaldis_dev)] == kaldis_dev
    assert first["machine"]["trained_on"] == "Kaldi" and first["iterations"][0]["learning_rate"] > 0
    assert (second["is_finished"], second["best_iteration"]) == (False, 2)
    assert third["dev_perplexity"] == first["dev_perplexity"] and all(
        one["dev_perplexity"] for one in third["iterations"]
    )
    assert "no such directory" in refusal("report", tmp_path / "nothing")


@pytest.mark.parametrize("name", ["report.html", "report.json", "report.txt"])
def test_a_users_file_is_not_replaced_by_a_report(trained_original, tmp_path, name):
    (tmp_path / name).write_text("mine\n")
    assert f"{name}: this would be replaced" in refusal("report", "--out", tmp_path, trained_original)
    assert contents(tmp_path) == {Path(name): b"mine\n"}


def test_the_page_can_go_to_a_file_a_link_or_standard_output_but_not_to_an_input(trained, tmp_path):
    page, test, link = tmp_path / "page.html", tmp_path / "test.html", tmp_path / "link.html"
    link.symlink_to(page)
    run("report", "--out", link, trained)
    assert link.is_symlink() and page.read_text().startswith("<!DOCTYPE html>")
    assert run("report", "--out", "-", trained) == page.read_text()
    assert json.loads(run("report", "--json", "--use-gpu", "false", trained)) == report(trained)

    test.write_text("and he said\n")
    assert "overwrite an input" in refusal("report", "--test", test, "--out", test, trained)
    assert "this is a file" in refusal("report", "--out", trained / "final.raw", trained)


def test_a_test_text_from_a_pipe_is_read_whole_or_refused(trained):
    run("train", "--test", "-", trained, input="and he said\nunto them\n")
    assert [test["words"] for test in report(trained)["runs"][0]["tests"].values()] == [7]
    assert "only one run" in refusal("report", "--test", "-", trained, trained, input="and he said\n")


def test_the_page_in_a_browser_keeps_text_as_text_and_fits_any_width(trained_original, small_xconfig, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    rng, directory, test = random.Random(0), tmp_path / ("<b>exp & $y$" + "x" * 60), tmp_path / "<i>test.txt"
    test.write_text("\n".join(" ".join(rng.sample(AWKWARD, len(AWKWARD))) for _ in range(200)))
    run("prepare", "--clean-text", "false", "--xconfig", small_xconfig, test, directory)
    run("train", "--num-epochs", 1, directory)
    run("report", "--test", test, directory, trained_original)
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page, events = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page(), []
        for event in ("request", "console", "pageerror"):
            page.on(event, lambda what: events.append(what))
        page.goto((directory / "report.html").as_uri())
        assert len(events) == 1  # the page itself
        assert not page.locator("script, img, i, h3 b").count() and page.evaluate("window.ran") is None
        assert sorted(page.locator(".sentence").first.locator(".word").all_text_contents()) == sorted(
            [*AWKWARD, "</s>"]
        )
        answer = page.locator(".comparison").inner_text()
        assert all(
            text in answer
            for text in (directory.name, str(test), f"{report(directory)['runs'][0]['dev_perplexity']:.1f}")
        )
        assert page.locator("svg").count() == 7 and page.locator("circle.best").count() == 4
        for width in (320, 800, 1400):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator("svg").first.bounding_box()["width"] > 240
