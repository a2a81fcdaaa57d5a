import gzip
import json
import math
import shutil
import tarfile
from collections import Counter
from statistics import fmean, geometric_mean

import pytest
from support import (
    DATA,
    ROOT,
    all_paths,
    assert_same_costs,
    contents,
    copy,
    invoke,
    kaldi_paths,
    messages,
    refusal,
    shell,
    write_symbols,
)
from support import rnnlm as run

import rnnlm
from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.lattices import read_lattices
from rnnlm.rescoring.lattices import old_lm_check
from rnnlm.rescoring.lattices import rescore as lattices
from rnnlm.rescoring.lattices.decode_dir import DecodeDir
from rnnlm.rescoring.lattices.paths import best_paths, sort_lattice
from rnnlm.scoring.network.unigram import contexts_for_spelt_words
from rnnlm.text.storage import load_tokenizer
from rnnlm.workdir.layout import WorkDir

EXACT = ["--max-ngram-order", 0, "--beam", "inf"]


@pytest.fixture
def rescore(golden, tmp_path):
    """Returns the paths of the result. `archive` is the content of the input, if not the golden one."""

    def rescored(*options, lang=golden / "lattice/lang_carpa", archive=None, model=golden / "tdnn_lstm/exp", call=run):
        source = golden / "lattice/decode"
        if archive is not None:
            source = tmp_path / "in"
            source.mkdir(exist_ok=True)
            (source / "lat.1.gz").write_bytes(gzip.compress(archive.encode() if isinstance(archive, str) else archive))
        result = call("rescore-lattices", *options, lang, model, source, tmp_path / "out")
        return all_paths(tmp_path / "out/lat.1.gz") if call is run else result

    return rescored


@pytest.mark.parametrize(
    ("name", "lang", "options"),
    [
        ("exact_carpa", "lang_carpa", []),
        ("exact_carpa", "lang_fst", ["--binary", "false"]),
        ("exact_fst", "lang_fst", ["--backoff", "best-path"]),
        ("exact_fst", "lang_fst", []),
        ("pruned_wide_fst", "lang_fst", ["--weight", 0.8, "--normalize", "true"]),
        ("back_carpa", "lang_carpa", ["--reverse", "true"]),
    ],
)
def test_exact_mode_matches_kaldi_path_for_path(golden, rescore, name, lang, options):
    ours = rescore(*EXACT, *options, lang=golden / "lattice" / lang)
    assert_same_costs(ours, kaldi_paths(golden / f"lattice/expected/{name}.paths.tsv"))
    before = all_paths(golden / "lattice/in.ark")
    assert {key: value[2] for key, value in ours.items()} == {key: value[2] for key, value in before.items()}


@pytest.mark.parametrize("archive", ["in.txt", "in.noncompact.ark", "in.noncompact.txt"])
def test_every_format_and_an_arpa_file_give_the_same(golden, rescore, archive, monkeypatch):
    monkeypatch.setattr(lattices, "_LATTICES_AT_ONCE", 2)
    ours = rescore(*EXACT, "--old-lm", golden / "lattice/lm.arpa", archive=(golden / "lattice" / archive).read_bytes())
    assert_same_costs(ours, kaldi_paths(golden / "lattice/expected/exact_carpa.paths.tsv"))
    assert {value[2] for value in ours.values()} == {
        value[2] for value in all_paths(golden / "lattice/in.ark").values()
    }


def test_weight_zero_changes_no_cost(golden, rescore):
    assert_same_costs(rescore("--weight", 0, "--beam", "inf"), kaldi_paths(golden / "lattice/in.paths.tsv"), 1e-4)


@pytest.mark.parametrize("beam", [2, 8])
def test_pruning_keeps_the_good_paths_at_nearly_their_exact_costs(golden, rescore, beam):
    exact = kaldi_paths(golden / "lattice/expected/exact_carpa.paths.tsv")
    totals = {key: graph + 0.1 * acoustic for key, (graph, acoustic) in exact.items()}
    best = {utterance: min(total for key, total in totals.items() if key[0] == utterance) for utterance, _ in totals}
    ours = rescore("--beam", beam)
    assert {key for key, total in totals.items() if total < best[key[0]] + beam / 2} <= ours.keys() < exact.keys()
    assert_same_costs(ours, {key: exact[key] for key in ours}, 0.02)


@pytest.mark.parametrize("binary", ["true", "false"])
def test_kaldi_reads_the_result(kaldi, rescore, tmp_path, binary):
    ours = rescore("--binary", binary)
    shell(
        "gunzip -c out/lat.1.gz | lattice-copy ark:- ark:copy",
        cwd=tmp_path,
    )
    assert_same_costs(all_paths(tmp_path / "copy"), ours)
    assert (tmp_path / "out/num_jobs").read_text() == "1\n"


