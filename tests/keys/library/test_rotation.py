"""Each call goes by a secret's file as it is then, in every process."""

import contextlib
import errno
import hmac
import multiprocessing
import os
import threading
import time

import pytest
from cryptography.fernet import Fernet

from support import installation
from support.keys_library import AES_GCM, FERNET, HMAC
from support.programs import run

FIRST, SECOND, THIRD = (Fernet.generate_key() for _ in range(3))


def replace(file, *keys):
    file.with_suffix(".new").write_bytes(b"\n".join(keys))
    file.with_suffix(".new").rename(file)


def mac_under(key):
    return hmac.digest(key, b"data", "sha256")


@pytest.fixture
def file(tmp_path):
    replace(tmp_path / "fields.key", FIRST)
    return tmp_path / "fields.key"


@contextlib.contextmanager
def worker(answer):
    """Forks, and gives a function that has the child call `answer`."""
    ours, theirs = multiprocessing.Pipe()

    def serve():
        while True:
            theirs.send(answer(*theirs.recv()))

    def ask(*arguments):
        ours.send(arguments)
        assert ours.poll(90)
        return ours.recv()

    child = multiprocessing.get_context("fork").Process(target=serve)
    child.start()
    theirs.close()
    try:
        yield ask
    finally:
        child.kill()
        child.join(90)


def test_the_next_call_uses_a_new_key_and_old_data_opens_until_its_key_goes(
    library, file, name_for
):
    mac, fernet, gcm = (library.secret(kind, name_for(file)) for kind in (HMAC, FERNET, AES_GCM))
    token, sealed = library.fernet_encrypt(fernet, b"old"), library.gcm("encrypt", gcm, b"old")
    old_data = [
        lambda: library.verify(mac, mac_under(FIRST)) or b"old",
        lambda: library.fernet_decrypt(fernet, token),
        lambda: library.gcm("decrypt", gcm, sealed),
    ]

    replace(file, THIRD, SECOND, FIRST)
    assert library.mac(mac) == mac_under(THIRD)
    assert Fernet(THIRD).decrypt(library.fernet_encrypt(fernet, b"new")) == b"new"
    newer = library.gcm("encrypt", gcm, b"new")
    assert [each() for each in old_data] == [b"old"] * 3

    replace(file, THIRD, SECOND)
    assert library.gcm("decrypt", gcm, newer) == b"new"
    for each in old_data:
        with pytest.raises(OSError, match="none of the secret's keys"):
            each()


def test_a_worker_opens_at_once_what_its_sibling_made_with_a_new_key(library, file, name_for):
    secret = library.secret(FERNET, name_for(file))

    def answer(name, data):
        return getattr(library, f"fernet_{name}")(secret, data)

    with worker(answer) as one, worker(answer) as other:
        old = other("encrypt", b"old")
        replace(file, SECOND, FIRST)
        new = one("encrypt", b"new")
        assert Fernet(SECOND).decrypt(new) == other("decrypt", new) == b"new"
        assert one("decrypt", old) == b"old"


def test_no_two_workers_choose_the_same_nonce(library, file):
    fernet, gcm = library.secret(FERNET, file), library.secret(AES_GCM, file)

    def nonces():
        made = [library.gcm("encrypt", gcm, b"")[:12] for _ in range(50)]
        return made + [library.fernet_encrypt(fernet, b"")[12:32] for _ in range(50)]

    before = nonces()
    with worker(nonces) as one, worker(nonces) as other:
        assert len({*before, *one(), *other(), *nonces()}) == 400


def test_a_file_that_is_rewritten_within_one_tick_is_still_followed(library, file):
    secret = library.secret(HMAC, file)
    with file.open("r+b", buffering=0) as same:
        for key in [SECOND, THIRD] * 100:
            os.pwrite(same.fileno(), key, 0)
            assert library.mac(secret) == mac_under(key)


