use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::{env, fs, thread};

use privcall::ErrorKind::{InvalidInput, NotFound, Unauthentic, Unavailable};
use privcall::{AesGcm, Fernet, Hmac, PrivateKey};

use crate::{MESSAGE, assert_fails, key, write_keys};

#[test]
fn each_of_many_threads_gets_its_own_results_and_errors() {
    let aes = &AesGcm::from_file(write_keys("aes.key", &[&"a5".repeat(32)])).unwrap();
    let forged = &aes.decrypt(MESSAGE, b"").unwrap_err().to_string();
    thread::scope(|scope| {
        for thread in 0..16 {
            scope.spawn(move || {
                for round in 0..1000 {
                    let name = format!("missing-{thread}-{round}.key");
                    let missing = PrivateKey::from_file(&name);
                    let sealed = aes.encrypt(name.as_bytes(), b"").unwrap();
                    assert_fails(aes.decrypt(&sealed, b"other"), Unauthentic, forged);
                    assert_eq!(aes.decrypt(&sealed, b"").unwrap(), name.as_bytes());
                    // Later failures have left the first one's message alone.
                    assert_fails(missing, NotFound, &name);
                }
            });
        }
    });
}

#[test]
fn a_bad_name_or_file_is_an_error() {
    assert_fails(PrivateKey::from_file("a\0b"), InvalidInput, "NUL");
    assert_fails(Hmac::from_file("a\0b"), InvalidInput, "NUL");
    assert_fails(
        PrivateKey::from_file("P-256.crt"),
        InvalidInput,
        "certificate",
    );
    assert_fails(
        Fernet::from_file(write_keys("short.key", &["short"])),
        InvalidInput,
        "Fernet",
    );
    for name in ["", "=", "a\0b", "UNSET"] {
        // SAFETY: The test has its process to itself.
        unsafe { Hmac::from_env(name) }.unwrap_err();
    }
}

#[test]
fn a_link_to_a_stopped_key_service_is_unavailable() {
    // SAFETY: The test has its process to itself.
    unsafe { env::set_var("PRIVCALL_TIMEOUT_MS", "100") };
    assert_fails(
        PrivateKey::from_file("P-256.key.service"),
        Unavailable,
        "key service",
    );
}

#[test]
fn a_path_need_not_be_utf_8() {
    let path = OsStr::from_bytes(b"caf\xe9.key");
    assert_fails(PrivateKey::from_file(path), NotFound, "caf");
    fs::copy("P-256.key", path).unwrap();
    PrivateKey::from_file(path).unwrap();
}

#[test]
fn debug_shows_only_the_type() {
    let aes = AesGcm::from_file(write_keys("aes.key", &[&"a5".repeat(32)])).unwrap();
    assert_eq!(
        format!("{aes:?} {:?}", key("P-256")),
        "AesGcm { .. } PrivateKey { .. }"
    );
}
