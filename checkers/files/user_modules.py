"""Loading a user's Python file, and the functions or claims in it."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeGuard
from zlib import crc32

from ...models.errors import InputError, UserCodeError, unknown
from ..claims import Claim

if TYPE_CHECKING:
    from ...proofs import LazyTheorem


def is_user_target(target: str) -> bool:
    """Whether the target is FILE.py or FILE.py:NAME."""
    return target.endswith(".py") or ".py:" in target


def split_target(target: str) -> tuple[Path, str]:
    """The file, and the name or ""."""
    file, _, name = (target, "", "") if target.endswith(".py") else target.rpartition(":")
    return Path(file), name


def load_module(path: Path) -> ModuleType:
    """Run the file as Python runs a script, with its folder importable, but not as __main__."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    file = path.resolve()
    module = ModuleType(f"user_{crc32(bytes(file)):08x}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.insert(0, str(file.parent))
    try:
        exec(compile(source, file, "exec"), vars(module))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise UserCodeError(f"{path} raised while it was loading", error) from error
    return module


def load_function(target: str) -> Callable[..., Any]:
    """The callable that FILE.py:NAME names."""
    path, name = split_target(target)
    module = load_module(path)
    if not callable(found := vars(module).get(name)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        if not name:
            raise InputError(f"name one function, as in {path}:{own[-1] if own else 'NAME'}")
        raise InputError(f"{path}: {unknown('function', name, own)}")
    return found


def is_users_theorem(value: object) -> "TypeGuard[LazyTheorem]":
    """It does not import the class, which would load sympy for every file."""
    lazy = sys.modules.get("mdpcheck.proofs.lazy")
    return lazy is not None and isinstance(value, lazy.LazyTheorem) and not value.has_model


def claims_in(target: str) -> "dict[str, Claim | LazyTheorem]":
    """The claims and theorems that FILE.py defines, or the one that FILE.py:NAME names, each under its FILE.py:NAME."""
    path, name = split_target(target)
    module = load_module(path)
    claims = {key: value for key, value in vars(module).items() if isinstance(value, Claim) or is_users_theorem(value)}
    if name and name not in claims:
        if callable(vars(module).get(name)):
            raise InputError(f"{path}: {name} is not a claim. Put @claim above it")
        raise InputError(f"{path}: {unknown('claim', name, claims)}")
    if not claims:
        raise InputError(f"{path} defines no claim. Put @claim or @theorem above a function")
    return {f"{path}:{key}": value for key, value in claims.items() if name in ("", key)}


def target_of(claim: Claim, folder: Path) -> str:
    """How a file in `folder` refers to the claim."""
    if claim.has_id:
        return claim.name
    function = (claim.theorem and claim.theorem.source) or claim.written
    names = [name for name, value in function.__globals__.items() if value is (claim.theorem or claim)]
    file = Path(function.__code__.co_filename).absolute()
    with suppress(ValueError):  # On Windows no relative path leads to another drive.
        file = Path(os.path.relpath(file, folder.resolve()))
    return f"{file.as_posix()}:{names[0] if names else claim.name}"
