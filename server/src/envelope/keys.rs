//! Public keys, their principals, and the check of a signature.

use ic_principal::Principal;
use k256::ecdsa::signature::Verifier;

/// A key's DER form is a fixed prefix and the key: 32 bytes, or an uncompressed point of 65.
const ED25519_DER: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const SECP256K1_DER: &[u8] =
    b"\x30\x56\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x05\x2b\x81\x04\x00\x0a\x03\x42\x00";

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Curve {
    Edwards25519,
    Secp256k1,
}

impl Curve {
    /// Returns Rosetta's name for this curve's signatures.
    pub fn signature_type(self) -> &'static str {
        match self {
            Self::Edwards25519 => "ed25519",
            Self::Secp256k1 => "ecdsa",
        }
    }
}

pub enum PublicKey {
    Ed25519(ed25519_dalek::VerifyingKey),
    Secp256k1(k256::ecdsa::VerifyingKey),
}

impl PublicKey {
    pub fn new(curve: Curve, bytes: &[u8]) -> Result<Self, &'static str> {
        match curve {
            Curve::Edwards25519 => ed25519_dalek::VerifyingKey::try_from(bytes)
                .map(Self::Ed25519)
                .map_err(|_| "expected an ed25519 key of 32 bytes"),
            Curve::Secp256k1 => k256::ecdsa::VerifyingKey::from_sec1_bytes(bytes)
                .map(Self::Secp256k1)
                .map_err(|_| "expected a secp256k1 point of 33 or 65 bytes"),
        }
    }

    pub fn from_der(der: &[u8]) -> Result<Self, &'static str> {
        match (der.strip_prefix(ED25519_DER), der.strip_prefix(SECP256K1_DER)) {
            (Some(key), _) => Self::new(Curve::Edwards25519, key),
            (_, Some(point)) if point.len() == 65 => Self::new(Curve::Secp256k1, point),
            _ => Err("expected an ed25519 or secp256k1 key in DER as sender_pubkey"),
        }
    }

    pub fn der(&self) -> Vec<u8> {
        match self {
            Self::Ed25519(key) => [ED25519_DER, key.as_bytes()].concat(),
            Self::Secp256k1(key) => [SECP256K1_DER, key.to_sec1_point(false).as_bytes()].concat(),
        }
    }

    pub fn principal(&self) -> Principal {
        Principal::self_authenticating(self.der())
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        match self {
            Self::Ed25519(key) => ed25519_dalek::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify_strict(message, &signature).is_ok()),
            // The network accepts a high s, which half of the signatures of DFINITY's client have.
            Self::Secp256k1(key) => k256::ecdsa::Signature::from_slice(signature)
                .is_ok_and(|signature| key.verify(message, &signature.normalize_s()).is_ok()),
        }
    }
}
