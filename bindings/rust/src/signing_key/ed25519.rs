use ed25519_dalek::{Signature, VerifyingKey};
use signature::{Result, Signer};

use super::SigningKey;

impl Signer<Signature> for SigningKey<VerifyingKey> {
    fn try_sign(&self, message: &[u8]) -> Result<Signature> {
        Signature::from_slice(&self.key.sign(None, 0, message)?)
    }
}
