"""This module reads and writes PACE's versioned files. A `Format` describes each kind.

A file in JSON is an object with one member that holds its version. The codec bounds the size, decodes the text, checks
the version and words the errors, and the module that owns a format converts between the object and its own records.
A plan is text with a grammar of its own, so it shares only the reading, the decoding and the writing.

The tuning database is SQLite's, and the online store is written by the C runtime, so neither passes through here.
"""

import io
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from pace.support.english import listed
from pace.support.errors import UsageError
from pace.support.files import read_at_most, read_stream, write_atomically

Document = dict[str, Any]
_Record = TypeVar("_Record")

#: Converting an object of the wrong shape raises one of these, so a converter need not test each member.
_WRONG_SHAPE = (ValueError, TypeError, LookupError, AttributeError, OverflowError)
_ENCODINGS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be", b"\xef\xbb\xbf": "utf-8", b"": "utf-8"}


class Format(NamedTuple):
    """A format is a kind of versioned file."""

    #: Messages put "a" or "the" before this name.
    name: str
    #: This member of the object, or this first word of a text, gives the version.
    version_key: str
    #: These versions are read, and the last is written.
    versions: tuple[int, ...]
    #: A message about a file of another kind names this command, which writes the right kind.
    writer: str
    #: This function prints the object as JSON.
    layout: Callable[[Document], str] = json.dumps
    #: The JSON is compressed with gzip.
    is_compressed: bool = False

    @property
    def version(self) -> int:
        return self.versions[-1]


class FormatError(UsageError):
    """A versioned file cannot be read or used. The message is one line that names the file and the cause."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        #: This is the cause alone, for a caller that names the file in its own words.
        self.cause = cause


class Invalid(Exception):
    """A converter raises this to say what is wrong with an object, in a clause that the user will read."""


def read(kind: Format, path: str, convert: Callable[[Document], _Record]) -> _Record:
    """Returns what `convert` makes of the object in a file. Every failure is a `FormatError`."""
    return decode(kind, path, read_bytes(kind, path), convert)


def read_toml(kind: Format, path: str, convert: Callable[[Document], _Record]) -> _Record:
    """Does what `read` does, for a file in TOML, which people write."""
    import tomllib

    try:
        document = tomllib.loads(decode_text(read_bytes(kind, path))[0])
        if kind.version_key not in document:
            raise Invalid(f"it lacks the line `{kind.version_key} = {kind.version}` before its first section")
        _check_version(kind, document[kind.version_key])
        return convert(document)
    except Invalid as error:
        raise _error("use", kind, path, str(error)) from None
    except (ValueError, RecursionError) as error:
        raise _error("read", kind, path, f"it is not TOML: {error}") from None


def read_bytes(kind: Format, path: str) -> bytes:
    """Returns the contents of a file or a pipe. Every failure is a `FormatError`."""
    try:
        return read_at_most(path)
    except OSError as error:
        raise _error("read", kind, path, str(error.strerror)) from None


def decode(kind: Format, path: str, data: bytes, convert: Callable[[Document], _Record]) -> _Record:
    """Does what `read` does, for bytes that were read from `path` earlier."""
    try:
        document = _parse(_decompress(kind, path, data) if kind.is_compressed else data)
        if not isinstance(document, dict) or kind.version_key not in document:
            raise _damaged(kind, path, f'it is not a JSON object with a "{kind.version_key}"')
        _check_version(kind, document[kind.version_key])
        return convert(document)
    except Invalid as error:
        raise _error("use", kind, path, str(error)) from None
    except json.JSONDecodeError as error:
        raise _damaged(kind, path, f"it is not JSON: {error}") from None
    except RecursionError:
        raise _damaged(kind, path, "it is nested too deeply") from None
    except KeyError as error:
        raise _damaged(kind, path, f"the member {error!s:.40} is missing") from None
    except _WRONG_SHAPE:
        raise _damaged(kind, path, "a value has the wrong type or is out of range") from None


def encode(kind: Format, members: Mapping[str, Any]) -> bytes:
    """Returns the bytes of a file. The current version comes first, unless `members` has a version already."""
    version = {} if kind.version_key in members else {kind.version_key: kind.version}
    data = kind.layout({**version, **members}).encode()
    if kind.is_compressed:
        import gzip  # No compile needs it.

        return gzip.compress(data, mtime=0)
    return data


def write(kind: Format, path: str, members: Mapping[str, Any]) -> None:
    """Writes a file atomically. A failure is an `OSError`, since it is the disk's fault and not the format's."""
    write_atomically(path, encode(kind, members))


class TextStyle(NamedTuple):
    """A text style records how an editor saved a text, so that the text can be written back in the same way."""

    byte_order_mark: bytes = b""
    newline: str = "\n"

    @property
    def encoding(self) -> tuple[str, str]:
        """Returns the encoding and its error handler. In UTF-8, the bytes of other encodings survive unchanged."""
        name = _ENCODINGS[self.byte_order_mark]
        return name, "surrogateescape" if name == "utf-8" else "replace"


def decode_text(data: bytes) -> tuple[str, TextStyle]:
    """Returns the text, without a byte order mark and with line feeds for line ends, and how it was saved."""
    style = TextStyle(next(mark for mark in _ENCODINGS if data.startswith(mark)))
    text = data.removeprefix(style.byte_order_mark).decode(*style.encoding)
    if first := re.search(r"\r\n?|\n", text):
        style = style._replace(newline=first[0])
    return text.replace("\r\n", "\n").replace("\r", "\n"), style


def encode_text(text: str, style: TextStyle) -> bytes:
    return style.byte_order_mark + text.replace("\n", style.newline).encode(*style.encoding)


def _parse(data: bytes) -> Any:
    try:
        return json.loads(data)
    except UnicodeDecodeError:
        # An editor may have saved a name such as "Xeon®" in a code page of one byte.
        return json.loads(data.decode("latin-1"))


def _decompress(kind: Format, path: str, data: bytes) -> bytes:
    import gzip
    import zlib

    try:
        return read_stream(gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise _damaged(kind, path, "it is not a whole gzip file") from None
    except OSError as error:
        raise _error("read", kind, path, f"{error.strerror} when it is unpacked") from None


def _check_version(kind: Format, version: object) -> None:
    if version not in (*kind.versions, *map(str, kind.versions)):
        known = f"version{'s' * (len(kind.versions) > 1)} {listed(map(str, kind.versions))}"
        raise Invalid(f"it has version {version!a:.40}, and this PACE reads {known}")


def _error(verb: str, kind: Format, path: str, cause: str) -> FormatError:
    return FormatError(f"cannot {verb} the {kind.name} {path}: {cause}", cause)


def _damaged(kind: Format, path: str, detail: str) -> FormatError:
    predicate = f"is not a {kind.name}, or is damaged ({detail}); `{kind.writer}` writes one"
    return FormatError(f"{path} {predicate}", f"it {predicate}")
