"""The same text, as other editors and shells save it."""
import codecs

import pytest


def crlf(text):
    return text.replace("\n", "\r\n")


ENCODINGS = {
    "crlf": lambda text: crlf(text).encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + crlf(text).encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}
YAML_VARIANTS = {
    **ENCODINGS,
    "comments": lambda text: f"# caf\u00e9: [\n---\n{text}\n# the end".encode(),
}


def each(variants):
    """Gives a test `save`, which turns text into the bytes of one variant."""
    return pytest.mark.parametrize("save", variants.values(), ids=variants)
