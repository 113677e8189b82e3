"""usage: interrupted.py SERVICE-LINK SERVICE-PID SIGNAL

Sends the service that signal, waits for it in a call, and presses Ctrl-C as a terminal does.
"""

import os
import signal
import sys
import threading
import time

import privcall


def press_ctrl_c():
    """It gets to its end only if the call has released the GIL."""
    while sys._current_frames()[threading.main_thread().ident].f_code.co_name != "encrypt":
        time.sleep(0.01)
    time.sleep(0.1)
    os.killpg(0, signal.SIGINT)


link, service, fault = sys.argv[1:]
# A background job of a shell starts with SIGINT ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Nothing could load this again, if Ctrl-C were to end the vault.
local = privcall.Fernet.from_env("FIELDS")
token = local.encrypt(b"still here")
remote = privcall.Fernet.from_file(link)

os.kill(int(service), int(fault))
time.sleep(0.1)
try:
    threading.Thread(target=press_ctrl_c).start()
    while True:
        remote.encrypt(b"")
except KeyboardInterrupt:
    print("interrupted")
print(local.decrypt(token))
