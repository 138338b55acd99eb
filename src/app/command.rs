//! What the commands of both programs share.

use crate::util::isolate;
use crate::{agent, document};

/// A command's result. An error is printed, and the process exits with 1.
pub type CommandResult<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Runs a command to its end on a new runtime.
pub fn block_on<T>(
    builder: &mut tokio::runtime::Builder,
    command: impl Future<Output = CommandResult<T>>,
) -> CommandResult<T> {
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A parser or a DNS lookup that is still at work must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Does one job as the child process that `Workers::in_child` starts.
pub fn serve_job(job: &str) -> std::io::Result<()> {
    match job {
        _ if job == document::PDF_JOB.name => isolate::serve_job(document::PDF_JOB, document::read_pdf_job),
        _ if job == document::OFFICE_JOB.name => isolate::serve_job(document::OFFICE_JOB, document::read_office_job),
        _ if job == document::CSV_JOB.name => isolate::serve_job(document::CSV_JOB, document::read_csv_job),
        _ if job == agent::SCHEMA_JOB.name => isolate::serve_job(agent::SCHEMA_JOB, agent::check_schema_job),
        _ => Err(std::io::Error::other("there is no such job")),
    }
}
