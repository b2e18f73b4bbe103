"""How kernels are compiled, and how settings reach them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numba
import numpy as np

from trackkit.core.arrays import Records
from trackkit.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _njit(function: Function, **options: bool) -> Any:
    # Only the parts of fastmath that leave NaN and infinity alone.
    fastmath = {"contract", "arcp", "nsz"}
    return numba.njit(error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True, **options)(
        function
    )


def _compile(function: Function, **options: bool) -> Function:
    compiled = _njit(function, **options)
    with suppress(RuntimeError):  # nowhere to write
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, so its array views need no reference counts."""
    return _compile(function, _nrt=False)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that creates arrays."""
    return _compile(function)


class Direct(Generic[Arguments, Result]):
    """A kernel that runs on every frame, always with the same argument types.

    After the first time, `call` is the machine code itself. Numba's search for a matching
    signature would otherwise take a seventh of a typical frame. `rotated` is the same for a
    kernel's second signature, which only those who have rotated boxes compile.
    """

    __slots__ = ("call", "rotated")
    call: Callable[Arguments, Result]
    rotated: Callable[Arguments, Result]

    def __init__(self, compiled: Callable[Arguments, Result]) -> None:
        def first_call(name: str, *arguments: Any) -> Any:
            code = cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))
            setattr(self, name, code)
            return code(*arguments)

        for name in self.__slots__:
            setattr(self, name, compiled if numba.config.DISABLE_JIT else partial(first_call, name))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, _njit(function, _nrt=False, no_cpython_wrapper=True))


def allocating_helper(function: Function) -> Function:
    """Like `helper`, for one that creates arrays."""
    return cast(Function, _njit(function, no_cpython_wrapper=True))


def inline(function: Function) -> Function:
    """Like `helper`, for one small or hot enough to be compiled into its callers."""
    return cast(Function, _njit(function, _nrt=False, no_cpython_wrapper=True, forceinline=True))


def view(function: Function) -> Function:
    """Like `inline`, for a helper that returns a slice, which Numba must paste in as source."""
    return cast(Function, numba.njit(inline="always")(function))


def record(**fields: Any) -> Records:
    """Pack settings as one record, which a kernel reads by name without compiling again."""
    arrays = {name: np.asarray(value) for name, value in fields.items()}
    dtype = _record_type(tuple((name, a.dtype, a.shape) for name, a in arrays.items()))
    return np.array([tuple(arrays.values())], dtype)


@cache  # Numba's dispatch takes microseconds on a dtype that is equal but not the same object
def _record_type(fields: tuple[Any, ...]) -> np.dtype[Any]:
    return np.dtype(list(fields), align=True)


def stack_records(records: Sequence[Records]) -> Records:
    """Records of one type as one array. np.concatenate would make a new dtype object."""
    return np.frombuffer(bytearray().join(r.tobytes() for r in records), records[0].dtype)
