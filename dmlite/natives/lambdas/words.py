"""Measures and forms of words that SystemDS offers to lambdas."""

from __future__ import annotations

from dmlite.runtime.scalars import divide

# Porter's steps 2 and 3, as suffix>replacement, and his step 4. In each, only the longest matching suffix is tried.
_STEP_2 = (
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e ousli>ous ization>ize "
    "ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive biliti>ble"
)
_STEP_3 = "icate>ic ative> alize>al iciti>ic ical>ic ful> ness>"
_STEP_4 = "al ance ence er ic able ible ant ement ment ent ion ou ism ate iti ous ive ize"
_STEPS = [
    (least, sorted((rule.partition(">") for rule in rules.split()), key=lambda rule: -len(rule[0])))
    for least, rules in ((1, _STEP_2), (1, _STEP_3), (2, _STEP_4))
]


def jaccard(left: str, right: str) -> float:
    """The overlap of two sets of characters."""
    first, second = set(left), set(right)
    return divide(len(first & second), len(first | second))


def word_error_rate(reference: str, hypothesis: str) -> float:
    """The edits, in words, that make the hypothesis the reference, over the length of the longer."""
    wanted, heard = reference.split(), hypothesis.split()
    costs = list(range(len(heard) + 1))
    for word in wanted:
        above, costs = costs, [costs[0] + 1]
        for position, other in enumerate(heard):
            costs.append(min(above[position] + (word != other), above[position + 1] + 1, costs[-1] + 1))
    return divide(costs[-1], max(len(wanted), len(heard)))


def stem(word: str) -> str:
    """Porter's algorithm of 1980 for stripping English suffixes."""
    if len(word) <= 2:
        return word
    word = _without_inflection(word)
    for least, rules in _STEPS:
        for suffix, _, replacement in rules:
            if word.endswith(suffix):
                root = word[: -len(suffix)]
                if _measure(root) >= least and (suffix != "ion" or root.endswith(("s", "t"))):
                    word = root + replacement
                break
    if word.endswith("e") and _measure(word[:-1]) > _ends_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


def _without_inflection(word: str) -> str:
    if word.endswith(("sses", "ies")):
        word = word[:-2]
    elif not word.endswith("ss"):
        word = word.removesuffix("s")
    root = word.removesuffix("ed") if word.endswith("ed") else word.removesuffix("ing")
    if word.endswith("eed"):
        word = word[:-1] if _measure(word[:-3]) else word
    elif root != word and "v" in _form(root):
        word = root
        if root.endswith(("at", "bl", "iz")) or (_measure(root) == 1 and _ends_short(root)):
            word = root + "e"
        elif root[-2:-1] == root[-1] and _form(root)[-1] == "c" and root[-1] not in "lsz":
            word = root[:-1]
    return word[:-1] + "i" if word.endswith("y") and "v" in _form(word[:-1]) else word


def _form(word: str) -> str:
    """A v for each vowel and a c for each consonant. Y is a vowel after a consonant."""
    form = ""
    for letter in word:
        form += "v" if letter in "aeiou" or (letter == "y" and form.endswith("c")) else "c"
    return form


def _measure(word: str) -> int:
    return _form(word).count("vc")


def _ends_short(word: str) -> bool:
    return _form(word).endswith("cvc") and word[-1] not in "wxy"
