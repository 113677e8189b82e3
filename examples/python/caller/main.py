"""Checks each line of standard input against a password that Python never holds.

docs/bindings.md says how to build it.
"""

import sys

from passwords import Vault


def answer_guesses(path: str) -> None:
    with Vault() as vault:
        # The vault reads the file itself, so no Python object ever has its bytes.
        with open(path, "rb") as file:
            vault.load(file)
        vault.lock()
        for line in sys.stdin.buffer:
            guess = line.removesuffix(b"\n").removesuffix(b"\r")
            print("accepted" if vault.check(guess) == 1 else "rejected", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: main.py PASSWORD-FILE < GUESSES")
    try:
        answer_guesses(sys.argv[1])
    except OSError as error:
        sys.exit(f"main.py: {error}")
