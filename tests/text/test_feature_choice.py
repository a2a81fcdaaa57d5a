from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from rnnlm.text.feature_choice import FeatureChoice, _window_frequencies

KINDS = {(True, True): "word", (True, False): "initial", (False, True): "final", (False, False): "match"}


@given(st.dictionaries(st.text("ab", min_size=1, max_size=6), st.integers(1, 9)), st.integers(0, 4), st.integers(0, 6))
def test_windows_are_those_of_the_word_between_two_marks(words, lowest, highest):
    expected = {kind: Counter() for kind in KINDS.values()}
    for word, count in words.items():
        marked = f"<{word}>"
        for order in range(lowest, highest + 1):
            for window in (marked[start : start + order] for start in range(len(marked) - order + 1)):
                if letters := window.strip("<>"):
                    expected[KINDS["<" in window, ">" in window]][letters] += count
    assert _window_frequencies(words, FeatureChoice(lowest, highest)) == expected
