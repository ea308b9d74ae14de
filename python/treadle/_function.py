"""The decorators, which capture a function's text and annotations for the compiler."""

import builtins
import functools
import itertools
import linecache
import re
import sys
import textwrap
import typing
import weakref
from collections import ChainMap
from collections.abc import Callable, Mapping
from types import CodeType, FrameType, FunctionType
from typing import Any, ClassVar, ParamSpec, TypeVar

from . import _sources, types
from ._core import Bindable, CompileError, Kernel, max_source_bytes, note_access
from ._pickling import Reduced, reduced, restores


class Function:
    """The source of a kernel or a func, as it was when it was decorated."""

    history: Any = None  # Of what a kernel has captured; see _hidden_arguments.py.
    splitters: tuple[Any, ...] = ()  # See _signature.py.
    rule: "Function | None" = None  # From ti.ad.jvp_for.
    # Those that some kernel has used. A mark on one would make it differ from its fresh copies.
    compiled: ClassVar["weakref.WeakSet[Function]"] = weakref.WeakSet()

    def __init__(self, function: Callable[..., Any]) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"expected a function made with `def`, but got {function!r}")
        self.function = function
        try:
            self.text, self.first_line = _sources.attached_to(function) or self._read_text()
        except OSError:
            raise CompileError(
                f"the source of {function.__name__}() cannot be found; put it in a file, or pass "
                "its text to ti.kernel_from_source"
            ) from None
        self.annotations = {
            name: _for_compiler(_evaluate(annotation, function))
            for name, annotation in function.__annotations__.items()
        }

    def _read_text(self) -> tuple[str, int]:
        if self.function.__name__ == "<lambda>":
            raise TypeError("expected a function made with `def`, but got a lambda")
        # Given the code, and not the function, this does not look through other decorators.
        return _sources.text_of(self.function.__code__)

    def learn_name(self, name: str, value: Any) -> None:
        """Gives the annotations that are text a name which did not exist yet at the `def`."""
        for key, text in self.function.__annotations__.items():
            if isinstance(text, str) and name in re.findall(r"\w+", text):
                self.annotations[key] = _for_compiler(_evaluate(text, self.function, {name: value}))

    def annotation(self, name: str) -> Any:
        """In the form that the compiler takes, or NotImplemented if there is none."""
        annotation = self.annotations.get(name, NotImplemented)
        if isinstance(annotation, NameError) and f"'{self.class_name()}'" in str(annotation):
            return object  # A class that is no struct type converts nothing.
        if isinstance(annotation, Exception):
            raise annotation
        if typing.get_origin(annotation) is tuple:
            return typing.get_args(annotation)
        if annotation is types.NdarrayType or annotation is types.Template:
            return annotation()
        if annotation is types.NDArray:
            return types.NdarrayType()
        return tuple(annotation) if isinstance(annotation, list) else annotation

    def class_name(self) -> str | None:
        return class_around(self.function.__code__.co_qualname)


def class_around(qualified_name: str) -> str | None:
    """The name of the innermost class that a function is written in."""
    pairs = reversed(list(itertools.pairwise(qualified_name.split("."))))
    return next((outer for outer, inner in pairs if "<locals>" not in (outer, inner)), None)


def _evaluate(annotation: Any, function: FunctionType, *more: dict[str, Any]) -> Any:
    """An annotation's value, or the exception to report if the compiler asks for it."""
    if not isinstance(annotation, str):
        return annotation
    try:
        # Through the ChainMap, the globals of generated text can supply their missing names.
        names = ChainMap(*more, _locals_around(function), function.__globals__)
        value = eval(annotation, {}, names)
        return eval(value, {}, names) if isinstance(value, str) else value  # Quoted and postponed.
    except Exception as error:
        return error.with_traceback(None)


def _for_compiler(annotation: Any) -> Any:
    """In `Annotated[first, second]`, the first is for type checkers and the second for us."""
    is_pair = typing.get_origin(annotation) is typing.Annotated
    return annotation.__metadata__[0] if is_pair else annotation


def _locals_around(function: FunctionType) -> dict[str, Any]:
    """The locals of the code that made the function, if that is still running."""
    frame: FrameType | None = sys._getframe()
    while frame and not any(each is function.__code__ for each in frame.f_code.co_consts):
        frame = frame.f_back
    return dict(frame.f_locals) if frame else {}


class Func(Function, Bindable):
    """A function that kernels inline."""

    def __deepcopy__(self, memo: Any = None) -> "Func":
        return self

    __copy__ = __deepcopy__

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        note_access()
        raise RuntimeError(
            f"{self.function.__name__}() is a @ti.func, so it can be called only from a kernel"
        )


class RealFunc(Func):
    """A function for kernels that may recurse, and whose loops are serial."""


class PyFunc(Func):
    """A function that kernels inline, and that Python code can call too."""

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.function(*args, **keywords)


