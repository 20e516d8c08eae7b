"""NumPy's .npz archive. Every header is checked before any array is read, and nothing is unpickled."""

import math
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from numpy.lib import format as npy

from ...arithmetic import Array
from ...errors import InputError
from ..reading import MAX_ARRAY_BYTES, located
from .entries import refuse_large
from .layouts import roles

_SAVE_SPARSE = "Sparse matrices go in a .mat file: scipy.io.savemat('FILE.mat', {'P': [P0, P1], 'R': R})."


def read_npz(path: Path) -> dict[str, Array]:
    try:
        with ZipFile(path) as archive:
            if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
                raise InputError(f"it is one matrix from scipy.sparse.save_npz, with no rewards. {_SAVE_SPARSE}")
            members = roles((member.filename.removesuffix(".npy"), member) for member in archive.infolist())
            if (total := sum(_declared_bytes(archive, member) for member in members.values())) > MAX_ARRAY_BYTES:
                raise InputError(f"the arrays take {total:,} bytes, over the limit of {MAX_ARRAY_BYTES:,}")
            return {role: npy.read_array(archive.open(member), allow_pickle=False) for role, member in members.items()}
    except InputError:
        raise
    except Exception as error:  # Damage surfaces as any of a dozen errors, from zipfile, zlib, ast and NumPy.
        cause = getattr(error, "strerror", None) or f"it is not a whole .npz archive, as np.savez writes ({error})"
        raise InputError(f"cannot read it: {cause}") from None


def _declared_bytes(archive: ZipFile, member: ZipInfo) -> int:
    with archive.open(member) as file, located(f"array {member.filename.removesuffix('.npy')!r}"):
        if npy.read_magic(file) != (1, 0):  # Later versions are for record arrays, and allow a 4 GB header.
            raise InputError("it is not a plain array of numbers or text")
        shape, _, dtype = npy.read_array_header_1_0(file)
        if dtype.hasobject:
            raise InputError(f"it holds pickled objects, which are never loaded. Save a plain array. {_SAVE_SPARSE}")
        refuse_large(shape, dtype.kind)
        size = math.prod(shape) * dtype.itemsize
        if not 0 <= size <= member.file_size:
            raise InputError(f"it declares the shape {shape}, but holds only {member.file_size:,} bytes")
    return size
