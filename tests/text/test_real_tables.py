"""Tables that are made as those of sherpa-onnx's recognisers are."""

import io

import pytest
import sentencepiece
from support import invoke, refusal

from rnnlm.text.storage import load_tokenizer
from rnnlm.workdir.layout import WorkDir

LINES = ["我们今天去北京开会", "老师明天去学校看书", "他们 GO TO 上海 BY TRAIN", "OUR TRAIN GOES TO THE HARBOUR"]
# The letters for the bytes, as sherpa-onnx lists them.
RANGES = [(256, 287), (32, 126), (288, 305), (308, 318), (321, 328), (330, 382), (384, 422)]
BYTE_LETTERS = [chr(code) for first, last in RANGES for code in range(first, last + 1)]


def spaced(line):
    return " ".join("".join(letter if letter.isascii() else f" {letter} " for letter in line).split())


def as_byte_letters(line):
    return "".join(BYTE_LETTERS[byte] for byte in spaced(line).encode())


def recogniser(folder, lines, vocab_size, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines * 5),
        model_writer=model,
        vocab_size=vocab_size,
        hard_vocab_limit=False,
        model_type="bpe",
        user_defined_symbols=["<blk>", "<sos/eos>"],
        unk_id=2,
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
        **options,
    )
    (folder / "bpe.model").write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    write_table(folder, map(processor.id_to_piece, range(processor.get_piece_size())))
    return processor


def write_table(folder, tokens):
    (folder / "tokens.txt").write_text("".join(f"{token} {index}\n" for index, token in enumerate(tokens)))


def prepare(folder, *options, call=invoke):
    (folder / "text.txt").write_text("".join(f"{line}\n" for line in LINES * 10))
    return call(
        "prepare", "--preset", "tiny", "--tokens", folder / "tokens.txt", *options, folder / "text.txt", folder / "exp"
    )


def units_of(folder, line):
    tokenizer = load_tokenizer(WorkDir(folder / "exp").config)
    ids = tokenizer.encode(line.split(), "the line").ids
    return [tokenizer.vocabulary.words[index] for index in ids], "".join(tokenizer.decode(ids))


@pytest.mark.parametrize("has_model", [True, False])
def test_byte_level_pieces_are_the_recognisers(tmp_path, has_model):
    processor = recogniser(tmp_path, [*map(as_byte_letters, LINES), " ".join(BYTE_LETTERS[33:])], 600)
    result = prepare(tmp_path, *["--bpe-model", tmp_path / "bpe.model"] * has_model)
    assert result.exit_code == 0 and "Warning" not in result.stderr
    for line in LINES:
        assert units_of(tmp_path, line) == (
            processor.encode(as_byte_letters(line), out_type=str),
            line.replace(" ", ""),
        )
    assert units_of(tmp_path, "渡輪")[1] == "渡輪"


def test_a_table_with_bytes_spells_anything_without_its_model(tmp_path):
    processor = recogniser(tmp_path, LINES, 400, byte_fallback=True)
    prepare(tmp_path)
    assert (
        units_of(tmp_path, "TO É")[0] == units_of(tmp_path, "TO E\u0301")[0] == processor.encode("TO É", out_type=str)
    )
    assert units_of(tmp_path, "北港") == (["▁", "北", "<0xE6>", "<0xB8>", "<0xAF>"], "北港")

    conf = tmp_path / "exp/config/text.conf"  # as it was before bytes were used
    conf.write_text(conf.read_text().replace("spells_bytes=true\n", ""))
    assert units_of(tmp_path, "TO É")[0][-1] == "<unk>"


def test_characters_are_spaced_where_the_table_shows_it_or_the_user_says_so(tmp_path):
    processor = recogniser(tmp_path, list(map(spaced, LINES)), 200)
    assert "Warning" not in prepare(tmp_path, "--bpe-model", tmp_path / "bpe.model").stderr
    assert units_of(tmp_path, LINES[2])[0] == processor.encode(spaced(LINES[2]), out_type=str)

    write_table(tmp_path, ["<blk>", "<unk>", "▁", "▁我", *sorted(set("".join(LINES)) - {" "})])
    assert "--space-characters true" in prepare(tmp_path).stderr
    assert units_of(tmp_path, "我们")[0] == ["▁我", "们"]
    assert "Warning" not in prepare(tmp_path, "--space-characters", "true").stderr
    assert units_of(tmp_path, "我们")[0] == ["▁我", "▁", "们"]


def test_a_table_may_lack_some_pieces_of_its_model(tmp_path):
    processor = recogniser(tmp_path, LINES, 200)
    pieces = [processor.id_to_piece(index) for index in range(processor.get_piece_size())]
    write_table(tmp_path, ["__DUMMY__" if piece == "▁BY" else piece for piece in pieces if piece != "▁GOES"])
    assert prepare(tmp_path, "--bpe-model", tmp_path / "bpe.model").exit_code == 0
    assert units_of(tmp_path, "TRAIN GOES")[0] == ["▁TRAIN", "<unk>"]


@pytest.mark.parametrize("piece", ["fer@@", "##ry"])
def test_other_marks_are_refused(tmp_path, piece):
    write_table(tmp_path, ["<blank>", "the", piece, "<unk>"])
    assert f"joins pieces with {piece.strip('fery')}" in prepare(tmp_path, call=refusal)


def test_a_route_that_cannot_work_is_named_before_training(tmp_path):
    write_table(tmp_path, ["<unk>", "▁", *sorted(set("".join(LINES)) - {" "}), "<blk>"])
    assert "NeMo" in prepare(tmp_path).stderr
    (tmp_path / "vosk/am-onnx").mkdir(parents=True)
    assert "export-onnx" in refusal("prepare", "--vocab", tmp_path / "vosk", tmp_path / "text.txt", tmp_path / "other")
