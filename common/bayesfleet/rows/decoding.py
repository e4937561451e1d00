"""Bytes in any usual encoding to UTF-8, a block at a time."""

import codecs

from bayesfleet.errors import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")


class Transcoder:
    """The encoding is chosen at the first line that is not ASCII, since until then all agree."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._decoder: codecs.IncrementalDecoder | None = None
        self.held = b""
        """The start of a line, kept until it is whole."""

    def feed(self, data: bytes, final: bool, line: int) -> bytes:
        """`line` is the number of the line that the last output ended in."""
        if self._decoder is None:
            data, self.held = self.held + data, b""
            if data.isascii():
                return data
            whole = len(data) if final else max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            if data[:whole].isascii():
                self.held = data[whole:]
                return data[:whole]
            self._decoder = self._choose(data)
        try:
            return self._decoder.decode(data, final).encode()
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "replace")
            line += before.count("\n")
            raise InputError(
                f"{self._source}, line {line}: the text is cut short, or changes its encoding "
                "here; save the file as UTF-8"
            ) from None

    def _choose(self, data: bytes) -> codecs.IncrementalDecoder:
        import chardet

        found = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
        if found is None:
            raise InputError(f"{self._source} is not CSV, TSV, JSON Lines or Parquet")
        return codecs.getincrementaldecoder(found)()
