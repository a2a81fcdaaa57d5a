import tempfile

from support import invoke, refusal, rnnlm

from rnnlm.optimization.optimizers import adaptive


def test_a_sound_installation_passes_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    output = rnnlm("check", env={"RNNLM_NUM_JOBS_FINAL": "9", "RNNLM_OPTIMIZER": "adamw"})
    assert all(text in output for text in ("torch 2.", "device: cpu (1 thread)", "words/s", "All is well"))
    assert not list(tmp_path.glob("rnnlm*"))


def test_a_failing_job_shows_its_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "queue.pl").write_text('#!/bin/sh\necho "no Python on this node" >"$3"\nexit 1\n')
    (tmp_path / "queue.pl").chmod(0o755)
    result = invoke("check", "--cmd", "./queue.pl")
    assert result.exit_code == 1 and "no Python on this node" in result.stderr
    assert len(list(tmp_path.glob("rnnlm-check-*/exp/log/*.log"))) == 1


def test_a_model_that_learns_nothing_fails(tmp_path, monkeypatch):
    real = adaptive.AdaptiveMethod.step
    monkeypatch.setattr(adaptive.AdaptiveMethod, "step", lambda self, batch, rate: real(self, batch, 0))
    assert "did not learn" in refusal("check", "--dir", tmp_path)
