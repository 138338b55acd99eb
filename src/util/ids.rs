//! Identifiers that cannot be guessed, and digests that name things without revealing them.

use rand::distr::{Alphanumeric, SampleString};
use sha2::{Digest, Sha256};

/// `prefix`, an underscore and 128 random bits.
pub fn random(prefix: &str) -> String {
    format!("{prefix}_{:032x}", rand::random::<u128>())
}

/// Nine letters and digits: the one form of tool call id that every upstream accepts.
pub fn tool_call() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 9)
}

/// SHA-256 in lower-case hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The first 64 bits of a text's SHA-256. It is the same in every release, so an index can store it.
pub fn fingerprint(text: &str) -> u64 {
    Sha256::digest(text).iter().take(8).fold(0, |id, byte| id << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_digest_is_the_published_sha256() {
        assert_eq!(super::digest("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    }
}
