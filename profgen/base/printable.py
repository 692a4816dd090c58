"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """Escapes control characters and stray bytes, which terminals obey and XML refuses."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
