"""The table of the scripts that `rnnlm link` installs. Each runs this module with its own name as first argument."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from rnnlm.cli import training
from rnnlm.cli.common import PATH, Command
from rnnlm.errors import place, quoted, suggestion
from rnnlm.formats.settings import read_settings
from rnnlm.kaldi import model_scripts, rescoring_scripts, text_scripts
from rnnlm.options.declaration import flag


def _read_config(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    names = [parameter.name or "" for parameter in ctx.command.params if isinstance(parameter, click.Option)]
    ctx.default_map = {}
    for number, name, text in read_settings(path) if path else ():
        if name not in names:
            raise click.ClickException(
                f"{place(path, number)}: {quoted(name)} is not an option; {suggestion(name, names)}"
            )
        ctx.default_map[name] = text


def _command(function: Callable[..., Any], takes_config: bool = False) -> click.Command:
    """A command with the function's positional parameters as arguments, and its keyword ones as options."""
    declared = inspect.signature(function).parameters
    parameters: list[click.Parameter] = []
    for name, parameter in declared.items():
        kind = PATH if parameter.annotation is Path else parameter.annotation
        spelling = [flag(name), *["--N"] * (name == "n"), name]  # Kaldi's only option in capitals
        if parameter.kind is not parameter.KEYWORD_ONLY:
            parameters.append(click.Argument([name], type=kind))
        elif kind is model_scripts.Flag:
            parameters.append(click.Option(spelling, is_flag=True))
        elif parameter.default is not parameter.empty:
            parameters.append(click.Option(spelling, type=kind, default=parameter.default, is_flag=False))
        elif name != "script":
            parameters.append(click.Option(spelling, type=kind, required=True))
    if takes_config:
        parameters.append(
            click.Option(["--config"], type=PATH, is_eager=True, expose_value=False, callback=_read_config)
        )

    def call(**values: Any) -> None:
        if "script" in declared:
            values["script"] = click.get_current_context().info_name
        sys.stdout.buffer.writelines(f"{line}\n".encode(errors="surrogateescape") for line in function(**values) or ())

    return Command(None, callback=call, params=parameters, help=getattr(function, "func", function).__doc__)


SCRIPTS: dict[str, Callable[..., Any]] = {
    "prepare_rnnlm_dir.sh": text_scripts.prepare_rnnlm_dir,
    "ensure_counts_present.sh": text_scripts.ensure_counts_present,
    "get_vocab.py": text_scripts.get_vocab,
    "get_unigram_probs.py": text_scripts.get_unigram_probs,
    "choose_features.py": text_scripts.choose_features,
    "get_word_features.py": text_scripts.get_word_features,
    "get_special_symbol_opts.py": text_scripts.get_special_symbol_opts,
    "get_num_splits.sh": text_scripts.get_num_splits,
    "prepare_split_data.py": text_scripts.prepare_split_data,
    "initialize_matrix.pl": text_scripts.initialize_matrix,
    "validate_text_dir.py": text_scripts.validate_text_dir,
    "validate_config_dir.sh": text_scripts.validate_config_dir,
    "validate_features.py": text_scripts.validate_features,
    "validate_word_features.py": text_scripts.validate_word_features,
    "show_word_features.py": text_scripts.show_word_features,
    "train_rnnlm.sh": training.train,
    "get_embedding_dim.py": model_scripts.get_embedding_dim,
    "get_best_model.py": model_scripts.get_best_model,
    "rnnlm_cleanup.py": model_scripts.rnnlm_cleanup,
    "average_rnnlm.sh": model_scripts.average_rnnlm,
    "change_vocab.sh": model_scripts.change_vocab,
    "compute_perplexity.sh": model_scripts.compute_perplexity,
    # The first parameter of these says whether the model reads backwards.
    "compute_sentence_scores.sh": partial(model_scripts.compute_sentence_scores, False),
    "compute_sentence_scores_back.sh": partial(model_scripts.compute_sentence_scores, True),
    "lmrescore.sh": partial(rescoring_scripts.lmrescore, False),
    "lmrescore_back.sh": partial(rescoring_scripts.lmrescore, True),
    "lmrescore_nbest.sh": partial(rescoring_scripts.lmrescore_nbest, False),
    "lmrescore_nbest_back.sh": partial(rescoring_scripts.lmrescore_nbest, True),
    "lmrescore_pruned.sh": rescoring_scripts.lmrescore_pruned,
}


def run_script(script: str, arguments: list[str]) -> None:
    target = SCRIPTS[Path(script).name]
    command = target if isinstance(target, click.Command) else _command(target, takes_config=script.endswith(".sh"))
    # Kaldi's trainer starts from stage 0 unless told otherwise.
    command.main(arguments, prog_name=script, obj={"stage": "0"})


if __name__ == "__main__":
    run_script(sys.argv[1], sys.argv[2:])
