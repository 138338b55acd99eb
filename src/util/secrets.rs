//! Keeping keys out of what another server says back to us. Many quote a key when they refuse it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

/// Anything shorter is a placeholder such as `ollama`, and may also be an ordinary word of the message.
const MIN_SECRET_BYTES: usize = 8;

/// The secrets that went with one request.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Keys, and the password and query values of the base URL.
    pub fn new<'k>(keys: impl IntoIterator<Item = &'k str>, base_url: &Url) -> Self {
        let in_query = base_url.query_pairs().map(|(_, value)| value.into_owned());
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let passwords = base_url.password().into_iter().flat_map(|password| {
            let basic = STANDARD.encode(decoded(&format!("{}:{password}", base_url.username())));
            [basic, password.to_owned(), decoded(password)]
        });
        let all = keys.into_iter().map(str::to_owned).chain(passwords).chain(in_query);
        let spellings = all.filter(|secret| secret.len() >= MIN_SECRET_BYTES).flat_map(|secret| {
            [url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(), secret.replace('/', "\\/"), secret]
        });
        Self(spellings.collect())
    }

    /// Call this before the text is shortened, which could leave a part of a secret.
    pub fn hide(&self, text: &str) -> String {
        self.replace(text, "(the key)")
    }

    pub fn replace(&self, text: &str, stand_in: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, stand_in))
    }

    pub fn hide_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        self.hide(&String::from_utf8_lossy(bytes)).into()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_is_hidden_in_each_spelling() {
        let url = "https://ann:password1@a.test/?api-key=query-key&v=1".parse().unwrap();
        let hidden = super::Secrets::new(Some("key/with+signs"), &url)
            .hide(r"key\/with+signs key%2Fwith%2Bsigns password1 query-key 1");
        assert_eq!(hidden, "(the key) (the key) (the key) (the key) 1");
    }
}
