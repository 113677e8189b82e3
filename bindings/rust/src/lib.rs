//! Private keys and secrets in a vault that the rest of the process cannot read.
//!
//! The vault reads a key's file itself and does each operation, so the key is never in this
//! program's memory. docs/rust.md in the repository is the manual.
//!
//! ```no_run
//! let fields = privcall::Fernet::from_file("fields.key")?;
//! let token = fields.encrypt(b"4111 1111 1111 1111")?;
//! assert_eq!(fields.decrypt(&token)?, b"4111 1111 1111 1111");
//! # Ok::<(), privcall::Error>(())
//! ```
//!
//! Every key is `Send`, `Sync` and cheap to clone. A call blocks its thread until the vault answers,
//! or for at most `PRIVCALL_TIMEOUT_MS`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `ecdsa`, `ed25519`, `rsa` | `SigningKey`, with RustCrypto's traits for that algorithm |
//! | `rustls` | The module `rustls` |

#![warn(missing_docs)]

mod error;
mod ffi;
mod hash;
mod private_key;
#[cfg(feature = "rustls")]
pub mod rustls;
mod secret;
#[cfg(any(feature = "ecdsa", feature = "ed25519", feature = "rsa"))]
mod signing_key;

pub use error::{Error, ErrorKind, Result};
pub use hash::Hash;
pub use private_key::PrivateKey;
pub use secret::{AesGcm, Fernet, Hmac};
#[cfg(any(feature = "ecdsa", feature = "ed25519", feature = "rsa"))]
pub use {signature, signing_key::SigningKey};
