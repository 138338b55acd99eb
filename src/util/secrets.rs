//! Keeping keys out of what another server says back to us. Many quote a key when they refuse it.

use url::Url;

/// Anything shorter is a placeholder such as `ollama`, and may also be an ordinary word of the message.
const MIN_SECRET_BYTES: usize = 8;

/// The secrets that went with one request.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// A key, and the password and query values of the base URL.
    pub fn new(key: Option<&str>, base_url: &Url) -> Self {
        let in_query = base_url.query_pairs().map(|(_, value)| value.into_owned());
        let all = key.into_iter().chain(base_url.password()).map(str::to_owned).chain(in_query);
        let spellings = all.filter(|secret| secret.len() >= MIN_SECRET_BYTES).flat_map(|secret| {
            [url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(), secret.replace('/', "\\/"), secret]
        });
        Self(spellings.collect())
    }

    /// Call this before the text is shortened, which could leave a part of a secret.
    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "(the key)"))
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
