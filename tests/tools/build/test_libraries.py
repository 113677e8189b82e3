"""Debian's own static libraries, in a protected vault and in a debug build."""

import pytest

from support.toolchain import Project

pytestmark = pytest.mark.long

# Each gives fresh random bits, after it has checked SHA-256 of the empty string.
WOLFSSL = """#include <wolfssl/options.h>
#include <wolfssl/wolfcrypt/ecc.h>
#include <wolfssl/wolfcrypt/hash.h>
PRIVCALL_DEFINE(draw) {
    byte sum[32] = {0}, signature[80];
    word32 size = sizeof signature;
    uint64_t drawn;
    WC_RNG generator;
    ecc_key key;
    int is_valid = 0;
    if (wc_Sha256Hash(sum, 0, sum) || sum[0] != 0xe3 || wc_InitRng(&generator) ||
        wc_ecc_init(&key) || wc_ecc_make_key(&generator, 32, &key) ||
        wc_ecc_sign_hash(sum, 32, signature, &size, &generator, &key) ||
        wc_ecc_verify_hash(signature, size, sum, 32, &is_valid, &key) || !is_valid ||
        wc_RNG_GenerateBlock(&generator, (byte *)&drawn, sizeof drawn))
        return -1;
    wc_ecc_free(&key);
    wc_FreeRng(&generator);
    return drawn >> 1;
}"""
CRYPTOPP = """#include <cryptopp/osrng.h>
#include <cryptopp/sha.h>
static CryptoPP::NonblockingRng generator;
PRIVCALL_DEFINE(draw) {
    CryptoPP::byte sum[32];
    uint64_t drawn;
    CryptoPP::SHA256().CalculateDigest(sum, nullptr, 0);
    try {
        CryptoPP::AES::Encryption().SetKey(sum, 5);
    } catch (const CryptoPP::InvalidKeyLength &) {
        generator.GenerateBlock(reinterpret_cast<CryptoPP::byte *>(&drawn), sizeof drawn);
        return sum[0] == 0xe3 ? drawn >> 1 : -1;
    }
    return -1;
}"""
DRAWS = """
    int64_t other;
    int ends[2];
    REQUIRE(v_draw(vault, &result) == 0 && pipe(ends) == 0);
    if (fork() == 0)
        _exit(v_draw(vault, &result) != 0 || write(ends[1], &result, 8) != 8);
    close(ends[1]);
    REQUIRE(read(ends[0], &other, 8) == 8 && v_draw(vault, &result) == 0 && result != other);"""


@pytest.mark.parametrize("mode", [[], ["--debug-unprotected"]], ids=["protected", "debug"])
@pytest.mark.parametrize(
    ("package", "name", "text"),
    [("wolfssl", "v.c", WOLFSSL), ("libcrypto++", "v.cpp", CRYPTOPP)],
    ids=["wolfSSL", "Crypto++"],
)
def test_a_library_that_reads_dev_urandom_has_fresh_numbers(
    build, tmp_path, package, name, text, mode
):
    project = Project(build, tmp_path)
    project.env["PRIVCALL_UNPROTECTED"] = "1"
    project.source(text, name)

    built = project.privcall("build", "-o", "out/v", name, "--pkg-config", package, *mode)

    assert built.stderr == ""
    project.call(DRAWS, compiler=("gcc", "-includeunistd.h"))


def test_a_vault_may_wrap_the_same_functions_itself(build, tmp_path):
    project = Project(build, tmp_path)
    project.write("own.c", "int __wrap_open(const char *path, int flags, ...) { return 42; }")
    vault = '#include <fcntl.h>\nPRIVCALL_DEFINE(ping) { return open("/dev/urandom", O_RDONLY); }'
    project.build(vault, "own.c", "--", "-Wl,--wrap=open")
    project.call()
