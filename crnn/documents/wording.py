"""What a line's text tells about its place in a paragraph, and how lines join."""

import re
from unicodedata import east_asian_width, normalize

_NUMBER = r"(?:\d{1,3}|[A-Ha-h]|[一二三四五六七八九十]{1,3})"
_MARKER = re.compile(
    rf"\s*(?:[(（\[【]{_NUMBER}[)）\]】]|{_NUMBER}(?:[、)）]|[.．](?!\d))|[•●○■□◆◇▪►★※①-⒛]|[·*–-](?=\s|$)"
    r"|第[\d一二三四五六七八九十百]+[章节節条條](?=\s|$))\s*"
)
_LONGEST_WORD = 14  # A longer one is a path or a formula, after which any line would count as full.
_CLOSERS = r"[\"'”’」』)）]*\s*$"


def starts_item(text: str) -> bool:
    """As in a list: 1. or (a) or a bullet."""
    return bool(_MARKER.match(text))


def is_marker(text: str) -> bool:
    """An item's or a section's number, or a bullet, with nothing after it."""
    return bool(_MARKER.fullmatch(text) or re.fullmatch(r"(?:\d\d?|[A-Z])(?:\.\d\d?)+", text))


def is_next_item(first: str, second: str) -> bool:
    """As B. is after A."""
    one, other = (
        re.match(r"\W?(?:(\d+)|([A-Ha-h]))[^A-Za-z\d]", normalize("NFKC", each)) for each in (first, second)
    )
    if not (one and other and bool(one[1]) == bool(other[1])):
        return False
    return (
        starts_item(first) and int(one[1]) + 1 == int(other[1])
        if one[1]
        else ord(one[2]) + 1 == ord(other[2])
    )


def ends_sentence(text: str) -> bool:
    return bool(re.search(r"[。！？.!?：:…]" + _CLOSERS, text))


def ends_clause(text: str) -> bool:
    return ends_sentence(text) or bool(re.search(r"[，；,;]" + _CLOSERS, text))


def is_prose(text: str) -> bool:
    return bool(re.search(r"[，。；！？]|[^\W\d][,;]|[a-z]{2}\.(?!\w)|(?:[a-z]+ ){3}", text))


def is_numeric(text: str) -> bool:
    return 2 * sum(map(str.isdigit, text)) >= max(1, sum(map(str.isalnum, text)))


def is_full_width(text: str) -> bool:
    return all(map(_is_wide, text))


def is_field(text: str) -> bool:
    """A short label and a colon, as on a form."""
    return bool(re.match(r"(?:[^\W\d] ?){1,6}[：:]|[A-Z][a-z]+(?: \w+)?:", text))


def first_word_width(text: str) -> float:
    """The room that the line before needed for it, in character heights. No line starts with a comma."""
    word = re.match(r"[“‘（《「(—]*(?:[!-~]+|.)[，。、；：！？”’）》」]*", text)
    chars = word[0][:_LONGEST_WORD] if word else " "
    return sum(1 if _is_wide(char) else 0.55 for char in chars) + 0.3 * chars.isascii()


def joined(first: str, second: str, is_line_break: bool = True) -> str:
    """Words get a space between them, and Chinese characters none. A hyphenated word is whole again."""
    first, second = first.rstrip(), second.lstrip()
    if not (first and second) or _is_wide(first[-1]) or _is_wide(second[0]):
        return first + second
    if is_line_break and re.search(r"\w-$", first):
        return first[:-1] + second if first[-2].islower() and second[0].islower() else first + second
    is_quoted_chinese = (first[-1] in "“”‘’—…" or second[0] in "“”‘’—…") and any(
        map(_is_wide, first[-3:] + second[:3])
    )
    return first + " " * (not is_quoted_chinese) + second


def _is_wide(char: str) -> bool:
    return east_asian_width(char) in "WF"
