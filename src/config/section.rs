//! Typed reading of one group of settings, with errors that name the setting.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use secrecy::SecretString;
use toml::{Table, Value};
use url::Url;

use super::ConfigError;

pub type Read<T> = Result<Option<T>, ConfigError>;

/// The top level, where a variable wins over the file, or one table of the file.
pub struct Section<'a> {
    pub variables: &'a HashMap<String, String>,
    table: &'a Table,
    /// Such as `keys[0].`; empty at the top level.
    prefix: String,
    /// The file's folder.
    folder: &'a Path,
    known_keys: RefCell<BTreeSet<String>>,
}

impl<'a> Section<'a> {
    pub fn top(variables: &'a HashMap<String, String>, table: &'a Table, folder: &'a Path) -> Self {
        Self { variables, table, prefix: String::new(), folder, known_keys: RefCell::default() }
    }

    /// In the file, a variable's name is in lower case and has no `FX_`.
    fn in_file(&self, name: &str) -> Option<&'a Value> {
        let key = name.strip_prefix("FX_").unwrap_or(name).to_ascii_lowercase();
        let found = self.table.iter().find(|(written, _)| written.eq_ignore_ascii_case(&key));
        self.known_keys.borrow_mut().insert(key);
        found.map(|(_, value)| value)
    }

    fn variable(&self, name: &str) -> Option<&'a str> {
        self.variables.get(name).filter(|_| self.prefix.is_empty()).map(String::as_str)
    }

    pub fn error(&self, name: &str, why: impl Display) -> ConfigError {
        let place = match self.prefix.as_str() {
            "" if self.variable(name).is_none() && self.in_file(name).is_some() => {
                format!("{} in the config file ({name})", name.strip_prefix("FX_").unwrap_or(name).to_ascii_lowercase())
            }
            "" => name.to_owned(),
            prefix => format!("{prefix}{name} in the config file"),
        };
        ConfigError(format!("{place}: {why}"))
    }

    pub fn text(&self, name: &str) -> Read<String> {
        let text = match (self.in_file(name), self.variable(name)) {
            (_, Some(text)) => text.to_owned(),
            (None, None) => return Ok(None),
            (Some(Value::String(text)), None) => text.trim().to_owned(),
            (Some(Value::Integer(number)), None) => number.to_string(),
            (Some(Value::Boolean(flag)), None) => flag.to_string(),
            (Some(Value::Datetime(time)), None) => time.to_string(),
            (Some(other), None) => {
                return Err(self.error(
                    name,
                    format_args!("expected text, a whole number, true or false, not a {}", other.type_str()),
                ));
            }
        };
        Ok(Some(text).filter(|text| !text.is_empty()))
    }

    /// It is there, with no value.
    pub fn is_empty(&self, name: &str) -> bool {
        self.variable(name).or(self.in_file(name).and_then(Value::as_str)).is_some_and(|text| text.trim().is_empty())
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Read<T> {
        self.text(name)?.map(|text| text.parse().map_err(|why| self.error(name, why))).transpose()
    }

    pub fn number(&self, name: &str, range: RangeInclusive<u64>) -> Read<u64> {
        let read = |text: String| text.replace('_', "").parse().ok().filter(|number| range.contains(number));
        let expected =
            || self.error(name, format_args!("expected a whole number from {} to {}", range.start(), range.end()));
        self.text(name)?.map(|text| read(text).ok_or_else(expected)).transpose()
    }

    pub fn dollars(&self, name: &str) -> Read<f64> {
        let given = match self.in_file(name) {
            Some(Value::Float(amount)) => Some(Some(*amount)),
            _ => self.text(name)?.map(|text| text.trim_start_matches('$').parse().ok()),
        };
        let expected = || self.error(name, "expected an amount of dollars, such as 2.50");
        given.map(|amount| amount.filter(|amount| (0.0..=1e9).contains(amount)).ok_or_else(expected)).transpose()
    }

    /// One text, which may hold commas, or a list of them.
    pub fn texts(&self, name: &str) -> Result<Vec<String>, ConfigError> {
        if self.in_file(name).is_some_and(Value::is_array) {
            self.list(name).map(Option::unwrap_or_default)
        } else {
            self.text(name).map(Vec::from_iter)
        }
    }

    pub fn size(&self, name: &str, range: RangeInclusive<u32>) -> Read<usize> {
        Ok(self.number(name, u64::from(*range.start())..=u64::from(*range.end()))?.map(|number| number as usize))
    }

    /// One of `choices`, in any letter case.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Read<T> {
        let find =
            |text: String| choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&text)).map(|(_, value)| *value);
        let expected = || {
            self.error(
                name,
                format_args!(
                    "expected one of {}",
                    choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ")
                ),
            )
        };
        self.text(name)?.map(|text| find(text).ok_or_else(expected)).transpose()
    }

    pub fn flag(&self, name: &str) -> Read<bool> {
        self.choice(
            name,
            &[
                ("1", true),
                ("true", true),
                ("yes", true),
                ("on", true),
                ("0", false),
                ("false", false),
                ("no", false),
                ("off", false),
            ],
        )
    }

    pub fn secret(&self, name: &str) -> Read<SecretString> {
        self.text(name)?.map(|text| self.checked_secret(name, text)).transpose()
    }

    pub fn checked_secret(&self, name: &str, text: String) -> Result<SecretString, ConfigError> {
        if http::HeaderValue::from_str(&text).is_err() || !text.is_ascii() {
            return Err(self.error(name, "a key can hold only printable ASCII characters"));
        }
        Ok(text.into())
    }

    /// The secret under `name`, or in the variable that `NAME_env` names.
    pub fn secret_or_variable(&self, name: &str) -> Read<SecretString> {
        let pointer = format!("{name}_env");
        match (self.secret(name)?, self.text(&pointer)?) {
            (Some(_), Some(_)) => Err(self.error(&pointer, format_args!("it cannot be set together with {name}"))),
            (None, Some(variable)) => self
                .variables
                .get(&variable)
                .map(|value| Some(value.as_str().into()))
                .ok_or_else(|| self.error(&pointer, "the variable that it names is not set")),
            (secret, None) => Ok(secret),
        }
    }

    /// Without a scheme, a host with a port or a local name is taken to speak plain HTTP.
    pub fn url(&self, name: &str) -> Read<Url> {
        let read = |text: String| {
            let host = text.split('/').next().unwrap_or_default();
            let is_plain = !text.contains("://") && (host.contains(':') || !host.contains('.'));
            crate::net::parse_web_url(&if is_plain { format!("http://{text}") } else { text })
                .map_err(|why| self.error(name, why))
        };
        self.text(name)?.map(read).transpose()
    }

    pub fn path(&self, name: &str) -> Read<PathBuf> {
        Ok(self.text(name)?.map(|text| self.resolve(name, &text)))
    }

    /// A path in the file is relative to the file.
    pub fn resolve(&self, name: &str, path: &str) -> PathBuf {
        match path.strip_prefix("~/").zip(self.variables.get("HOME")) {
            Some((rest, home)) => Path::new(home).join(rest),
            None if self.variable(name).is_some() => path.into(),
            None => self.folder.join(path),
        }
    }

    /// A list in the file, or text with commas.
    pub fn list<T: FromStr<Err: Display>>(&self, name: &str) -> Read<Vec<T>> {
        let texts = match self.in_file(name).and_then(Value::as_array).filter(|_| self.variable(name).is_none()) {
            Some(items) => Some(
                items
                    .iter()
                    .map(|item| item.as_str().map(str::to_owned))
                    .collect::<Option<Vec<_>>>()
                    .ok_or_else(|| self.error(name, "expected a list of strings"))?,
            ),
            None => self.text(name)?.map(|text| text.split(',').map(str::to_owned).collect()),
        };
        let parse = |texts: Vec<String>| {
            texts
                .iter()
                .map(|text| text.trim())
                .filter(|text| !text.is_empty())
                .map(|text| text.parse().map_err(|why| self.error(name, why)))
                .collect()
        };
        texts.map(parse).transpose()
    }

    /// The tables of `[[name]]` or of `[name.*]`, each with its position or its own name.
    pub fn tables(&self, name: &str) -> Result<Vec<(String, Self)>, ConfigError> {
        let members: Vec<_> = match self.in_file(name) {
            None => Vec::new(),
            Some(Value::Array(items)) => {
                items.iter().enumerate().map(|(at, item)| (at.to_string(), format!("{name}[{at}]."), item)).collect()
            }
            Some(Value::Table(named)) => {
                named.iter().map(|(own, item)| (own.clone(), format!("{name}.{own}."), item)).collect()
            }
            Some(_) => return Err(self.error(name, "expected tables")),
        };
        let section = |(own, prefix, item): (String, String, &'a Value)| {
            let table =
                item.as_table().ok_or_else(|| self.error(name, "expected tables, as in config/fx-proxy.toml"))?;
            Ok((own, Self { prefix, ..Self::top(self.variables, table, self.folder) }))
        };
        members.into_iter().map(section).collect()
    }

    /// The tables of `[name.*]`, each with its own name.
    pub fn named_tables(&self, name: &str) -> Result<Vec<(String, Self)>, ConfigError> {
        if self.in_file(name).is_some_and(Value::is_array) {
            return Err(self.error(name, format_args!("each needs a name, as in [{name}.NAME]")));
        }
        self.tables(name)
    }

    /// The names and texts of an inline table.
    pub fn pairs(&self, name: &str) -> Result<Vec<(String, String)>, ConfigError> {
        let Some(table) = self.in_file(name) else { return Ok(Vec::new()) };
        let pair = |(name, value): (&String, &Value)| Some((name.clone(), value.as_str()?.to_owned()));
        let pairs = table.as_table().and_then(|table| table.iter().map(pair).collect());
        pairs.ok_or_else(|| self.error(name, r#"expected names and texts, as in { "x-team" = "docs" }"#))
    }

    pub fn digests(&self) -> HashMap<String, String> {
        let digest = |(name, value): (&String, &Value)| {
            (name.to_ascii_lowercase(), crate::util::ids::digest(format!("{value:?}")))
        };
        self.table.iter().map(digest).collect()
    }

    /// Refuses a key that nothing has asked for.
    pub fn finish(&self) -> Result<(), ConfigError> {
        let known = self.known_keys.borrow();
        let Some(unknown) = self.table.keys().find(|key| !known.contains(&key.to_ascii_lowercase())) else {
            return Ok(());
        };
        let likeness = |key: &&String| {
            (strsim::jaro_winkler(key, unknown.to_ascii_lowercase().trim_start_matches("fx_")) * 100.0) as u32
        };
        let hint = known
            .iter()
            .max_by_key(likeness)
            .filter(|key| likeness(key) > 80)
            .map(|key| format!(". Did you mean {key}?"));
        let is_split_name = !self.prefix.is_empty() && self.table[unknown].is_table();
        let hint = hint.or(is_split_name.then(|| ". A table's name needs quotes if it has a dot".into()));
        Err(ConfigError(format!(
            "{}{} in the config file: there is no such setting{}",
            self.prefix,
            crate::util::text::one_line(unknown, 80),
            hint.unwrap_or_default()
        )))
    }
}
