"""Words that people typed: those that are one word, and those that look like typos for another."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import takewhile

from svmqp.inputs import folded

# A typo is in at most this many rows, and the word that was meant is this many times commoner.
_MOST_TYPOS, COMMONER = 3, 5
# Where more words than this are rare, being rare says nothing; so many are compared, and no more.
_MOST_COMPARED = 100
# Accents, punctuation and word breaks. The signs of grades and names, as in A+, A- and C#, count.
_MARKS = re.compile(r"""[\u0300-\u036f!?"'`‘’“”]|(?<=[^\W\d_])[ _.-](?=[^\W\d_])""")
_QUOTED = re.compile(r"""^(['"])(.+)\1$""")
# Shorter words often differ in one letter, as cat and car do.
_LONG_WORD = 5


def unpunctuated(text: str) -> str:
    """Folded, and without quotes around it, or a full stop or the like at its end."""
    return _QUOTED.sub(r"\2", folded(text).rstrip(".,;: ") or folded(text))


def usual_spellings(
    counts: Counter[str], key: Callable[[str], str], known: Collection[str] = ()
) -> dict[str, str]:
    """Each word's spelling among those of the same key: the only known one, or the commonest."""
    rivals = Counter(map(key, known))
    chosen = {key(word): word for word in known if rivals[key(word)] == 1}
    for word, _ in counts.most_common():
        chosen.setdefault(key(word), unicodedata.normalize("NFC", word))
    return {word: word if word in known else chosen[key(word)] for word in counts}


def are_codes(words: Iterable[str]) -> bool:
    """Whether letter case may carry meaning, as in the genotypes Aa and AA."""
    return all(len(word) <= 2 for word in words)


def typos(counts: Counter[str]) -> Iterator[tuple[str, str]]:
    """Each word that seems mistyped, with the one that was meant."""
    for word, usual in usual_spellings(counts, unpunctuated).items():
        if word != usual:
            yield word, usual
    rare = [word for word, count in counts.items() if count <= _MOST_TYPOS]
    for word in rare if len(rare) <= _MOST_COMPARED else ():
        for usual, count in counts.most_common(_MOST_COMPARED):
            if count >= COMMONER * counts[word] and _is_near(word, usual):
                yield word, usual


def _is_near(word: str, usual: str) -> bool:
    """Whether they differ only in marks or by one small letter, or the first is an initial.

    Capitals and digits are left alone, since they tell classA from classB, and NN from NNS.
    """
    if _unmarked(word) == _unmarked(usual) != "":
        return True
    if word.lower() == usual[0].lower() and usual[1:].isalpha() and usual[1:].islower():
        return word.islower() or len(usual) > 2  # C and Ca are elements.
    start = _shared_length(word.lower(), usual.lower())
    end = _shared_length(word[start:][::-1], usual[start:][::-1])
    ours, theirs = word[start : len(word) - end], usual[start : len(usual) - end]
    changed = ours + theirs
    is_inside = word[start - 1 : start].isalpha() and len(usual) > 2
    if not (is_inside and changed.isalpha() and changed.islower()):
        return False
    is_swapped = len(ours) == 2 and ours == theirs[::-1]
    is_replaced = len(ours) == len(theirs) == 1 and len(usual) >= _LONG_WORD
    return len(changed) == 1 or is_swapped or is_replaced


def _shared_length(first: str, second: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def _unmarked(word: str) -> str:
    return _MARKS.sub("", unicodedata.normalize("NFD", unpunctuated(word)))
