mod agent;
mod citations;
mod document;
mod extractive;
mod failure;
mod files;
mod ids;
mod isolate;
mod knowledge;
mod metrics;
mod model;
mod net;
mod sse;
#[cfg(test)]
mod testing;
mod text;
mod transcript;
mod web;
