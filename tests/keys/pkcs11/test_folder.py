"""What the module makes of its folder's files, as OpenSC's tool sees it."""

import os
import re
import tempfile
from pathlib import Path

import pytest

from support.key_links import armour, link_text
from support.key_service import KeyService
from support.programs import run


def test_each_bad_file_has_its_cause_and_hides_no_other(token, tmp_path):
    good, other = token.add("good", "P-256"), token.keys.identity("P-384")
    link, certificate = good.link.read_bytes(), good.certificate.read_bytes()
    locked = ["-aes256", "-passout", "pass:secret", "-out", tmp_path / "locked.key"]
    run(["openssl", "pkey", "-in", good.key, *locked])
    files = {
        "empty": (b"", "holds no link"),
        "only a certificate": (certificate, "holds no link"),
        "a plain key": (good.key.read_bytes() + link, "holds a private key"),
        "two links": (link + link, "two links"),
        "cut off": (link + certificate[:200], "cut off"),
        "cut off before the link": (certificate[:200] + link, "cut off"),
        "bad link": (link.replace(b"\nM", b"\nN", 1), "link file is damaged"),
        "newer link": (link_text(good.key, version=99), "newer version"),
        "bad certificate": (link + armour("CERTIFICATE", b"junk"), "certificate in it is damaged"),
        "stale certificate": (link + other.certificate.read_bytes(), "for another key"),
        "long chain": (link + certificate * 17, "limit of 16 certificates"),
        "large": (link.ljust((1 << 20) + 1), "limit of 1 MiB"),
        "utf-16": (link.decode().encode("utf-16"), "ASCII or UTF-8"),
        "key gone": (link_text(tmp_path / "gone"), f"does not exist: {tmp_path}/gone"),
        "key encrypted": (link_text(tmp_path / "locked.key"), "encrypted"),
        "line\nbreak": (b"", "holds no link"),
    }
    for name, (content, _) in files.items():
        token.write(name, content)
    os.mkfifo(token.folder / "pipe.pem")
    (token.folder / "folder.pem").mkdir()
    (token.folder / "dangling.pem").symlink_to("gone")
    (token.folder / "loop.pem").symlink_to("loop.pem")
    causes = {name.replace("\n", "?"): cause for name, (_, cause) in files.items()}
    causes |= dict.fromkeys(["pipe", "folder"], "not a regular file")
    causes |= {"dangling": "does not exist", "loop": "symbolic links"}

    labels, complaints = token.listing()

    said = dict(line.removeprefix(f"{token.folder}/").split(".pem: ", 1) for line in complaints)
    assert labels == ["good"] and said.keys() == causes.keys()
    assert [said[name] for name, cause in causes.items() if cause not in said[name]] == []
    token.assert_signs("good", good, "ECDSA-SHA256")


def test_a_file_works_however_it_was_saved(token):
    identity = token.keys.identity("P-256")
    link, certificate = identity.link.read_bytes(), identity.certificate.read_bytes()
    both = link + certificate
    described = run(["openssl", "x509", "-in", identity.certificate, "-text"]).stdout.encode()
    files = {
        "certificate first": certificate + link,
        "windows": b"\xef\xbb\xbf" + both.replace(b"\n", b"\r\n"),
        "old mac": both.replace(b"\n", b"\r"),
        "indented": re.sub(rb"(?m)^", b"    ", both),
        "no last line break": link.strip() + certificate.strip(),
        "with text": b"# the site -----\n" + link + described,
        "with parameters": armour("DH PARAMETERS", b"any") + both,
        "largest": (link + certificate * 16).ljust(1 << 20),
    }
    for name, content in files.items():
        token.write(name, content)
    for name in ("notes.txt", ".swap.pem", "site.pem~"):
        (token.folder / name).write_text("passed over")

    assert token.listing() == (sorted(files), [])
    assert [label for label in token.listing("cert")[0] if "/" not in label] == sorted(files)


def test_a_folder_that_is_named_and_has_no_file_says_so(token):
    assert "it has no file named NAME.pem" in token.tool("-T", check=False).stderr
    token.folder.rmdir()
    assert f"{token.folder}: No such file or directory" in token.tool("-T", check=False).stderr


def test_looking_at_the_token_starts_nothing_and_listing_its_keys_does(token, tmp_path):
    token.add("site", "P-256")
    calls = "trace=clone,clone3,fork,vfork,socket,socketpair,memfd_create"

    def started(option):
        token.tool(option, prefix=["strace", "-qq", "-e", calls, "-o", tmp_path / "log"])
        return (tmp_path / "log").read_text()

    assert started("--list-token-slots") == "" and started("--list-objects") != ""


@pytest.mark.parametrize("curve", ["secp256k1", "brainpoolP384r1"])
def test_a_key_on_a_rarer_curve_signs(token, curve):
    token.assert_signs("site", token.add("site", curve), "ECDSA")


def test_a_certificate_with_a_compressed_point_is_the_keys_own(token, tmp_path):
    identity = token.keys.identity("P-256")
    short = run(["openssl", "ec", "-in", identity.key, "-conv_form", "compressed"]).stdout
    (tmp_path / "short.key").write_text(short)
    request = ["openssl", "req", "-x509", "-key", tmp_path / "short.key", "-subj", "/CN=a"]
    token.write("site", identity.link.read_bytes() + run(request).stdout.encode())

    assert token.listing() == (["site"], [])


def test_an_rsa_pss_key_signs_only_with_pss(token, tmp_path):
    identity = token.add("site", "RSA-PSS-2048")
    sign = ["--sign", "--input-file", identity.public, "--output-file", "signature", "--mechanism"]

    assert "KEY_TYPE_INCONSISTENT" in token.tool(*sign, "SHA256-RSA-PKCS", check=False).stderr
    token.tool(*sign, "SHA256-RSA-PKCS-PSS")
    verify = ["-verify", identity.public, "-signature", tmp_path / "signature", identity.public]
    run(["openssl", "dgst", "-sha256", *verify])


@pytest.mark.slow
def test_a_service_link_works_until_it_is_revoked(token):
    identity = token.keys.identity("P-256")
    token.add("other", "P-384")
    with (
        tempfile.TemporaryDirectory() as short,
        KeyService(token.keys.privcall, Path(short)) as service,
    ):
        link = service.link(identity.key, to=token.folder / "site.pem")
        token.assert_signs("site", identity, "ECDSA-SHA256")
        service.key("revoke", link)
        labels, (complaint,) = token.listing()
    assert labels == ["other"] and "revoked" in complaint


@pytest.mark.long
@pytest.mark.conda
@pytest.mark.parametrize("kind", ["ML-DSA-44", "SLH-DSA-SHA2-128f", "SM2"])
def test_a_key_that_pkcs11_has_no_name_for_is_refused_and_hides_no_other(token, new_keys, kind):
    token.add("other", "P-256")
    identity = new_keys.identity(kind)
    with (
        tempfile.TemporaryDirectory() as short,
        KeyService(new_keys.privcall, Path(short)) as service,
    ):
        token.write(
            "new", service.link(identity.key).read_bytes() + identity.certificate.read_bytes()
        )
        labels, (complaint,) = token.listing()
    assert labels == ["other"] and "does not offer this type of key" in complaint
