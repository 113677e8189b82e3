#[cfg(feature = "ecdsa")]
mod ecdsa;
#[cfg(feature = "ed25519")]
mod ed25519;
#[cfg(feature = "rsa")]
mod rsa;

use signature::KeypairRef;
use spki::DecodePublicKey;

use crate::{Error, PrivateKey, Result};

/// A private key in the vault, with RustCrypto's signing traits. `V` chooses the algorithm:
///
/// | `V` | Feature |
/// |---|---|
/// | `p256::ecdsa::VerifyingKey`, `p384::ecdsa::VerifyingKey` | `ecdsa` |
/// | `ed25519_dalek::VerifyingKey` | `ed25519` |
/// | `rsa::pkcs1v15::VerifyingKey<D>`, `rsa::pss::VerifyingKey<D>` | `rsa` |
///
/// A call to the vault can fail, so prefer `try_sign` to `sign`, which panics then. The `source()`
/// of its error is an [`Error`].
///
/// ```no_run
/// use p256::ecdsa::{Signature, VerifyingKey};
/// use privcall::signature::{Keypair, Signer, Verifier};
/// use privcall::{PrivateKey, SigningKey};
///
/// let key = SigningKey::<VerifyingKey>::new(PrivateKey::from_file("site.key")?)?;
/// let signature: Signature = key.try_sign(b"message")?;
/// key.verifying_key().verify(b"message", &signature)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct SigningKey<V> {
    key: PrivateKey,
    verifying_key: V,
}

impl<V: DecodePublicKey> SigningKey<V> {
    /// Fails unless the key is of `V`'s algorithm and curve.
    pub fn new(key: PrivateKey) -> Result<Self> {
        let verifying_key = V::from_public_key_der(key.public_key_der()).map_err(|error| {
            let wanted = std::any::type_name::<V>();
            Error::invalid(format!("the key's public half is no {wanted}: {error}"))
        })?;
        Ok(Self { key, verifying_key })
    }
}

impl<V> AsRef<V> for SigningKey<V> {
    fn as_ref(&self) -> &V {
        &self.verifying_key
    }
}

impl<V: Clone> KeypairRef for SigningKey<V> {
    type VerifyingKey = V;
}

impl From<Error> for signature::Error {
    fn from(error: Error) -> Self {
        Self::from_source(error)
    }
}
