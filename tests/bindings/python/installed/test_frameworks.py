"""Flask and Django, set up as the manual says, beside the same sites with a plain SECRET_KEY."""

import base64
import contextlib
import hashlib
import hmac
import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest

from support.installation import blocks
from support.memory_search import forms_of, search
from support.programs import run

pytestmark = pytest.mark.long

_, FLASK, DJANGO = blocks("python.md", "python")
PROTECTED = {"flask": FLASK, "django": DJANGO}
PLAIN = {
    "flask": "import flask\napp = flask.Flask(__name__)\napp.secret_key = {!r}\n",
    "django": "SECRET_KEY = {!r}\n",
}
DJANGO_SETTINGS = """
INSTALLED_APPS = [f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "sites.db"}}
"""
SETTINGS = {"PYTHONPATH": ".", "DJANGO_SETTINGS_MODULE": "configured"}
OLD, NEW = secrets.token_urlsafe(50), secrets.token_urlsafe(50)
each_age = pytest.mark.parametrize("age", ["oldest", "newest"])


class Site:
    def __init__(self, process):
        self.process = process

    def ask(self, tokens):
        print(json.dumps(tokens), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def issue(self):
        return self.ask(None)

    def accepts(self, tokens):
        """The site must say the same of each token."""
        answers = self.ask(tokens)
        assert answers.keys() == tokens.keys() and len(set(answers.values())) == 1, answers
        return all(answers.values())


@pytest.fixture
def start(python, tmp_path):
    def start_site(age, framework, settings):
        (tmp_path / "configured.py").write_text(settings + DJANGO_SETTINGS)
        command = [python(age), Path(__file__).with_name(f"{framework}_site.py")]
        # The sites share a folder, so none may find another's settings compiled.
        (tmp_path / "__pycache__").touch()
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
            env={**os.environ, **SETTINGS},
        )
        site = Site(stack.enter_context(process))
        stack.callback(process.kill)
        assert site.accepts(site.issue())
        return site

    (tmp_path / "cookies.key").write_text(f"{OLD}\n")
    with contextlib.ExitStack() as stack:
        yield start_site


@each_age
@pytest.mark.parametrize("framework", PLAIN)
def test_nobody_is_logged_out_by_the_move_or_by_a_rotation(start, tmp_path, age, framework):
    old, new = (start(age, framework, PLAIN[framework].format(key)) for key in (OLD, NEW))
    ours = start(age, framework, PROTECTED[framework])
    from_before = old.issue()

    assert ours.accepts(from_before) and old.accepts(ours.issue())
    assert not ours.accepts(new.issue())

    (tmp_path / "cookies.key").write_text(f"{NEW}\n{secrets.token_hex()}\n{OLD}\n")
    assert ours.accepts(from_before) and ours.accepts(new.issue())
    assert new.accepts(ours.issue()) and not old.accepts(ours.issue())

    (tmp_path / "cookies.key").write_text(f"{NEW}\n")
    assert not ours.accepts(from_before)


@pytest.mark.tracer
def test_djangos_key_is_in_memory_only_when_it_is_plain_and_ours_derives_none_there(start):
    derived = hashlib.sha256(f"django.core.signingsigner{OLD}".encode()).digest()
    forms = forms_of("key", OLD.encode()) | forms_of("derived key", derived)
    plain = start("newest", "django", PLAIN["django"].format(OLD))
    ours = start("newest", "django", DJANGO)

    value, _, signature = ours.issue()["signing"].rpartition(":")
    assert base64.urlsafe_b64decode(f"{signature}=") == hmac.digest(
        derived, value.encode(), "sha256"
    )
    assert "key" in search(plain.process.pid, forms)
    assert search(ours.process.pid, forms) == set()


MISUSES = """
from django.utils.crypto import InvalidAlgorithm, salted_hmac as imported_too_early
import hashlib, hmac, jwt, django, pytest
from django.conf import settings
from django.core import checks, signing
from django.core.exceptions import ImproperlyConfigured
from django.test import override_settings
from django.views.debug import SafeExceptionReporterFilter

django.setup()
from django.utils.crypto import salted_hmac

for key in settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS:
    for use in str, bytes, "{}".format, "%s".__mod__, lambda key: key.encode():
        pytest.raises(ImproperlyConfigured, use, key)
    pytest.raises(ImproperlyConfigured, imported_too_early, "salt", "value", key)
    pytest.raises(TypeError, hmac.digest, key, b"", "sha256")
    pytest.raises(TypeError, jwt.encode, {}, key, "HS256")
pytest.raises(InvalidAlgorithm, salted_hmac, "salt", "value").match("but not sha1")

with override_settings(SECRET_KEY="plain"):
    assert salted_hmac("salt", "value").digest() == imported_too_early("salt", "value").digest()
    assert signing.loads(token := signing.dumps(1), key="plain") == 1
pytest.raises(signing.BadSignature, signing.loads, token)
settings.SECRET_KEY_FALLBACKS += ["plain"]
assert signing.loads(token) == 1
older = settings.SECRET_KEY_FALLBACKS
for more in ["another"] + older, older + ["another"]:
    assert len(more) == len([*more]) == len(older) + 1 == 3

repr(SafeExceptionReporterFilter().get_safe_settings())
found = checks.run_checks(tags=["security"], include_deployment_checks=True)
print([each.msg.split()[1] for each in found if "SECRET_KEY" in each.msg])
"""


@each_age
def test_what_stands_for_djangos_key_cannot_become_a_key(python, site, age):
    (site / "configured.py").write_text(DJANGO)
    command = [python(age), "-c", MISUSES]
    result = run(command, cwd=site, env=SETTINGS)
    assert result.stdout == "['SECRET_KEY_FALLBACKS[1]']\n"
