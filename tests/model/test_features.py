import hashlib
import re
import sys
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import NaiveBayes
from streamnb.model.alphabet import has_tokens
from streamnb.model.listing import counts_of

features = NaiveBayes().features
tokens = NaiveBayes(ngrams=1, char_grams=False).features


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It ISN'T good.", "it isn't good ."),
        ("isn’t ʼtis 'quoted'", "isn't ' tis quoted"),
        ("great:) bad:-( :D <3 ^_^", "great :) bad :-( :d <3 ^_^"),
        ("note:done <30 http://a.b", "note : done < 30 http / a . b"),
        ("parcel😡😡👍🏽", "parcel 😡 👍 🏽"),
        ("\u2764\ufe0f \u2764", "\u2764"),
        ("质量太差，OK", "质 量 太 差 , ok"),
        ("ありがとう 좋아요", "あ り が と う 좋 아 요"),
        ("ОТЛИЧНЫЙ Straße İyi ΟΔΟΣ", "отличный strasse iyi οδοσ"),
        ("बहुत अच्छा ممتاز", "बहुत अच्छा ممتاز"),
        ("cafe\u0301 café", "café"),
        ("ＦＲＥＥ 𝐟𝐫𝐞𝐞 fr\u00adee ﬁne", "free fine"),
        ("a\u2028b\x00c\u200bd\u00a0e", "a b c d e"),
        (":d'a x:)'b", ":d ' a x :) b"),
        ("x" * 63 + "'s " + "y" * 64 + "'t", "x" * 63 + "' s " + "y" * 64 + " ' t"),
        ("x" * 70, "x" * 64 + " " + "x" * 6),
    ],
)
def test_tokens(text, expected):
    assert tokens(text) == expected.split(" ")


def test_a_word_and_its_four_characters_are_different_features():
    assert sorted(features("good")) == ["<s> good", "[ goo]", "[good]", "[ood ]", "good", "good </s>"]


@given(st.text("abc'. \n!é1", max_size=60))
def test_features_match_their_definition(text):
    found = re.findall(r"\w+(?:'\w+)*|\S", text)
    padded = [f" {token} " for token in found if token[0].isalnum()]
    grams = [f"[{word[at : at + 4]}]" for word in padded for at in range(len(word) - 3)]
    pairs = list(map(" ".join, pairwise(["<s>", *found, "</s>"]))) if found else []

    assert sorted(features(text)) == sorted({*found, *pairs, *grams})


@given(st.text(st.characters(), max_size=40))
def test_any_text_has_features_exactly_when_it_has_tokens(text):
    assert bool(features(text)) == has_tokens(text)


@given(st.text(st.characters(max_codepoint=0x2FFF), max_size=12))
def test_composed_and_decomposed_text_read_alike(text):
    assert features(unicodedata.normalize("NFD", text)) == features(unicodedata.normalize("NFC", text))


def test_every_character_agrees_with_has_tokens():
    characters = [chr(code) for code in (*range(0x3400), *range(0xF900, 0x10000), *range(0xE0000, 0xE0200))]
    assert [char for char in characters if bool(tokens(char)) != has_tokens(char)] == []


@pytest.mark.parametrize("unit", ["?", "x.", "😀", "x", ":-", "'a", "\u0301\u0316", "㍿", "⑽"])
def test_the_longest_repetitive_texts_are_read(unit):
    text = unit * (256 * 1024 // len(unit.encode()))
    assert 0 < len(features(text)) < 100


def test_features_are_those_that_stored_models_were_counted_with():
    # If this fails, raise FEATURES_VERSION and migrate: retraction needs the same features for ever.
    reader = NaiveBayes()
    codes = [*range(0xD800), *range(0xE000, 0x20000, 3), *range(0x20000, sys.maxunicode, 997)]
    texts = [" ".join(f"a{chr(code)}" for code in codes[at : at + 5000]) for at in range(0, len(codes), 5000)]
    names = sorted(counts_of(reader._counts, "", [*texts, "Don't :-) x:/ <3 ;P (: a_b 1.5"])[::2])

    assert hashlib.sha256("\n".join(names).encode()).hexdigest()[:16] == "c3ee2c8f3449b447"
