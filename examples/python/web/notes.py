"""A Flask application that uses four secrets and holds none. docs/python.md shows how to run it."""

import flask
import jwt
import privcall
import privcall.flask

app = flask.Flask(__name__)
app.session_interface = privcall.flask.SessionInterface(privcall.Secret.from_file("cookies.key"))
fields = privcall.Fernet.from_file("fields.key")
backups = privcall.AESGCM.from_file("backups.key")
signing_key = privcall.load_private_key("site.key")


@app.put("/note")
def keep_note() -> str:
    """Keeps the note in the visitor's cookie, encrypted, and gives a signed receipt."""
    note = flask.request.get_data()
    flask.session["note"] = fields.encrypt(note).decode()
    return jwt.encode({"length": len(note)}, signing_key, algorithm="ES256")


@app.get("/note")
def show_note() -> flask.Response:
    return flask.Response(kept_note(), mimetype="text/plain")


@app.get("/backup")
def back_up() -> flask.Response:
    return flask.Response(backups.encrypt(kept_note()), mimetype="application/octet-stream")


def kept_note() -> bytes:
    if "note" not in flask.session:
        flask.abort(404)
    return fields.decrypt(flask.session["note"])
