"""How kernels are compiled."""

import contextlib
import functools
import gc
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numba
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from dbmine.progress import is_watched


def kernel[Compiled: Callable[..., Any]](function: Compiled) -> Compiled:
    """Compile on first use, keep the result on disk, and run without Python's lock."""
    # Numba's cache notices neither bounds checks nor edits to the files that a kernel calls into, so the name does.
    checks = "_checked" if numba.config.BOUNDSCHECK else ""
    function.__qualname__ += f"_{_digest(function.__module__.rpartition('.')[2])}{checks}"
    dispatcher: Any = _compiled(function)
    # With no folder that it may write to, Numba would refuse the import. Each process then compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    dispatcher.__class__, dispatcher.as_step = _Kernel, _linked(function)
    return cast(Compiled, dispatcher)


def helper[Compiled: Callable[..., Any]](function: Compiled) -> Compiled:
    """A step of a kernel, inlined there. It cannot make arrays, and so its loops count no references to them."""
    return _linked(function, forceinline=True, _nrt=False)


def summing_helper[Compiled: Callable[..., Any]](function: Compiled) -> Compiled:
    """A helper whose sums may be added up in any fixed order, so that its loops vectorise."""
    return _linked(function, forceinline=True, _nrt=False, fastmath={"reassoc"})


def array_helper[Compiled: Callable[..., Any]](function: Compiled) -> Compiled:
    """A step of a kernel that makes arrays."""
    return _linked(function)


def _linked[Compiled: Callable[..., Any]](function: Compiled, **options: object) -> Compiled:
    return _compiled(function, no_cpython_wrapper=True, pipeline_class=_StepCompiler, **options)


def _compiled[Compiled: Callable[..., Any]](function: Compiled, **options: object) -> Compiled:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # Numba would compile another copy for each constant that a caller passes.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, keywords: resolve(tuple(map(types.unliteral, arguments)), keywords)
    return cast(Compiled, dispatcher)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """Called from another kernel, it is a step like any other."""

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.as_step)


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CacheFiles

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile, which takes a quarter of a new process's time."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _CacheFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Numba numbers a kernel's files in turn, so two processes that save at once can file one's code under the other's
    types or processor. These go by their key."""

    def save(self, key: Any, data: Any) -> None:
        name = self._data_name(int(hashlib.sha256(repr(key).encode()).hexdigest()[:12], 16))
        # A full disk is no reason to fail the call.
        with contextlib.suppress(OSError):
            self._save_data(name, data)
            self._save_index(self._load_index() | {key: name})


class _StepCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Step(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Step(JITCodeLibrary):  # type: ignore[misc]
    """Code that only waits to be linked into a kernel.

    Numba would optimise it and make machine code of it, and do both again for each caller up the chain.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        # Numba would store the function's Python environment in its machine code.
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


@functools.cache
def _digest(module: str) -> str:
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = map(_digest, re.findall(r"(?m)^from dbmine\.kernels\.(\w+) import", source))
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()[:8]


class _Compiling(event.Listener):  # type: ignore[misc]
    """Tells a person who is watching, once, why the first call is slow, and rests the garbage collector meanwhile.

    The compiler makes so many objects that collecting would take an eighth of its time.
    """

    told = False
    rested_for: object = None

    def on_start(self, compilation: Any) -> None:
        dispatcher = compilation.data["dispatcher"]
        if not dispatcher.py_func.__module__.startswith("dbmine."):
            return
        if not self.told and is_watched():
            print("dbmine: compiling for this machine. Later runs skip this step.", file=sys.stderr)
        self.told = True
        if gc.isenabled():
            self.rested_for = dispatcher
            gc.disable()

    def on_end(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] is self.rested_for:
            self.rested_for = None
            gc.enable()


event.register("numba:compile", _Compiling())
