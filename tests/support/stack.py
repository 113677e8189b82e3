"""The most stack that a call may take, as the docs promise."""

LIBRARY_BOUND = 16 << 10
PROVIDER_BOUND = 16 << 10  # with OpenSSL's own frames
