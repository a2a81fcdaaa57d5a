"""`rnnlm link`, and the scripts that it installs, called as recipes call them."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import all_paths, contents, copy, invoke, metrics, numbers, refusal, rnnlm, shell

from rnnlm.cli.kaldi_scripts import SCRIPTS
from rnnlm.formats.kaldi.matrix import read_matrix
from rnnlm.formats.kaldi.nnet3 import read_nnet


def text(path):
    return Path(path).read_text()


def test_a_recipe_runs_unchanged_and_the_link_can_be_undone(golden, tmp_path):
    recipe = tmp_path / "my recipe"
    for folder in ("text", "config"):
        copy(golden / "tdnn_lstm" / folder, recipe / folder)
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/other.sh").write_text("echo still Kaldi\n")
    (tmp_path / "python2").mkdir()
    (tmp_path / "python2/numpy.py").write_text("raise SystemExit('the wrong numpy')")
    (recipe / "rnnlm").symlink_to("../scripts")
    for _ in range(2):
        rnnlm("link", recipe)
    output = shell(
        f"""export LC_ALL=C PATH=/usr/bin:/bin PYTHONPATH={tmp_path}/python2 PYTHONHOME=/nowhere
        rm config/unigram_probs.txt config/features.txt text/*.counts
        rnnlm/ensure_counts_present.sh text
        rnnlm/get_unigram_probs.py --vocab-file=config/words.txt --unk-word='<unk>' \\
          --data-weights-file=config/data_weights.txt text > config/unigram_probs.txt
        rnnlm/choose_features.py --unigram-probs=config/unigram_probs.txt --use-constant-feature=true \\
          --special-words='<s>,</s>,<brk>,<unk>' --top-word-features=100 --min-frequency=2e-3 \\
          config/words.txt > config/features.txt
        rnnlm/validate_config_dir.sh text config
        rnnlm/prepare_rnnlm_dir.sh --words-per-split 80000 text config exp
        rnnlm/train_rnnlm.sh --use-gpu false --num-egs-threads 2 --num-epochs 0.1 --cmd run.pl --stage -10 exp
        bash rnnlm/other.sh
        printf '<eps> 0\\né 1\\n<s> 2\\n</s> 3\\n<brk> 4\\n' | rnnlm/get_special_symbol_opts.py""",
        cwd=recipe,
    )
    for name in (
        "config/unigram_probs.txt",
        "config/features.txt",
        "exp/word_feats.txt",
        "text/genesis.counts",
        "text/dev.counts",
    ):
        assert text(recipe / name) == text(golden / "tdnn_lstm" / name), name
    lines = output.splitlines()
    assert lines[:2] == ["rnnlm/train_rnnlm.sh: will train for 2 iterations", "Training neural net (pass 0)"]
    assert lines[3] == "rnnlm/train_rnnlm.sh: best iteration (out of 2) was 2, linking it to final iteration."
    assert lines[-2:] == ["still Kaldi", "--bos-symbol=2 --eos-symbol=3 --brk-symbol=4 "]
    assert "optimizer=natural-gradient" in text(recipe / "exp/config/train.conf")
    assert shell("python3 rnnlm/get_embedding_dim.py exp/0.raw", cwd=recipe) == "24\n"
    assert all(os.access(recipe / "rnnlm" / name, os.X_OK) for name in SCRIPTS)

    rnnlm("link", "--undo", recipe)
    assert (recipe / "rnnlm").readlink() == Path("../scripts") and not list(recipe.glob(".rnnlm*"))
    assert "nothing to undo" in refusal("link", "--undo", recipe)


def test_a_real_folder_of_scripts_comes_back_too(tmp_path):
    (tmp_path / "rnnlm").mkdir()
    (tmp_path / "rnnlm/train_rnnlm.sh").write_text("edited by the user")
    rnnlm("link", tmp_path)
    assert "rnnlm.cli" in text(tmp_path / "rnnlm/train_rnnlm.sh")
    rnnlm("link", "--undo", tmp_path)
    assert text(tmp_path / "rnnlm/train_rnnlm.sh") == "edited by the user"


def test_a_python_script_says_nothing_of_its_own_in_either_language(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([os.environ.get("PYTHONPATH", ""), '/it\'s \\Users """']))
    rnnlm("link", tmp_path)
    symbols = "printf '<eps> 0\\n<s> 1\\n</s> 2\\n<brk> 3\\n'"
    script = "rnnlm/get_special_symbol_opts.py 2>&1"
    output = shell(f"{symbols} | {script}; {symbols} | python3 {script}", cwd=tmp_path)
    assert output == "--bos-symbol=1 --eos-symbol=2 --brk-symbol=3 \n" * 2


def test_linking_and_undoing_keep_what_the_user_put_among_the_scripts(tmp_path):
    rnnlm("link", tmp_path)
    released = text(tmp_path / "rnnlm/get_vocab.py").splitlines()
    released[1], released[3] = 'r""":"', '"""'
    (tmp_path / "rnnlm/get_vocab.py").write_text("\n".join([*released, ""]))
    (tmp_path / "rnnlm/mine.sh").write_text("mine")
    rnnlm("link", tmp_path)
    edited = text(tmp_path / "rnnlm/train_rnnlm.sh").replace("\nexport", "\nmodule load cuda\nexport")
    (tmp_path / "rnnlm/train_rnnlm.sh").write_text(edited)
    assert "train_rnnlm.sh: it is not as rnnlm link wrote it" in refusal("link", tmp_path)
    assert "mine.sh, train_rnnlm.sh" in invoke("link", "--undo", tmp_path).stderr
    assert contents(tmp_path) == {
        Path(".rnnlm-kit/mine.sh"): b"mine",
        Path(".rnnlm-kit/train_rnnlm.sh"): edited.encode(),
    }


@pytest.mark.parametrize(
    ("command", "users_file"),
    [
        ("average_rnnlm.sh lstm_words/exp 4 1 1", "lstm_words/exp_averaged/config/words.txt"),
        ("average_rnnlm.sh lstm_words/exp 4 1 1", "lstm_words/exp_averaged/final.raw"),
        ("average_rnnlm.sh lstm_words/exp 4 1 1", "lstm_words/exp_averaged/word_feats.txt"),
        ("change_vocab.sh lstm_words/config/words.txt lstm_words/exp mine", "mine/final.raw"),
        ("compute_sentence_scores.sh lstm_words/exp tmp keyed keyed", "keyed"),
        ("compute_sentence_scores.sh lstm_words/exp tmp tmp/text.int out", "tmp/text.int"),
        ("ensure_counts_present.sh lstm_words/text", "lstm_words/text/mark.counts"),
        (
            "prepare_split_data.py --vocab-file lstm_words/config/words.txt --unk-word <unk> --num-splits 1 "
            "--data-weights-file lstm_words/config/data_weights.txt lstm_words/text mine",
            "mine/2024.txt",
        ),
    ],
)
def test_a_script_replaces_no_file_of_the_users(script, command, users_file):
    path = Path(users_file)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("my own notes\n")
    os.utime(path, (0, 0))
    assert path.parts[0] in script(command, fails=True)
    assert text(path) == "my own notes\n"


def test_outputs_go_through_links_and_to_standard_output(script, prepared):
    Path("keyed").write_text("a the\n")
    Path("link").symlink_to("costs")
    script("compute_sentence_scores.sh lstm_words/exp tmp keyed link")
    assert Path("link").is_symlink()
    assert script("compute_sentence_scores.sh lstm_words/exp tmp keyed -") == text("costs") != ""
    rnnlm("egs", prepared, 1, "ark,t:link")
    assert Path("link").is_symlink() and rnnlm("egs", prepared, 1, "ark,t:-") == text("costs")
    for name in ("text/1.txt", "sampling.lm", "0.raw", "config/words.txt"):
        assert "name another" in refusal("egs", prepared, 1, prepared / name)


def test_the_config_folder_may_be_the_directorys_own(script):
    copy("lstm_words/config", Path("exp/config"))
    Path("conf").write_text("words_per_split=300000\nsampling=false\n")
    script("prepare_rnnlm_dir.sh --config conf --cmd queue.pl lstm_words/text exp/config exp")
    assert text("exp/text/info/num_repeats") == "11\n" and not Path("exp/sampling.lm").exists()
    assert "(pass 0)" in script("train_rnnlm.sh --num_epochs 0.1 --use-gpu optional exp")
    assert "(pass 0)" not in script("train_rnnlm.sh --num_epochs 0.1 --use-gpu optional exp")
    script("prepare_rnnlm_dir.sh --stage 7 --words-per-split 300000 lstm_words/text exp/config exp")
    assert Path("exp/sampling.lm").exists() and len(metrics(Path("exp"))) == 2

    scores = rnnlm("score", "exp", "-", input="and he said")
    with Path("lstm_words/text/mark.txt").open("a") as corpus:
        corpus.write("and he said\n")
    script("prepare_rnnlm_dir.sh lstm_words/text exp/config exp")
    assert not Path("exp/final.raw").exists() and rnnlm("score", "exp.old.1", "-", input="and he said") == scores


def test_text_scripts_print_what_kaldis_print(script):
    case = "tdnn_lstm"
    features = f"{case}/config/words.txt {case}/config/features.txt"
    printed = script(f"get_word_features.py --unigram-probs={case}/exp/unigram_probs.txt --treat-as-bos=#0 {features}")
    assert printed == text(f"{case}/exp/word_feats.txt")
    assert script(f"get_num_splits.sh 80000 {case}/text {case}/config/data_weights.txt") == "3\n"
    assert script("get_num_splits.sh 300000 lstm_words/text lstm_words/config/data_weights.txt") == "-11\n"
    files = f"--vocab-file {case}/config/words.txt --data-weights-file {case}/config/data_weights.txt"
    script(f"prepare_split_data.py {files} --unk-word <unk> --num-splits 3 {case}/text out")
    assert text("out/2.txt") == text(f"{case}/exp/text/2.txt") and text("out/info/num_splits") == "3\n"
    shown = script(f"show_word_features.py {case}/exp/word_feats.txt {case}/config/features.txt").splitlines()
    assert (shown[0], shown[498]) == ("0\t", '498\t "constant"=0.01 "special </s>"=0.051')


def test_get_vocab_takes_words_from_dev_too(script):
    Path("text").mkdir()
    Path("text/a.txt").write_text("x y\n\nz\ty\n")
    Path("text/dev.txt").write_text("d z z\n")
    assert script("get_vocab.py text").split()[::2] == ["<eps>", "<s>", "</s>", "<brk>", "z", "y", "d", "x"]
    assert text("text/a.counts") == "</s> 2\nx 1\ny 2\nz 1\n"


def test_initialize_matrix_does_not_round_small_values_away(script):
    Path("m").write_text(script("initialize_matrix.pl --stddev 0.001 --first-element 1.0 50 40"))
    matrix = read_matrix(Path("m"))
    assert matrix.shape == (50, 40) and matrix[0, 0] == 1 and matrix[1:].std() == pytest.approx(0.001, rel=0.1)
    Path("m").write_text(script("initialize_matrix.pl --first-column 2 9 4"))
    assert (read_matrix(Path("m"))[:, 0] == 2).all()


def test_validators_pass_good_files_and_fail_on_bad_ones(script):
    checks = {
        "validate_text_dir.py --spot-check false tdnn_lstm/text": ("tdnn_lstm/text/genesis.txt", "a <s> b"),
        "validate_text_dir.py --allow-internal-eos false lstm_words/text": ("lstm_words/text/mark.txt", "a </s> b"),
        "validate_config_dir.sh lstm_words/text lstm_words/config": ("lstm_words/config/data_weights.txt", "mark"),
        "validate_features.py tdnn_lstm/config/features.txt": ("tdnn_lstm/config/features.txt", "7 word a 1"),
        "validate_word_features.py --features-file tdnn_lstm/exp/config/features.txt tdnn_lstm/exp/word_feats.txt": (
            "tdnn_lstm/exp/word_feats.txt",
            "500 3",
        ),
    }
    for command, (path, bad_line) in checks.items():
        script(command)
        Path(path).write_text(f"{text(path)}{bad_line}\n")
        assert f"{path}, line {len(text(path).splitlines())}:" in script(command, fails=True)


def test_scoring_scripts_give_kaldis_numbers(script):
    printed = script("compute_perplexity.sh tdnn_lstm/exp tdnn_lstm/sentences.txt").rsplit(maxsplit=1)
    expected = text("tdnn_lstm/expected/perplexity.txt").rsplit(maxsplit=1)
    assert printed[0] == expected[0] and float(printed[1]) == pytest.approx(float(expected[1]), rel=1e-5)
    lines = text("tdnn_lstm/sentences.txt").splitlines()
    Path("keyed").write_text("".join(f"s{number} {line}\n" for number, line in enumerate(lines, 1)))
    for name in ("sentence_scores_back", "sentence_scores"):
        script(f"compute_{name}.sh tdnn_lstm/exp tmp keyed out")
        expected = text(f"tdnn_lstm/expected/{name}.txt")
        assert text("out").split()[::2] == expected.split()[::2]
        np.testing.assert_allclose(numbers(text("out"), skip=1), numbers(expected, skip=1), rtol=1e-5)
    np.testing.assert_allclose(
        numbers(text("tmp/loglikes.rnn"), skip=1), numbers(text("tdnn_lstm/expected/raw.txt")), atol=1e-4
    )
    script("compute_sentence_scores.sh --ensure_normalized_probs true tdnn_lstm/exp tmp keyed out")
    np.testing.assert_allclose(
        numbers(text("tmp/loglikes.rnn"), skip=1), numbers(text("tdnn_lstm/expected/norm.txt")), atol=1e-4
    )


@pytest.mark.parametrize(("case", "kind"), [("tdnn_lstm", "feat"), ("lstm_words", "word")])
def test_averaging_equals_kaldis(script, case, kind):
    script(f"average_rnnlm.sh {case}/exp 2 0 0")  # which the next one replaces
    script(f"average_rnnlm.sh {case}/exp 4 1 1")
    ours, kaldis = (
        read_nnet(Path(f"{case}/exp_averaged/final.raw")),
        read_nnet(Path(f"{case}/expected/average_3_4_5.raw")),
    )
    for name, component in kaldis.components.items():
        for key in component.weight_fields:
            np.testing.assert_allclose(ours.components[name].fields[key], component.fields[key], atol=1e-6)
    expected = read_matrix(Path(f"{case}/expected/average_3_4_5.mat"))
    np.testing.assert_allclose(
        read_matrix(Path(f"{case}/exp_averaged/{kind}_embedding.final.mat")), expected, atol=1e-6
    )
    assert "perplexity is" in script(f"compute_perplexity.sh {case}/exp_averaged {case}/sentences.txt")


def test_best_model_and_cleanup_work_from_kaldis_logs_and_from_our_metrics(script, trained):
    assert script(f"get_best_model.py {trained}") == "8\n"
    assert script("get_best_model.py tdnn_lstm/exp") == "5\n"
    # A queue's log has no "# Ended", and model 2 is now the best.
    log = Path("tdnn_lstm/exp/log/compute_prob.2.log")
    log.write_text(
        "LOG (rnnlm-compute-prob[5]) Overall objf is (-1 + -1) = -2 over 9 words (weighted) "
        "in 1 minibatches; exact = (-1 + -1) = -2\n"
    )
    assert "give either" in script("rnnlm_cleanup.py tdnn_lstm/exp", fails=True)
    script("rnnlm_cleanup.py tdnn_lstm/exp --keep_latest --iters_to_keep 2")
    assert sorted(path.stem for path in Path("tdnn_lstm/exp").glob("?.raw")) == list("0256")


def test_scripts_split_words_for_a_model_of_units_or_say_why_they_cannot(script):
    rnnlm("prepare", "--preset", "tiny", "--units", "chars", "lstm_words/text", "chars")
    for name in ("{}.raw", "word_embedding.{}.mat"):
        Path("chars", name.format("final")).symlink_to(name.format(0))
    Path("keyed").write_text("a the zebra\n")
    script("compute_sentence_scores.sh --ensure_normalized_probs true chars tmp keyed costs")
    scores = numbers(rnnlm("score", "chars", "-", input="the zebra"))
    assert numbers(text("costs"), skip=1) == pytest.approx([-scores.sum()], rel=1e-5)
    script("lmrescore.sh --skip-scoring true --max-ngram-order 0 lattice/lang_fst chars data lattice/decode full")
    script("lmrescore_nbest.sh --skip-scoring true 0.5 lattice/lang_fst chars data lattice/decode best")
    full, best = (all_paths(Path(folder, "lat.1.gz")) for folder in ("full", "best"))
    assert best and [best[path][0] for path in best] == pytest.approx([full[path][0] for path in best], abs=0.01)
    assert "units are smaller than words" in script("change_vocab.sh lstm_words/config/words.txt chars out", fails=True)
