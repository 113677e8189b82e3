//! test_api.py runs each of these tests in a process of its own, in a folder with keys.

mod errors;
mod private_keys;
mod secrets;

use privcall::{ErrorKind, PrivateKey};

const MESSAGE: &[u8] = b"a message";

fn key(kind: &str) -> PrivateKey {
    PrivateKey::from_file(format!("{kind}.key")).unwrap()
}

/// Replaces the file at once, as a user must.
fn write_keys<'a>(path: &'a str, lines: &[&str]) -> &'a str {
    std::fs::write("partial", lines.join("\n")).unwrap();
    std::fs::rename("partial", path).unwrap();
    path
}

#[track_caller]
fn assert_fails<T>(result: privcall::Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("the call must fail");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
