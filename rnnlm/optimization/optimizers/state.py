"""The file that carries an optimiser's state from one iteration to the next."""

import io
import pickle
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import atomic_file


@dataclass
class OptimizerState:
    """The names of these fields are the keys in `N.state`."""

    optimizer: str
    averaged: dict[str, Tensor] = field(default_factory=dict)  # merging jobs takes the mean of these
    first: dict[str, Tensor] = field(default_factory=dict)  # and the first job's of these
    bias_shift: float = 0.0  # what calibration added to the word biases of the written model

    def moment(self, name: str, like: Tensor) -> Tensor:
        """The running average of this name, on the device of `like`; zeros at first."""
        if name in self.averaged:
            self.averaged[name] = self.averaged[name].to(like.device)
        else:
            self.averaged[name] = torch.zeros_like(like)
        return self.averaged[name]


def read_state(path: Path) -> OptimizerState:
    try:
        return OptimizerState(**torch.load(path, map_location="cpu", weights_only=True))
    except (OSError, RuntimeError, EOFError, TypeError, pickle.UnpicklingError):
        raise RnnlmError(f"{path}: the file is damaged; delete it and run the command again.") from None


def write_state(path: Path, state: OptimizerState) -> None:
    # Through memory, because torch reports a full disk as an obscure RuntimeError.
    content = io.BytesIO()
    torch.save(vars(state), content)
    with atomic_file(path) as file:
        file.write(content.getbuffer())
