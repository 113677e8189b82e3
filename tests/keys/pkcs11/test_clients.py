"""Programs that need no root: OpenSC's tool, p11-kit's server, libp11 and xmlsec."""

import re
import sysconfig
import tempfile
from pathlib import Path

import pytest

from keys.servers.processes import PYTHON, Family, wait_for
from support.programs import SOURCE, run

pytestmark = pytest.mark.slow

P11_KIT_CLIENT = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/pkcs11/p11-kit-client.so"
W3 = "http://www.w3.org"
DOCUMENT = f"""<note><text>hello</text><Signature xmlns="{W3}/2000/09/xmldsig#"><SignedInfo>
<CanonicalizationMethod Algorithm="{W3}/2001/10/xml-exc-c14n#"/>
<SignatureMethod Algorithm="{W3}/2001/04/xmldsig-more#METHOD"/><Reference URI="">
<Transforms><Transform Algorithm="{W3}/2000/09/xmldsig#enveloped-signature"/></Transforms>
<DigestMethod Algorithm="{W3}/2001/04/xmlenc#sha256"/><DigestValue/></Reference></SignedInfo>
<SignatureValue/><KeyInfo><KeyName>privcall:site</KeyName></KeyInfo></Signature></note>
"""


def test_opensc_finds_no_error(token):
    for name in ("RSA-2048", "P-256", "ED25519"):
        token.add(name, name)

    output = token.tool("--test", "--allow-sw").stdout

    assert output.endswith("No errors\n") and "all 4 signature functions seem to work" in output
    passed = re.findall(r"([\w-]+): (?:(?:hash-|mgf|OAEP ).*\n)*OK", output)
    assert {"RSA-PKCS", "SHA256-RSA-PKCS", "RSA-PKCS-OAEP"} <= set(passed)
    assert re.findall(r"(\w+): not implemented", output) == ["Verify"]


def test_keys_work_behind_p11_kits_server(token, tmp_path):
    rsa, ec = token.add("rsa", "RSA-2048"), token.add("ec", "P-256")
    with tempfile.TemporaryDirectory() as short:
        address = Path(short, "keys")
        options = ["--foreground", "--name", address, "--provider", token.module]
        server = Family(
            ["p11-kit", "server", *options, "pkcs11:token=privcall"], tmp_path / "log", token.env
        )
        try:
            wait_for(lambda: "SERVER_PID" in (tmp_path / "log").read_text(), "p11-kit's server")
            token.module = P11_KIT_CLIENT
            token.env = {"P11_KIT_SERVER_ADDRESS": f"unix:path={address}"}

            assert token.listing() == (["ec", "rsa"], [])
            token.assert_signs("rsa", rsa, "SHA256-RSA-PKCS")
            token.assert_signs("ec", ec, "ECDSA")
            pss = ["--mechanism", "RSA-PKCS-PSS", "--hash-algorithm", "SHA256"]
            files = ["--input-file", "digest", "--output-file", "signature"]
            token.tool("--sign", "--id", b"rsa".hex(), *pss, *files)
        finally:
            server.kill()
    verify = ["-sigopt", "rsa_padding_mode:pss", "-verify", rsa.public, "-signature", "signature"]
    run(["openssl", "dgst", "-sha256", *verify, "message"], cwd=tmp_path)


@pytest.mark.parametrize(
    "kind", ["RSA-2048", "P-256", pytest.param("RSA-16384", marks=pytest.mark.thorough)]
)
def test_openssl_signs_through_libp11(token, tmp_path, kind):
    """With that engine as the default, libcrypto can make no key from its numbers."""
    public, signature = token.add("site", kind).public, tmp_path / "signature"
    key = ["-engine", "pkcs11", "-keyform", "engine", "-sign", "pkcs11:token=privcall;object=site"]

    env = {**token.env, "PKCS11_MODULE_PATH": str(token.module)}
    run(["openssl", "dgst", *key, "-out", signature, public], env=env)

    run(["openssl", "dgst", "-verify", public, "-signature", signature, public])


class TestXmlsec:
    """It takes an RSA key for a private one only if it can read the exponent, until version 1.3."""

    def template(self, folder, method):
        (folder / "in.xml").write_text(DOCUMENT.replace("METHOD", method))
        return folder / "in.xml"

    def assert_verifies(self, identity, signed):
        run(["xmlsec1", "--verify", "--pubkey-pem:privcall:site", identity.public, signed])

    def test_its_nss_back_end_signs_with_rsa(self, token, tmp_path):
        identity, database = token.add("site", "RSA-2048"), f"sql:{tmp_path}"
        run(["certutil", "-N", "-d", database, "--empty-password"])
        add = ["-add", "privcall", "-libfile", token.module]
        run(["modutil", "-force", "-dbdir", database, *add], env=token.env)

        files = [self.template(tmp_path, "rsa-sha256"), tmp_path / "out.xml"]
        run([PYTHON, Path(__file__).with_name("xmlsec_nss.py"), database, *files], env=token.env)

        self.assert_verifies(identity, tmp_path / "out.xml")

    @pytest.mark.thorough
    def test_version_1_3_signs_with_a_link_to_an_rsa_key(self, keys, build, tmp_path):
        prefix, identity = build / "openssl/3.5-xmlsec", keys.identity("RSA-2048")
        run([SOURCE / "scripts/install-openssl", "3.5", prefix, "libxmlsec1=1.3"], timeout=600)
        key = ["--privkey-pem:privcall:site", identity.link]
        files = ["--output", tmp_path / "out.xml", self.template(tmp_path, "rsa-sha256")]

        run([keys.privcall, "run", "--", prefix / "bin/xmlsec1", "--sign", *key, *files])

        self.assert_verifies(identity, tmp_path / "out.xml")
