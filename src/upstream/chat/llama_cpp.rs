//! llama.cpp drops a request's tools without a word if the model's chat template has none.

use super::{Upstream, dialect};
use crate::util::failure::{Failure, NO_TOOLS};

impl Upstream {
    pub(super) async fn check_template_has_tools(&self) -> Result<(), Failure> {
        if self.dialect() != dialect::LLAMA_CPP {
            return Ok(());
        }
        let ask = async {
            let properties = self.get(self.beside_api("props"), None).await.unwrap_or_default();
            properties["chat_template_caps"]["supports_tools"] == false
        };
        if self.catalog.drops_tools.get_with((), ask).await {
            let message =
                "The model's chat template has no tools, so llama.cpp would drop them. Use the strategy 'direct'.";
            return Err(Failure::invalid("tools", message).code(NO_TOOLS));
        }
        Ok(())
    }
}
