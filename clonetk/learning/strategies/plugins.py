"""A user's own strategy: loading it, checking it, hashing its code, and showing its errors."""

import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from clonetk.core import UsageError, digest
from clonetk.core.settings import declared_in, value_type
from clonetk.learning.finetune.learner import TEXT_WHEN_DEFINED, FineTuner, file_of, file_text
from clonetk.learning.learner import Strategy
from clonetk.learning.settings import CODE, TuningSettings

ENTRY_POINTS = "clonetk.strategies"


class StrategyError(RuntimeError):
    """Carries an OSError from the user's code past the handlers that show one as a single line."""


@dataclass(frozen=True)
class NamedStrategy:
    name: str
    """As records show it, so without a folder."""
    type: type[Strategy]
    code: str | None = None
    """A hash of the code of a strategy that is not built in."""
    files: frozenset[str] = frozenset()

    @contextmanager
    def tracebacks(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            frames = traceback.extract_tb(error.__traceback__)
            if any(frame.filename in self.files for frame in frames):
                raise StrategyError(f"{self.name} failed: {error}") from error
            raise


def installed_names() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINTS).names)


def from_entry_point(name: str) -> NamedStrategy:
    found = entry_points(group=ENTRY_POINTS, name=name)
    if len(places := sorted({entry.value for entry in found})) > 1:
        cause = f"several packages have a strategy {name}: {', '.join(places)}"
        raise UsageError(cause, "Uninstall all but one, or give FILE.py:CLASS.")
    with _importing(name):
        strategy = found[name].load()
    return from_class(strategy, name)


def from_file(file: str, class_name: str) -> NamedStrategy:
    path = Path(file).expanduser().absolute()
    if not path.is_file():
        raise UsageError("there is no such file", "Give --strategy FILE.py:CLASS.", file)
    module = ModuleType(f"clonetk_strategy_{digest(str(path), 8)}")
    module.__file__ = str(path)
    # dataclasses look the module up while it runs.
    sys.modules[module.__name__] = module
    # Compiled from the source, since a cached .pyc can be older than the text that is hashed.
    code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    sys.path.insert(0, str(path.parent))
    try:
        with _importing(path.name):
            exec(code, vars(module))
    finally:
        sys.path.remove(str(path.parent))
    if class_name not in vars(module):
        own = [
            name
            for name, value in vars(module).items()
            if _is_strategy(value) and value.__module__ == module.__name__
        ]
        cause = f"the file has no class {class_name}" if class_name else "no class is named"
        fix = " or ".join(f"--strategy {file}:{name}" for name in own)
        raise UsageError(cause, f"Give {fix}." if own else "Subclass clonetk.FineTuner.", file)
    return from_class(vars(module)[class_name], f"{path.name}:{class_name}")


def from_class(strategy: Any, name: str | None = None) -> NamedStrategy:
    if not _is_strategy(strategy):
        cause = f"the strategy {name or strategy!r} is no subclass of clonetk.FineTuner"
        raise UsageError(cause, "Subclass it, and define gradient(self, batch, random).")
    if name is None:
        file = file_of(strategy)
        name = f"{Path(file).name}:{strategy.__name__}" if file else strategy.__name__
    _check(strategy, name)
    classes = _own_classes(strategy)
    files = frozenset(filter(None, map(file_of, classes)))
    return NamedStrategy(name, strategy, _code_hash(classes), files)


def _is_strategy(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, FineTuner)


def _check(strategy: type[FineTuner], name: str) -> None:
    if strategy.gradient is FineTuner.gradient:
        raise UsageError("it has no gradient method", "Define gradient(self, batch, random).", name)
    settings: Any = strategy.settings_type
    if not (isinstance(settings, type) and issubclass(settings, TuningSettings)):
        fix = "Subclass clonetk.TuningSettings or clonetk.ReplaySettings."
        raise UsageError("its settings_type is no class of settings", fix, name)
    if "__dataclass_fields__" not in vars(settings):
        fix = "Write @dataclass(frozen=True) above it."
        raise UsageError(f"{settings.__name__} is no dataclass", fix, name)
    for option, declared in declared_in(settings).items():
        if option in (CODE, "base", "data", "from"):
            raise UsageError(f"signatures have their own use for {option!r}", "Rename it.", name)
        if value_type(declared) is None:
            fix = "Declare it as an int, a float, a bool, a str or a Literal."
            raise UsageError(f"the option {option} has a type that records cannot hold", fix, name)


@contextmanager
def _importing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StrategyError(f"{name} failed: {error}") from error


def _own_classes(strategy: Any) -> list[type]:
    """A strategy, its settings and their bases, less those of clonetk and of Python."""
    return [
        base
        for base in (*strategy.__mro__, *strategy.settings_type.__mro__)
        if base.__module__.partition(".")[0] not in ("clonetk", *sys.stdlib_module_names)
    ]


def _code_hash(classes: list[type]) -> str:
    """Identifies a strategy's code, so that two versions of it are never pooled.

    It covers the classes' files, or a class alone if it is in the running script or a notebook.
    """
    known = {cls.__module__: text for cls in classes if (text := TEXT_WHEN_DEFINED.get(cls))}
    texts = [known.get(cls.__module__) or file_text(cls) or _class_text(cls) for cls in classes]
    return digest(list(dict.fromkeys(texts)), 8)


def _class_text(cls: type) -> str:
    try:
        return inspect.getsource(cls)
    except (OSError, TypeError):
        methods = filter(inspect.isfunction, vars(cls).values())
        return repr([_compiled(method.__code__) for method in methods])


def _compiled(value: object) -> object:
    """A function's byte code, names and constants, without its file and line numbers."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, list(map(_compiled, value.co_consts))
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
