"""Threads, asyncio, multiprocessing and Ctrl-C."""

import asyncio
import hmac
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from support.programs import run

KEY = Fernet.generate_key()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "secret.key").write_bytes(KEY)
    return tmp_path / "secret.key"


@pytest.fixture
def script(privcall, tmp_path):
    """Runs a program that lies beside this file, and gives what it prints."""

    def run_script(name, *arguments, **env):
        env["PYTHONPATH"] = str(Path(privcall.__file__).parents[1])
        command = [sys.executable, Path(__file__).with_name(name), *arguments]
        return run(command, env=env, cwd=tmp_path).stdout

    return run_script


def test_each_thread_gets_its_own_results_and_errors(privcall, file, name_for):
    secret = privcall.Secret.from_file(name_for(file))

    def work(number):
        data = b"%d" % number
        assert secret.mac(data) == hmac.digest(KEY, data, "sha256")
        with pytest.raises(FileNotFoundError, match=f"absent-{number}$"):
            privcall.Secret.from_file(f"absent-{number}")

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(300)))


def test_tasks_use_it_directly_and_in_threads(privcall, file):
    fernet = privcall.Fernet.from_file(file)
    messages = [b"%d" % number for number in range(20)]

    async def there_and_back(message):
        return fernet.decrypt(await asyncio.to_thread(fernet.encrypt, message))

    async def all_at_once():
        return await asyncio.gather(*map(there_and_back, messages))

    assert asyncio.run(all_at_once()) == messages


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pools_workers_get_keys_and_follow_a_rotation(script, keys, file, method):
    assert script("in_pool.py", method, keys.key("ED25519").name, file.name) == "done\n"


@pytest.mark.slow
@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "down"])
def test_ctrl_c_ends_a_wait_for_the_service_and_spares_the_vault(script, service, file, fault):
    """The call's own time-out is longer than the script may run."""
    arguments = service.link(file), str(service.process.pid), str(int(fault))
    output = script("interrupted.py", *arguments, FIELDS=KEY.decode())
    assert output == "interrupted\nb'still here'\n"
