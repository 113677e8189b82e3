//! Keys for rustls, as a server or a client, with any of its crypto providers.

use std::sync::Arc;

use rustls::SignatureScheme::{self, *};
use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer};
use rustls::sign::{CertifiedKey, Signer, SigningKey};
use rustls::{OtherError, SignatureAlgorithm};
use sha2::{Digest, Sha256, Sha384, Sha512};
use spki::{ObjectIdentifier, SubjectPublicKeyInfoRef};

use crate::{Error, Hash, PrivateKey, Result, ffi};

const RSA_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");
const ED25519_KEY: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");
const P256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.7");
const P384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.132.0.34");
const P521: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.132.0.35");

/// In order of preference.
const RSA_SCHEMES: &[SignatureScheme] = &[
    RSA_PSS_SHA256,
    RSA_PSS_SHA384,
    RSA_PSS_SHA512,
    RSA_PKCS1_SHA256,
    RSA_PKCS1_SHA384,
    RSA_PKCS1_SHA512,
];

/// Pairs a key with its certificate chain, for `SingleCertAndKey` or a resolver of your own.
///
/// It fails unless the first certificate is for this key, and where [`signing_key`] does.
pub fn certified_key(chain: Vec<CertificateDer<'static>>, key: PrivateKey) -> Result<CertifiedKey> {
    let certified = CertifiedKey::new(chain, signing_key(key)?);
    certified.keys_match().map_err(|error| {
        Error::invalid(format!(
            "the chain must start with this key's certificate: {error}"
        ))
    })?;
    Ok(certified)
}

/// Makes rustls's `SigningKey` of an RSA, P-256, P-384, P-521 or Ed25519 key.
pub fn signing_key(key: PrivateKey) -> Result<Arc<dyn SigningKey>> {
    let kind_and_curve = SubjectPublicKeyInfoRef::try_from(key.public_key_der())
        .and_then(|info| Ok(info.algorithm.oids()?));
    let (algorithm, schemes): (_, &[_]) = match kind_and_curve {
        Ok((RSA_KEY, _)) => (SignatureAlgorithm::RSA, RSA_SCHEMES),
        Ok((ED25519_KEY, _)) => (SignatureAlgorithm::ED25519, &[ED25519]),
        Ok((_, Some(P256))) => (SignatureAlgorithm::ECDSA, &[ECDSA_NISTP256_SHA256]),
        Ok((_, Some(P384))) => (SignatureAlgorithm::ECDSA, &[ECDSA_NISTP384_SHA384]),
        Ok((_, Some(P521))) => (SignatureAlgorithm::ECDSA, &[ECDSA_NISTP521_SHA512]),
        _ => {
            return Err(Error::invalid(
                "rustls needs an RSA, P-256, P-384, P-521 or Ed25519 key",
            ));
        }
    };
    Ok(Arc::new(TlsKey {
        key,
        algorithm,
        schemes,
    }))
}

#[derive(Debug)]
struct TlsKey {
    key: PrivateKey,
    algorithm: SignatureAlgorithm,
    schemes: &'static [SignatureScheme],
}

impl SigningKey for TlsKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        let scheme = *self
            .schemes
            .iter()
            .find(|scheme| offered.contains(scheme))?;
        let key = self.key.clone();
        Some(Box::new(TlsSigner { key, scheme }))
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(self.key.public_key_der().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.algorithm
    }
}

#[derive(Debug)]
struct TlsSigner {
    key: PrivateKey,
    scheme: SignatureScheme,
}

impl Signer for TlsSigner {
    fn sign(&self, message: &[u8]) -> std::result::Result<Vec<u8>, rustls::Error> {
        let padding = match self.scheme {
            RSA_PSS_SHA256 | RSA_PSS_SHA384 | RSA_PSS_SHA512 => ffi::PSS,
            RSA_PKCS1_SHA256 | RSA_PKCS1_SHA384 | RSA_PKCS1_SHA512 => ffi::PKCS1,
            _ => 0,
        };
        let sign = |hash, input: &[u8]| self.key.sign(hash, padding, input);
        match self.scheme {
            RSA_PSS_SHA256 | RSA_PKCS1_SHA256 | ECDSA_NISTP256_SHA256 => {
                sign(Some(Hash::Sha256), &Sha256::digest(message))
            }
            RSA_PSS_SHA384 | RSA_PKCS1_SHA384 | ECDSA_NISTP384_SHA384 => {
                sign(Some(Hash::Sha384), &Sha384::digest(message))
            }
            RSA_PSS_SHA512 | RSA_PKCS1_SHA512 | ECDSA_NISTP521_SHA512 => {
                sign(Some(Hash::Sha512), &Sha512::digest(message))
            }
            _ => sign(None, message),
        }
        .map_err(|error| OtherError(Arc::new(error)).into())
    }

    fn scheme(&self) -> SignatureScheme {
        self.scheme
    }
}
