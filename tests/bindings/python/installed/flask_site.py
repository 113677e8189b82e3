"""A Flask site for test_frameworks.py, which writes the module `configured`."""

import json
import sys

import flask
from configured import app


@app.get("/in")
def log_in():
    flask.session["user"] = "ada"
    return ""


@app.get("/who")
def who():
    return flask.session.get("user", "nobody")


def issue():
    return {"session": client.get("/in").headers["Set-Cookie"].partition(";")[0]}


def accepted(tokens):
    return {"session": client.get("/who", headers={"Cookie": tokens["session"]}).text == "ada"}


app.testing = True
client = app.test_client(use_cookies=False)
for line in sys.stdin:
    tokens = json.loads(line)
    print(json.dumps(accepted(tokens) if tokens else issue()), flush=True)
