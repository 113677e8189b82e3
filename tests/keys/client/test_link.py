"""The link file's format."""

from pathlib import Path

import pytest

from support import cmocka

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", cmocka.cases(cmocka.names_in(HERE / "link.c")))
def test_link(build, name):
    cmocka.assert_passes([build / "tests" / "keys-link", name])


def test_a_link_of_version_1_still_parses(keys):
    result = keys.openssl("pkey", "-in", HERE / "data/version-1.pem", check=False)
    assert "/etc/letsencrypt/live/café.example/privkey.pem" in result.stderr
