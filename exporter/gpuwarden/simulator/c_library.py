"""Makes Python functions look, to ctypes and so to pynvml, like a shared library."""

import ctypes
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, NoReturn, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

NOT_SUPPORTED, UNKNOWN_ERROR = 3, 999


class Refusal(Exception):
    """Makes the function return this code."""

    def __init__(self, code: int) -> None:
        self.code = code


def fail(code: int = NOT_SUPPORTED) -> NoReturn:
    raise Refusal(code)


class Function(NamedTuple):
    body: Callable[..., None]
    argument_types: tuple[Any, ...]


class Exports(dict[str, Function]):
    """A library's functions, by their C names."""

    def __call__(self, name: str, *argument_types: Any) -> Callable[[F], F]:
        def register(body: F) -> F:
            self[name] = Function(body, argument_types)
            return body

        return register


class CLibrary:
    """Calls go through real C function pointers with no declared types, so a wrong argument is as wrong as in C."""

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self._functions = functions
        self._callbacks: list[object] = []  # a pointer does not keep its callback alive

    def __getattr__(self, name: str) -> Any:
        if name not in self._functions:
            raise AttributeError(name)
        body, argument_types = self._functions[name]
        callback = ctypes.CFUNCTYPE(ctypes.c_int, *argument_types)(partial(self._return_code, name, body))
        self._callbacks.append(callback)
        pointer = ctypes.cast(callback, ctypes.CFUNCTYPE(ctypes.c_int))
        setattr(self, name, pointer)
        return pointer

    def _call(self, name: str, body: Callable[..., None], *arguments: Any) -> None:
        raise NotImplementedError

    def _return_code(self, name: str, body: Callable[..., None], *arguments: Any) -> int:
        try:
            self._call(name, body, *arguments)
        except Refusal as refusal:
            return refusal.code
        except Exception:  # a null pointer, or a scenario with a value of the wrong kind
            return UNKNOWN_ERROR
        return 0
