import pytest
from babel import localedata
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st
from unicode_rbnf import RbnfEngine

from rnnlm.options.text import TextOptions
from rnnlm.text.prose.cleaner import ProseCleaner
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
        ("yo", "Ni -5, au 1,000.5. Sawa", "Ni -5 au 1,000.5|Sawa"),  # a language with no words for numbers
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
        ("tr", "3,05 4,1 ve 121100", "üç virgül sıfır beş dört virgül bir ve yüz yirmi bir bin yüz"),
        ("vi", "3,05 và 3,5", "ba phẩy không năm và ba phẩy năm"),
        ("es", "3,5 o 3.14 o 10 000", "tres coma cinco o tres coma uno cuatro o diez mil"),
        ("es_MX", "3.5", "tres punto cinco"),
        ("ru", "3,05 и 21", "три запятая ноль пять и двадцать один"),
        ("pl", "3. dzień", "trzeci dzień"),
        ("zh", "2020年有105个，3.5元，50%", "二零二零年有一百零五个 三点五元 百分之五十"),
        ("ja", "25人と3.5キロ", "二十五人と三点五キロ"),
        ("ar", "٣٫٥", "ثلاثة فاصل خمسة"),
        ("lt", "100000 ir 3,5", "100000 ir 3,5"),
        ("en", "₹2,50,000 or 1,00,000", "two hundred and fifty thousand rupees or one hundred thousand"),
        ("en", "10 000 or 10\u202f000 or 10'000", "ten thousand or ten thousand or ten thousand"),
        ("en", "3,5 or 1,2,3", "three point five or one two three"),
        ("de", "10 000, 2.5 t, 3.30 Uhr", "zehntausend zwei Komma fünf t drei Uhr dreißig"),
        ("fr", "1.000 ou 1,000,000", "mille ou un million"),
    ],
)
def test_numbers_are_written_as_they_are_spoken(language, written, spoken):
    assert cleaned(written, language=language) == spoken


def test_the_second_rules_stay_as_they_were():
    assert cleaned("4,1 ve 10 000", language="tr", cleaning_version=2) == "dörtvirgüldokuz ve on sıfır sıfır sıfır"
    assert cleaned("<i>it</i>&amp; <|en|>", cleaning_version=2) == "<i> it </i> &amp en"


def test_html_and_control_tokens_are_not_words():
    assert cleaned("<|en|>&gt;&gt; It&#39;s <i>late</i>,&nbsp;R&D<br>said <unk>") == "It's late R&D said <unk>"


# Babel lacks the others.
LANGUAGES = [
    name for name in sorted(RbnfEngine.get_supported_languages()) if localedata.exists(name) and name.isalpha()
]
# These keep their digits. Asking the cleaner which do would hide a language that it has lost.
LANGUAGES = [name for name in LANGUAGES if name not in ("root", "ga", "lt", "vec", "zu")]


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_two_numbers_are_spoken_alike(language):
    """As they are where a library drops a zero or a word for "thousand"."""
    cleaner = ProseCleaner(language)
    numbers = [
        str(factor * 10**power + rest) for factor in (1, 2, 120, 121) for power in (0, 3, 6) for rest in (0, 100)
    ]
    numbers = {*numbers, "100", "100000", *(format_decimal(value, locale=language) for value in (3.05, 3.5, 4.1, 4.9))}
    spoken = [" ".join(next(cleaner.sentences(number))) for number in numbers]
    assert len(set(spoken)) == len(numbers) and not any(map(str.isdecimal, "".join(spoken)))


NUMBER_LIKE = st.lists(
    st.sampled_from([*"01259.,:/- $€%#", "000", "1990", "12", "9" * 11, "st", "s", "Jan", " am ", " Uhr", "٣"]),
    max_size=9,
).map("".join)


@given(NUMBER_LIKE, st.sampled_from(["en", "de"]) | st.sampled_from([name for name in LANGUAGES if name != "ko"]))
def test_no_digit_is_left_in_a_language_that_has_words_for_them(line, language):
    assert not any(map(str.isdecimal, cleaned(line, language=language)))


@given(st.text("aB5é.,!'-\"<>[]。#· "), st.sampled_from([1, 2, 3]))
def test_cleaning_clean_text_changes_nothing(line, version):
    for sentence in cleaned(line, cleaning_version=version).split("|"):
        assert cleaned(sentence, cleaning_version=version) == sentence


def test_wrapped_lines_are_joined_but_transcripts_are_not(tmp_path):
    long = "and it came to pass that he went down to the sea"
    (tmp_path / "text").write_text(f"Chapter One\n{long}\n{long} with Mr.\nLee. Then he left.\n\n{long}\n{long}\nyes\n")
    found = [" ".join(words) for words in read_sentences(tmp_path / "text", TextOptions(clean_text=True))]
    assert found == ["Chapter One", f"{long} {long} with Mr Lee", "Then he left", long, long, "yes"]
