//! The example server, with the usual crates in place of privcall.

include!("../../../bindings/rust/examples/server.rs");

mod privcall {
    use std::{env, fs};

    use ::rustls::pki_types::PrivateKeyDer;
    use ::rustls::pki_types::pem::PemObject;
    use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
    use ring::hmac;
    use ring::rand::SystemRandom;

    use crate::Result;

    pub enum Hash {
        Sha256,
    }

    pub struct Hmac(hmac::Key);

    impl Hmac {
        pub unsafe fn from_env(name: &str) -> Result<Self> {
            let key = env::var(name)?;
            // SAFETY: The caller has the environment to itself.
            unsafe { env::remove_var(name) };
            Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes())))
        }

        pub fn mac(&self, _: Hash, data: &[u8]) -> Result<Vec<u8>> {
            Ok(hmac::sign(&self.0, data).as_ref().into())
        }
    }

    pub struct Fernet(fernet::Fernet);

    impl Fernet {
        pub fn from_file(path: &str) -> Result<Self> {
            let key = fernet::Fernet::new(fs::read_to_string(path)?.trim());
            Ok(Self(key.ok_or("bad key")?))
        }

        pub fn encrypt(&self, message: &[u8]) -> Result<String> {
            Ok(self.0.encrypt(message))
        }

        pub fn decrypt(&self, token: &[u8]) -> Result<Vec<u8>> {
            Ok(self.0.decrypt(std::str::from_utf8(token)?)?)
        }
    }

    pub struct AesGcm(LessSafeKey);

    impl AesGcm {
        pub fn from_file(path: &str) -> Result<Self> {
            let hex = fs::read_to_string(path)?;
            let bytes = (0..64)
                .step_by(2)
                .map(|at| u8::from_str_radix(&hex[at..at + 2], 16));
            let bytes = bytes.collect::<std::result::Result<Vec<_>, _>>()?;
            let key = UnboundKey::new(&AES_256_GCM, &bytes).or(Err("bad key"))?;
            Ok(Self(LessSafeKey::new(key)))
        }

        pub fn encrypt(&self, message: &[u8], associated: &[u8]) -> Result<Vec<u8>> {
            let random = ring::rand::generate(&SystemRandom::new()).or(Err("no nonce"))?;
            let (prefix, mut sealed) = (random.expose(), message.to_vec());
            let nonce = Nonce::assume_unique_for_key(prefix);
            let outcome =
                self.0
                    .seal_in_place_append_tag(nonce, Aad::from(associated), &mut sealed);
            outcome.or(Err("too long"))?;
            Ok([&prefix[..], &sealed].concat())
        }

        pub fn decrypt(&self, sealed: &[u8], associated: &[u8]) -> Result<Vec<u8>> {
            let (nonce, rest) = sealed.split_first_chunk::<NONCE_LEN>().ok_or("too short")?;
            let (nonce, mut rest) = (Nonce::assume_unique_for_key(*nonce), rest.to_vec());
            let message = self
                .0
                .open_in_place(nonce, Aad::from(associated), &mut rest);
            Ok(message.or(Err("forged"))?.into())
        }
    }

    pub struct PrivateKey(PrivateKeyDer<'static>);

    impl PrivateKey {
        pub fn from_file(path: &str) -> Result<Self> {
            Ok(Self(PrivateKeyDer::from_pem_file(path)?))
        }
    }

    pub mod rustls {
        use rustls::pki_types::CertificateDer;
        use rustls::sign::CertifiedKey;

        #[allow(deprecated)] // As in the server.
        pub fn certified_key(
            chain: Vec<CertificateDer<'static>>,
            key: super::PrivateKey,
        ) -> Result<CertifiedKey, rustls::Error> {
            CertifiedKey::from_der(chain, key.0, &rustls::crypto::ring::default_provider())
        }
    }
}
