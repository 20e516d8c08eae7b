"""Reading and writing MDPs. `sources` picks the reader; each format has one module or one folder."""

from .json_file import mdp_from_json, mdp_to_json, read_json, save
from .numbers import parse_number
from .reading import Loaded, located
from .sources import load, load_with_notes

__all__ = [
    "Loaded", "load", "load_with_notes", "located", "mdp_from_json", "mdp_to_json", "parse_number", "read_json", "save",
]  # fmt: skip
