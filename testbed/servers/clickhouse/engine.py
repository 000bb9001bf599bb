"""Runs statements in chDB, each in a session with only its own settings."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from queue import Empty, LifoQueue
from tempfile import NamedTemporaryFile
from typing import Any

from chdb import _chdb

# chDB's stubs leave out its connections.
_library: Any = _chdb

_CHANGES_SESSION = re.compile(r"\s*(SET|USE|CREATE\s+TEMPORARY)\b", re.IGNORECASE)


class QueryError(Exception):
    """The engine's refusal, in its own words."""


def _quote(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


class Engine:
    """One data directory. Safe for many threads."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._idle: LifoQueue[Any] = LifoQueue()
        # The engine, and its merges, stop when its last connection closes.
        self._anchor = _library.connect(path)
        self.version, self.zone = self.query("SELECT version(), timezone()", "TSV", {}, {}).decode().split()

    def query(self, sql: str, form: str, settings: Mapping[str, str], params: Mapping[str, str]) -> bytes:
        """Return the result in a format, unless the statement names its own."""
        with self._session(settings, reuse=not _CHANGES_SESSION.match(sql)) as session:
            return bytes(session.query(sql, form, params=dict(params)).bytes())

    def insert(self, sql: str, form: str, settings: Mapping[str, str], data: bytes) -> None:
        """Feed data to an INSERT that has no FORMAT clause."""
        # chDB's streaming insert reports success for rows that the table has refused.
        with self._session(settings, reuse=True) as session, NamedTemporaryFile() as file:
            file.write(data)
            file.flush()
            source = _quote(file.name, "'")
            session.query(f"{sql} FROM INFILE {source} FORMAT {form}")

    @contextmanager
    def _session(self, settings: Mapping[str, str], reuse: bool) -> Iterator[Any]:
        try:
            session = self._idle.get_nowait()
        except Empty:
            session = _library.connect(self._path)
            session.query("SET implicit_select = 0")  # as on a server
        values = {_quote(k, "`"): _quote(v, "'") for k, v in settings.items() if k != "database"}
        try:
            session.query("USE " + _quote(settings.get("database", "default"), "`"))
            if values:
                session.query("SET " + ", ".join(f"{name} = {value}" for name, value in values.items()))
            yield session
            if values and reuse:
                reuse = "readonly" not in settings  # which cannot be undone
                if reuse:
                    session.query("SET " + ", ".join(f"{name} = DEFAULT" for name in values))
        except RuntimeError as error:
            reuse = False
            raise QueryError(str(error)) from error
        except UnicodeDecodeError as error:  # the message quotes bytes that are not UTF-8
            reuse = False
            raise QueryError(error.object.decode(errors="backslashreplace")) from error
        finally:
            if reuse:
                self._idle.put(session)
            else:
                session.close()