def test_a_relative_path_is_followed_through_a_symbolic_link_that_changes(
    library, file, tmp_path, monkeypatch
):
    (tmp_path / "current").symlink_to(file)
    monkeypatch.chdir(tmp_path)
    secret = library.secret(HMAC, "current")
    monkeypatch.chdir("/")
    replace(tmp_path / "next.key", SECOND)
    (tmp_path / "next").symlink_to("next.key")
    (tmp_path / "next").rename(tmp_path / "current")
    assert library.mac(secret) == mac_under(SECOND)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.write_bytes(b""), "is empty"),
        (lambda file: replace(file, THIRD[:20], FIRST), "line 1 of"),
        (os.unlink, "does not exist"),
    ],
)
def test_a_bad_file_leaves_the_last_good_keys_and_says_so_once(
    library, file, name_for, request, capfd, spoil, cause
):
    name = name_for(file)
    secret = library.secret(FERNET, name)
    replace(file, SECOND, FIRST)
    token = library.fernet_encrypt(secret, b"text")

    def log():
        if name.suffix == ".service":
            return request.getfixturevalue("service").log.read_text()
        log.text += capfd.readouterr().err
        return log.text

    log.text = ""
    spoil(file)
    deadline = time.monotonic() + 60
    while "old keys" not in log():
        assert library.fernet_decrypt(secret, token) == b"text" and time.monotonic() < deadline
    assert Fernet(SECOND).decrypt(library.fernet_encrypt(secret, b"text")) == b"text"
    assert log().count("keeps its old keys") == 1 and cause in log()
    with pytest.raises(OSError, match=cause):
        library.secret(FERNET, name)

    replace(file, THIRD, SECOND)
    assert Fernet(THIRD).decrypt(library.fernet_encrypt(secret, b"text")) == b"text"


def test_a_write_that_is_cut_short_leaves_no_key_to_guess(library, file):
    secret = library.secret(HMAC, file)
    file.write_bytes(SECOND[:2])
    assert library.mac(secret) == mac_under(FIRST)


@pytest.mark.slow
def test_no_call_fails_while_keys_rotate_under_many_threads(library, file, name_for):
    secret, done, faults = library.secret(HMAC, name_for(file)), threading.Event(), []

    def check():
        try:
            while not done.is_set():
                library.verify(secret, mac_under(FIRST))
        except OSError as error:
            faults.append(error)

    threads = [threading.Thread(target=check) for _ in range(4)]
    for thread in threads:
        thread.start()
    try:
        for key in (Fernet.generate_key() for _ in range(100)):
            replace(file, key, FIRST)
            assert library.mac(secret) == mac_under(key)
    finally:
        done.set()
    for thread in threads:
        thread.join(90)
    assert faults == []


def test_a_secret_outlasts_a_restart_of_the_service_and_ends_with_its_link(library, file, service):
    link = service.link(file)
    secret = library.secret(HMAC, link)
    service.kill()
    replace(file, SECOND, FIRST)
    service.start()
    assert library.mac(secret) == mac_under(SECOND)

    service.key("revoke", link)
    with pytest.raises(OSError) as caught:
        library.mac(secret)
    assert caught.value.errno == errno.EKEYREVOKED


def test_the_manuals_commands_make_and_rotate_a_key(library, tmp_path):
    make, _, rotate, _ = installation.blocks("secrets.md", "sh")
    run(["sh", "-ec", make], cwd=tmp_path)
    secret = library.secret(FERNET, tmp_path / "fields.key")
    token = library.fernet_encrypt(secret, b"old")
    (tmp_path / "fields.key").chmod(0o640)

    run(["sh", "-c", "openssl() { false; }; " + rotate], cwd=tmp_path, check=False)
    run(["sh", "-c", rotate], cwd=tmp_path)
    new, _ = (tmp_path / "fields.key").read_text().split()
    assert Fernet(new).decrypt(library.fernet_encrypt(secret, b"new")) == b"new"
    assert library.fernet_decrypt(secret, token) == b"old"
    assert (tmp_path / "fields.key").stat().st_mode & 0o777 == 0o640
