"""The benchmark's command line. `run.sh` starts it."""

import importlib
import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

import click
import tables
from parts import Benchmark

from rnnlm.report.machine import processor

ROOT = Path(__file__).resolve().parents[2]
# Each part's module.
PARTS = {
    "panel-speech": "panel_speech",
    "panel-texts": "panel_texts",
    "choices": "choices",
    "whisper": "whisper_recordings",
    "pretrained": "pretrained",
    "decoding-ctc": "decoding_ctc",
    "training": "training_time",
    "cores": "cores",
    "method": "linked",
    "rescoring": "rescoring_speed",
    "context": "running_text",
    "adapting": "adapting",
}
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, help="Only this part; may be repeated.")
@click.option(
    "--preset", "presets", multiple=True, default=Benchmark.presets, show_default=True, help="May be repeated."
)
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="Repeats, or seeds.")
@click.option("--full", is_flag=True, help="Train Kaldi to its best, and a plain PyTorch LSTM too.")
@click.option("--gpu", is_flag=True, help="Measure the GPU, and nothing else. It needs no Kaldi and no network.")
@click.option(
    "--lattices", type=FOLDER, help="For rescoring: lang/, and dev/ with PTB lattices and references in text."
)
@click.option("--against", metavar="COMMIT", help="Also time the training of this earlier commit.")
@click.option("--speech", type=FOLDER, help="For error rates on real speech: see docs/benchmarks.md.")
@click.option("--out", type=FOLDER, default=ROOT / "egs/benchmark/exp", help="Where the models and the JSON go.")
@click.option("--docs/--no-docs", default=True, help="Whether to rewrite the tables in the README and docs/.")
def main(
    parts: tuple[str, ...],
    presets: tuple[str, ...],
    runs: int,
    full: bool,
    gpu: bool,
    lattices: Path | None,
    speech: Path | None,
    against: str | None,
    out: Path,
    docs: bool,
) -> None:
    """Measure rnnlm-kit and its peers in turn. Run nothing else meanwhile."""
    out.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(out, ROOT / "egs/ptb/data", runs, full, presets, lattices, speech, against)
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
        click.echo(f"{part.table(figures)}\n")
        if docs:
            write_docs(name, part, figures, machine)


def write_docs(name: str, part: ModuleType, figures: tables.Figures, machine: str) -> None:
    tables.update_page(ROOT / "docs/benchmarks.md", name, f"{part.table(figures)}\n\nMeasured on {machine}.")
    if hasattr(part, "headline"):
        tables.update_page(ROOT / "README.md", name, part.headline(figures))
    if hasattr(part, "plot"):
        part.plot(figures, ROOT / "docs/benchmark.png")


if __name__ == "__main__":
    main(prog_name="egs/benchmark/run.sh")
