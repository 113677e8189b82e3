use rsa::sha2::{Sha256, Sha384, Sha512};
use rsa::{pkcs1v15, pss};
use signature::digest::const_oid::AssociatedOid;
use signature::digest::{Digest, Update};
use signature::hazmat::PrehashSigner;
use signature::{DigestSigner, Result, Signer};

use super::SigningKey;
use crate::{Error, Hash, ffi};

fn hash_of<D: AssociatedOid>() -> Result<Hash> {
    match D::OID {
        Sha256::OID => Ok(Hash::Sha256),
        Sha384::OID => Ok(Hash::Sha384),
        Sha512::OID => Ok(Hash::Sha512),
        _ => Err(Error::invalid("an RSA signature needs SHA-256, SHA-384 or SHA-512").into()),
    }
}

macro_rules! impl_signers {
    ($scheme:ident, $padding:expr) => {
        impl<D> PrehashSigner<$scheme::Signature> for SigningKey<$scheme::VerifyingKey<D>>
        where
            D: Digest + AssociatedOid,
        {
            fn sign_prehash(&self, prehash: &[u8]) -> Result<$scheme::Signature> {
                let signature = self.key.sign(Some(hash_of::<D>()?), $padding, prehash)?;
                signature.as_slice().try_into()
            }
        }

        impl<D> DigestSigner<D, $scheme::Signature> for SigningKey<$scheme::VerifyingKey<D>>
        where
            D: Digest + AssociatedOid + Update,
        {
            fn try_sign_digest<F>(&self, update: F) -> Result<$scheme::Signature>
            where
                F: Fn(&mut D) -> Result<()>,
            {
                let mut digest = D::new();
                update(&mut digest)?;
                self.sign_prehash(&digest.finalize())
            }
        }

        impl<D> Signer<$scheme::Signature> for SigningKey<$scheme::VerifyingKey<D>>
        where
            D: Digest + AssociatedOid,
        {
            fn try_sign(&self, message: &[u8]) -> Result<$scheme::Signature> {
                self.sign_prehash(&D::digest(message))
            }
        }
    };
}

impl_signers!(pkcs1v15, ffi::PKCS1);
impl_signers!(pss, ffi::PSS);
