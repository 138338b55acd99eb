//! Joins the models that embed, rerank and judge to the rooms that use them.

use std::sync::Arc;

use crate::config::meaning::{Embedder, Judge, Reranker, Settings};
use crate::knowledge::{Embeddings, Reranking, SearchModels};
use crate::net::Net;
use crate::run::JudgeChoice;
use crate::store::{LazyStore, Store};
use crate::upstream::{Classifier, HttpEmbedder, HttpReranker};

/// `store` is the server's database, if that is open.
pub fn search_models(settings: &Settings, store: Option<Store>, net: &Net) -> SearchModels {
    let embeddings = |Embedder { endpoint, settings, database }| {
        let embedder = HttpEmbedder::new(endpoint, settings.model.clone(), net);
        Arc::new(Embeddings::new(settings, Box::new(embedder), Box::new(LazyStore::new(database, store))))
    };
    let reranking = |Reranker { endpoint, model, patience }| {
        Arc::new(Reranking::new(Arc::new(HttpReranker::new(endpoint, model, net)), patience))
    };
    SearchModels {
        embeddings: settings.embedder.clone().map(embeddings),
        reranking: settings.reranker.clone().map(reranking),
    }
}

pub fn judge(settings: &Settings, net: &Net) -> Option<JudgeChoice> {
    settings.judge.clone().map(|judge| match judge {
        Judge::Classifier { endpoint, patience } => {
            JudgeChoice::Classifier(Arc::new(Classifier::new(endpoint, patience, net)))
        }
        Judge::Chat { model, patience } => JudgeChoice::Chat { model, patience },
    })
}
