"""Gathering what a report says from directories, whoever trained in them, and writing the report's files."""

from dataclasses import asdict, replace
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.text_file import read_lines, source_name
from rnnlm.model.final_model import model_folder
from rnnlm.options.declaration import Settings
from rnnlm.options.training import train_options
from rnnlm.report.advice import advise
from rnnlm.report.analysis import evaluate_in_depth
from rnnlm.report.page import page
from rnnlm.report.run import Figures, Iteration, RunReport
from rnnlm.report.text import kaldi_report_lines, summary_lines
from rnnlm.scoring.perplexity import evaluation_of, fixed_subset
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.text.splits import read_split
from rnnlm.trainer.history import read_history, records_by_logs
from rnnlm.workdir.layout import FINAL, ModelName, WorkDir
from rnnlm.workdir.records import Metrics, best_model, checksums, read_record, write_record

_WORDS_FOR_A_CURVE = 10_000


def _iterations(records: list[Metrics]) -> list[Iteration]:
    iterations, words, seconds = [], 0, 0.0
    for one in records:
        speed = (one.words - words) / (one.seconds - seconds) if one.seconds > seconds else None
        figures = one.words, one.seconds, one.train_perplexity, one.dev_perplexity, one.learning_rate, one.num_jobs
        iterations.append(Iteration(one.iteration, *figures, speed))
        words, seconds = one.words, one.seconds
    return iterations


def _stored_analysis(work: WorkDir, name: ModelName) -> Figures | None:
    """What the trainer's last job found, if that was of this model and this dev set."""
    try:
        record = read_record(work.analysis)
    except RnnlmError:
        return None
    return record if record and record.get("of") == analysed_files(work, name) else None


def analysed_files(work: WorkDir, name: ModelName) -> dict[str, str]:
    return checksums([work.network(name), work.embedding(name), work.splits.dev])


def _records(work: WorkDir) -> list[Metrics]:
    """Kaldi's models are evaluated here if their dev logs are gone."""
    records = records_by_logs(work)
    if not work.splits.dev.exists() or any(record.dev_perplexity for record in records):
        return records

    def evaluated(record: Metrics) -> Metrics:
        model = TextScorer(work.path, name=record.iteration)
        dev = fixed_subset(read_split(work.splits.dev, model.tokenizer.vocabulary), _WORDS_FOR_A_CURVE)
        return replace(record, dev_perplexity=evaluation_of(dev, model.scorer.score(dev, True)).summary()["perplexity"])

    return [evaluated(record) if work.has_model(record.iteration) else record for record in records]


def _options(work: WorkDir) -> Settings:
    settings = read_history(work).segments[-1].settings
    options = train_options(settings)
    return {name: text for name, text in settings.items() if not options.has_no_effect(name)}


def _run_report(path: Path, records: list[Metrics], tests: list[Path], reading: Settings) -> RunReport:
    work = model_folder(path)
    best, is_finished = best_model(work, records), work.network(FINAL).exists()
    if not (best or is_finished):
        raise RnnlmError(f"{path}: there is no trained model here yet; run rnnlm train first.")
    name: ModelName = best.iteration if best and not is_finished else FINAL
    found = _stored_analysis(work, name)
    if tests or not found:
        model = TextScorer(path, reading=reading, name=name)
        found = found or evaluate_in_depth(work, model, lambda words: None)
    xconfig = "\n".join(line for _, line in read_lines(work.config.xconfig)) if work.config.xconfig.exists() else ""
    trained_on = ", ".join(dict.fromkeys(record.trained_on for record in records))
    return RunReport(
        directory=str(path),
        is_finished=is_finished,
        best_iteration=best.iteration if best else None,
        dev_perplexity=found["dev"] and found["dev"]["perplexity"],
        dev=found["dev"],
        tests={source_name(test): model.evaluate(test).summary() for test in tests},
        iterations=_iterations(records),
        analysis=found["analysis"],
        model=found["model"] | {"xconfig": xconfig},
        options=_options(work) if records else {},
        machine=({"trained_on": trained_on} if records else {}) | found["machine"],
    )


def write_report(paths: list[Path], tests: list[Path], reading: Settings, out: WorkDir) -> list[str]:
    """Returns the lines for the terminal. `report.txt` is of the first directory, as Kaldi's form holds only one."""
    for path in paths:
        if not path.is_dir():
            raise RnnlmError(f"{path}: there is no such directory; check the path.")
    records = [_records(model_folder(path)) for path in paths]
    runs = [_run_report(path, of_run, tests, reading) for path, of_run in zip(paths, records)]
    advice = advise(runs)
    write_record(out.report_json, {"runs": list(map(asdict, runs)), "warnings": list(map(asdict, advice))})
    write_lines(out.report_page, [page(runs, advice)])
    write_lines(out.report, kaldi_report_lines(records[0]))
    return [*summary_lines(runs, advice), f"The whole report is {out.report_page}"]
