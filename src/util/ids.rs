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
    Sha256::digest(bytes)
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|nibble| char::from_digit(nibble.into(), 16))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_digest_is_the_published_sha256() {
        assert_eq!(super::digest("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    }
}
