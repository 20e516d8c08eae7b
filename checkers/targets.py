"""Finding a claim from the way that a command names it: an id of the papers, or FILE.py:NAME."""

import os
from contextlib import suppress
from pathlib import Path

from ..models.errors import InputError, unknown
from .claims.claim import Claim
from .userfiles import is_user_target, load_module, split_target


def claims_in(target: str) -> dict[str, Claim]:
    """The claims that FILE.py defines, or the one that FILE.py:NAME names, each under its FILE.py:NAME."""
    path, name = split_target(target)
    module = load_module(path)
    claims = {key: value for key, value in vars(module).items() if isinstance(value, Claim)}
    if name and name not in claims:
        if callable(vars(module).get(name)):
            raise InputError(f"{path}: {name} is not a claim. Put @claim above it")
        raise InputError(f"{path}: {unknown('claim', name, claims)}")
    if not claims:
        raise InputError(f"{path} defines no claim. Put @claim above a function")
    return {f"{path}:{key}": value for key, value in claims.items() if name in ("", key)}


def find_claim(target: Claim | str) -> Claim:
    if isinstance(target, Claim):
        return target
    if not isinstance(target, str):
        raise InputError(f"{target!r} is not a claim. Put @claim above it")
    if is_user_target(target):
        first, *others = (claims := claims_in(target))
        if others:
            raise InputError(f"{target} defines {len(claims)} claims. Name one: {', '.join(claims)}")
        return claims[first]
    from .papers import searchable_claim

    return searchable_claim(target)


def target_of(claim: Claim, folder: Path) -> str:
    """How a file in `folder` refers to the claim."""
    if claim.is_from_the_papers:
        return claim.name
    names = [name for name, value in claim.function.__globals__.items() if value is claim]
    file = Path(claim.function.__code__.co_filename).absolute()
    with suppress(ValueError):  # On Windows no relative path leads to another drive.
        file = Path(os.path.relpath(file, folder.resolve()))
    return f"{file.as_posix()}:{names[0] if names else claim.name}"
