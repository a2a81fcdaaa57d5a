import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rnnlm.errors import RnnlmError
from rnnlm.options.rescoring import RescoringOptions
from rnnlm.rescoring.lattices.decode_dir import lang_words
from rnnlm.rescoring.lattices.old_lm import open_old_lm, sentence_costs

SENTENCES = np.random.default_rng(0).choice([24, 25, 26, 27, 190], (20, 6)).tolist()


def costs_under(golden, old_lm, backoff="failure"):
    lang = golden / "lattice/lang_fst"
    options = RescoringOptions(old_lm=old_lm, backoff=backoff)
    return sentence_costs(open_old_lm(lang, lang_words(lang), options), SENTENCES)


def test_g_fst_gives_the_costs_of_the_arpa_file_that_kaldi_made_it_from(golden):
    of_fst, of_arpa = (costs_under(golden, golden / "lattice" / name) for name in ("lang_fst/G.fst", "lm.arpa"))
    assert of_fst == pytest.approx(of_arpa, abs=1e-3)


@pytest.mark.parametrize("backoff", ["failure", "best-path"])
@settings(max_examples=30)
@given(where=st.integers(0, 3000), removed=st.sampled_from([0, 1, 4, 10**7]), inserted=st.binary(max_size=4))
def test_a_changed_or_cut_g_fst_gives_costs_or_our_error(golden, tmp_path_factory, backoff, where, removed, inserted):
    content, path = (golden / "lattice/lang_fst/G.fst").read_bytes(), tmp_path_factory.getbasetemp() / "changed.fst"
    path.unlink(missing_ok=True)  # the last example may still have it mapped
    path.write_bytes(content[:where] + inserted + content[where + removed :])
    with contextlib.suppress(RnnlmError):
        assert all(map(math.isfinite, costs_under(golden, path, backoff)))
