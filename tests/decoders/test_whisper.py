"""The plug-in in the real faster-whisper, with Whisper tiny and speech from eSpeak NG."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from ctranslate2.converters import TransformersConverter
from faster_whisper import BatchedInferencePipeline, WhisperModel
from faster_whisper.audio import decode_audio, pad_or_trim
from faster_whisper.tokenizer import Tokenizer
from support import ROOT, shell

import rnnlm
from rnnlm.decoders.whisper.plug_in import Generated
from rnnlm.decoders.whisper.second_opinions import whispers_gains
from rnnlm.decoders.whisper.swaps import find_swaps, swapped
from rnnlm.decoders.whisper.terms import Terms

SAID = "and they went into capernaum and he entered into the synagogue"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not on PATH")
    folder = tmp_path_factory.mktemp("whisper")
    converter = TransformersConverter("openai/whisper-tiny", copy_files=["tokenizer.json", "preprocessor_config.json"])
    converter.convert(str(folder / "tiny"), quantization="int8")
    (folder / "my data").mkdir()
    (folder / "my data/text").write_text(f"verse {SAID}\n")
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", folder / "my data/verse.wav", SAID], check=True)
    return folder


@pytest.fixture(scope="module")
def whisper(files):
    return WhisperModel(str(files / "tiny"), device="cpu", cpu_threads=1)


def segments(whisper, files, **options):
    return list(whisper.transcribe(str(files / "my data/verse.wav"), language="en", **options)[0])


@pytest.mark.parametrize("terms", [False, True])
def test_with_no_weight_the_results_are_whispers_own(whisper, files, trained_original, terms):
    plugged = rnnlm.decoders.for_faster_whisper(whisper, rnnlm.Rescorer(trained_original, weight=0), terms=terms)
    assert segments(plugged, files, word_timestamps=True) == segments(whisper, files, word_timestamps=True)


def test_a_term_is_heard_with_one_run_of_the_encoder(whisper, files, trained_original, monkeypatch):
    assert "capernaum" not in segments(whisper, files)[0].text.lower()
    runs, encode = [], WhisperModel.encode
    monkeypatch.setattr(WhisperModel, "encode", lambda *arguments: runs.append(1) or encode(*arguments))
    rescorer = rnnlm.Rescorer(trained_original, hotwords=["Capernaum"], context=True)
    plugged = rnnlm.decoders.for_faster_whisper(whisper, rescorer)
    assert "Capernaum" in segments(plugged, files)[0].text and len(runs) == 1
    terms = plugged.model.mender.terms
    assert "Capernaum" in terms.terms and "disciples" not in terms.like("")

    batched = rnnlm.decoders.for_faster_whisper(BatchedInferencePipeline(whisper), rescorer)
    clips = [{"start": 0, "end": 2.2}, {"start": 2.2, "end": 3.5}]
    assert [one.start for one in segments(batched, files, clip_timestamps=clips)] == [0, 2.2]


def test_a_swap_keeps_numbers_time_stamps_and_punctuation(whisper, trained_original):
    tokens = rnnlm.decoders.for_faster_whisper(whisper, rnnlm.Rescorer(trained_original), terms=False).model.tokens
    stamp = tokens.first_special + 200
    ours = [stamp, *tokens.encode(" Talmol, 20 mg for the pain."), stamp, stamp, *tokens.encode(" Any weasing?"), stamp]
    rival = tokens.encode(" tylenol 30 mg for the pain. Any wheezing")
    mended = swapped(ours, find_swaps(ours, [rival], tokens))
    assert tokens.text(mended) == " Talmol, 20 mg for the pain. Any wheezing?" and mended.count(stamp) == 4
    rival = tokens.encode(" tylenol 20 mg for the pain. Any weasing?")
    assert tokens.text(swapped(ours, find_swaps(ours, [rival], tokens))).startswith(" Tylenol, 20 mg")


def test_whispers_gain_from_a_swap_is_that_of_the_whole_hypothesis(whisper, files, trained_original):
    tokens = rnnlm.decoders.for_faster_whisper(whisper, rnnlm.Rescorer(trained_original), terms=False).model.tokens
    features = pad_or_trim(whisper.feature_extractor(decode_audio(str(files / "my data/verse.wav"))))
    encoded = whisper.encode(features)
    prompt = [whisper.hf_tokenizer.token_to_id(f"<|{name}|>") for name in ("startoftranscript", "en", "transcribe")]

    def score(ids):
        (result,) = whisper.model.align(
            encoded, prompt, [[index for index in ids if index < tokens.first_special]], 3000
        )
        return np.log(result.text_token_probs).sum()

    ids = [
        tokens.first_special + 200,
        *tokens.encode(" And hippopotamuses went into Capernaum and he entered into the kitchen"),
    ]
    swaps = find_swaps(
        ids, [tokens.encode(f" {SAID}"), tokens.encode(f" {SAID}".replace("he ", "wheelbarrows ", 1))], tokens
    )
    (gains,) = whispers_gains(whisper.model, encoded, prompt, [ids], [swaps], tokens)
    assert len(gains) == 3 and min(gains.values()) < -5 and sorted(gains.values())[1] > 3
    assert gains == pytest.approx({swap: score(swapped(ids, [swap])) - score(ids) for swap in swaps}, rel=0.25)


def test_the_likeliest_term_comes_last():
    terms = Terms({"tylenol": -9, "asbestos": -9, "wheezing": -9})
    assert terms.like("I took some tile and all")[-1] == "tylenol"


def test_the_recipe_goes_from_text_and_audio_to_a_table(files, small_text):
    (files / "hot").write_text("Capernaum\n")
    options = "--preset tiny --whisper tiny --language en --hotwords hot --dir 'my exp'"
    command = f"RNNLM_NUM_EPOCHS=1 {ROOT}/egs/whisper/run.sh {options} {small_text} 'my data' 'my data'"
    *_, plain, missed, default, heard, tuned, _ = shell(command, cwd=files).splitlines()
    assert float(default.split()[1]) < float(plain.split()[1]) and "test.tuned.txt" in tuned
    assert "0 of 1 heard" in missed and "1 of 1 heard" in heard
    assert len(json.loads((files / "my exp/test.jsonl").read_text())["hypotheses"]) == 5


def test_a_loop_does_not_stop_the_transcript_and_vowel_signs_stay_with_their_words(whisper, trained_original):
    decoder = rnnlm.decoders.for_faster_whisper(whisper, rnnlm.Rescorer(trained_original), terms=False).model
    tokens, prompt = decoder.tokens, [whisper.hf_tokenizer.token_to_id("<|startoftranscript|>")]
    loop = tokens.encode(" " + "ha" * 600)
    assert decoder.choose(Generated([loop], [-0.1], 0), prompt, 1).sequences_ids == [loop]
    ours = tokens.encode(" वह चलता।")
    assert tokens.text(swapped(ours, find_swaps(ours, [tokens.encode(" वह चलती")], tokens))) == " वह चलती।"


@pytest.mark.parametrize("without_timestamps", [False, True])
def test_whisper_is_prompted_with_its_own_words_and_not_with_ours(whisper, files, trained_original, without_timestamps):
    plugged = rnnlm.decoders.for_faster_whisper(whisper, rnnlm.Rescorer(trained_original, hotwords=["Capernaum"]))
    (ours,), (own,) = (segments(one, files, without_timestamps=without_timestamps) for one in (plugged, whisper))
    tokenizer = Tokenizer(whisper.hf_tokenizer, True, "transcribe", "en")
    assert ours.tokens != own.tokens
    given = tokenizer.encode(" A reading.")
    assert plugged.get_prompt(tokenizer, given + 2 * ours.tokens) == whisper.get_prompt(
        tokenizer, given + 2 * own.tokens
    )
