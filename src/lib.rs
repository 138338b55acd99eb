mod failure;
mod files;
mod ids;
mod isolate;
mod metrics;
mod net;
mod sse;
#[cfg(test)]
mod testing;
mod text;
mod transcript;
