"""A secret's file as people save it gives the same keys as a clean one, or a clear error."""

import base64
import errno
import hmac
import os

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from support.keys_library import AES_GCM, FERNET, HMAC

NEW, OLD = b"the-newest-key-of-two", b"the-older-key-of-two"
RAW = bytes(range(224, 256))
BASE64 = base64.b64encode(RAW)


@pytest.fixture
def load(library, tmp_path):
    def write_and_load(kind, content):
        (tmp_path / "app.key").write_bytes(content)
        return library.secret(kind, tmp_path / "app.key")

    return write_and_load


def mac_under(key):
    return hmac.digest(key, b"data", "sha256")


@pytest.mark.parametrize(
    "form",
    [
        b"%s\n%s",
        b"%s\r\n%s\r\n",
        b"%s\r%s\r",
        b"\xef\xbb\xbf%s\n\xef\xbb\xbf%s\n",
        b"\n\n  %s \t\n\n\t%s\n\n",
        b"# Since March\n%s\n#\n# caf\xc3\xa9\n%s\n",
    ],
)
def test_white_space_and_comments_change_no_key(library, load, form):
    secret = load(HMAC, form % (NEW, OLD))
    assert library.mac(secret) == mac_under(NEW)
    library.verify(secret, mac_under(OLD))
    with pytest.raises(OSError, match="none of the secret's keys"):
        library.verify(secret, mac_under(b"# Since March"))


@pytest.mark.parametrize(
    ("content", "key"),
    [
        (b"short\n", b"short"),
        (b"#django-may-start-a-key-so\n", b"#django-may-start-a-key-so"),
        ("два слова\n".encode(), "два слова".encode()),
        (b"\n" + RAW[3:] + b"\r\n", b"\n" + RAW[3:] + b"\r\n"),
        (b"base64:IyA=\n" + OLD, b"# "),
        (b"k" * 1024, b"k" * 1024),
        ((NEW + b"\n") * 200, NEW),
    ],
)
def test_an_hmac_key_can_be_any_bytes(library, load, content, key):
    assert library.mac(load(HMAC, content)) == mac_under(key)


