"""`python -m rnnlm.train`, the same as `rnnlm train`."""

import sys
import types
from typing import Any


class _CallableModule(types.ModuleType):
    """Importing this module puts it in the place of the function `rnnlm.train`, so calling it must still train."""

    def __call__(self, *arguments: Any, **options: Any) -> None:
        from rnnlm.trainer.api import train

        train(*arguments, **options)


if __name__ == "__main__":
    from rnnlm.cli import training

    training.train(prog_name="rnnlm train")
else:
    sys.modules[__name__].__class__ = _CallableModule
