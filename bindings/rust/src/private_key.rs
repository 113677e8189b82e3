use std::ffi::{OsStr, c_int};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, ptr, slice};

use crate::{Hash, Result, ffi};

/// The size of a 16384-bit RSA modulus. Nothing that this crate asks of a key is longer.
const RESULT_MAX: usize = 2048;

/// A private key in the vault. It is unloaded when its last clone is dropped.
///
/// To sign, make a `SigningKey` of it, or hand it to the module `rustls`.
#[derive(Clone)]
pub struct PrivateKey(Arc<Handle>);

struct Handle(*mut ffi::Key);

// SAFETY: keys.h lets any thread use or free a key.
unsafe impl Send for Handle {}
// SAFETY: keys.h lets several threads use a key at once.
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: The key is ours, and no call is in flight, since each borrows the handle.
        unsafe { ffi::privcall_key_free(self.0) }
    }
}

impl PrivateKey {
    /// Loads a key file in PEM, DER, PKCS#12 or OpenSSH's format, or a link of either kind.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = ffi::c_string(path.as_ref())?;
        // SAFETY: The path is a C string, and the passphrase may be NULL.
        Self::load(|key| unsafe { ffi::privcall_key_from_file(key, path.as_ptr(), ptr::null(), 0) })
    }

    /// As [`from_file`](Self::from_file), for a key that needs a passphrase.
    pub fn from_encrypted_file(path: impl AsRef<Path>, passphrase: &[u8]) -> Result<Self> {
        let path = ffi::c_string(path.as_ref())?;
        // SAFETY: The path is a C string, and the passphrase comes with its length.
        Self::load(|key| unsafe {
            ffi::privcall_key_from_file(key, path.as_ptr(), passphrase.as_ptr(), passphrase.len())
        })
    }

    /// Loads the key that an environment variable holds, and then wipes and removes the variable.
    ///
    /// # Safety
    ///
    /// As for [`std::env::remove_var`]: no other thread may use the environment meanwhile. Call it
    /// before the program starts a thread or an async runtime.
    pub unsafe fn from_env(name: impl AsRef<OsStr>) -> Result<Self> {
        let name = ffi::c_string(name)?;
        // SAFETY: The name is a C string, and the caller has the environment to itself.
        Self::load(|key| unsafe { ffi::privcall_key_from_env(key, name.as_ptr(), ptr::null(), 0) })
    }

    /// The public key, as a SubjectPublicKeyInfo in DER.
    pub fn public_key_der(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: The call gives `len` bytes, which stay as they are for as long as the key lasts.
        unsafe {
            let der = ffi::privcall_key_public(self.0.0, &mut len);
            slice::from_raw_parts(der, len)
        }
    }

    /// Decrypts with RSA-OAEP. `hash` is also that of MGF1, and `label` is usually empty.
    pub fn decrypt_oaep(&self, hash: Hash, ciphertext: &[u8], label: &[u8]) -> Result<Vec<u8>> {
        self.decrypt(Some(hash), ffi::OAEP, ciphertext, label)
    }

    /// Decrypts with RSA and the padding of PKCS#1 v1.5, for protocols that cannot use OAEP.
    ///
    /// Bad padding gives made-up bytes, since an error would help an attacker to decrypt.
    pub fn decrypt_pkcs1v15(&self, ciphertext: &[u8]) -> Result<Vec<u8>> {
        self.decrypt(None, ffi::PKCS1, ciphertext, b"")
    }

    /// `input` is a digest, or Ed25519's whole message. Only RSA has a padding.
    #[allow(dead_code, reason = "only the optional features sign")]
    pub(crate) fn sign(&self, hash: Option<Hash>, padding: i32, input: &[u8]) -> Result<Vec<u8>> {
        let scheme = scheme(hash, padding, b"");
        // SAFETY: The key is alive, and each buffer comes with its length.
        ffi::output(RESULT_MAX, |out, len| unsafe {
            ffi::privcall_key_sign(self.0.0, &scheme, input.as_ptr(), input.len(), out, len)
        })
    }

    fn decrypt(
        &self,
        hash: Option<Hash>,
        padding: i32,
        input: &[u8],
        label: &[u8],
    ) -> Result<Vec<u8>> {
        let scheme = scheme(hash, padding, label);
        // SAFETY: The key and the scheme's label are alive, and each buffer comes with its length.
        ffi::output(RESULT_MAX, |out, len| unsafe {
            ffi::privcall_key_decrypt(self.0.0, &scheme, input.as_ptr(), input.len(), out, len)
        })
    }

    fn load(call: impl FnOnce(&mut *mut ffi::Key) -> c_int) -> Result<Self> {
        let mut key = ptr::null_mut();
        ffi::check(call(&mut key))?;
        Ok(Self(Arc::new(Handle(key))))
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").finish_non_exhaustive()
    }
}

fn scheme(hash: Option<Hash>, padding: i32, label: &[u8]) -> ffi::Scheme {
    ffi::Scheme {
        size: size_of::<ffi::Scheme>(),
        hash: hash.map_or(0, |hash| hash as i32),
        padding,
        mask_hash: 0,
        salt_len: if padding == ffi::PSS {
            ffi::SALT_AS_DIGEST
        } else {
            0
        },
        is_deterministic: 0,
        label: label.as_ptr(),
        label_len: label.len(),
    }
}
