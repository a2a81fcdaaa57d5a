"""The `final.*` files, which scoring and decoders read."""

from rnnlm.formats.atomic import write_link
from rnnlm.formats.nnet3 import read_nnet, write_nnet
from rnnlm.model.storage import in_test_mode
from rnnlm.workdir.layout import FINAL, WorkDir


def link_final(work: WorkDir, model: int) -> None:
    write_link(work.embedding(FINAL), work.embedding(model).name)
    nnet = read_nnet(work.network(model))
    if any(component.in_test_mode() is not component for component in nnet.components.values()):
        # A copy, because Kaldi's trainer obeys the flag too and may yet continue from the numbered file.
        write_nnet(work.network(FINAL), in_test_mode(nnet))
    else:
        write_link(work.network(FINAL), work.network(model).name)