@restores("bound kernel")
class BoundKernel(functools.partial[Any]):
    """A kernel that is a method, with its object."""

    def inspect(self, *args: Any, **keywords: Any) -> str:
        return self.unbound.inspect(*self.args, *args, **keywords)

    def explain(self, *args: Any, **keywords: Any) -> str:
        return self.unbound.explain(*self.args, *args, **keywords)

    @property
    def unbound(self) -> Kernel:
        return typing.cast(Kernel, self.func)

    @property
    def grad(self) -> Any:
        return self.unbound.grad.bound_to(*self.args)

    def autotune(self, *args: Any, **keywords: Any) -> "BoundKernel":
        return BoundKernel(self.unbound.autotune(*self.args, *args, **keywords), *self.args)

    def schedule(self, *text: Any) -> Any:
        made = self.unbound.schedule(*text)
        made.kernel = self
        return made

    def __reduce__(self) -> Reduced:
        return reduced("bound kernel", self.func, *self.args)

    def __getattr__(self, name: str) -> Any:
        if name == "__deepcopy__":  # The kernel's would leave out the object.
            raise AttributeError(name)
        return getattr(self.func, name)


Instances = dict  # Pickles with no version make an empty one for each object that ran a kernel.

Class = TypeVar("Class", bound=type)
Made = TypeVar("Made", bound=Callable[..., Any])
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def wrapping(made: Made, function: Any) -> Made:
    """Gives a kernel or a func its function's name and description."""
    functools.update_wrapper(made, function, updated=() if isinstance(made, Func) else ["__dict__"])
    vars(made)["__qualname__"] = function.__qualname__.removesuffix(
        ".__wrapped__"
    )  # See _portable.py.
    return made


def data_oriented(cls: Class) -> Class:
    """Marks a class whose methods are kernels and funcs. They need no help to bind."""
    return cls


def pyfunc(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Marks a function for both kernels and Python code to call."""
    return wrapping(PyFunc(function), function)


def func(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Marks a function for kernels to call."""
    return wrapping(Func(function), function)


def real_func(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Marks a function for kernels to call, which has types and may call itself."""
    made = RealFunc(function)
    functools.update_wrapper(made, function, updated=())
    return made


def kernel(function: Callable[Parameters, Result]) -> Kernel[Parameters, Result]:
    """Makes a kernel, which is compiled at its first call."""
    return wrapping(Kernel(Function(function)), function)


class Namespace(dict[str, Any]):
    """The globals of generated text: its own names, and behind them the caller's, kept live."""

    def __init__(self, env: Mapping[str, Any], can_grow: bool) -> None:
        super().__init__()
        self.env, self.can_grow = env, can_grow  # Once the text has run.

    def __missing__(self, name: str) -> Any:
        if name == "ti" and name not in self.env:
            return sys.modules["treadle"]
        return self.env[name]

    def run(self, code: CodeType) -> None:
        """The body of a class never calls `__missing__`, but it does look among the built-ins."""
        self["__builtins__"] = behind = {**vars(builtins), "ti": sys.modules["treadle"], **self.env}
        try:
            exec(code, self)
        finally:  # So that no value outlives its place in `env`.
            behind.clear()
            behind.update(vars(builtins))


_texts = itertools.count(1)
_NO_NAMES = {"_treadle_constant": True}


def kernel_from_source(text: str, env: Mapping[str, Any] | None = None) -> Kernel:
    """Runs `text` as a module, and returns its last kernel, or else its last function as one.

    The text sees the names in `env`, and `ti`.
    """
    if not isinstance(text, str):
        raise TypeError(f"the text of a kernel must be a string, not {type(text).__name__}")
    path = f"<kernel text {next(_texts)}>"
    if len(text) > max_source_bytes:  # Python's own parser would take seconds over it.
        raise CompileError(
            f"{path}: error: the text is longer than the limit of {max_source_bytes} bytes"
        )
    text = textwrap.dedent(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    try:
        code = compile(text, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise CompileError(_describe(error, path)) from None
    except (RecursionError, MemoryError, ValueError) as error:
        raise CompileError(f"{path}: error: Python cannot parse the text: {error!r}") from None

    namespace = Namespace(_NO_NAMES if env is None else env, can_grow="global" in text)
    linecache.cache[path] = (len(text), None, [f"{line}\n" for line in text.split("\n")], path)
    weakref.finalize(namespace, linecache.cache.pop, path, None)
    namespace.run(code)
    made = list(reversed(namespace.values()))
    for value in made:
        if isinstance(value, Kernel):
            return value
    for value in made:
        if isinstance(value, FunctionType) and value.__globals__ is namespace:
            return kernel(value)
    raise CompileError(f"{path}: error: the text defines no kernel")


def _describe(error: SyntaxError, path: str) -> str:
    """A syntax error in the form of the compiler's own."""
    line, column = (error.text or "").rstrip("\n"), error.offset or 1
    place = f"{path}:{error.lineno}:{column}"
    return f"{place}: error: {error.msg}\n    {line}\n    {' ' * (column - 1)}^"
