//! What a docs owner uses: the setup command, `eval` and traces. Recorded questions are in `state`, and the pages in `real_clients`.

mod eval;
mod setup;
mod traces;
