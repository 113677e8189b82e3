use std::ffi::{OsStr, c_int};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, ptr};

use crate::{Error, Hash, Result, ffi};

struct Handle(*mut ffi::Secret);

// SAFETY: keys.h lets any thread use or free a secret.
unsafe impl Send for Handle {}
// SAFETY: keys.h lets several threads use a secret at once.
unsafe impl Sync for Handle {}

impl Handle {
    fn load(call: impl FnOnce(&mut *mut ffi::Secret) -> c_int) -> Result<Arc<Self>> {
        let mut secret = ptr::null_mut();
        ffi::check(call(&mut secret))?;
        Ok(Arc::new(Self(secret)))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: The secret is ours, and no call is in flight, since each borrows the handle.
        unsafe { ffi::privcall_secret_free(self.0) }
    }
}

/// Keys for HMAC, in the vault. Each is the bytes of one line.
#[derive(Clone)]
pub struct Hmac(Arc<Handle>);

/// Keys for Fernet tokens, in the vault. Each is a line of URL-safe base64.
#[derive(Clone)]
pub struct Fernet(Arc<Handle>);

/// Keys for AES-GCM, in the vault. Each is a line with 16 or 32 bytes, in hex or base64.
#[derive(Clone)]
pub struct AesGcm(Arc<Handle>);

macro_rules! impl_secret {
    ($name:ident, $kind:expr) => {
        impl $name {
            /// Loads a file with one key a line, the newest first, or a link of either kind.
            ///
            /// Each call uses the file as it is then, so keys rotate with no restart.
            pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
                let path = ffi::c_string(path.as_ref())?;
                // SAFETY: The path is a C string.
                Handle::load(|out| unsafe {
                    ffi::privcall_secret_from_file(out, $kind, path.as_ptr())
                })
                .map(Self)
            }

            /// Loads the keys that an environment variable holds, and then wipes and removes it.
            ///
            /// # Safety
            ///
            /// As for [`PrivateKey::from_env`](crate::PrivateKey::from_env): no other thread may use
            /// the environment meanwhile.
            pub unsafe fn from_env(name: impl AsRef<OsStr>) -> Result<Self> {
                let name = ffi::c_string(name)?;
                // SAFETY: The name is a C string, and the caller has the environment to itself.
                Handle::load(|out| unsafe {
                    ffi::privcall_secret_from_env(out, $kind, name.as_ptr())
                })
                .map(Self)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

impl_secret!(Hmac, ffi::HMAC);
impl_secret!(Fernet, ffi::FERNET);
impl_secret!(AesGcm, ffi::AES_GCM);

impl Hmac {
    /// The MAC of `data` under the newest key.
    pub fn mac(&self, hash: Hash, data: &[u8]) -> Result<Vec<u8>> {
        // SAFETY: The secret is alive, and each buffer comes with its length.
        ffi::output(ffi::MAC_MAX, |out, len| unsafe {
            ffi::privcall_hmac(self.0.0, hash as c_int, data.as_ptr(), data.len(), out, len)
        })
    }

    /// Checks in constant time that `mac` is the whole MAC of `data` under one of the keys.
    pub fn verify(&self, hash: Hash, data: &[u8], mac: &[u8]) -> Result<()> {
        // SAFETY: The secret is alive, and each buffer comes with its length.
        ffi::check(unsafe {
            ffi::privcall_hmac_verify(
                self.0.0,
                hash as c_int,
                data.as_ptr(),
                data.len(),
                mac.as_ptr(),
                mac.len(),
            )
        })
    }
}

impl Fernet {
    /// Makes a token with the newest key.
    pub fn encrypt(&self, message: &[u8]) -> Result<String> {
        // SAFETY: The secret is alive, and each buffer comes with its length.
        let token = ffi::output(ffi::fernet_size(message.len()), |out, len| unsafe {
            ffi::privcall_fernet_encrypt(self.0.0, message.as_ptr(), message.len(), out, len)
        })?;
        String::from_utf8(token)
            .map_err(|_| Error::from_errno(libc::EPROTO, "the vault's token is not text".into()))
    }

    /// Opens a token of any age that one of the keys made.
    pub fn decrypt(&self, token: impl AsRef<[u8]>) -> Result<Vec<u8>> {
        self.open(token.as_ref(), 0)
    }

    /// As [`decrypt`](Self::decrypt), unless the token is older than `ttl`, or from over a minute ahead.
    ///
    /// A token's time is in whole seconds. So `ttl` is rounded down, and must be at least a second.
    pub fn decrypt_with_ttl(&self, token: impl AsRef<[u8]>, ttl: Duration) -> Result<Vec<u8>> {
        match ttl.as_secs() {
            // The library would take it for no limit.
            0 => Err(Error::invalid(
                "a token's time to live must be at least a second",
            )),
            seconds => self.open(token.as_ref(), seconds),
        }
    }

    fn open(&self, token: &[u8], ttl_seconds: u64) -> Result<Vec<u8>> {
        // SAFETY: The secret is alive, and each buffer comes with its length.
        ffi::output(token.len(), |out, len| unsafe {
            ffi::privcall_fernet_decrypt(
                self.0.0,
                token.as_ptr(),
                token.len(),
                ttl_seconds,
                out,
                len,
            )
        })
    }
}

impl AesGcm {
    /// Encrypts with the newest key. The result is a nonce of 12 bytes, which the vault chooses,
    /// then the ciphertext, and a tag of 16 bytes.
    pub fn encrypt(&self, message: &[u8], associated: &[u8]) -> Result<Vec<u8>> {
        // SAFETY: The secret is alive, and each buffer comes with its length.
        ffi::output(message.len() + ffi::AES_GCM_OVERHEAD, |out, len| unsafe {
            ffi::privcall_aes_gcm_encrypt(
                self.0.0,
                message.as_ptr(),
                message.len(),
                associated.as_ptr(),
                associated.len(),
                out,
                len,
            )
        })
    }

    /// Opens what one of the keys encrypted with the same associated data.
    pub fn decrypt(&self, sealed: &[u8], associated: &[u8]) -> Result<Vec<u8>> {
        // SAFETY: The secret is alive, and each buffer comes with its length.
        ffi::output(sealed.len(), |out, len| unsafe {
            ffi::privcall_aes_gcm_decrypt(
                self.0.0,
                sealed.as_ptr(),
                sealed.len(),
                associated.as_ptr(),
                associated.len(),
                out,
                len,
            )
        })
    }
}
