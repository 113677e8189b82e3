use std::error::Error;
use std::{env, fs};

use privcall::ErrorKind::{InvalidInput, NotFound, Passphrase};
use privcall::signature::hazmat::PrehashSigner;
use privcall::signature::{DigestSigner, Keypair, Signer, Verifier};
use privcall::{Hash, PrivateKey, SigningKey};
use rsa::pkcs8::DecodePublicKey;
use rsa::sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use rsa::{pkcs1v15, pss};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer};

use crate::{MESSAGE, assert_fails, key};

/// As OpenSSL derived it from the key file.
fn public_key(kind: &str) -> SubjectPublicKeyInfoDer<'static> {
    SubjectPublicKeyInfoDer::from_pem_file(format!("{kind}.pub")).unwrap()
}

fn assert_verifies<V: Verifier<S> + DecodePublicKey, S>(kind: &str, signature: S) {
    let verifier = V::from_public_key_der(&public_key(kind)).unwrap();
    verifier.verify(MESSAGE, &signature).unwrap();
    verifier.verify(b"another message", &signature).unwrap_err();
}

fn assert_signs_in_each_way<V, D, S>(kind: &str)
where
    V: Verifier<S> + DecodePublicKey + Clone,
    D: Digest + privcall::signature::digest::Update,
    SigningKey<V>: Signer<S> + DigestSigner<D, S> + PrehashSigner<S>,
{
    let signer = SigningKey::<V>::new(key(kind)).unwrap();
    assert_verifies::<V, S>(kind, signer.sign(MESSAGE));
    assert_verifies::<V, S>(
        kind,
        signer.sign_digest(|digest| Digest::update(digest, MESSAGE)),
    );
    assert_verifies::<V, S>(kind, signer.sign_prehash(&D::digest(MESSAGE)).unwrap());
    signer
        .verifying_key()
        .verify(b"", &signer.sign(b""))
        .unwrap();
}

#[test]
fn rustcrypto_verifies_ecdsa() {
    use {p256::ecdsa as small, p384::ecdsa as large};

    assert_signs_in_each_way::<small::VerifyingKey, Sha256, small::Signature>("P-256");
    assert_signs_in_each_way::<small::VerifyingKey, Sha256, small::DerSignature>("P-256");
    assert_signs_in_each_way::<large::VerifyingKey, Sha384, large::Signature>("P-384");
    assert_signs_in_each_way::<large::VerifyingKey, Sha384, large::DerSignature>("P-384");
}

#[test]
fn an_ecdsa_signature_has_the_lower_s() {
    let signer = SigningKey::<p256::ecdsa::VerifyingKey>::new(key("P-256")).unwrap();
    for _ in 0..40 {
        let signature: p256::ecdsa::Signature = signer.sign(MESSAGE);
        assert_eq!(signature, signature.normalize_s());
    }
}

#[test]
fn rustcrypto_verifies_rsa() {
    assert_signs_in_each_way::<pkcs1v15::VerifyingKey<Sha256>, Sha256, _>("RSA-2048");
    assert_signs_in_each_way::<pkcs1v15::VerifyingKey<Sha384>, Sha384, _>("RSA-2048");
    assert_signs_in_each_way::<pkcs1v15::VerifyingKey<Sha512>, Sha512, _>("RSA-2048");
    assert_signs_in_each_way::<pss::VerifyingKey<Sha256>, Sha256, _>("RSA-2048");
    assert_signs_in_each_way::<pss::VerifyingKey<Sha384>, Sha384, _>("RSA-2048");
    assert_signs_in_each_way::<pss::VerifyingKey<Sha512>, Sha512, _>("RSA-2048");
}

#[test]
fn rustcrypto_verifies_ed25519() {
    let signer = SigningKey::<ed25519_dalek::VerifyingKey>::new(key("ED25519")).unwrap();
    assert_verifies::<ed25519_dalek::VerifyingKey, _>("ED25519", signer.sign(MESSAGE));
    signer
        .verifying_key()
        .verify_strict(b"", &signer.sign(b""))
        .unwrap();
}

