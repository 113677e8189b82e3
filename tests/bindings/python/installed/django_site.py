"""A Django site for test_frameworks.py, which writes the module `configured`.

It issues and checks one of each thing that Django signs with SECRET_KEY.
"""

import json
import sys
from importlib import import_module

import django
from django.contrib import auth, messages
from django.contrib.auth.tokens import default_token_generator
from django.contrib.messages.storage.cookie import CookieStorage
from django.core import signing
from django.core.management import call_command
from django.http import HttpRequest, HttpResponse

django.setup()
call_command("migrate", verbosity=0)
user, _ = auth.get_user_model().objects.get_or_create(username="ada", password="a hash")
auth.user_logged_in.disconnect(dispatch_uid="update_last_login")  # which would spoil a reset
STORES = {
    name: import_module(f"django.contrib.sessions.backends.{name}").SessionStore
    for name in ("db", "signed_cookies")
}


def request_with(store="db", session=None, **cookies):
    request = HttpRequest()
    request.session, request.COOKIES = STORES[store](session), cookies
    return request


def log_in(store):
    request = request_with(store)
    auth.login(request, user)
    request.session.save()
    return request.session.session_key


def issue():
    response, storage = HttpResponse(), CookieStorage(request_with())
    response.set_signed_cookie("flavour", "plum", salt="a salt")
    storage.add(messages.INFO, "hello")
    storage.update(response)
    return {
        **{store: log_in(store) for store in STORES},
        **{name: cookie.value for name, cookie in response.cookies.items()},
        "signing": signing.dumps("value"),
        "reset": default_token_generator.make_token(user),
    }


def loads(token):
    try:
        return signing.loads(token)
    except signing.BadSignature:
        return None


def is_logged_in(store, session):
    """Django replaces a session that an old key made, and the test will ask about it again."""
    with django.db.transaction.atomic():
        found = auth.get_user(request_with(store, session))
        django.db.transaction.set_rollback(True)
    return found == user


def accepted(tokens):
    request = request_with(flavour=tokens["flavour"], messages=tokens["messages"])
    return {
        **{store: is_logged_in(store, tokens[store]) for store in STORES},
        "flavour": request.get_signed_cookie("flavour", None, salt="a salt") == "plum",
        "messages": [each.message for each in CookieStorage(request)] == ["hello"],
        "signing": loads(tokens["signing"]) == "value",
        "reset": default_token_generator.check_token(user, tokens["reset"]),
    }


for line in sys.stdin:
    tokens = json.loads(line)
    print(json.dumps(accepted(tokens) if tokens else issue()), flush=True)
