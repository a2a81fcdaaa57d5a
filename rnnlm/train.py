"""`python -m rnnlm.train`, the same as `rnnlm train`."""

import sys
import types

from rnnlm.cli import training

if __name__ == "__main__":
    training.train(prog_name="rnnlm train")
else:
    # Importing this module puts it in place of the function `rnnlm.train`, so it stands in for that.
    _call = staticmethod(sys.modules["rnnlm"].train)
    sys.modules[__name__].__class__ = type("CallableModule", (types.ModuleType,), {"__call__": _call})
