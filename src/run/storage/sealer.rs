//! `encrypted_content`: state that a client carries for us, and can neither read nor change.

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::transcript::Record;
use crate::util::json;

/// The version of the format. Clients keep sealed items, so an old prefix must go on opening.
const PREFIX: &str = "fx1.";

pub struct Sealer(LessSafeKey);

impl Sealer {
    #[expect(clippy::expect_used, reason = "the key's length does not depend on the secret")]
    pub fn new(secret: &str) -> Self {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &Sha256::digest(secret)).expect("a SHA-256 digest has 32 bytes");
        Self(LessSafeKey::new(key))
    }

    /// Only the same owner can have it opened.
    #[expect(clippy::expect_used, reason = "it fails only past 256 GiB")]
    pub fn seal(&self, owner: &str, records: &[Record]) -> String {
        let (nonce, mut bytes): ([u8; NONCE_LEN], _) = (rand::random(), json::to_vec(&records));
        let sealed = self.0.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(owner), &mut bytes);
        sealed.expect("the records are short enough");
        bytes.extend(nonce);
        format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(bytes))
    }

    pub fn open(&self, owner: &str, sealed: &str) -> Option<Vec<Record>> {
        let mut bytes = URL_SAFE_NO_PAD.decode(sealed.strip_prefix(PREFIX)?).ok()?;
        let (text, nonce) = bytes.split_last_chunk_mut()?;
        serde_json::from_slice(self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(owner), text).ok()?)
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_owner_opens_it_and_only_unchanged() {
        let sealer = Sealer::new("secret");
        let sealed = sealer.seal("ann", &[Record { id: "a".into(), ..Record::default() }]);
        assert_eq!(sealer.open("ann", &sealed).unwrap()[0].id, "a");
        assert!(sealer.open("bob", &sealed).is_none() && Sealer::new("other").open("ann", &sealed).is_none());
        assert!(
            sealer.open("ann", &sealed.replacen(PREFIX, "fx1.AAAA", 1)).is_none()
                && sealer.open("ann", "fx1.").is_none()
        );
    }
}
