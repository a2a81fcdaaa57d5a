"""The last stage: gathering what a report says from directories, whoever trained in them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.text import is_stream, read_blocks, read_lines, source_name
from rnnlm.model.final_model import model_folder
from rnnlm.options.declaration import Settings
from rnnlm.options.text import TextOptions
from rnnlm.options.training import train_options
from rnnlm.report.advice import advise
from rnnlm.report.analysis import analysed_files, evaluate_split, examine_model
from rnnlm.report.records import Findings, Iteration, Report, RunReport
from rnnlm.scoring.network.model import Network
from rnnlm.scoring.perplexity import fixed_subset
from rnnlm.scoring.texts import evaluate_file
from rnnlm.text.splits import read_split
from rnnlm.trainer.finished import records_by_logs
from rnnlm.trainer.history import read_history
from rnnlm.workdir.layout import FINAL, ModelName, WorkDir
from rnnlm.workdir.records import Metrics, best_model, finite, has_ended, read_typed_record

_WORDS_FOR_A_CURVE = 10_000

ModelOpener = Callable[[Path, ModelName], Network]


def check_directories(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_dir():
            raise RnnlmError(f"{path}: there is no such directory; check the path.")


def check_tests(tests: Sequence[Path], num_runs: int, encoding: str | None = None) -> None:
    """So that a wrong file is found before the work, not after it. Looking into a pipe would use up its beginning."""
    for path in tests:
        if not is_stream(path):
            next(read_blocks(path, encoding), None)
        elif num_runs > 1:
            raise RnnlmError(f"{source_name(path)}: a pipe can be read for only one run; give --test a file.")


def gather_report(paths: Sequence[Path], tests: Sequence[Path], reading: TextOptions, may_use_gpu: bool) -> Report:
    """`reading` is for the `tests`."""

    def open_model(path: Path, name: ModelName) -> Network:
        return Network(path, may_use_gpu, reading=reading, name=name)

    runs = [_run_report(path, tests, open_model) for path in paths]
    return Report(runs, advise(runs))


def _run_report(path: Path, tests: Sequence[Path], open_model: ModelOpener) -> RunReport:
    work = model_folder(path)
    records = _records(work, open_model)
    best, is_finished = _best(work, records), has_ended(work)
    if best is None and not work.network(FINAL).exists():
        raise RnnlmError(f"{path}: there is no trained model here yet; run rnnlm train first.")
    name: ModelName = FINAL if is_finished or best is None else best.iteration

    findings, test_figures = _stored_findings(work, name), {}
    if tests or findings is None:
        model = open_model(path, name)
        findings = findings or examine_model(work, name, model)
        test_figures = {source_name(test): evaluate_file(model, test).figures() for test in tests}
    machine = findings.machine
    if records:
        devices = dict.fromkeys(record.trained_on for record in records)
        machine = {"trained_on": ", ".join(devices)} | machine
    return RunReport(
        directory=str(path),
        is_finished=is_finished,
        best_iteration=best.iteration if best else None,
        dev_perplexity=finite(findings.dev.perplexity) if findings.dev else None,
        dev=findings.dev,
        tests=test_figures,
        iterations=_iterations(records),
        analysis=findings.analysis,
        model=replace(findings.model, xconfig=_xconfig(work)),
        options=_options_in_effect(work) if records else {},
        machine=machine,
    )


def _best(work: WorkDir, records: list[Metrics]) -> Metrics | None:
    final = read_typed_record(work.final_record, Metrics)
    if final and has_ended(work) and final.iteration <= len(records):
        return final  # whose numbered files may be gone
    return best_model(work, records)


def _records(work: WorkDir, open_model: ModelOpener) -> list[Metrics]:
    """Kaldi's models are evaluated here if their dev logs are gone."""
    records = records_by_logs(work)
    if not work.splits.dev.exists() or any(record.dev_perplexity for record in records):
        return records
    return [_evaluated(work, record, open_model) for record in records]


def _evaluated(work: WorkDir, record: Metrics, open_model: ModelOpener) -> Metrics:
    if not work.has_model(record.iteration):
        return record
    model = open_model(work.path, record.iteration)
    dev = fixed_subset(read_split(work.splits.dev, model.tokenizer.vocabulary), _WORDS_FOR_A_CURVE)
    figures = evaluate_split(dev, model.scorer.score(dev, normalize=True), model.tokenizer).figures()
    return replace(
        record, dev_perplexity=finite(figures.perplexity), dev_unit_perplexity=finite(figures.unit_perplexity)
    )


def _iterations(records: list[Metrics]) -> list[Iteration]:
    iterations = []
    earlier_words, earlier_seconds = 0, 0.0
    for record in records:
        seconds = record.seconds - earlier_seconds
        iterations.append(
            Iteration(
                iteration=record.iteration,
                words=record.words,
                seconds=record.seconds,
                train_perplexity=record.train_perplexity,
                dev_perplexity=record.dev_perplexity,
                dev_unit_perplexity=record.dev_unit_perplexity or record.dev_perplexity,
                learning_rate=record.learning_rate,
                num_jobs=record.num_jobs,
                words_per_second=(record.words - earlier_words) / seconds if seconds > 0 else None,
            )
        )
        earlier_words, earlier_seconds = record.words, record.seconds
    return iterations


def _stored_findings(work: WorkDir, name: ModelName) -> Findings | None:
    """What the trainer's last job found, if that was of this model and this dev set."""
    try:
        findings = read_typed_record(work.analysis, Findings)
    except RnnlmError:  # they can be found again
        return None
    if findings and findings.of == analysed_files(work, name):
        return findings
    return None


def _xconfig(work: WorkDir) -> str:
    if not work.config.xconfig.exists():
        return ""
    return "\n".join(line for _, line in read_lines(work.config.xconfig))


def _options_in_effect(work: WorkDir) -> Settings:
    settings = read_history(work).segments[-1].settings
    options = train_options(settings)
    return {name: text for name, text in settings.items() if not options.has_no_effect(name)}
