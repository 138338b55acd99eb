//! How a run finds its sources. The server, a key and a request can each choose.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Strategy {
    /// `Agent`, until the model shows that it cannot use tools.
    #[default]
    Auto,
    /// The model calls tools until it can answer.
    Agent,
    /// We search, and the model is asked once, with no tools.
    Direct,
}

impl Strategy {
    pub const CHOICES: [(&str, Self); 3] = [("auto", Self::Auto), ("agent", Self::Agent), ("direct", Self::Direct)];

    pub fn name(self) -> &'static str {
        Self::CHOICES.iter().find(|(_, choice)| *choice == self).map_or("", |(name, _)| name)
    }
}
