import gzip

import pytest
from support import refusal, rnnlm

from rnnlm.text.sentences import read_sentences

SRT = """\
1
00:00:00,120 --> 00:00:01,900
The ferry leaves
the <font color="red">harbour</font>

2
00:00:02,120 --> 00:00:03,900
<i>long before noon.</i> [horn]

3
00:00:04,120 --> 00:00:05,900
- No.
- ANNA: Tea &amp; cake?

4
00:00:06,120 --> 00:00:07,900
{\\an8}No.

5
00:00:08,120 --> 00:00:09,900
No.
"""
VTT = """\
WEBVTT

STYLE
::cue { color: red }

intro
00:00.000 --> 00:01.990 align:start
\x20
<v Anna>the<00:00:00.200><c> ferry</c><00:00:00.400><c> leaves</c>

NOTE check this
and this

00:01.990 --> 00:02.000
the ferry leaves

second cue
00:02.000 --> 00:03.990
the ferry leaves
long<00:00:02.200><c> before</c><00:00:02.400><c> noon</c>
"""


def sentences(path):
    return [" ".join(words) for words in read_sentences(path)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_subtitles_give_only_what_is_said(tmp_path, line_end):
    (tmp_path / "film.SRT").write_bytes(SRT.replace("\n", line_end).encode("utf-16"))
    (tmp_path / "talk.vtt.gz").write_bytes(gzip.compress(VTT.replace("\n", line_end).encode()))
    film = ["The ferry leaves the harbour long before noon.", "No.", "Tea & cake?", "No.", "No."]
    assert sentences(tmp_path / "film.SRT") == film
    assert sentences(tmp_path / "talk.vtt.gz") == ["the ferry leaves", "long before noon"]


def test_subtitles_are_corpora_of_a_folder_and_texts_to_score(tmp_path, trained_original):
    (folder := tmp_path / "text").mkdir()
    (folder / "talk.vtt").write_text(VTT)
    (folder / "dev.txt").write_text("the ferry\n")
    rnnlm("prepare", "--preset", "tiny", "--min-count", 1, "--words-per-split", 100, folder, tmp_path / "exp")
    assert (tmp_path / "exp/counts/talk.counts").read_text().split()[::2] == sorted(
        ["</s>", "the", "ferry", "leaves", "long", "before", "noon"]
    )
    assert "on 8 words of 2 sentences" in rnnlm("perplexity", trained_original, folder / "talk.vtt")


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("manifest.txt", '{"audio_filepath": "a.wav", "text": "The ferry."}\n' * 3, "JSON"),
        ("all.json", '[\n  {\n    "text": "The ferry."\n  }\n]\n', "JSON"),
        ("validated.txt", "id\tpath\tsentence\n" + "c0\ta.mp3\tThe ferry leaves.\n" * 3, "a table of 3 columns"),
        ("calls.tsv", "a.mp3\tThe ferry leaves.\n" * 3, "a table of 2 columns"),
        ("calls.csv", 'path;text\na.mp3;"The ferry; it leaves."\nb.mp3;It is late, again\n', "a table of 2 columns"),
        ("calls.txt", "call 1 anna 0.00 2.10 the ferry\n" * 3, "STM"),
        ("calls.ctm", "call 1 0 1 the\n" * 3, "CTM"),
        ("film.txt", SRT, "subtitles"),
        ("text.srt", "the ferry leaves\nat noon\n", "no timed cues"),
        ("u1.lat", "VERSION=1.0\nUTTERANCE=u1\nN=4 L=4\n", "HTK"),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, name, content, kind):
    (tmp_path / name).write_text(content)
    assert kind in refusal("prepare", tmp_path / name, tmp_path / "exp")


@pytest.mark.parametrize(
    ("name", "content"),
    [("one.csv", "yes, it is\nno\nit is late\n"), ("tabs.txt", "a\tb\tc\n" * 3), ("one.tsv", "a b\n" * 3)],
)
def test_sentences_with_commas_or_tabs_are_no_table(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert len(sentences(tmp_path / name)) == 3
