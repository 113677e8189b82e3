"""usage: in_pool.py METHOD PRIVATE-KEY FERNET-KEYS"""

import multiprocessing
import os
import sys
from pathlib import Path

import privcall
from cryptography.fernet import Fernet


def keep(*keys):
    global key, fernet
    key, fernet = keys


def work(token):
    return key.sign(token), fernet.rotate(token)


def main(method, key_file, fernet_file):
    keep(privcall.load_private_key(key_file), privcall.Fernet.from_file(fernet_file))
    file, token, new = Path(fernet_file).absolute(), fernet.encrypt(b"text"), Fernet.generate_key()
    os.chdir("/")
    with multiprocessing.get_context(method).Pool(1, keep, (key, fernet)) as pool:
        assert pool.apply(work, [token])[0] == key.sign(token)
        file.write_bytes(new + b"\n" + file.read_bytes())
        assert Fernet(new).decrypt(pool.apply(work, [token])[1]) == b"text"
    print("done")


if __name__ == "__main__":
    main(*sys.argv[1:])
