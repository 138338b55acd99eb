//! Passes a multipart upload on to the database as it arrives.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{BodyDataStream, HttpBody};
use axum::extract::Request;
use futures_util::stream;
use http::header;
use multer::{Field, Multipart};

use super::body::{Pace, discard};
use crate::access::Caller;
use crate::store::uploads::{File, NewFile};
use crate::uploads::Uploads;
use crate::util::failure::Failure;

const PURPOSES: [&str; 6] = ["assistants", "user_data", "vision", "batch", "fine-tune", "evals"];
/// For the form's boundaries and its other fields.
const FORM_BYTES: u64 = 64 << 10;
/// The parser keeps what it is given until it finds a boundary, and a body may have none.
const MAX_UNPARSED_BYTES: usize = 4 << 20;
const MAX_NAME_BYTES: usize = 1024;
const MAX_LIFETIME_SECONDS: u64 = 100 * 365 * 86_400;

pub async fn receive(uploads: &Uploads, caller: &Caller, request: Request) -> Result<File, Failure> {
    let (head, body) = request.into_parts();
    let label = head.headers.get(header::CONTENT_TYPE).and_then(|label| label.to_str().ok()).unwrap_or_default();
    let mut chunks = body.into_data_stream();
    read_form(uploads, caller, label, &mut chunks).await.inspect_err(|_| discard(chunks))
}

async fn read_form(
    uploads: &Uploads,
    caller: &Caller,
    label: &str,
    chunks: &mut BodyDataStream,
) -> Result<File, Failure> {
    let (account, max_bytes) = (uploads.account(caller)?, uploads.settings.max_file_bytes);
    let least_bytes = HttpBody::size_hint(chunks).lower().saturating_sub(FORM_BYTES);
    check_size(least_bytes, max_bytes)?;
    let (boundary, unparsed) = (multer::parse_boundary(label).map_err(malformed)?, &AtomicUsize::new(0));
    let body = stream::try_unfold((chunks, Pace::start()), move |(chunks, mut pace)| async move {
        // The parser would otherwise take in all that has arrived before it gives anything out.
        tokio::task::yield_now().await;
        let Some(chunk) = pace.next(chunks).await? else { return Ok(None) };
        match unparsed.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_UNPARSED_BYTES {
            true => Err(malformed(multer::Error::IncompleteHeaders)),
            false => Ok(Some((chunk, (chunks, pace)))),
        }
    });
    let (mut form, mut file) = (Multipart::new(body, boundary), account.new_file(least_bytes).await?);
    let (mut purpose, mut lifetime) = (None, None);
    while let Some(mut field) = form.next_field().await.map_err(malformed)? {
        match field.name().unwrap_or_default().to_owned().as_str() {
            "file" => {
                name(&mut file, &field)?;
                while let Some(chunk) = field.chunk().await.map_err(malformed)? {
                    unparsed.store(0, Ordering::Relaxed);
                    check_size(file.bytes + chunk.len() as u64, max_bytes)?;
                    file.push(&chunk).await?;
                }
            }
            "purpose" => purpose = Some(read_purpose(&field.text().await.map_err(malformed)?)?),
            "expires_after[seconds]" => lifetime = Some(read_lifetime(&field.text().await.map_err(malformed)?)?),
            "expires_after[anchor]" => {
                let anchor = field.text().await.map_err(malformed)?;
                anchor.trim().eq_ignore_ascii_case("created_at").then_some(()).ok_or_else(bad_expiry)?;
            }
            other if other.starts_with("expires_after") => return Err(bad_expiry()),
            _ => {}
        }
    }
    if file.bytes == 0 {
        return Err(Failure::invalid("file", "'file' is missing or empty."));
    }
    Ok(file.finish(purpose.map_or_else(|| read_purpose(""), Ok)?, lifetime).await?)
}

fn name(file: &mut NewFile, field: &Field) -> Result<(), Failure> {
    let name = field.file_name().filter(|name| !name.is_empty()).unwrap_or("upload");
    match () {
        () if !file.name.is_empty() => Err(Failure::invalid("file", "A request can upload one file.")),
        () if name.len() > MAX_NAME_BYTES => {
            Err(Failure::invalid("file", format!("A file's name can have {MAX_NAME_BYTES} bytes.")))
        }
        () => {
            file.name = name.to_owned();
            Ok(())
        }
    }
}

fn check_size(bytes: u64, max_bytes: u64) -> Result<(), Failure> {
    let too_large = || Failure::too_large(format!("The file is larger than {max_bytes} bytes (FX_MAX_FILE_BYTES)."));
    if bytes > max_bytes { Err(too_large().param("file")) } else { Ok(()) }
}

fn read_purpose(text: &str) -> Result<&'static str, Failure> {
    let known = PURPOSES.into_iter().find(|purpose| text.trim().eq_ignore_ascii_case(purpose));
    known.ok_or_else(|| Failure::invalid("purpose", format!("'purpose' must be one of: {}.", PURPOSES.join(", "))))
}

fn read_lifetime(text: &str) -> Result<Duration, Failure> {
    let seconds = text.trim().parse().ok().filter(|seconds| (1..=MAX_LIFETIME_SECONDS).contains(seconds));
    seconds.map(Duration::from_secs).ok_or_else(bad_expiry)
}

fn bad_expiry() -> Failure {
    let message = "An expiry is two fields: expires_after[anchor]=created_at, and expires_after[seconds] with a whole number above 0.";
    Failure::invalid("expires_after", message)
}

fn malformed(error: multer::Error) -> Failure {
    match &error {
        multer::Error::StreamReadFailed(cause) if let Some(ours) = cause.downcast_ref::<Failure>() => ours.clone(),
        _ => Failure::invalid(
            "file",
            format!("The body must be multipart/form-data with 'file' and 'purpose' ({error})."),
        ),
    }
}
