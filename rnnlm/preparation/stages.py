"""Where two checks used to be."""

from rnnlm.preparation.config_folder import check_config, check_xconfig

__all__ = ["check_config", "check_xconfig"]
