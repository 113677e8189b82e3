"""Wipes the copies of a variable that Python keeps beside the C library's."""

import gc
import os
import posix
import sys

from privcall import _native


def wipe(name: str) -> None:
    # os.environ and os.environb are views of this, and to read a value through them would copy it.
    _native.wipe_item(posix.environ, os.fsencode(name))
    # gunicorn copies the environment before it imports the application.
    if gunicorn := sys.modules.get("gunicorn.config"):
        for each in gc.get_objects():
            if type(each) is gunicorn.Config:
                _native.wipe_item(each.env_orig, name)
