//! Which pages a search may find, by their attributes.

use std::cmp::Ordering;

use serde_json::Value;

use crate::knowledge::index::Indexed;

#[derive(Clone, Debug, PartialEq)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    /// The attribute stands in that relation to one of the values. It never does if it is missing or of another type.
    Compare {
        key: String,
        comparison: Comparison,
        values: Vec<Value>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Filter {
    pub fn admits(&self, path: &str, page: &Indexed) -> bool {
        match self {
            Self::All(filters) => filters.iter().all(|filter| filter.admits(path, page)),
            Self::Any(filters) => filters.iter().any(|filter| filter.admits(path, page)),
            Self::Not(filter) => !filter.admits(path, page),
            Self::Compare { key, comparison, values } => page.attribute(path, key).is_some_and(|own| {
                values.iter().filter_map(|value| order(&own, value)).any(|order| comparison.holds(order))
            }),
        }
    }
}

impl Comparison {
    fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }
}

fn order(own: &Value, other: &Value) -> Option<Ordering> {
    match (own, other) {
        (Value::String(own), Value::String(other)) => Some(own.cmp(other)),
        (Value::Bool(own), Value::Bool(other)) => Some(own.cmp(other)),
        // Two large ids can be the same float.
        (Value::Number(own), Value::Number(other)) => match own.as_i128().zip(other.as_i128()) {
            Some((own, other)) => Some(own.cmp(&other)),
            None => own.as_f64()?.partial_cmp(&other.as_f64()?),
        },
        _ => None,
    }
}
