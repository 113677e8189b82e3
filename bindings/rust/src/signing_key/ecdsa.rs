use std::ops::Add;

use ecdsa::elliptic_curve::CurveArithmetic;
use ecdsa::elliptic_curve::array::ArraySize;
use ecdsa::{DigestAlgorithm, EcdsaCurve, Signature, VerifyingKey, der};
use signature::digest::{Digest, Update};
use signature::hazmat::PrehashSigner;
use signature::{DigestSigner, Result, Signer};

use super::SigningKey;

impl<C> PrehashSigner<Signature<C>> for SigningKey<VerifyingKey<C>>
where
    C: EcdsaCurve + CurveArithmetic,
    der::MaxSize<C>: ArraySize,
    <C::FieldBytesSize as Add>::Output: Add<der::MaxOverhead> + ArraySize,
{
    fn sign_prehash(&self, prehash: &[u8]) -> Result<Signature<C>> {
        // The verifiers of some curves, such as secp256k1, take only the lower of the two forms.
        Ok(Signature::from_der(&self.key.sign(None, 0, prehash)?)?.normalize_s())
    }
}

impl<C> PrehashSigner<der::Signature<C>> for SigningKey<VerifyingKey<C>>
where
    C: EcdsaCurve + CurveArithmetic,
    der::MaxSize<C>: ArraySize,
    <C::FieldBytesSize as Add>::Output: Add<der::MaxOverhead> + ArraySize,
{
    fn sign_prehash(&self, prehash: &[u8]) -> Result<der::Signature<C>> {
        self.sign_prehash(prehash)
            .map(|signature: Signature<C>| signature.to_der())
    }
}

impl<C, D, S> DigestSigner<D, S> for SigningKey<VerifyingKey<C>>
where
    C: EcdsaCurve + CurveArithmetic,
    D: Digest + Update,
    Self: PrehashSigner<S>,
{
    fn try_sign_digest<F: Fn(&mut D) -> Result<()>>(&self, update: F) -> Result<S> {
        let mut digest = D::new();
        update(&mut digest)?;
        self.sign_prehash(&digest.finalize())
    }
}

impl<C, S> Signer<S> for SigningKey<VerifyingKey<C>>
where
    C: EcdsaCurve + CurveArithmetic + DigestAlgorithm,
    Self: PrehashSigner<S>,
{
    fn try_sign(&self, message: &[u8]) -> Result<S> {
        self.sign_prehash(&C::Digest::digest(message))
    }
}
