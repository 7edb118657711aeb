"""Parse a file of labels in XML."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from countlens.core.errors import InputError


def parse(path: Path, root_tag: str, kind: str) -> Element:
    """The root, with all tags in lower case and without a namespace. `kind` names the labels in messages."""
    data = path.read_bytes()
    if b"<!DOCTYPE" in data:
        raise InputError(f"{path} has a DOCTYPE, which {kind} labels don't need. Remove it.")
    is_utf16 = b"\0" in data
    if not is_utf16:
        data = data.strip(b" \t\r\n")  # XML allows nothing before its declaration.
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML ({error}). Save it as UTF-8, and write & as &amp;.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != root_tag:
        raise InputError(f"{path} holds <{root.tag}>, where {kind} labels have <{root_tag}>. Move it away from them.")
    return root
