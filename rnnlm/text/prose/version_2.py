"""The second rules of `--clean-text`, for the models that were prepared with them.

They had num2words for every language, knew one way to group digits, and left HTML as it was.
"""

from rnnlm.text.prose.cleaner import ProseCleaner
from rnnlm.text.prose.spoken_numbers import NumberSpeaker


class SecondCleaner(ProseCleaner):
    _other_speaker = NumberSpeaker

    def speak(self, text: str) -> str:
        return self.speaker.speak(text)

    def _without_markup(self, line: str) -> str:
        return line
