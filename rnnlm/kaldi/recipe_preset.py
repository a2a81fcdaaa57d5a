"""A linked recipe that trains a preset, on its own text, vocabulary and corpus weights.

The recipe's files that the preset replaces are kept in DIR/recipe_config, and come back when it runs without a preset.
"""

import logging
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from rnnlm.launch.command import LOCAL_RUNNER
from rnnlm.options.declaration import Settings, as_settings, flag
from rnnlm.options.presets import PRESETS
from rnnlm.options.training import shaping_options
from rnnlm.preparation.run import prepare
from rnnlm.text.storage import tokenizer_files
from rnnlm.workdir.layout import ConfigDir, WorkDir
from rnnlm.workdir.records import checksum, checksums, read_typed_record, write_typed_record

_log = logging.getLogger(__name__)
_FEATURES_STAGE = 3  # of preparing: the first that writes a file which the recipe also writes
_LEFT_TO_THE_RECIPE = ("num_jobs_initial", "num_jobs_final", "seed")


@dataclass(frozen=True)
class PresetRecord:
    preset: str
    written: dict[str, str] = field(default_factory=dict)  # checksums of the preset's files in DIR/config


def _kept_config(work: WorkDir) -> ConfigDir:
    return ConfigDir(work.path / "recipe_config")


def _record_file(work: WorkDir) -> Path:
    return _kept_config(work).path / "preset.json"


def _network_files(config: ConfigDir) -> list[Path]:
    return [config.xconfig, config.features]


def _move_if_there(source: Path, target: Path) -> None:
    if source.exists():
        source.replace(target)


def _put_back_network_files(work: WorkDir, record: PresetRecord) -> None:
    for path, kept in zip(_network_files(work.config), _network_files(_kept_config(work))):
        if path.exists() and checksum(path) == record.written.get(path.name):
            path.unlink()
        if path.exists():  # The recipe has written it again.
            kept.unlink(missing_ok=True)
        else:
            _move_if_there(kept, path)


def prepare_for_recipe(text: Path, config: ConfigDir, work: WorkDir, preset: str | None, settings: Settings) -> None:
    """`settings` are the other options of `rnnlm prepare`."""
    earlier = read_typed_record(_record_file(work), PresetRecord)
    if earlier:
        _put_back_network_files(work, earlier)
    if preset:
        _prepare_preset(text, config, work, preset, settings, earlier)
        return
    if earlier:
        work.config.train_conf.unlink(missing_ok=True)
        _move_if_there(_kept_config(work).train_conf, work.config.train_conf)
        _record_file(work).unlink()
        settings = settings | {"stage": "0"}  # A later stage would keep the stored preset.
    prepare(text, work, settings | as_settings({"config_dir": config.path}), keeps_old_run=True)


def _prepare_preset(
    text: Path, config: ConfigDir, work: WorkDir, preset: str, settings: Settings, earlier: PresetRecord | None
) -> None:
    kept, stage = _kept_config(work), 0
    if earlier and earlier.preset == preset:
        # From stage 0, a trained directory would be left as it is, without the files that have just been taken out.
        stage = min(max(1, int(settings["stage"])), _FEATURES_STAGE)
    kept.path.mkdir(parents=True, exist_ok=True)
    write_typed_record(_record_file(work), PresetRecord(preset))
    is_in_place = config.path.resolve() == work.config.path.resolve()
    if is_in_place:
        for path, aside in zip(_network_files(config), _network_files(kept)):
            _move_if_there(path, aside)
        if not earlier:
            _move_if_there(config.train_conf, kept.train_conf)
    else:
        _copy_vocabulary_and_weights(config, kept)

    _log.info("The preset %s takes the place of the recipe's xconfig and features.txt.", preset)
    own = {
        "config_dir": config.path if is_in_place else kept.path,
        "stage": stage,
        "preset": preset,
        "features": PRESETS[preset].features,
    }
    try:
        prepare(text, work, settings | as_settings(own), keeps_old_run=True)
    finally:
        if is_in_place:
            write_typed_record(_record_file(work), PresetRecord(preset, checksums(_network_files(config))))


def _copy_vocabulary_and_weights(source: ConfigDir, target: ConfigDir) -> None:
    shutil.copyfile(source.data_weights, target.data_weights)
    for path, copy in zip(tokenizer_files(source), tokenizer_files(target)):
        if path.exists() or path == source.words:
            shutil.copyfile(path, copy)
        else:
            copy.unlink(missing_ok=True)


def training_settings(work: WorkDir, of_recipe: Settings) -> Settings:
    """Those of the recipe's options for its trainer that still apply. Without a preset, that is all of them."""
    record = read_typed_record(_record_file(work), PresetRecord)
    if record is None:
        return of_recipe
    replaced = [name for name in shaping_options() if name in of_recipe and name not in _LEFT_TO_THE_RECIPE]
    if replaced:
        _log.info("The preset %s has its own values for %s.", record.preset, ", ".join(map(flag, replaced)))
    settings = {name: text for name, text in of_recipe.items() if name not in replaced}
    runner = settings.get("cmd", "").split()[:1]
    if runner and Path(runner[0]).name == LOCAL_RUNNER:
        # It would start Python and torch for every job, which takes about as long as a small preset's job does.
        settings["cmd"] = ""
    return settings
