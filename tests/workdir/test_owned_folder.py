"""A folder is replaced whole or not at all, and only our own files in it."""

import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import contents, copy, refusal
from support import rnnlm as run

import rnnlm
from rnnlm.workdir.owned_folder import OwnedFolder, staging


class Killed(BaseException):
    pass


def each_kill(monkeypatch, prepare, action):
    """Stops the action before its first change to the disk, then before its second, and so on. Nothing tidies up."""
    for allowed in itertools.count():
        prepare()
        calls = itertools.count()

        def stopping(real, calls=calls, allowed=allowed):
            def call(*arguments, **options):
                if next(calls) >= allowed:
                    raise Killed
                return real(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink", "rmdir"):
                patch.setattr(os, name, stopping(getattr(os, name)))
            try:
                action()
            except Killed:
                pass
            else:
                assert allowed > 3
                return
        yield


def write(folder, **files):
    with OwnedFolder(folder, "test", folder / "key", list).replacing() as new:
        for name, text in files.items():
            (new / name).write_text(text)


def visible(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_a_kill_leaves_all_of_the_old_or_all_of_the_new(tmp_path, monkeypatch):
    folder, old, new = tmp_path / "out", {"key": "1", "a": "1", "b": "1"}, {"key": "2", "a": "2", "z": "2"}

    def prepare():
        shutil.rmtree(folder, ignore_errors=True)
        write(folder, **old)

    for _ in each_kill(monkeypatch, prepare, lambda: write(folder, **new)):
        assert visible(folder) in (old, new) or "key" not in visible(folder)  # to another program
        with staging(folder):
            assert visible(folder) in (old, new)
        assert [path.name for path in folder.glob(".*")] == [".rnnlm-written.json"]


def test_a_file_that_the_user_added_or_changed_is_kept(tmp_path):
    write(tmp_path, key="1", a="1")
    (tmp_path / "a").write_text("mine")
    (tmp_path / "b").write_text("mine")
    for name in "ab":
        with pytest.raises(rnnlm.RnnlmError, match=f"{name}: this would be replaced"):
            write(tmp_path, key="2", **{name: "2"})
    write(tmp_path, key="2")
    assert visible(tmp_path) == {"key": "2", "a": "mine", "b": "mine"}


def test_a_record_cannot_name_a_file_outside_its_folder(tmp_path):
    write(tmp_path / "out", key="1")
    record = tmp_path / "out/.rnnlm-written.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"obsolete": ["../mine"]}))
    with pytest.raises(rnnlm.RnnlmError, match="outside its folder"):
        write(tmp_path / "out", key="2")


def test_a_second_command_is_refused_while_one_writes(golden, tmp_path):
    model, lattice, vosk = golden / "tdnn_lstm/exp", golden / "lattice", copy(golden / "vosk-toy/model", tmp_path / "v")
    for command in (
        ["export", model],
        ["export-onnx", model],
        ["export-vosk", model],
        ["restore-vosk"],
        ["change-vocab", model / "config/words.txt", model],
        ["rescore-lattices", lattice / "lang_carpa", model, lattice / "decode"],
    ):
        with staging(vosk):
            assert "already running" in refusal(*command, vosk)


def test_a_killed_export_still_loads_as_one_model_or_the_other(golden, tmp_path, monkeypatch):
    old, new, slim = golden / "tdnn_lstm/exp", golden / "lstm_words/exp", tmp_path / "slim"
    scores = [pytest.approx(rnnlm.load(model).score("and he said")) for model in (old, new)]
    run("export", old, tmp_path / "first")

    def prepare():
        shutil.rmtree(slim, ignore_errors=True)
        copy(tmp_path / "first", slim)

    for _ in each_kill(monkeypatch, prepare, lambda: run("export", new, slim)):
        assert rnnlm.load(slim).score("and he said") in scores


def test_a_users_vectors_do_not_make_a_working_directory_a_slim_model(trained, golden):
    np.save(trained / "vectors.npy", np.zeros(3))
    before = contents(trained)
    assert rnnlm.load(trained).score("and he said") < 0
    assert "did not write" in refusal("export", golden / "tdnn_lstm/exp", trained)
    assert contents(trained) == before


@pytest.mark.parametrize("name", ["held_out/dev.txt", "1.raw", "config/train.conf", "text/1.txt", "run.json"])
def test_no_output_replaces_a_file_of_any_run(trained, golden, name):
    (trained / "held_out").mkdir(exist_ok=True)
    (trained / "held_out/dev.txt").write_text("amen\n")
    model, before = golden / "tdnn_lstm/exp", contents(trained)
    assert "needs this file" in refusal("rescore-nbest", model, "-", trained / name, input="u -1 amen\n")
    assert "needs this file" in refusal("export-arpa", model, trained / name)
    assert contents(trained) == before


def test_no_output_replaces_lists_or_a_corpus(golden, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = golden / "tdnn_lstm/exp"
    files = {"a.nbest": "u -1 amen\n", "b.nbest": "v-1 -2.5 amen\nv-2 -3 a men\n", "corpus": "and so\nand then\n"}
    for name, text in files.items():
        Path(name).write_text(text)
    for name in ("b.nbest", "corpus"):
        assert "so it is kept" in refusal("rescore-nbest", model, "a.nbest", name)
        assert "so it is kept" in refusal("export-arpa", model, name)
    assert visible(tmp_path) == files


@pytest.fixture
def vosk_with_rnnlm(golden, tmp_path):
    """Its own is an export of the same model, with no record."""
    vosk = copy(golden / "vosk-toy/model", tmp_path / "vosk")
    run("export-vosk", golden / "tdnn_lstm/exp", vosk)
    (vosk / "rnnlm_export.json").unlink()
    return vosk


def test_a_killed_restore_can_be_repeated_and_brings_back_the_models_own(golden, vosk_with_rnnlm, monkeypatch):
    vosk, before = vosk_with_rnnlm, contents(vosk_with_rnnlm)
    for _ in each_kill(
        monkeypatch, lambda: run("export-vosk", golden / "tdnn_lstm/exp", vosk), lambda: run("restore-vosk", vosk)
    ):
        with staging(vosk):
            pass
        if (vosk / "rnnlm_export.json").exists():
            run("restore-vosk", vosk)
        assert contents(vosk) == before


@pytest.mark.parametrize("exports_again", [False, True])
def test_an_export_that_was_touched_still_gives_way(golden, vosk_with_rnnlm, exports_again):
    vosk, before = vosk_with_rnnlm, contents(vosk_with_rnnlm / "rnnlm")
    run("export-vosk", golden / "lstm_words/exp", vosk)
    (vosk / "rnnlm/.DS_Store").write_text("mine")
    if exports_again:
        run("export-vosk", golden / "lstm_words/exp", vosk)
    run("restore-vosk", vosk)
    assert contents(vosk / "rnnlm") == before and len(list(vosk.glob("*/.DS_Store"))) == 1