#[test]
fn a_key_of_another_algorithm_or_curve_is_refused() {
    let curve = SigningKey::<p256::ecdsa::VerifyingKey>::new(key("P-384"));
    assert_fails(curve, InvalidInput, "NistP256");
    let algorithm = SigningKey::<pss::VerifyingKey<Sha256>>::new(key("ED25519"));
    assert_fails(algorithm, InvalidInput, "pss");
    assert_fails(
        privcall::rustls::signing_key(key("ED448")),
        InvalidInput,
        "rustls needs",
    );
    assert_fails(key("P-256").decrypt_pkcs1v15(&[1; 256]), InvalidInput, "");
}

#[test]
fn a_failure_to_sign_has_its_cause_as_its_source() {
    let cause = |error: privcall::signature::Error| {
        Err::<(), _>(
            error
                .source()
                .unwrap()
                .downcast_ref::<privcall::Error>()
                .unwrap()
                .clone(),
        )
    };
    let signer = SigningKey::<pss::VerifyingKey<Sha256>>::new(key("RSA-2048")).unwrap();
    assert_fails(
        cause(signer.sign_prehash(b"short").unwrap_err()),
        InvalidInput,
        "digest",
    );
    let signer = SigningKey::<pss::VerifyingKey<Sha224>>::new(key("RSA-2048")).unwrap();
    assert_fails(
        cause(signer.try_sign(MESSAGE).unwrap_err()),
        InvalidInput,
        "SHA-256",
    );
}

#[test]
fn rustls_gets_no_key_with_anothers_certificate() {
    let chain = || vec![CertificateDer::from_pem_file("P-256.crt").unwrap()];
    privcall::rustls::certified_key(chain(), key("P-256")).unwrap();
    let mismatched = privcall::rustls::certified_key(chain(), key("P-384"));
    assert_fails(mismatched, InvalidInput, "KeyMismatch");
    let bare = privcall::rustls::certified_key(vec![], key("P-256"));
    assert_fails(bare, InvalidInput, "this key's certificate");
}

#[test]
fn rsa_decrypts_what_cryptography_encrypted() {
    let key = key("RSA-2048");
    let read = |name| fs::read(name).unwrap();
    assert_eq!(
        key.decrypt_oaep(Hash::Sha1, &read("oaep-sha1"), b"")
            .unwrap(),
        MESSAGE
    );
    let labelled = read("oaep-sha256");
    assert_eq!(
        key.decrypt_oaep(Hash::Sha256, &labelled, b"label").unwrap(),
        MESSAGE
    );
    assert_fails(
        key.decrypt_oaep(Hash::Sha256, &labelled, b""),
        InvalidInput,
        "padding",
    );
    assert_eq!(key.decrypt_pkcs1v15(&read("pkcs1v15")).unwrap(), MESSAGE);
    assert_ne!(key.decrypt_pkcs1v15(&labelled).unwrap(), MESSAGE);
}

#[test]
fn an_encrypted_key_needs_its_passphrase() {
    assert_fails(
        PrivateKey::from_file("encrypted.key"),
        Passphrase,
        "no passphrase",
    );
    for wrong in [&b""[..], b"guess"] {
        let outcome = PrivateKey::from_encrypted_file("encrypted.key", wrong);
        assert_fails(outcome, Passphrase, "passphrase");
    }
    let key = PrivateKey::from_encrypted_file("encrypted.key", b"sesame").unwrap();
    assert_eq!(key.public_key_der(), &*public_key("P-256"));
}

#[test]
fn a_key_leaves_the_environment() {
    assert!(env::var_os("SITE_KEY").is_some());
    // SAFETY: The test has its process to itself.
    let load = || unsafe { PrivateKey::from_env("SITE_KEY") };
    assert_eq!(load().unwrap().public_key_der(), &*public_key("P-256"));
    assert_eq!(env::var_os("SITE_KEY"), None);
    let first_environment = fs::read("/proc/self/environ").unwrap();
    assert!(!String::from_utf8_lossy(&first_environment).contains("PRIVATE KEY"));
    assert_fails(load(), NotFound, "SITE_KEY");
}

#[test]
fn a_clone_outlives_the_key_and_its_thread() {
    let first = std::thread::spawn(|| key("ED25519")).join().unwrap();
    let signer = SigningKey::<ed25519_dalek::VerifyingKey>::new(first.clone()).unwrap();
    drop(first);
    assert_verifies::<ed25519_dalek::VerifyingKey, _>("ED25519", signer.sign(MESSAGE));
}
