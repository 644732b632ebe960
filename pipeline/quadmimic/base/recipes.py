"""Settings are frozen dataclasses with stated limits; a recipe is a TOML file that overrides some."""

import dataclasses
import json
import re
import tomllib
import typing
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from quadmimic.base.errors import QuadmimicError, import_extra, unknown

NAMED_RECIPES = Path(__file__).parents[1] / "recipes"
MAX_TOML_BYTES = 1_000_000
_KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def option(default: Any, meaning: str, low: float = 0.0, high: float = 1e9, choices: Sequence[str] = ()) -> Any:
    """Declare a setting. The limits apply to a number, or to each number of a list."""
    return dataclasses.field(
        default=default, metadata={"meaning": meaning, "low": low, "high": high, "choices": choices}
    )


@dataclasses.dataclass(frozen=True)
class Settings:
    """A record that checks its types and limits on construction."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _checked(field.name, getattr(self, field.name), field.type, field.metadata)
            object.__setattr__(self, field.name, value)
        self.check()

    def check(self) -> None:
        """Refuse combinations of values that are each fine alone."""

    def overridden(self, table: Mapping[str, Any]) -> Self:
        """A copy with the values of a TOML table, nested tables included. None leaves a value as it is."""
        changes = {}
        for key, value in self._known(table).items():
            present = getattr(self, key)
            if isinstance(present, Settings) and isinstance(value, Mapping):
                try:
                    value = present.overridden(value)
                except QuadmimicError as error:
                    raise QuadmimicError(f"[{key}] {error}") from None
            changes[key] = present if value is None else value
        return dataclasses.replace(self, **changes)

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        values = cls._known(table)
        required = [f.name for f in dataclasses.fields(cls) if f.default is dataclasses.MISSING]
        if missing := [name for name in required if name not in values]:
            raise QuadmimicError(f"These keys are missing: {', '.join(missing)}.")
        return cls(**{name: values[name] for name in required}).overridden(values)

    @classmethod
    def checked(cls, table: Mapping[str, Any]) -> dict[str, Any]:
        """The values of a table that may be incomplete, each within its limits. Nested tables are left unchecked."""
        values = cls._known(table)
        for field in dataclasses.fields(cls):
            if field.name in values and not hasattr(field.type, "__annotations__"):
                values[field.name] = _checked(field.name, values[field.name], field.type, field.metadata)
        return values

    @classmethod
    def load(cls, source: str | Path, kind: str, shipped: Path) -> Self:
        """A shipped name or a TOML file, over the defaults. Its `extends` key names a shipped one to start from."""
        path = locate(source, kind, shipped, ".toml")
        table = read_toml(path)
        try:
            base, names = table.pop("extends", None), shipped_names(shipped, ".toml")
            if base is not None and (base := str(base).lower()) not in names:
                raise unknown(f"{kind} to extend", base, names)
            return (cls.load(shipped / f"{base}.toml", kind, shipped) if base else cls()).overridden(table)
        except QuadmimicError as error:
            raise QuadmimicError(f"{path}: {error}") from None

    def as_table(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def describe(self, section: str) -> str:
        """Every option with its value, as a TOML section in which each line is a comment."""
        lines, nested = [f"[{section}]"], []
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Settings):
                nested.append(value.describe(f"{section}.{field.name}"))
            else:
                choices = field.metadata["choices"]
                meaning = field.metadata["meaning"] + (f": {', '.join(choices)}" if choices else "")
                lines.append(f"# {field.name} = {json.dumps(value)}  # {meaning}")
        return "\n\n".join(["\n".join(lines), *nested])

    @classmethod
    def _known(cls, table: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(table, Mapping):
            raise QuadmimicError(f"Expected a table of keys and values, not {table!r}.")
        fields = {field.name: field.type for field in dataclasses.fields(cls)}
        values = {key.lower(): value for key, value in table.items()}
        if len(values) < len(table):
            raise QuadmimicError("A key is given twice, in different letter case.")
        for key in values.keys() - fields.keys():
            homes = [name for name, kind in fields.items() if key in getattr(kind, "__annotations__", ())]
            if homes:
                raise QuadmimicError(f"The key {key!r} belongs under [{'] or ['.join(homes)}].")
            raise unknown("key", key, fields)
        return values


def _checked(name: str, value: Any, kind: Any, limits: Mapping[str, Any]) -> Any:
    def refusal(problem: str) -> QuadmimicError:
        meaning = f" ({name}: {limits['meaning']})" if limits["meaning"] else ""  # which gives its unit
        return QuadmimicError(f"{name} must {problem}{meaning}.")

    if typing.get_origin(kind) is tuple:
        kinds = typing.get_args(kind)
        if not isinstance(value, list | tuple):
            raise refusal(f"be a list in brackets, not {value!r}")
        if kinds[-1] is not ... and len(value) != len(kinds):
            raise refusal(f"have {len(kinds)} values, not {len(value)}")
        return tuple(_checked(name, each, kinds[0], limits) for each in value)
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    accepted = (int, float) if kind is float else kind
    if not isinstance(value, accepted) or (isinstance(value, bool) and kind is not bool):
        raise refusal(f"be {_KIND_NAMES.get(kind, 'a table')}, not {value!r}")
    if kind in (int, float):
        if not limits["low"] <= value <= limits["high"]:
            raise refusal(f"be from {limits['low']:g} to {limits['high']:g}, not {value}")
        return kind(value)
    if isinstance(value, str) and limits["choices"]:
        choices = {choice.lower(): choice for choice in limits["choices"]}
        if value.lower() not in choices:
            raise unknown(name, value, limits["choices"])
        return value if value in limits["choices"] else choices[value.lower()]
    return value


def shipped_names(folder: Path, suffix: str) -> list[str]:
    return sorted(path.stem for path in folder.glob(f"*{suffix}"))


def locate(source: str | Path, kind: str, shipped: Path, suffix: str) -> Path:
    """The file that a shipped name or a path stands for."""
    names = shipped_names(shipped, suffix)
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if str(source).lower() in names:
        return shipped / f"{str(source).lower()}{suffix}"
    problem = "is a folder" if path.is_dir() else "does not exist"
    raise QuadmimicError(f"The {kind} {str(source)!r} {problem}. Give a {suffix} file or one of: {', '.join(names)}.")


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_TOML_BYTES:
        raise QuadmimicError(f"{path} is over the limit of {MAX_TOML_BYTES:,} bytes for a TOML file.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise QuadmimicError(f"{path} is not valid UTF-8 TOML: {error}") from None
    except tomllib.TOMLDecodeError as error:
        # The line is quoted, as the cause may be a character that an editor does not show.
        number = re.search(r"at line (\d+)", str(error))
        line = ": " + ascii(text.split("\n")[int(number[1]) - 1][:80]) if number else ""
        raise QuadmimicError(f"{path} is not valid UTF-8 TOML: {error}{line}") from None


def to_toml(table: Mapping[str, Any]) -> str:
    """With each list on one line, where the library gives every number a line of its own."""
    text = import_extra("tomli_w").dumps(table)
    return re.sub(r",\n +", ", ", re.sub(r"(?<=\[)\n +|,\n *(?=\])", "", text))


def to_comments(lines: Iterable[str]) -> str:
    """As TOML comments, which no character of a user's text can end."""
    return "".join(f"# {''.join(each if each.isprintable() else ' ' for each in line)}\n" for line in lines)
