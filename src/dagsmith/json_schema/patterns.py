"""Regular expressions that mean the same to JavaScript, Java and Python."""

import re
from collections.abc import Iterable, Iterator

REFERENCE = r"\$\{"
JINJA = r"\{[{%#]"
MERGE_KEY = "<<"  # some editors show it to `propertyNames`


def escaped(text: str) -> str:
    """`re.escape` also escapes characters that JavaScript's Unicode mode does not allow to be."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)


def exactly(words: Iterable[str]) -> str:
    return rf"^\s*(?:{'|'.join(map(escaped, words))})\s*$"


def any_case(words: Iterable[str]) -> str:
    """JSON Schema has no flag for it."""
    spelt = ("".join(map(_either_case, word)) for word in words)
    return rf"^\s*(?:{'|'.join(spelt)})\s*$"


def _either_case(letter: str) -> str:
    cases = dict.fromkeys(letter + letter.lower() + letter.upper())
    return f"[{''.join(cases)}]" if len(cases) > 1 else escaped(letter)


def one_slip_from(words: Iterable[str]) -> str:
    """A letter added, dropped or changed, or two swapped. The words themselves match too."""
    return f"^(?:{'|'.join(dict.fromkeys(slip for word in words for slip in _slips(word)))})$"


def _slips(word: str) -> Iterator[str]:
    for at, letter in enumerate(word):
        before, after = word[:at], word[at + 1 :]
        yield rf"{before}(?:\D?|{letter}\D|\D{letter}){after}"
        yield f"{before}{after[:1]}{letter}{after[1:]}"
