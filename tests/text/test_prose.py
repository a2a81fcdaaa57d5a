import num2words
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rnnlm.options.text import TextOptions
from rnnlm.text.sentences import read_sentences, sentences_of_line


def cleaned(line, **options):
    return "|".join(map(" ".join, sentences_of_line(line, TextOptions(clean_text=True, **options), "the line")))


@pytest.mark.parametrize(
    ("prose", "expected"),
    [
        ('"Stop!" he said. Dr. J. Smith (of the U.S. Navy) didn’t.', "Stop he said|Dr J Smith of the U.S Navy didn't"),
        ("It cost $1,234.50 -- up 5%! Well-known, so-so... why?", "It cost $1,234.50 up 5%|Well-known so-so|why"),
        ("so did I. one,two—three;four <unk> [noise] [1]", "so did I|one two three four <unk> [noise] 1"),
        ("他 来 了。我 走 了！ नमस्ते दुनिया। ¿Qué\u00a0tal?", "他 来 了|我 走 了|नमस्ते दुनिया|Qué tal"),
        ("On Jan. 5 it was -5 in C#. La col·lega", "On Jan|5 it was 5 in C|La col lega"),
        ("*** ... ---", ""),
    ],
)
def test_the_first_rules_stay_as_they_were(prose, expected):
    assert cleaned(prose, cleaning_version=1) == expected


@pytest.mark.parametrize(
    ("language", "prose", "expected"),
    [
        (None, '"Stop!" he said. Dr. J. Smith (of the U.S. Navy) ran.', "Stop he said|Dr J Smith of the U.S Navy ran"),
        (None, "so did I. one,two—three;four <unk> [noise]", "so did I|one two three four <unk> [noise]"),
        (
            None,
            "He said no. Figs, etc. are sold. It was in Jan. We left",
            "He said no|Figs etc are sold|It was in Jan|We left",
        ),
        (None, "C# and C++, well-known; #tag and/or didn’t", "C# and C++ well-known tag and or didn't"),
        (None, "他 来 了。我 走 了！ नमस्ते दुनिया। ¿Qué\u00a0tal?", "他 来 了|我 走 了|नमस्ते दुनिया|Qué tal"),
        (
            None,
            "Կատուն նստեց։ Ինչո՞ւ վազեց։ وہ آیا۔ میں گیا۔ ሰላም።ሂድ።",
            "Կատուն նստեց|Ինչու վազեց|وہ آیا|میں گیا|ሰላም|ሂድ",
        ),
        (None, "La col·lega · arriba. צה״ל ג׳ירפה o‘zbek", "La col·lega arriba|צה״ל ג׳ירפה o‘zbek"),
        ("fi", "EU:n kanta: ei", "EU:n kanta ei"),
        ("de", "Tiere, z. B. Hunde, d. h. alle usw. Ende", "Tiere z B Hunde d h alle usw|Ende"),
        ("de", "Er wurde 30. Dann kam der 2. Zug.", "Er wurde dreißig|Dann kam der zweite Zug"),
        ("fi", "Ota esim. tämä. Hyvä on", "Ota esim tämä|Hyvä on"),
        ("fi", "ota se. hyvä on", "ota se|hyvä on"),
        ("de", "Ludwig XIV. war König", "Ludwig XIV war König"),
        ("sw", "Ni -5, au 1,000.5. Sawa", "Ni -5 au 1,000.5|Sawa"),  # a language with no words for numbers
    ],
)
def test_sentences_and_words_worked_by_hand(language, prose, expected):
    assert cleaned(prose, language=language) == expected


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("en", "-5, 3.14 and 1,021", "minus five three point one four and one thousand and twenty one"),
        ("en", "$1, $2.50 or £0.99", "one dollar two dollars fifty cents or ninety nine pence"),
        ("en", "€3 million, up 5%", "three million euros up five percent"),
        ("en", "$1.5m, £3bn or US$2", "one point five million dollars three billion pounds or two US dollars"),
        ("pt_BR", "R$ 20 no 1º dia", "vinte reais no primeiro dia"),
        ("de", "in den 1980er und 90ern", "in den neunzehnhundertachtziger und neunzigern"),
        ("en", "on Jan. 5, 1990 we", "on January fifth nineteen ninety we"),
        ("en", "2020-01-05, 12/1/2020", "January fifth twenty twenty December first twenty twenty"),
        ("en_GB", "12/1/2020", "the twelfth of January twenty twenty"),
        ("en", "the 21st of the 1980s", "the twenty first of the nineteen eighties"),
        ("en", "10:30, 7:05, 3:00 pm or 4:00", "ten thirty seven oh five three pm or four o'clock"),
        ("en", "5-10 kg, 3/4, No. 7", "five to ten kilograms three quarters number seven"),
        ("en", "007, 555-0123, mp3", "zero zero seven five five five zero one two three mp three"),
        ("de", "am 3. Okt. 1990 um 1:30 Uhr", "am dritten Oktober neunzehnhundertneunzig um ein Uhr dreißig"),
        ("de", "in der 3. Klasse, am 05.01.2020", "in der dritten Klasse am fünften Januar zweitausendzwanzig"),
        ("de", "1.200,50 € oder 3,5 %", "eintausendzweihundert Euro fünfzig oder drei Komma fünf Prozent"),
        ("fr", "le 1er janv. 2020, 10 000 €", "le premier janvier deux mille vingt dix mille euros"),
        ("es", "-3 °C el 5/1/2020", "menos tres grados Celsius el cinco de enero de dos mil veinte"),
        ("tr", "%5 indirim, 3. gün", "yüzde beş indirim üçüncü gün"),
    ],
)
def test_numbers_are_written_as_they_are_spoken(language, written, spoken):
    assert cleaned(written, language=language) == spoken


LANGUAGES = sorted({name[:2] for name in num2words.CONVERTER_CLASSES} - {"am", "ce", "kz"})
NUMBER_LIKE = st.lists(
    st.sampled_from([*"01259.,:/- $€%#", "000", "1990", "12", "9" * 11, "st", "s", "Jan", " am ", " Uhr", "٣"]),
    max_size=9,
).map("".join)


@given(NUMBER_LIKE, st.sampled_from(["en", "de"]) | st.sampled_from(LANGUAGES))
def test_no_digit_is_left_in_a_language_that_has_words_for_them(line, language):
    assert not any(map(str.isdecimal, cleaned(line, language=language)))


@given(st.text("aB5é.,!'-\"<>[]。#· "), st.sampled_from([1, 2]))
def test_cleaning_clean_text_changes_nothing(line, version):
    for sentence in cleaned(line, cleaning_version=version).split("|"):
        assert cleaned(sentence, cleaning_version=version) == sentence


def test_wrapped_lines_are_joined_but_transcripts_are_not(tmp_path):
    long = "and it came to pass that he went down to the sea"
    (tmp_path / "text").write_text(f"Chapter One\n{long}\n{long} with Mr.\nLee. Then he left.\n\n{long}\n{long}\nyes\n")
    found = [" ".join(words) for words in read_sentences(tmp_path / "text", TextOptions(clean_text=True))]
    assert found == ["Chapter One", f"{long} {long} with Mr Lee", "Then he left", long, long, "yes"]
