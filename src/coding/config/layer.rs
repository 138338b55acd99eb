//! `settings.json`. It is read key by key, so that a fault comes with its line.

use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use crate::coding::Mode;

#[derive(Clone, Default)]
pub struct Layer {
    pub model: Option<String>,
    pub mode: Option<Mode>,
    pub max_steps: Option<u32>,
    workspaces: std::collections::BTreeMap<String, Layer>,
}

impl Layer {
    pub fn for_workspace(self, is_here: impl Fn(&str) -> bool) -> Self {
        let own = self.workspaces.into_iter().find(|(path, _)| is_here(path)).map(|(_, own)| own).unwrap_or_default();
        Self {
            model: own.model.or(self.model),
            mode: own.mode.or(self.mode),
            max_steps: own.max_steps.or(self.max_steps),
            ..own
        }
    }
}

impl<'de> Deserialize<'de> for Layer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Layer {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object of settings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.to_lowercase().replace([' ', '_', '-'], "").as_str() {
                "model" => self.model = map.next_value::<Parsed<String>>()?.0,
                "permissionmode" => self.mode = map.next_value::<Parsed<Mode>>()?.0,
                "maxsteps" | "maxagentsteps" => self.max_steps = map.next_value::<Parsed<u32>>()?.0,
                "workspaces" => self.workspaces = map.next_value()?,
                // The Ruby port has a setting for its status line.
                "$schema" | "statusline" => drop(map.next_value::<IgnoredAny>()?),
                _ => {
                    let known = "model, permission_mode, max_steps and workspaces";
                    return Err(A::Error::custom(format!("'{key}' is not one of {known}")));
                }
            }
        }
        Ok(self)
    }
}

/// Text or a number. `null` and `""` leave the setting unset.
struct Parsed<T>(Option<T>);

impl<'de, T: std::str::FromStr<Err: std::fmt::Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(deserializer)? {
            Value::Null => String::new(),
            Value::String(text) => text.trim().to_owned(),
            Value::Number(number) => number.to_string(),
            _ => return Err(D::Error::custom("expected text or a number")),
        };
        let parsed =
            (!text.is_empty()).then(|| text.parse().map_err(|why| D::Error::custom(format!("'{text}': {why}"))));
        parsed.transpose().map(Self)
    }
}
