//! Which files and variables hold secrets, and hiding their values from the model.

use std::path::Path;
use std::sync::LazyLock;

use secrecy::{ExposeSecret, SecretString};

use crate::util::text;

/// What the model sees in place of a secret.
pub const MASK: &str = "(a key)";
/// Masking a shorter one, or a stand-in, would spoil ordinary text.
const SHORTEST_SECRET: usize = 7;
const PLACEHOLDERS: &[&str] = &[
    "admin123",
    "changeme",
    "default",
    "development",
    "disabled",
    "example",
    "lm-studio",
    "localhost",
    "not-needed",
    "password",
    "placeholder",
    "postgres",
    "testing",
    "undefined",
];
/// A file with one of these endings is looked into, as any name will do for a key.
const KEY_HOLDERS: &[&str] = &["", "pem", "json", "txt", "yaml", "yml", "asc", "npmrc"];
const MOST_KEY_FILE_BYTES: u64 = 32 << 10;
const EXAMPLE_WORDS: &[&str] = &["example", "examples", "sample", "template", "tpl", "dist", "defaults", "pub"];
const KEY_EXTENSIONS: &[&str] = &["key", "p8", "p12", "pfx", "ppk", "jks", "keystore"];
const SSH_KEYS: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const PASSWORD_FILES: &[&str] = &[".envrc", ".netrc", ".pgpass", ".pypirc", ".git-credentials", ".dev.vars"];
const SECRET_ENDINGS: &[&str] = &["KEY", "KEYS", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS"];
const SECRET_WORDS: &[&str] = &["PASS", "PWD", "PAT", "AUTH", "DSN"];
/// A variable that ends in one of these tells of a secret, and is none.
const ABOUT_WORDS: &[&str] = &[
    "FILE",
    "PATH",
    "DIR",
    "SOCK",
    "NAME",
    "TYPE",
    "METHOD",
    "URL",
    "HOST",
    "USER",
    "PROVIDER",
    "MODE",
    "AUDIENCE",
    "ISSUER",
    "REGION",
    "ENDPOINT",
    "ALGORITHM",
    "HEADER",
];

/// A `.env` file or a private key, and no example of one.
pub fn is_secret_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_env = extension == "env" || [".env.", ".env-", ".env_", ".env~"].iter().any(|start| name.starts_with(start));
    let is_key = KEY_EXTENSIONS.contains(&extension) || SSH_KEYS.iter().any(|start| name.starts_with(start));
    let is_example = || name.split(['.', '-', '_']).rev().take(2).any(|word| EXAMPLE_WORDS.contains(&word));
    // Python's environments are often in a folder named `.env`.
    let by_name = (is_env || is_key || PASSWORD_FILES.contains(&name.as_str())) && !path.is_dir();
    (by_name || KEY_HOLDERS.contains(&extension) && holds_key(path)) && !is_example()
}

fn holds_key(path: &Path) -> bool {
    static KEY: LazyLock<regex::Regex> = LazyLock::new(|| {
        text::pattern(concat!(
            r"PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/:-]{9}",
            r#"|(?m)(?:(?:^|:)_(?:authToken|auth|password) *=|npmAuthToken:) *["']?\w"#
        ))
    });
    let is_small = path.metadata().is_ok_and(|facts| facts.is_file() && facts.len() <= MOST_KEY_FILE_BYTES);
    is_small && std::fs::read_to_string(path).is_ok_and(|content| KEY.is_match(&content))
}

/// The secrets in a variable: its lines if its name marks it as one, or the password of its URL.
pub fn in_variable<'v>(name: &str, value: &'v str) -> Vec<&'v str> {
    let name = name.to_uppercase();
    let is_telling = |word: &str| SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    let is_about_one = name.rsplit('_').next().is_some_and(|word| ABOUT_WORDS.contains(&word))
        || value.starts_with('/') && Path::new(value).exists();
    let ends_tellingly = name.rsplit('_').next().is_some_and(|word| SECRET_WORDS.contains(&word));
    if (name.split('_').any(is_telling) || ends_tellingly) && !is_about_one {
        return value.lines().map(str::trim).collect();
    }
    let login = value.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    Vec::from_iter(login.and_then(|(login, _)| Some(login.split_once(':')?.1)))
}

pub fn is_worth_masking(secret: &str) -> bool {
    secret.len() >= SHORTEST_SECRET && !PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(secret))
}

/// The longest secret comes first, as one may hold another.
pub fn mask(text: &mut String, secrets: &[SecretString]) {
    for secret in secrets.iter().map(ExposeSecret::expose_secret) {
        if text.contains(secret) {
            *text = text.replace(secret, MASK);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_secret_unless_it_is_an_example() {
        for name in ".env .ENV.local .env.production.local app/prod.env .envrc tls.key example.com.key id_ed25519_work"
            .split(' ')
        {
            assert!(is_secret_file(Path::new(name)), "{name}");
        }
        for name in
            ".env.example .env.local.sample example.env id_rsa.pub env.rs .environment.md key.rs src/env".split(' ')
        {
            assert!(!is_secret_file(Path::new(name)), "{name}");
        }
    }

    #[test]
    fn an_npmrc_is_secret_if_it_holds_a_token() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(".npmrc");
        for (content, is_secret) in
            [("a=b\n_auth=\"abc\"", true), ("//a.test/:_password=a", true), ("_authToken=${A}", false)]
        {
            std::fs::write(&path, content).unwrap();
            assert_eq!(is_secret_file(&path), is_secret, "{content}");
        }
    }

    #[test]
    fn a_variable_is_secret_by_its_name_or_its_password() {
        for name in ["GITHUB_TOKEN", "PGPASSWORD", "SECRET_KEY_BASE", "npm_config__auth", "MYSQL_PWD"] {
            assert_eq!(in_variable(name, "a\r\nb"), ["a", "b"], "{name}");
        }
        assert_eq!(in_variable("DATABASE_URL", "postgres://fx:hunter2@db/a@b"), ["hunter2"]);
        for (name, value) in [
            ("PWD", "/"),
            ("SSH_AUTH_SOCK", "x"),
            ("KEYBOARD", "us"),
            ("AUTH_STRATEGY", "keycloak"),
            ("GIT_AUTHOR_EMAIL", "a@b"),
            ("SITE", "http://a:1/b@c"),
        ] {
            assert!(in_variable(name, value).is_empty(), "{name}");
        }
    }
}
