"""The benchmark's command line. `run.sh` starts it."""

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
PARTS = ("training", "method", "scoring", "rescoring", "texts", "adapting", "jobs", "corpus", "vocabulary", "costs")
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, help="Only this part; may be repeated.")
@click.option(
    "--preset", "presets", multiple=True, default=["tiny", "quick"], show_default=True, help="May be repeated."
)
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="Repeats of each short measurement.")
@click.option("--full", is_flag=True, help="Train Kaldi to its best, in place of measuring its speed for a while.")
@click.option("--gpu", is_flag=True, help="Measure the GPU, and nothing else. It needs no Kaldi and no network.")
@click.option(
    "--lattices", type=FOLDER, help="For rescoring: lang/, and dev/ with PTB lattices and references in text."
)
@click.option("--kaldi-model", type=FOLDER, help="For rescoring without --full: a PTB model with lang's vocabulary.")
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
    out: Path,
    docs: bool,
) -> None:
    """Measure rnnlm-kit and real Kaldi in turn. Run nothing else meanwhile."""
    out.mkdir(parents=True, exist_ok=True)
    if gpu:
        import on_gpu

        measures = {"gpu": lambda: on_gpu.measure(out)}
    else:
        if not shutil.which("rnnlm-train"):
            raise click.ClickException("Kaldi's programs are not on PATH; install micromamba or conda, and run again.")
        data = ROOT / "egs/ptb/data"
        subprocess.run([sys.executable, ROOT / "utils/get_ptb.py", data], check=True)
        benchmark = Benchmark(out, data, runs, full, presets, lattices, kaldi_model)
        measures = {name: getattr(benchmark, name) for name in parts or PARTS}
    for name, measure in measures.items():
        click.echo(f"Measuring: {name}", err=True)
        if not (figures := measure()):
            click.echo("Left out, since it needs --lattices.", err=True)
            continue
        result = {"machine": f"{processor()}, with torch {version('torch')}", "figures": figures}
        (out / f"{name}.json").write_text(json.dumps(result, indent=1), encoding="utf-8")
        click.echo(f"{tables.section(name, result)}\n")
        if docs:
            tables.update_page(ROOT / "docs/benchmarks.md", name, tables.section(name, result))
        if name == "training":
            tables.plot(figures, (ROOT / "docs" if docs else out) / "benchmark.png")


if __name__ == "__main__":
    main(prog_name="egs/benchmark/run.sh")
