from pathlib import Path

import pytest
from support import all_paths, assert_same_costs, kaldi_paths, shell
from support import rnnlm as run

import rnnlm

FOLDERS = "tdnn_lstm/exp data lattice/decode out"


@pytest.mark.parametrize(
    ("name", "command", "tolerance"),
    [
        ("exact_carpa", "lmrescore.sh --max-ngram-order 0 lattice/lang_carpa", 1e-3),
        ("exact_fst", "lmrescore.sh --max_ngram_order 0 lattice/lang_fst", 1e-3),
        ("order3_carpa", "lmrescore.sh --max-ngram-order 3 lattice/lang_carpa", 0.03),
        ("back_carpa", "lmrescore_back.sh --max-ngram-order 0 lattice/lang_carpa", 1e-3),
        ("nbest_carpa", "lmrescore_nbest.sh --N 10 0.8 lattice/lang_carpa", 1e-3),
        (
            "pruned_wide_fst",
            "lmrescore_pruned.sh --max-ngram-order 0 --lattice-prune-beam 1000 --weight 0.8 "
            "--normalize true lattice/lang_fst",
            1e-3,
        ),
    ],
    ids=lambda value: str(value).split()[0],
)
def test_the_scripts_give_kaldis_paths(script, name, command, tolerance):
    script(f"{command} {FOLDERS} --skip-scoring true")
    expected = kaldi_paths(Path(f"lattice/expected/{name}.paths.tsv"))
    assert_same_costs(all_paths(Path("out/lat.1.gz")), expected, tolerance)


def test_the_backward_nbest_script_averages_the_two_directions(script):
    backward = "lmrescore_nbest_back.sh --skip-scoring true 0.8 lattice/lang_carpa tdnn_lstm/exp data"
    assert "run lmrescore_nbest.sh first" in script(f"{backward} lattice/decode both", fails=True)
    script(f"lmrescore_nbest.sh --skip-scoring true 0.8 lattice/lang_carpa {FOLDERS}")
    script(f"{backward} out both")
    lm, words = rnnlm.load("tdnn_lstm/exp"), Path("lattice/lang_fst/words.txt").read_text().split()[::2]
    expected = {}
    for key, (graph, acoustic) in kaldi_paths(Path("lattice/expected/nbest_carpa.paths.tsv")).items():
        forward, back = (-lm.score([words[word] for word in key[1][::step]], normalize=False) for step in (1, -1))
        expected[key] = graph + 0.8 * (back - forward) / 2, acoustic
    ours, before = all_paths(Path("both/lat.1.gz")), all_paths(Path("lattice/in.ark"))
    assert_same_costs(ours, expected)
    assert all(value[2] == before[key][2] for key, value in ours.items())


def test_the_recipes_scoring_script_is_called_in_the_recipes_environment(script):
    assert "local/score.sh: it is missing" in script(f"lmrescore_pruned.sh lattice/lang_fst {FOLDERS}", fails=True)
    Path("local").mkdir()
    Path("local/score.sh").write_text('#!/bin/sh\nprintf "%s|" "$@" "$PYTHONPATH" "${PYTHONUTF8-unset}"\n')
    Path("local/score.sh").chmod(0o755)
    run("link", ".")
    output = shell(f"PYTHONPATH=/theirs rnnlm/lmrescore_pruned.sh --cmd 'queue.pl --mem 4G' lattice/lang_fst {FOLDERS}")
    assert output == "--cmd|queue.pl --mem 4G|data|lattice/lang_fst|out|/theirs|unset|"
