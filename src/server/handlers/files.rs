//! `/v1/files`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use http::header;

use crate::server::extract::{PathIds, PrivateCaller, Query};
use crate::server::upload;
use crate::store::uploads::number_in;
use crate::uploads::Uploads;
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::Deleted;
use crate::wire::stores::shapes::{FileObject, PageOf};
use crate::wire::{Paging, stores};

const MAX_PAGE: usize = 10_000;

type Reply<T = FileObject> = Result<Json<T>, Failure>;

pub async fn create(
    State(uploads): State<Arc<Uploads>>,
    PrivateCaller(caller): PrivateCaller,
    request: Request,
) -> Reply {
    Ok(Json(stores::file(&upload::receive(&uploads, &caller, request).await?)))
}

pub async fn list(
    State(uploads): State<Arc<Uploads>>,
    PrivateCaller(caller): PrivateCaller,
    Query(query): Query,
) -> Reply<PageOf<FileObject>> {
    let cursor = stores::cursor(&query, &Paging::with_limits(&query, MAX_PAGE, MAX_PAGE)?, number_in)?;
    let purpose = query.get("purpose").map(|purpose| text::one_line(purpose, 100).to_lowercase());
    Ok(Json(stores::list(
        uploads.account(&caller)?.files(purpose.as_deref(), cursor).await?.map(stores::file),
        |file| &file.id,
    )))
}

pub async fn read(
    State(uploads): State<Arc<Uploads>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
) -> Reply {
    Ok(Json(stores::file(&uploads.account(&caller)?.file(&id).await?)))
}

pub async fn delete(
    State(uploads): State<Arc<Uploads>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
) -> Reply<Deleted> {
    uploads.start_erasing(uploads.account(&caller)?.delete_file(&id).await?);
    Ok(Json(Deleted::new("file", id)))
}

/// A browser must never run an upload as a page of this server, so it is given no type and no name.
pub async fn content(
    State(uploads): State<Arc<Uploads>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
) -> Result<impl IntoResponse, Failure> {
    let account = uploads.account(&caller)?;
    let bytes = account.file(&id).await?.bytes;
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, "attachment".to_owned()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
        (header::CONTENT_LENGTH, bytes.to_string()),
    ];
    Ok((headers, Body::from_stream(account.store.file_parts(&id, bytes))))
}