@pytest.mark.parametrize(
    ("content", "key"),
    [
        (RAW, RAW),
        (RAW.hex().encode(), RAW),
        (RAW[:16].hex().upper().encode(), RAW[:16]),
        (b"#old\n" + BASE64 + b"\n", RAW),
        (base64.urlsafe_b64encode(RAW).rstrip(b"="), RAW),
        (b"base64:" + base64.b64encode(RAW[:16]), RAW[:16]),
    ],
)
def test_an_aes_key_is_raw_hex_or_base64(library, load, content, key):
    sealed = library.gcm("encrypt", load(AES_GCM, content), b"text")
    assert AESGCM(key).decrypt(sealed[:12], sealed[12:], None) == b"text"


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        (HMAC, b"", "is empty"),
        (HMAC, b"\n# no key yet\n", "is empty"),
        (HMAC, bytes(32), "must be UTF-8"),
        (HMAC, NEW.decode().encode("utf-16"), "must be UTF-8"),
        (HMAC, NEW + b"\xe9\n", "must be UTF-8"),
        (HMAC, NEW + "\N{NO-BREAK SPACE}\n".encode(), "invisible"),
        (HMAC, NEW + "\N{ZERO WIDTH SPACE}".encode(), "invisible"),
        (HMAC, NEW + b"\n#" + OLD, "too short or plain.*line 2 of"),
        (HMAC, b"rotated in March of this year\r\n" + NEW, "too short or plain.*line 1 of"),
        (HMAC, NEW + b"\r\n\r\nold:\r\n" + OLD, "too short or plain.*line 3 of"),
        (HMAC, NEW + b"\n" + b"-" * 20, "too short or plain.*line 2 of"),
        (HMAC, NEW + b"\n2026-03-01T00:00:00Z", "too short or plain.*line 2 of"),
        (HMAC, b"#put the key here", "is empty"),
        (HMAC, BASE64 + b"\n" + RAW, "must be UTF-8"),
        (HMAC, b"\xff" * 32, "must be UTF-8"),
        (HMAC, NEW + b"\xef\xbb\xbf", "invisible"),
        (HMAC, b"base64:" + base64.encodebytes(RAW * 3), "on one line.*line 2 of"),
        (HMAC, NEW + b"\n-----BEGIN PRIVCALL KEY LINK-----", "this is PEM.*line 2 of"),
        (HMAC, b"base64:!", "follows `base64:`.*line 1 of"),
        (HMAC, b"k" * 1025, "at most 200 keys"),
        (HMAC, (NEW + b"\n") * 201, "at most 200 keys.*line 201 of"),
        (HMAC, (b"k" * 1000 + b"\n") * 10, "9,600 together.*line 10 of"),
        (HMAC, b"-----BEGIN PRIVATE KEY-----\n" + BASE64, "this is PEM"),
        (FERNET, BASE64 + b"\nb'" + BASE64 + b"'", "Fernet key must be.*line 2 of"),
        (FERNET, b"KEY=" + BASE64, "Fernet key must be"),
        (FERNET, RAW.hex().encode(), "Fernet key must be"),
        (FERNET, BASE64[:22], "Fernet key must be"),
        (AES_GCM, b"aPassphraseOfThirtyTwoCharacters", "AES key must be"),
        (AES_GCM, RAW.hex().encode()[:-1], "AES key must be"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(load, kind, content, cause):
    with pytest.raises(OSError, match=cause) as caught:
        load(kind, content)
    assert caught.value.errno == errno.EINVAL and "app.key" in caught.value.strerror
    assert NEW.decode() not in caught.value.strerror


def test_a_path_that_is_no_file_is_refused_at_once(library, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "large").write_bytes(bytes((1 << 20) + 1))
    for name, cause in {
        "pipe": "not a regular file",
        ".": "not a regular file",
        "gone": "does not exist",
        "large": "limit of 1 MiB",
    }.items():
        with pytest.raises(OSError, match=cause):
            library.secret(HMAC, tmp_path / name)


@pytest.mark.parametrize("origin", ["file", "env"])
@pytest.mark.parametrize("key", [BASE64, RAW.hex().encode(), b"-----BEGIN X-----\n" + BASE64 * 9])
def test_a_key_that_is_given_as_its_own_name_is_not_quoted(library, origin, key):
    with pytest.raises(OSError) as caught:
        library.secret(FERNET, key, origin)
    assert key[-20:].decode() not in caught.value.strerror


def test_a_link_may_follow_other_text(library, keys, name_for, tmp_path):
    (tmp_path / "app.key").write_bytes(NEW)
    name = name_for(tmp_path / "app.key")
    name.write_bytes(b"\xef\xbb\xbf# For the shop\r\n" + name.read_bytes().replace(b"\n", b"\r\n"))
    assert library.mac(library.secret(HMAC, name)) == mac_under(NEW)


@pytest.mark.parametrize("content", [b"0" + NEW, BASE64, b"0" + RAW[1:], NEW + b"\n# old\n" + OLD])
def test_key_link_takes_what_is_evidently_a_secret(keys, run, tmp_path, content):
    (tmp_path / "app.key").write_bytes(content)
    result = run([keys.privcall, "key", "link", "app.key", "-o", "link"], cwd=tmp_path)
    assert "holds a secret" in result.stdout and (tmp_path / "link").exists()


@pytest.mark.parametrize("content", [b"hello\n", b"ssl_certificate_key site.key;\n", RAW + b"\1"])
def test_key_link_refuses_what_may_be_any_file(keys, run, tmp_path, content):
    (tmp_path / "app.key").write_bytes(content)
    result = run([keys.privcall, "key", "link", "app.key", "-o", "link"], cwd=tmp_path, check=False)
    assert "holds no private key" in result.stderr and not (tmp_path / "link").exists()
