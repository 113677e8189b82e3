/// A hash function, for HMAC or OAEP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Hash {
    /// SHA-1, which only OAEP takes.
    Sha1 = 64,
    /// SHA-256.
    Sha256 = 672,
    /// SHA-384.
    Sha384 = 673,
    /// SHA-512.
    Sha512 = 674,
}
