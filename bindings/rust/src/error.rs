use std::ffi::c_int;
use std::fmt;

/// The result of a call to the vault.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Its text names the cause, and holds nothing secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The causes that a program may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such file or environment variable.
    NotFound,
    /// This user may not read the file or load the link, or the link was revoked.
    PermissionDenied,
    /// The key is encrypted, and the passphrase is missing or wrong.
    Passphrase,
    /// A key, an argument or a setting is malformed, too large or of the wrong kind.
    InvalidInput,
    /// None of the secret's keys made this MAC, token or ciphertext.
    Unauthentic,
    /// A Fernet token is authentic, but too old or from the future.
    Expired,
    /// The vault or the key service is down or busy, or did not answer in time.
    Unavailable,
    /// Anything else. A later version may give it a kind of its own.
    Other,
}

impl Error {
    /// The kind of cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn from_errno(errno: c_int, message: String) -> Self {
        let kind = match errno {
            libc::ENOENT => ErrorKind::NotFound,
            libc::EACCES | libc::EKEYREVOKED => ErrorKind::PermissionDenied,
            libc::EKEYREJECTED => ErrorKind::Passphrase,
            libc::EINVAL | libc::E2BIG | libc::EFBIG => ErrorKind::InvalidInput,
            libc::EBADMSG => ErrorKind::Unauthentic,
            libc::EKEYEXPIRED => ErrorKind::Expired,
            libc::ECONNREFUSED | libc::EBUSY | libc::EOWNERDEAD | libc::ETIMEDOUT => {
                ErrorKind::Unavailable
            }
            _ => ErrorKind::Other,
        };
        Self { kind, message }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::from_errno(libc::EINVAL, message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
