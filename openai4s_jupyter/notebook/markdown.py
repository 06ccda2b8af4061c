"""Makes a model's Markdown safe to keep in a notebook."""

import re

# Diagrams can hold images too, and these TeX commands take styles or addresses.
_OPENING = re.compile(
    r"!(?=\[)|<(?=[A-Za-z])|(?:```|~~~)[^\S\n]*m(?=ermaid)"
    r"|\\(?=(?:style|bbox|mmlToken|unicode|require|data)(?![A-Za-z]))"
)
_HARMLESS = re.compile(r"!\[[\w .,-]*\]\(\w[\w./-]*\)|<(?:b|i|em|strong|sub|sup|br|code|details|summary)\s*/?>")
_WHOLE = re.compile(
    r"!\[[^\]\n]{0,200}\]\([^)\n]{0,2000}\)|<[^<>]{1,2000}>|(```|~~~)(?s:.{1,5000}?)\n\1$|\\[^$]{1,2000}\$", re.M
)
_MATHS = re.compile(r"<[A-Za-z]\w*\$")


def inert(text: str, keeping: str = "") -> str:
    """Nothing in the result fetches from elsewhere when it is shown, unless it was in `keeping` already.

    An image's address can carry the user's data to any server. A word joiner after the opening
    character is invisible, and makes what follows plain text.
    """

    def disarm(opening: re.Match[str]) -> str:
        whole = _WHOLE.match(text, opening.start())
        safe = _HARMLESS.match(text, opening.start()) or _MATHS.match(text, opening.start())
        return opening[0] if safe or (whole and whole[0] in keeping) else f"{opening[0]}\u2060"

    return _OPENING.sub(disarm, text)


def ticks(text: str) -> str:
    """More backticks than the text has in a row, so that between two of these it stays text."""
    return "`" * (max(map(len, re.findall("``+", text)), default=2) + 1)


def fenced(text: str, language: str) -> str:
    return f"{ticks(text)}{language}\n{text}\n{ticks(text)}"