ODD = """\
empty

one_state
0\t1.5,2,

dead_ends
0\t1\t24\t1,1,7
0\t2\t190\t0,0,8
2\t3\t190
5\t1\t24
1

twice
0\t1\t24\t9,1,1
0\t2\t0\t1,1,2
2\t3\t24\t1,1,3
1
3\t0,0,4

no_final
0\t1\t24

"""


@pytest.mark.parametrize("options", [[], ["--reverse", "true"], ["--binary", "false", "--max-ngram-order", 1]])
def test_odd_lattices_keep_their_places(rescore, tmp_path, options):
    paths = rescore("--weight", 0, *options, archive=ODD)
    assert [lattice.key for lattice in read_lattices(tmp_path / "out/lat.1.gz")] == [
        "empty",
        "one_state",
        "dead_ends",
        "twice",
        "no_final",
    ]
    assert {key: value[:2] for key, value in paths.items()} == {
        ("one_state", ()): (1.5, 2),
        ("dead_ends", (24,)): (1, 1),
        ("twice", (24,)): (2, 2),
    }
    assert list(rescore(archive="only\n\n")) == [] and list(rescore(archive="")) == []


def test_a_huge_lattice_is_bounded_by_max_arcs(rescore, tmp_path):
    sausage = "".join(f"{state}\t{state + 1}\t{word}\t1,1,\n" for state in range(40) for word in range(20, 30))
    result = rescore(*EXACT, "--max-arcs", 5000, archive=f"big\n{sausage}40\n\n", call=invoke)
    (lattice,) = read_lattices(tmp_path / "out/lat.1.gz")
    assert len(lattice.words) <= 5000 and len(best_paths(sort_lattice(lattice), 0.1, 1)[0].words) == 40
    assert "1 were pruned further" in result.stderr


def test_bad_lattices_are_refused_by_file_and_utterance(golden, rescore, tmp_path):
    def message(archive):
        error = rescore(archive=archive, call=refusal)
        assert "lat.1.gz" in error and not list((tmp_path / "out").glob("*lat*"))
        return error

    assert "'loop' has a cycle" in message("loop\n0\t1\t24\n1\t0\t24\n1\n\n")
    assert "'far' has word 9999" in message("far\n0\t1\t9999\n1\n\n")
    for name in ("in.ark", "in.txt"):
        assert "cut short or damaged in utterance 'utt3'" in message((golden / "lattice" / name).read_bytes()[:-9])
    decode = golden / "lattice/decode"
    assert "would overwrite" in refusal(
        "rescore-lattices", golden / "lattice/lang_fst", golden / "tdnn_lstm/exp", decode, decode
    )


