"""Models from Hugging Face, against transformers' own scores."""

import json
import math

import pytest
import torch
import transformers
from support import refusal
from support import rnnlm as run
from tokenizers import ByteLevelBPETokenizer

import rnnlm

CONFIGS = {
    "llama": {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2},
    "gpt2": {"n_embd": 16, "n_head": 2, "n_layer": 2},
    "bloom": {"hidden_size": 16, "n_head": 2, "n_layer": 2},  # whose attention goes by distance, so it takes no trees
}
SENTENCES = ["and god said", "and god saw the light", "and he said", "i am"]
AS_PROSE = ["And god said.", "And god saw the light.", "And he said.", "I am."]


@pytest.fixture(scope="module", params=CONFIGS)
def folder(request, small_text, tmp_path_factory):
    folder, tokens = tmp_path_factory.mktemp(request.param), ByteLevelBPETokenizer()
    tokens.train([str(small_text / "mark.txt")], vocab_size=400, special_tokens=["<s>"], show_progress=False)
    tokens.save(str(folder / "tokenizer.json"))
    transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), bos_token="<s>"
    ).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        request.param, vocab_size=401, initializer_range=0.5, **CONFIGS[request.param]
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr("rnnlm.scoring.pretrained.model.half_type", lambda device: None)


def plain_score(folder, text):
    ids = torch.tensor(
        [[0, *transformers.AutoTokenizer.from_pretrained(folder).encode(text, add_special_tokens=False)]]
    )
    loss = transformers.AutoModelForCausalLM.from_pretrained(folder)(ids, labels=ids).loss
    return -loss.item() * (ids.shape[1] - 1)


def test_scores_are_those_of_the_text_as_prose(folder):
    expected = [plain_score(folder, text) for text in AS_PROSE]
    lm = rnnlm.load(f"hf:{folder}")
    assert lm.score_batch(SENTENCES) == pytest.approx(expected, abs=1e-3)
    ranking = rnnlm.Rescorer(f"hf:{folder}").rescore([(text.upper(), -1) for text in SENTENCES])
    assert [one.model_scores[0] for one in sorted(ranking, key=lambda one: one.index)] == pytest.approx(
        expected, abs=1e-3
    )
    figures = json.loads(run("perplexity", "--json", f"hf:{folder}", "-", input="\n".join(SENTENCES)))
    assert figures["perplexity"] == pytest.approx(math.exp(-sum(expected) / 17), rel=1e-3)

    first, context = lm.score_in_context(SENTENCES[0])
    both = first + lm.score_in_context(SENTENCES[2], context)[0]
    assert both == pytest.approx(plain_score(folder, "And god said. And he said."), abs=1e-3)


@pytest.mark.parametrize("folder", ["gpt2"], indirect=True)
def test_what_cannot_take_one_says_so(folder, golden, tmp_path):
    lang, decode = golden / "lattice/lang_carpa", golden / "lattice/decode"
    assert "only whole sentences" in refusal("rescore-lattices", lang, f"hf:{folder}", decode, tmp_path / "out")
    assert run("rescore-nbest", "--n", 3, "--lang", lang, golden / "tdnn_lstm/exp", f"hf:{folder}", decode, "-")
    for command in ("export", "export-arpa", "export-onnx"):
        assert "a pretrained model only scores" in refusal(command, f"hf:{folder}", tmp_path / command)
    assert "cannot be loaded" in refusal("score", f"hf:{tmp_path}", "-", input="amen\n")


def test_a_real_model_prefers_english():
    hypotheses = [("the cat sad on the mat", -1.0), ("the cat sat on the mat", -1.2)]
    assert rnnlm.Rescorer("hf:HuggingFaceTB/SmolLM2-135M").rescore(hypotheses)[0].index == 1


@pytest.mark.parametrize("folder", ["gpt2"], indirect=True)
def test_beside_ours_it_brings_its_own_unigram_for_its_share(folder, golden):
    def total(*models, **options):
        return rnnlm.Rescorer(*models, least_trust=1, **options).rescore([("and quilhaven said", -1)])[0].total_score

    ours, theirs = golden / "tdnn_lstm/exp", f"hf:{folder}"
    assert total(ours, theirs, model_shares="1,3") == pytest.approx((total(ours) + 3 * total(theirs)) / 4, abs=1e-3)
