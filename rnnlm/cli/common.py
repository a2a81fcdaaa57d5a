"""What all commands share: options made from their declarations, grouped help, and errors as one sentence."""

import atexit
import gc
import logging
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from rnnlm.errors import RnnlmError, located, missing_package, place, quoted, suggestion
from rnnlm.formats.files.encoding import readable, to_bytes
from rnnlm.formats.settings import read_settings
from rnnlm.options.declaration import Option, Options, as_text, declared_options, options_from
from rnnlm.options.presets import PRESETS
from rnnlm.options.training import OPTIMIZER_DEFAULTS

# Kaldi's scripts take `_` and `-` alike.
CONTEXT: dict[str, Any] = {
    "token_normalize_func": lambda name: name.replace("_", "-"),
    "help_option_names": ["-h", "--help"],
}
PATH = click.Path(path_type=Path, readable=False)
MODELS = click.argument("models", metavar="MODEL...", type=PATH, nargs=-1, required=True)
JSON = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
Values = Mapping[str, str | None]  # of a command's declared options: as typed, or None
_OF_THE_DEFAULT_PRESET = PRESETS["quick"].settings(num_words=1_000_000, vocab_size=10_000)


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + readable(record.getMessage()), err=True)


_HANDLER = _ToStandardError()


def _set_up_process() -> None:
    """What a command may do to its own process, and a library call may not."""
    logger = logging.getLogger("rnnlm")
    logger.setLevel(logging.INFO)
    logger.addHandler(_HANDLER)
    # Where torch splits an operation, as for a pretrained model, its threads would spin for milliseconds after it.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # NumPy's would spin for a tenth of a second after each large product. This is 2^20 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Collecting garbage while torch loads, and once more at the exit, takes 0.4 s and finds next to none.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if threading.current_thread() is threading.main_thread():
        # As an exception, so that the jobs are stopped on the way out.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def print_lines(lines: Iterable[str]) -> None:
    """To standard output as UTF-8 in any locale, with file names as they are on the disk."""
    for line in lines:
        click.echo(to_bytes(line))


def for_shell(*arguments: str | Path) -> str:
    """To paste into a shell, even where a file's name starts with a dash."""
    return shlex.join(f"./{one}" if isinstance(one, Path) and str(one)[0] == "-" else str(one) for one in arguments)


def say_next(*arguments: str | Path) -> None:
    logging.getLogger("rnnlm").info("Next: %s", for_shell("rnnlm", *arguments))


@contextmanager
def _errors_as_sentences() -> Iterator[None]:
    try:
        yield
    except RnnlmError as error:
        raise click.ClickException(readable(str(error))) from None
    except ModuleNotFoundError as error:  # in an installation that is only for scoring
        raise click.ClickException(str(missing_package(error, "."))) from None
    except MemoryError:
        raise click.ClickException("there is not enough memory; split the input, or use a larger machine.") from None
    except BrokenPipeError:  # on which click ends quietly
        raise
    except OSError as error:
        where = f"{readable(str(error.filename))}: " if error.filename else ""
        raise click.ClickException(f"{where}{error.strerror or error}; put that right and run again.") from None


def _show_all_help(ctx: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        ctx.meta["shows all options"] = True
        click.echo(ctx.get_help())
        ctx.exit()


class Command(click.Command):
    def __init__(self, *args: Any, usual: Container[str] | None = None, **kwargs: Any) -> None:
        """`--help` shows only the `usual` of the declared options. None is all."""
        super().__init__(*args, **kwargs)
        self.context_settings, self._usual = {**CONTEXT, **self.context_settings}, usual
        self.params.append(
            click.Option(
                ["--help-all"],
                is_flag=True,
                is_eager=True,
                expose_value=False,
                callback=_show_all_help,
                hidden=usual is None,
                help="Show the rarer options too.",
            )
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_as_sentences():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        _set_up_process()
        with _errors_as_sentences():
            return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            is_rare = self._usual and isinstance(parameter, _DeclaredOption) and parameter.name not in self._usual
            row = None if is_rare and "shows all options" not in ctx.meta else parameter.get_help_record(ctx)
            if isinstance(parameter, click.Option) and row is not None:
                groups.setdefault(getattr(parameter, "group", "Options"), []).append(row)
        for title, rows in groups.items():
            with formatter.section(title):
                formatter.write_dl(rows)


class _DeclaredOption(click.Option):
    def __init__(self, declared: Option, follows_preset: bool) -> None:
        self.declared, self.group = declared, declared.group
        help_text = f"{declared.help} {default_text(declared, follows_preset)}".rstrip()
        if declared.is_flag:
            super().__init__([declared.flag], flag_value="true", help=declared.help)
        else:
            super().__init__([declared.flag], metavar=declared.metavar, help=help_text, callback=self._check)

    def _check(self, ctx: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
        """Without its value, a true|false option takes the next argument. Say that, not that one is missing."""
        if text is not None and self.declared.kind is bool:
            self.declared.parse(text)
        return text


def default_text(declared: Option, follows_preset: bool) -> str:
    """What a preset gives it, if it does; then its own default, and that of each optimiser which has another."""
    if declared.default in (None, ""):
        return ""
    others = [
        f"{name} {values[declared.name]}" for name, values in OPTIMIZER_DEFAULTS.items() if declared.name in values
    ]
    own = "; ".join([as_text(declared.default), *others])
    if follows_preset and declared.name in _OF_THE_DEFAULT_PRESET:
        return f"[preset: {_OF_THE_DEFAULT_PRESET[declared.name]}; without one: {own}]"
    return f"[default: {own}]"


def with_options(
    options_class: type, only: Container[str] | None = None, without: Container[str] = (), follows_preset: bool = False
) -> Callable[[click.Command], click.Command]:
    """The command gets each option as text, or None if it was not given."""

    def add(command: click.Command) -> click.Command:
        declared = declared_options(options_class)
        names = [name for name in declared if (only is None or name in only) and name not in without]
        command.params += [_DeclaredOption(declared[name], follows_preset) for name in names]
        return command

    return add


def _read_defaults(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    options = {
        parameter.opts[0].removeprefix("--").replace("-", "_"): parameter
        for parameter in ctx.command.params
        if isinstance(parameter, click.Option) and parameter.expose_value
    }
    defaults: dict[str, Any] = {}
    ctx.meta["config"] = path
    for number, name, text in read_settings(path):
        with located(place(path, number)):
            if name not in options:
                raise RnnlmError(f"{quoted(name)} is not an option; {suggestion(name, options)}")
            option = options[name]
            if isinstance(option, _DeclaredOption):
                option.declared.parse(text)
        defaults[str(option.name)] = [text] if option.multiple else text
    ctx.default_map = defaults


# The file's values arrive as if they had been typed.
CONFIG = click.option(
    "--config",
    type=PATH,
    is_eager=True,
    expose_value=False,
    callback=_read_defaults,
    help="A file of name=value lines. The command line overrides it.",
)


def chosen(options_class: type[Options], values: Values) -> Options:
    """Those of a command's options that the class declares."""
    return options_from(options_class, {name: values.get(name) for name in declared_options(options_class)})


def config_file() -> Path | None:
    """That of the running command."""
    return click.get_current_context().meta.get("config")