def unigram_lang(folder, words):
    """Every word, and the end, has probability 0.1."""
    write_symbols(folder / "words.txt", [*words, "#0"])
    unigrams = "".join(f"-1 {word}\n" for word in ("<s>", "</s>", "<unk>", *words))
    (folder / "lm.arpa").write_text(f"\\data\\\nngram 1={len(words) + 3}\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    return folder


def test_words_are_matched_by_spelling_in_any_case_and_unknown_ones_are_priced(golden, rescore, tmp_path):
    lang, archive = unigram_lang(tmp_path, ["ZEBRA", "SAID", "GOD"]), "a\n0\t1\t3\n0\t1\t1\n1\t2\t2\n2\n\n"
    lm, old = rnnlm.load(golden / "tdnn_lstm/exp", spell_unknown=True), 3 * math.log(10)

    def costs(*options):
        paths = rescore(*EXACT, "--weight", 1, *options, lang=lang, archive=archive)
        return [paths["a", words][0] + old for words in ((3, 2), (1, 2))]

    known, spelt, unknown = (-lm.score(f"{word} said", normalize=False) for word in ("god", "zebra", "<unk>"))
    assert costs() == pytest.approx([known, spelt], abs=1e-4)
    assert costs("--unk-penalty", 5) == pytest.approx([known, unknown + 5], abs=1e-4)
    assert costs("--word-penalty", 1, "--oov-penalty", 3) == pytest.approx([known + 2, spelt + 5], abs=1e-4)


@pytest.fixture
def backward_model(tmp_path):
    with tarfile.open(DATA / "release_1/directories.tar.xz") as packed:
        packed.extractall(tmp_path, filter="data")
    return tmp_path / "finished"


@pytest.fixture(scope="module")
def sub_word_model(small_text, tmp_path_factory):
    directory = tmp_path_factory.mktemp("bpe") / "exp"
    run("prepare", "--preset", "tiny", "--units", "bpe", "--num-units", 80, small_text, directory)
    run("train", "--num-epochs", 1, directory)
    return directory


def test_a_sub_word_model_gives_each_path_the_score_of_its_words(rescore, sub_word_model, tmp_path):
    words = ["zebras", "said", "and"]
    archive = "a\n0\t1\t3\n0\t1\t1\n1\t2\t2\n1\t2\t1\n2\n\n"
    paths = rescore(*EXACT, "--weight", 1, lang=unigram_lang(tmp_path, words), archive=archive, model=sub_word_model)
    lm, old = rnnlm.load(sub_word_model), 3 * math.log(10)
    assert len(paths) == 4
    for (_, ids), (graph, _, _) in paths.items():
        assert graph + old == pytest.approx(-lm.score([words[index - 1] for index in ids], normalize=False), abs=1e-3)


def test_a_sub_word_models_unigram_is_the_mean_probability_after_typical_words(sub_word_model, small_text):
    lm, rescorer = rnnlm.load(sub_word_model), rnnlm.Rescorer(sub_word_model, weight=0, unigram_weight=1)
    typical = contexts_for_spelt_words(load_tokenizer(WorkDir(sub_word_model).config))
    for word in ("and", "zebras"):
        probs = [math.exp(lm.word_scores([context, word], normalize=False)[1].score) for context in typical]
        assert -rescorer.rescore([(word, 0)])[0].total_score == pytest.approx(math.log(fmean(probs)), abs=1e-3)

    # They are as frequent as the words that one meets in the text.
    text = (small_text / "mark.txt").read_text().split()
    counts = Counter(text)
    ours, of_text = (geometric_mean(counts[word] for word in words) for words in (typical, text))
    assert ours == pytest.approx(of_text, rel=0.3)


def test_weights_for_a_mixture_give_every_path_its_total_in_the_nbest_list(
    golden, backward_model, sub_word_model, tmp_path
):
    lang, decode, arpa = (golden / "lattice" / name for name in ("lang_carpa", "decode", "lm.arpa"))
    models = golden / "tdnn_lstm/exp", backward_model, sub_word_model, arpa
    (config := tmp_path / "weights.conf").write_text(
        f"weight=0.8\nmodel_shares=0.4,0.3,0.1,0.2\nword_penalty=0.5\nletter_penalty=-0.1\nunigram_weight=0.2\nngram={arpa}\nngram_weight=0.4\n"
    )
    run("rescore-lattices", *EXACT, "--config", config, lang, *models, decode, tmp_path / "out")
    words = (lang / "words.txt").read_text().split()[::2]
    of_lattices = {
        (key, " ".join(words[word] for word in ids)): -graph - 0.1 * acoustic
        for (key, ids), (graph, acoustic, _) in all_paths(tmp_path / "out/lat.1.gz").items()
    }
    options = ["--config", config, "--lang", lang, "--n", 10_000, "--output-nbest", "-"]
    records = map(json.loads, run("rescore-nbest", *options, *models, decode, tmp_path / "best").splitlines())
    of_lists = {(record["id"], one["text"]): one["total_score"] for record in records for one in record["hypotheses"]}
    assert of_lattices == pytest.approx(of_lists, abs=1e-3)


def test_an_old_lm_that_did_not_make_the_lattices_is_noticed(golden, tmp_path):
    example, model = ROOT / "egs/rescore/example", golden / "tdnn_lstm/exp"
    words = [word for word in (example / "lang/words.txt").read_text().split()[::2] if word[0].isalpha()]

    def warnings(*options):
        arguments = ["--n", 1, "--lang", example / "lang", *options, model, example / "decode", "-"]
        return messages("rescore-nbest", *arguments)

    assert "may not be the LM" not in warnings()
    assert "may not be the LM" in warnings("--old-lm", unigram_lang(tmp_path, words) / "lm.arpa")
    in_capitals = unigram_lang(tmp_path, [word.upper() for word in words]) / "lm.arpa"
    arguments = ["--old-lm", in_capitals, example / "lang", model, example / "decode", tmp_path / "out"]
    assert "or has them in another case" in refusal("rescore-lattices", *arguments)


def test_the_output_folder_is_all_old_all_new_or_plainly_unfinished(golden, tmp_path, monkeypatch):
    source, out = tmp_path / "in", tmp_path / "out"
    source.mkdir()
    archives = [source / f"lat.{job}.gz" for job in (1, 2, 3)]
    for archive in archives:
        archive.write_text(f"{archive.name}\n0\t1\t24\n1\n\n")
    command = ["rescore-lattices", golden / "lattice/lang_carpa", golden / "tdnn_lstm/exp", source, out]
    run(*command)
    old = contents(out)

    with monkeypatch.context() as patch:
        patch.setattr(old_lm_check, "_LATTICES_LOOKED_AT", 1)  # so that only the rescoring meets the damage
        patch.setattr(lattices, "_LATTICES_AT_ONCE", 1)
        archives[2].write_text("damaged 7")
        assert "lat.3.gz" in refusal(*command, "--weight", 1)
    assert contents(out) == old

    archives[2].unlink()
    move, moves = shutil.move, []

    def move_and_look(path, target):
        with pytest.raises(RnnlmError, match="already running"):
            DecodeDir(out).jobs()
        assert not (out / "lat.1.gz").exists() or path.name.startswith(".")
        moves.append(move(path, target))

    monkeypatch.setattr(shutil, "move", move_and_look)
    run(*command, "--weight", 1)
    assert moves and sorted(path.name for path in out.glob("[!.]*")) == ["lat.1.gz", "lat.2.gz", "log", "num_jobs"]


def test_a_decoders_own_lattices_are_never_replaced(golden, rescore, tmp_path):
    out = copy(golden / "lattice/decode", tmp_path / "out")
    before = contents(out)
    assert "not from an earlier rescoring" in rescore(call=refusal)
    assert contents(out) == before


def test_weights_from_a_list_file_are_taken_only_if_it_had_two_scores(golden, rescore, tmp_path):
    (config := tmp_path / "tuned.conf").write_text("weight=0\nscore_columns=2\ncosts=true\nmean_scores=false\n")
    assert_same_costs(rescore(*EXACT, "--config", config), kaldi_paths(golden / "lattice/in.paths.tsv"))
    config.write_text("weight=0\nscore_columns=1\n")
    assert "for lists with one score" in rescore("--config", config, call=refusal)
    inputs = "--lang", golden / "lattice/lang_carpa", golden / "tdnn_lstm/exp", golden / "lattice/decode"
    assert "for lists with one score" in refusal("rescore-nbest", "--config", config, *inputs, "-")


def test_g_carpa_is_taken_out_where_both_old_lms_exist(golden, rescore, tmp_path):
    lang = copy(golden / "lattice/lang_carpa", tmp_path / "lang")
    (lang / "G.fst").write_text("not to be read")
    assert "taking out " + str(lang / "G.carpa") in rescore(lang=lang, call=invoke).stderr
    for name in ("G.carpa", "G.fst"):
        (lang / name).write_bytes((golden / f"lattice/lang_{name[2:]}" / name).read_bytes()[:-99])
        assert f"{name}: " in rescore(lang=lang, call=refusal)
        (lang / name).unlink()
    assert "no G.fst, G.carpa or lm.arpa" in rescore(lang=lang, call=refusal)


def test_the_two_readings_of_g_fst_match_kaldis_two_programs(kaldi, golden, rescore, tmp_path):
    # Backing off after "a" makes "b" cheaper than its own bigram does.
    (tmp_path / "words.txt").write_text("<eps> 0\nand 1\ngod 2\n#0 3\n<s> 4\n</s> 5\n")
    entries = "-1 </s>\n-99 <s> -0.1\n-0.5 and -0.1\n-0.5 god -0.2\n\n\\2-grams:\n-0.2 <s> and\n-3 and god\n"
    (tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=4\nngram 2=2\n\n\\1-grams:\n{entries}\n\\end\\\n")
    (tmp_path / "in.txt").write_text(archive := "a \n0\t1\t1\t0,0,1\n1\t2\t2\t0,0,1\n2\n\n")
    shell(
        """arpa2fst --disambig-symbol=#0 --read-symbol-table=words.txt --keep-symbols=true lm.arpa G.fst
        lattice-lmrescore --lm-scale=-1 ark:in.txt 'fstproject --project_type=output G.fst |' ark:best_path""",
        cwd=tmp_path,
    )
    new = -rnnlm.load(golden / "tdnn_lstm/exp").score("and god", normalize=False)
    expected = {
        "failure": -math.log(10) * (0.2 + 3 + 1.2),
        "best-path": all_paths(tmp_path / "best_path")["a", (1, 2)][0],
    }
    assert expected["best-path"] == pytest.approx(-math.log(10) * (0.2 + 0.6 + 1.2), abs=1e-4)
    for backoff, without_old in expected.items():
        paths = rescore("--weight", 1, "--backoff", backoff, lang=tmp_path, archive=archive)
        assert paths["a", (1, 2)][0] == pytest.approx(without_old + new, abs=1e-4)


def test_several_workers_write_what_one_does(rescore, tmp_path, monkeypatch):
    monkeypatch.setattr(lattices, "_LATTICES_AT_ONCE", 1)
    archives = []
    for workers in (1, 3):
        monkeypatch.setattr(lattices, "_num_workers", lambda threads, options, workers=workers: workers)
        assert len(rescore()) > 1
        archives.append(gzip.decompress((tmp_path / "out/lat.1.gz").read_bytes()))
    assert archives[0] == archives[1]
