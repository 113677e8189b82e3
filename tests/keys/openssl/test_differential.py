"""A linked key does what its plain key does, on the OpenSSL in use, or refuses by name.

The program in differential/ tries every operation, with every parameter that OpenSSL lists for it,
and with edge inputs. It fails for a parameter that it has no values for. This file lists all that
may come out otherwise with a link.
"""

import re
from pathlib import Path

import pytest

from support.programs import run

pytestmark = pytest.mark.slow

RAW = "does not offer raw RSA, or anything that amounts to it: "
NOT_OFFERED = "does not offer this operation or parameter: "
SIGN = r"(digest-)?sign\S* "

# Each is a pattern for the trial, and one for the error.
REFUSALS = [
    (r"(sign|decrypt) .*pad-mode=(none|#3)", RAW + "pad-mode none"),
    (r"sign .* of (84|245)$", RAW + "signing more than 83 bytes with no digest"),
    (r"decrypt .*implicit-rejection=#0", RAW + "turning implicit-rejection off"),
    (r"decrypt .*pad-mode=#8", RAW + "pad-mode with no implicit-rejection"),
    (r"decapsulate ", RAW + "decapsulating with RSASVE"),
    # OpenSSL moves the key to the provider of an algorithm that the program has fetched itself.
    (r"\S+-(as|message) [^ \[]", "the private part of a linked key cannot be exported"),
    # The sender's private key is a plain one here, which the provider does not take in.
    (r"auth-encapsulate ", NOT_OFFERED + "auth-encapsulate"),
    # It is listed for FIPS self-tests, and stands for any parameter that a later version adds.
    (SIGN + ".*kat=", NOT_OFFERED + "kat"),
    (SIGN + ".*nonce-type=#2", NOT_OFFERED + "a nonce-type other than"),
    (SIGN + ".*instance=", NOT_OFFERED + "an instance of another type of key"),
    (SIGN + ".*(mu|message-encoding|test-entropy)=", NOT_OFFERED + "(mu|message-enc|test-entropy)"),
    # The vault's libcrypto is the system's.
    (SIGN + ".*instance=.*(ph|ctx|CTX)", "libcrypto lacks this.*: instance"),
    (SIGN + ".*context-string=", "libcrypto lacks this.*: context-string"),
    (r"decrypt .*digest=SHAKE", NOT_OFFERED + ".*digest SHAKE"),
    (SIGN + ".*digest=SM3", NOT_OFFERED + "digest SM3"),
    (r".*digest=(KECCAK|SHA2-256/192|CSHAKE)", NOT_OFFERED + "(KECCAK|SHA2-256/192|CSHAKE)"),
]
# Only OpenSSL 3.0 makes up a premaster secret for a ciphertext of no bytes.
REFUSALS_ON_3_0 = [(r"decrypt .*pad-mode=#7.*(empty|of (246|256|1000)$)", "input does not fit")]

# Telling bad PKCS#1 v1.5 padding from good would give code in the program raw RSA. So the premaster
# secret that stands in for a bad one does not change from call to call.
DIFFERENCES = [(r"decrypt .*pad-mode=#7", "a fixed output in place of a random one")]
# And bad padding gives a synthetic message, as it does with a plain key from 3.2 on.
DIFFERENCES_ON_3_0 = [(r"decrypt ", "goes on where the plain key says pkcs decoding error")]
# OpenSSL refuses a sender's seed of the wrong size, which a plain key would not look at.
DIFFERENCES_OF_ML_KEM = [(r"decapsulate .*ikme=", "fails without naming the cause")]
# An SM2 ciphertext has a random length, so it may or may not fit.
DIFFERENCES_OF_SM2 = [(r"encrypt .* room -1", "")]

MESSAGES = {"digest-sign", "digest-verify"}
DIGESTS = {"sign", "verify", *MESSAGES, "digest-sign-in-parts", "digest-verify-in-parts"}
RSA = {*DIGESTS, "verify-recover", "encrypt", "decrypt", "encapsulate"}
DHKEM = {"encapsulate", "decapsulate", "auth-decapsulate"}
EDDSA = {"sign-message", "verify-message", "verify"}
# What must work on every version, and what must from 3.5 on.
OPERATIONS = {
    "RSA-2048": (RSA, set()),
    "RSA-PSS-2048": (DIGESTS, set()),
    "restricted": (DIGESTS, set()),
    **dict.fromkeys(["P-256", "P-384", "P-521"], ({*DIGESTS, "derive"}, DHKEM)),
    **dict.fromkeys(["secp256k1", "brainpoolP320r1"], ({*DIGESTS, "derive"}, set())),
    "SM2": ({*DIGESTS, "encrypt", "decrypt"}, set()),
    **dict.fromkeys(["ED25519", "ED448"], (MESSAGES, EDDSA)),
    **dict.fromkeys(["X25519", "X448"], ({"derive"}, DHKEM)),
}
USUAL = ["RSA-2048", "P-256", "ED25519", "ED448", "X25519", "X448"]


@pytest.fixture(scope="module")
def program(openssl, tmp_path_factory):
    path = tmp_path_factory.mktemp("differential") / "differential"
    sources = Path(__file__).with_name("differential").glob("*.c")
    run(["cc", "-o", path, *sources, *openssl.flags])
    return path


def make_key(keys, kind):
    if kind != "restricted":
        return keys.key(kind)
    limits = ["md:sha384", "mgf1_md:sha256", "saltlen:24"]
    options = [word for limit in limits for word in ("-pkeyopt", f"rsa_pss_keygen_{limit}")]
    run(["openssl", "genpkey", "-algorithm", "RSA-PSS", *options, "-out", keys.folder / kind])
    return keys.folder / kind


def is_among(allowed, trial, text):
    return any(re.match(left, trial) and re.search(right, text) for left, right in allowed)


def compare(keys, openssl, program, kind):
    """Gives the operations that worked."""
    key = make_key(keys, kind)
    output = run([keys.privcall, "run", "--", program, key, keys.link(key)], timeout=600).stdout
    is_old = openssl.version == "3.0"
    allowed = {
        "refused": REFUSALS + (REFUSALS_ON_3_0 if is_old else []),
        "differs": DIFFERENCES + (DIFFERENCES_ON_3_0 if is_old else []),
    }
    if kind.startswith("ML-KEM"):
        allowed["differs"] += DIFFERENCES_OF_ML_KEM
    if kind == "SM2":
        allowed["differs"] += DIFFERENCES_OF_SM2
    lines = [line.split("\t") for line in output.splitlines()]
    odd = [
        each for each in lines if each[0] in allowed and not is_among(allowed[each[0]], *each[1:])
    ]
    assert odd == []
    return {name for verdict, name, count in lines if verdict == "worked" and count != "0"}


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(each, marks=[] if each in USUAL else pytest.mark.thorough)
        for each in OPERATIONS
    ],
)
def test_a_link_does_what_the_plain_key_does_or_refuses_by_name(keys, openssl, program, kind):
    always, later = OPERATIONS[kind]
    expected = always if openssl.version == "3.0" else always | later
    assert compare(keys, openssl, program, kind) >= expected


@pytest.mark.thorough
@pytest.mark.parametrize("openssl", ["3.5", "4.0"], indirect=True)
@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("ML-DSA-44", {*MESSAGES, "sign-message"}),
        ("SLH-DSA-SHA2-128f", {*MESSAGES, "sign-message"}),
        ("ML-KEM-768", {"encapsulate", "decapsulate"}),
    ],
)
def test_so_does_a_link_to_a_post_quantum_key(new_keys, openssl, program, kind, expected):
    assert compare(new_keys, openssl, program, kind) >= expected
