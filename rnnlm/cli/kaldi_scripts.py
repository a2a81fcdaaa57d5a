"""The table of the scripts that `rnnlm link` installs. Each runs this module with its own name as first argument."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import UnionType
from typing import Any, get_args

import click

from rnnlm.cli import training
from rnnlm.cli.common import CONFIG, PATH, Command
from rnnlm.formats.files.encoding import to_bytes
from rnnlm.kaldi import model_scripts, rescoring_scripts, text_scripts
from rnnlm.kaldi.recipe_preset import training_settings
from rnnlm.options.declaration import as_settings, flag
from rnnlm.workdir.layout import WorkDir


def _click_parameter(parameter: inspect.Parameter) -> click.Parameter:
    name, kind = parameter.name, parameter.annotation
    if isinstance(kind, UnionType):  # `X | None`
        kind = get_args(kind)[0]
    if kind is Path:
        kind = PATH
    if parameter.kind is not parameter.KEYWORD_ONLY:
        return click.Argument([name], type=kind)

    spellings = [flag(name), name]
    if name == "n":
        spellings.append("--N")  # Kaldi's only option in capitals
    if kind is model_scripts.Flag:
        return click.Option(spellings, is_flag=True)
    if parameter.default is parameter.empty:
        return click.Option(spellings, type=kind, required=True)
    return click.Option(spellings, type=kind, default=parameter.default, is_flag=False)


def _command(function: Callable[..., Any], script: str) -> click.Command:
    """A command with the function's positional parameters as arguments, and its keyword ones as options.

    A parameter named `script` gets the name by which the script was called. The lines returned are printed.
    """
    description = inspect.getdoc(function.func if isinstance(function, partial) else function)
    declared = dict(inspect.signature(function).parameters)
    if declared.pop("script", None):
        function = partial(function, script=script)
    parameters = [_click_parameter(parameter) for parameter in declared.values()]

    def call(**values: Any) -> None:
        lines = function(**values) or []
        sys.stdout.buffer.writelines(to_bytes(f"{line}\n") for line in lines)

    command = Command(None, callback=call, params=parameters, help=description)
    return CONFIG(command) if script.endswith(".sh") else command


def _train_rnnlm(as_json: bool, tests: tuple[Path, ...], directory: Path, **values: str | None) -> None:
    """`rnnlm train`, without the recipe's options that a linked preset replaces."""
    settings = training_settings(WorkDir(directory), as_settings(values))
    assert training.train.callback
    training.train.callback(as_json=as_json, tests=tests, directory=directory, **settings)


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
    "train_rnnlm.sh": Command(
        None,
        callback=_train_rnnlm,
        params=[one for one in training.train.params if one.name != "help_all"],
        help=training.train.help,
    ),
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
    command = target if isinstance(target, click.Command) else _command(target, script)
    command.main(arguments, prog_name=script, obj=training.IN_A_RECIPE)


if __name__ == "__main__":
    run_script(sys.argv[1], sys.argv[2:])
