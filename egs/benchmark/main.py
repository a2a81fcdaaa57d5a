"""The benchmark's command line. `run.sh` starts it."""

import importlib
import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import click
import tables
from parts import Benchmark

from rnnlm.report.machine import processor

ROOT = Path(__file__).resolve().parents[2]
# Each part's module.
PARTS = {
    "panel-speech": "panel_speech",
    "panel-texts": "panel_texts",
    "whisper": "whisper_recordings",
    "pretrained": "pretrained",
    "training": "training_time",
    "linked": "linked",
    "budget": "budget",
    "method": "kaldi_method",
    "scoring": "scoring_speed",
    "decoding": "decoding",
    "decoding-ctc": "decoding_ctc",
    "rescoring": "lattices",
    "speech-all-text": "speech_all_text",
    "context": "running_text",
    "speech-context": "speech_context",
    "units": "units",
    "distilling": "distilling",
    "adapting": "adapting",
    "grammar": "grammar",
    "jobs": "jobs",
    "corpus": "corpus",
    "vocabulary": "vocabulary",
    "costs": "costs",
}
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, help="Only this part; may be repeated.")
@click.option(
    "--preset", "presets", multiple=True, default=["tiny", "quick"], show_default=True, help="May be repeated."
)
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="Repeats, or seeds.")
@click.option("--full", is_flag=True, help="Train Kaldi to its best, in place of measuring its speed for a while.")
@click.option("--gpu", is_flag=True, help="Measure the GPU, and nothing else. It needs no Kaldi and no network.")
@click.option(
    "--lattices", type=FOLDER, help="For rescoring: lang/, and dev/ with PTB lattices and references in text."
)
@click.option(
    "--kaldi-model", type=FOLDER, help="In place of --full: Kaldi's PTB model. For rescoring, with lang's words."
)
@click.option("--speech", type=FOLDER, help="For error rates on real speech: see docs/benchmarks.md.")
@click.option("--out", type=FOLDER, default=ROOT / "egs/benchmark/exp", help="Where the models and the JSON go.")
@click.option("--docs/--no-docs", default=True, help="Whether to rewrite the tables and the plot in docs/.")
def main(
    parts: tuple[str, ...],
    presets: tuple[str, ...],
    runs: int,
    full: bool,
    gpu: bool,
    lattices: Path | None,
    kaldi_model: Path | None,
    speech: Path | None,
    out: Path,
    docs: bool,
) -> None:
    """Measure rnnlm-kit and its peers in turn. Run nothing else meanwhile."""
    out.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(out, ROOT / "egs/ptb/data", runs, full, presets, lattices, kaldi_model, speech)
    if not gpu:
        if not shutil.which("rnnlm-train"):
            raise click.ClickException("Kaldi's programs are not on PATH; install micromamba or conda, and run again.")
        subprocess.run([sys.executable, ROOT / "utils/get_ptb.py", benchmark.data], check=True)
    modules = {"gpu": "on_gpu"} if gpu else {name: PARTS[name] for name in parts or PARTS}
    for name, module in modules.items():
        click.echo(f"Measuring: {name}", err=True)
        part = importlib.import_module(module)
        if not (figures := part.measure(benchmark)):
            click.echo("Left out, since it needs --lattices or --speech.", err=True)
            continue
        machine = f"{processor()}, with torch {version('torch')}"
        (out / f"{name}.json").write_text(json.dumps({"machine": machine, "figures": figures}, indent=1), "utf-8")
        section = f"{part.table(figures)}\n\nMeasured on {machine}."
        click.echo(f"{section}\n")
        if docs:
            tables.update_page(ROOT / "docs/benchmarks.md", name, section)
        if name == "training":
            part.plot(figures, (ROOT / "docs" if docs else out) / "benchmark.png")


if __name__ == "__main__":
    main(prog_name="egs/benchmark/run.sh")
