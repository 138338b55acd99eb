//! `/v1/insights` and `/v1/usage`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use http::header;

use crate::insights::{self, QuestionObject, Summary, UsageRow};
use crate::run::Services;
use crate::server::extract::{AdminStore, Query};
use crate::util::failure::Failure;
use crate::wire::Paging;
use crate::wire::stores::shapes::PageOf;

pub async fn questions(
    AdminStore(store): AdminStore,
    Query(query): Query,
) -> Result<Json<PageOf<QuestionObject>>, Failure> {
    insights::list(&store, &insights::filter(&query)?, Paging::from_query(&query)?).await.map(Json)
}

pub async fn export(AdminStore(store): AdminStore, Query(query): Query) -> Result<impl IntoResponse, Failure> {
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=questions.csv"),
    ];
    Ok((headers, Body::from_stream(insights::export(store, insights::filter(&query)?))))
}

pub async fn summary(
    State(services): State<Arc<Services>>,
    AdminStore(store): AdminStore,
    Query(query): Query,
) -> Result<Json<Summary>, Failure> {
    insights::summarise(&store, &insights::filter(&query)?, &services.workers).await.map(Json)
}

pub async fn usage(AdminStore(store): AdminStore, Query(query): Query) -> Result<Json<PageOf<UsageRow>>, Failure> {
    insights::usage(&store, &query, Paging::with_limits(&query, 100, 1000)?).await.map(Json)
}
