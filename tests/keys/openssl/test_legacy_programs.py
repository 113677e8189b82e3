"""Programs that use OpenSSL's legacy accessors work with a link, or give an error."""

import json

import pytest

from support.programs import run

pytestmark = pytest.mark.slow

RUBY = """
key = OpenSSL::PKey.read(File.read(ARGV[0]))
print key.public_to_pem
[:private?, :public_key, :to_text, :dup, :inspect].each { |name| key.send(name) }
begin
  key.private_to_pem
  key.sign("SHA256", "text")
rescue OpenSSL::PKey::PKeyError => error
  abort error.message
end
"""

# What jsonwebtoken and jose do with a key.
NODE = """
const crypto = require("crypto");
const key = crypto.createPrivateKey(require("fs").readFileSync(process.argv[1]));
const half = crypto.createPublicKey(key);
const text = Buffer.from("text");
const signature = crypto.sign("sha256", text, {key, dsaEncoding: "ieee-p1363"});
const exported = ["pkcs8", key.asymmetricKeyType == "rsa" ? "pkcs1" : "sec1"].filter(type => {
    try { return key.export({type, format: "pem"}); } catch { return false; }
});
console.log(JSON.stringify({
    details: Object.entries(key.asymmetricKeyDetails).join(),
    jwk: half.export({format: "jwk"}),
    valid: crypto.verify("sha256", text, {key: half, dsaEncoding: "ieee-p1363"}, signature),
    exported: exported.length,
}));
"""

NODE_SETTINGS = """
openssl_conf = init
nodejs_conf = init
[init]
providers = providers
[providers]
default = default_provider
privcall = privcall_provider
[default_provider]
activate = 1
[privcall_provider]
module = {module}
activate = 1
"""


@pytest.fixture(params=["RSA-2048", "P-256"])
def me(keys, request):
    return keys.identity(request.param)


def test_ruby_sees_the_public_half(keys, me):
    command = [keys.privcall, "run", "--", "ruby", "-ropenssl", "-e", RUBY]
    run([*command, me.key])
    result = run([*command, me.link], check=False)
    assert (result.returncode, result.stdout) == (1, me.public.read_text())
    assert "cannot be exported" in result.stderr


def test_node_describes_a_link_and_signs_with_it(build, keys, me):
    settings = keys.folder / "openssl.cnf"
    settings.write_text(NODE_SETTINGS.format(module=build / "lib/ossl-modules/privcall.so"))
    plain, linked = (
        json.loads(run(["node", "-e", NODE, path], env={"OPENSSL_CONF": str(settings)}).stdout)
        for path in (me.key, me.link)
    )
    assert plain["valid"] and plain["exported"] == 2
    assert linked == {**plain, "exported": 0}


@pytest.mark.parametrize(
    "command",
    [["ssh-keygen", "-y", "-f"], ["/usr/sbin/sshd", "-T", "-f", "/dev/null", "-h"]],
    ids=["ssh-keygen", "sshd"],
)
def test_openssh_gives_an_error(keys, me, command):
    plain, linked = (
        run([keys.privcall, "run", "--", *command, path], check=False) for path in (me.key, me.link)
    )
    # sshd may go on to miss its folder in /run, which only its service makes.
    assert plain.returncode >= 0 and "libcrypto" not in plain.stderr
    assert linked.returncode > 0 and "error in libcrypto" in linked.stderr
