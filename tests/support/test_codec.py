"""These tests read and write a made-up format through the codec."""

import gzip
import re

import pytest

from pace.support import codec, files

SAMPLE = codec.Format("sample", "pace-sample", (1, 2), "pace sample")
COMPRESSED = SAMPLE._replace(is_compressed=True)


def size_of(document):
    if document["size"] == 0:
        raise codec.Invalid("its size must not be 0")
    return int(document["size"])


@pytest.mark.parametrize(("kind", "unpack"), [(SAMPLE, bytes), (COMPRESSED, gzip.decompress)])
def test_a_file_starts_with_the_latest_version_and_reads_back(tmp_path, kind, unpack):
    codec.write(kind, str(path := tmp_path / "a folder" / "file"), {"size": 7})
    assert unpack(path.read_bytes()) == b'{"pace-sample": 2, "size": 7}'
    assert codec.read(kind, str(path), size_of) == 7


def test_an_object_with_a_version_keeps_it_in_its_place():
    assert codec.encode(SAMPLE, {"size": 7, "pace-sample": 1}) == b'{"size": 7, "pace-sample": 1}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "latin-1"])
@pytest.mark.parametrize("version", ["1", "2.0", '"1"'])
def test_json_is_read_however_it_was_saved(encoding, version):
    data = f'{{\r\n"cpu": "Xeon®",\r\n"pace-sample": {version}}}\r\n'.encode(encoding)
    assert codec.decode(SAMPLE, "f", data, dict)["cpu"] == "Xeon®"


BAD = {
    "f is not a sample, or is damaged (it is not JSON: Expecting value: line 2 column 1": b"\n",
    '(it is not a JSON object with a "pace-sample"); `pace sample` writes one': b'{"version": 1}',
    "it is not a JSON object": b'["pace-sample"]',
    "it is nested too deeply": b"[" * 100_000,
    "cannot use the sample f: it has version 3, and this PACE reads versions 1 and 2": b'{"pace-sample": 3}',
    "it has version ['\\n']": b'{"pace-sample": ["\\n"]}',
    "the member 'size' is missing": b'{"pace-sample": 1}',
    "has the wrong type": b'{"pace-sample": 1, "size": []}',
    "is out of range": b'{"pace-sample": 1, "size": 1e999}',
    "cannot use the sample f: its size must not be 0": b'{"pace-sample": 1, "size": 0}',
}


@pytest.mark.parametrize("message", BAD)
def test_an_error_is_one_line_that_names_the_file_and_the_cause(message):
    with pytest.raises(codec.FormatError, match=re.escape(message)) as caught:
        codec.decode(SAMPLE, "f", BAD[message], size_of)
    assert re.fullmatch(r"(f is |cannot use the sample f: ).*", str(caught.value))
    assert str(caught.value).endswith(caught.value.cause.removeprefix("it "))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(codec.FormatError, match=r"cannot read the sample .*absent: No such file"):
        codec.read(SAMPLE, str(tmp_path / "absent"), dict)


@pytest.mark.parametrize("data", [b"{}", gzip.compress(b"{}")[:-5], gzip.compress(b"{}")[:10] + b"\xff" * 20])
def test_a_damaged_archive_is_named(data):
    with pytest.raises(codec.FormatError, match="not a whole gzip file"):
        codec.decode(COMPRESSED, "f", data, dict)


def test_the_limit_holds_for_unpacked_data(monkeypatch):
    monkeypatch.setattr(codec, "read_stream", lambda stream: files.read_stream(stream, 1000))
    with pytest.raises(codec.FormatError, match="f: it is larger than 1,000 bytes when it is unpacked"):
        codec.decode(COMPRESSED, "f", gzip.compress(b" " * 1001), dict)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be")])
def test_text_is_written_back_as_it_was_saved(mark, encoding, newline):
    data = f"{mark}café{newline}b{newline}".encode(encoding)
    text, style = codec.decode_text(data)
    assert text == "café\nb\n" and codec.encode_text(text, style) == data
