/* AES-GCM and ChaCha20-Poly1305. */
#pragma once

#include "keys/sessions/provider/provider.h"

const OSSL_ALGORITHM *pc_session_ciphers(struct pc_sessions *provider);
