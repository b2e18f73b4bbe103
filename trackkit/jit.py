"""How kernels are compiled and cached, and how settings reach them."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs

from trackkit.arrays import Records

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    # Numba notices a change to a kernel's own file only. Ours inline helpers and column numbers
    # from other files, so each version of all of them together gets a folder of its own.
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"from trackkit.jit import" in source or path.name == "columns.py":
            digest.update(source)
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("trackkit")
    return str(Path(root, f"kernels-{digest.hexdigest()[:16]}"))


_CACHE_FOLDER = _cache_folder()


def _compile(function: Function, **options: bool) -> Function:
    compiled = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    with suppress(RuntimeError, AttributeError):  # nowhere to write, or NUMBA_DISABLE_JIT
        compiled.enable_caching()
    numba.config.CACHE_DIR = users_folder
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, so its array views need no reference counts."""
    return _compile(function, _nrt=False)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that creates arrays."""
    return _compile(function)


def inline(function: Function) -> Function:
    """Compile a helper into the kernels that call it. It cannot be called from Python."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, **options)(function))


def view(function: Function) -> Function:
    """Like `inline`, for a helper that returns a slice, which Numba must paste in as source."""
    return cast(Function, numba.njit(inline="always")(function))


def record(**fields: Any) -> Records:
    """Pack settings as one record, which a kernel reads by name without compiling again."""
    arrays = {name: np.asarray(value) for name, value in fields.items()}
    dtype = np.dtype([(name, a.dtype, a.shape) for name, a in arrays.items()], align=True)
    return np.array([tuple(arrays.values())], dtype)
