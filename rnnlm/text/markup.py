"""What is in a text and was not spoken as a word."""

import re

TAG = re.compile(r"</?[A-Za-z_-]+>|\[[A-Za-z_-]+\]")  # <unk>, [noise]
HTML_ENTITY = re.compile(r"&(?:[A-Za-z]{2,8}\d?|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});")
_CONTROL_TOKEN = re.compile(r"<\|[^|<>]{0,40}\|>")  # such as Whisper's <|en|> and <|2.48|>


def without_control_tokens(text: str) -> str:
    return _CONTROL_TOKEN.sub(" ", text) if "<|" in text else text
