"""Keep a spreadsheet from running a user's text as a formula."""

import re

# Text that a spreadsheet would run. It is written behind a quote, which reading takes off again.
FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def escape_formula(text: str) -> str:
    """One line for a CSV cell, after an apostrophe if it could be run."""
    text = re.sub(r"[\r\n]", " ", text)
    return f"'{text}" if FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Without the apostrophe of `escape_formula`."""
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text
