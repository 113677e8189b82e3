//! What this crate uses of `<privcall/keys.h>`, and the conventions of its calls.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

use crate::{Error, Result};

pub const PKCS1: i32 = 1;
pub const OAEP: i32 = 4;
pub const PSS: i32 = 6;
pub const SALT_AS_DIGEST: i32 = -1;

pub const HMAC: c_int = 1;
pub const FERNET: c_int = 2;
pub const AES_GCM: c_int = 3;

pub const MAC_MAX: usize = 64;
pub const AES_GCM_OVERHEAD: usize = 28;

pub const fn fernet_size(message_len: usize) -> usize {
    (message_len / 16 * 16 + 75) / 3 * 4
}

#[repr(C)]
pub struct Key([u8; 0]);

#[repr(C)]
pub struct Secret([u8; 0]);

#[repr(C)]
pub struct Scheme {
    pub size: usize,
    pub hash: i32,
    pub padding: i32,
    pub mask_hash: i32,
    pub salt_len: i32,
    pub is_deterministic: i32,
    pub label: *const u8,
    pub label_len: usize,
}

unsafe extern "C" {
    safe fn privcall_error() -> *const c_char;

    pub fn privcall_key_from_file(
        key: *mut *mut Key,
        path: *const c_char,
        passphrase: *const u8,
        passphrase_len: usize,
    ) -> c_int;
    pub fn privcall_key_from_env(
        key: *mut *mut Key,
        name: *const c_char,
        passphrase: *const u8,
        passphrase_len: usize,
    ) -> c_int;
    pub fn privcall_key_free(key: *mut Key);
    pub fn privcall_key_public(key: *const Key, len: *mut usize) -> *const u8;
    pub fn privcall_key_sign(
        key: *mut Key,
        scheme: *const Scheme,
        input: *const u8,
        input_len: usize,
        signature: *mut u8,
        signature_len: *mut usize,
    ) -> c_int;
    pub fn privcall_key_decrypt(
        key: *mut Key,
        scheme: *const Scheme,
        input: *const u8,
        input_len: usize,
        message: *mut u8,
        message_len: *mut usize,
    ) -> c_int;

    pub fn privcall_secret_from_file(
        secret: *mut *mut Secret,
        kind: c_int,
        path: *const c_char,
    ) -> c_int;
    pub fn privcall_secret_from_env(
        secret: *mut *mut Secret,
        kind: c_int,
        name: *const c_char,
    ) -> c_int;
    pub fn privcall_secret_free(secret: *mut Secret);
    pub fn privcall_hmac(
        secret: *mut Secret,
        hash: c_int,
        data: *const u8,
        data_len: usize,
        mac: *mut u8,
        mac_len: *mut usize,
    ) -> c_int;
    pub fn privcall_hmac_verify(
        secret: *mut Secret,
        hash: c_int,
        data: *const u8,
        data_len: usize,
        mac: *const u8,
        mac_len: usize,
    ) -> c_int;
    pub fn privcall_fernet_encrypt(
        secret: *mut Secret,
        message: *const u8,
        message_len: usize,
        token: *mut u8,
        token_len: *mut usize,
    ) -> c_int;
    pub fn privcall_fernet_decrypt(
        secret: *mut Secret,
        token: *const u8,
        token_len: usize,
        ttl_seconds: u64,
        message: *mut u8,
        message_len: *mut usize,
    ) -> c_int;
    pub fn privcall_aes_gcm_encrypt(
        secret: *mut Secret,
        message: *const u8,
        message_len: usize,
        associated: *const u8,
        associated_len: usize,
        sealed: *mut u8,
        sealed_len: *mut usize,
    ) -> c_int;
    pub fn privcall_aes_gcm_decrypt(
        secret: *mut Secret,
        sealed: *const u8,
        sealed_len: usize,
        associated: *const u8,
        associated_len: usize,
        message: *mut u8,
        message_len: *mut usize,
    ) -> c_int;
}

/// Takes the status of this thread's last call, since the next failure overwrites its message.
pub fn check(status: c_int) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: The text ends in a NUL, and lasts until this thread's next failure.
    let message = unsafe { CStr::from_ptr(privcall_error()) };
    Err(Error::from_errno(
        -status,
        message.to_string_lossy().into_owned(),
    ))
}

/// Gives `call` a buffer of `room` bytes and its length, and returns what the call wrote there.
pub fn output(room: usize, call: impl FnOnce(*mut u8, &mut usize) -> c_int) -> Result<Vec<u8>> {
    let mut bytes = vec![0; room];
    let mut len = room;
    check(call(bytes.as_mut_ptr(), &mut len))?;
    bytes.truncate(len);
    Ok(bytes)
}

pub fn c_string(name: impl AsRef<OsStr>) -> Result<CString> {
    let name = name.as_ref();
    CString::new(name.as_bytes()).map_err(|_| Error::invalid(format!("{name:?} holds a NUL byte")))
}
