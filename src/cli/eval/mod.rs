//! `fx-proxy eval`: how well the settings answer the owner's own questions.

mod cases;

use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Value, json};

use self::cases::Case;
use super::{Overrides, kb};
use crate::access::Caller;
use crate::app;
use crate::app::command::CommandResult;
use crate::knowledge::{Base, BaseChoice};
use crate::run::{self, Answer, Arrival, Services};
use crate::util::console::{note, say};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::responses::{self, ResponseWriter};

/// As many as the model gets from one search.
const PASSAGES: usize = 6;

#[derive(clap::Args)]
pub struct Arguments {
    /// A CSV file with the columns question, pages and words
    file: PathBuf,
    /// What to check [default: search if every question has pages and none has words, or else answers]
    #[arg(long, value_parser = ["search", "answers"], ignore_case = true)]
    check: Option<String>,
    /// Exit with 1 if a smaller share of the questions pass, as in 0.8 or 80%
    #[arg(long, default_value = "80%", value_parser = share)]
    threshold: f64,
    /// Ask as this key does, with its model, instructions and base
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// The model
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    base: kb::Choice,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let number = text
        .trim()
        .strip_suffix('%')
        .map_or(text.trim().parse(), |part| part.trim().parse().map(|part: f64| part / 100.0));
    number.ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a share from 0 to 1, or from 0% to 100%")
}

#[derive(Default)]
struct Tally {
    with_pages: usize,
    hits: usize,
    right: usize,
    cited: usize,
    right_and_cited: usize,
    tokens: u64,
}

struct Evaluation {
    services: Services,
    caller: Caller,
    base_choice: BaseChoice,
    model: Option<String>,
    tally: Tally,
}

pub async fn run(arguments: Arguments, overrides: &Overrides) -> CommandResult {
    let cases = cases::read(&arguments.file).map_err(|why| format!("{}: {why}", arguments.file.display()))?;
    if cases.iter().all(|case| case.pages.is_empty() && case.words.is_empty()) {
        note("No question has pages or words, so any answer with a supported citation passes.");
    }
    let needs_answers = cases.iter().any(|case| case.pages.is_empty() || !case.words.is_empty());
    let asks_model = arguments.check.map_or(needs_answers, |check| check.eq_ignore_ascii_case("answers"));
    let (config, base_choice) = arguments.base.load(overrides)?;
    let caller = match &arguments.key {
        Some(name) => {
            Caller::with_key(&config.access, name).ok_or_else(|| format!("there is no key named '{name}'"))?
        }
        None => Caller::operator(&config.access),
    };
    let services = app::command_services(&config).await;
    let searched = run::base_for(&caller, &base_choice);
    let base = services.tools.library.base_for(&searched)?;
    if base.is_none() && cases.iter().any(|case| !case.pages.is_empty()) {
        return Err(kb::NO_BASE.into());
    }
    // It is the docs as they are now that are to be checked.
    kb::prepare(&services.tools.library, &searched, std::time::Duration::ZERO).await?;

    let mut evaluation = Evaluation { services, caller, base_choice, model: arguments.model, tally: Tally::default() };
    let began = Instant::now();
    for (number, case) in (1..).zip(&cases) {
        let mut faults = Vec::new();
        if let Some(base) = base.as_ref().filter(|_| !case.pages.is_empty()) {
            faults.extend(evaluation.search(base, case).await?);
        }
        if asks_model {
            faults.extend(evaluation.ask(case).await?);
        }
        let mark = if !faults.is_empty() {
            "MISS"
        } else if asks_model || !case.pages.is_empty() {
            "ok  "
        } else {
            "--  "
        };
        note(&format!("[{number}/{}] {mark} {}", cases.len(), text::one_line(&case.question, 100)));
        faults.iter().for_each(|fault| note(&format!("    {}", text::one_line(fault, 400))));
    }
    report(&evaluation.tally, asks_model.then_some(cases.len()), began.elapsed().as_secs_f64(), arguments.threshold)
}

impl Evaluation {
    /// Gives what is wrong, if anything.
    async fn search(&mut self, base: &Base, case: &Case) -> CommandResult<Option<String>> {
        let hits = base.search(&case.question, None, PASSAGES).await?.0;
        let is_hit = hits.iter().any(|hit| case.wants_page(&hit.url) || case.wants_page(&hit.path));
        self.tally.with_pages += 1;
        self.tally.hits += usize::from(is_hit);
        let best = hits.first().map_or("nothing", |hit| &hit.url);
        Ok((!is_hit).then(|| format!("The search did not find {}. It found {best}", case.pages.join(" or "))))
    }

    async fn ask(&mut self, case: &Case) -> CommandResult<Vec<String>> {
        let response = match self.response_to(&case.question).await {
            // Every other question would be refused too.
            Err(failure) if matches!(failure.status.as_u16(), 401..=404) => return Err(failure.into()),
            Err(failure) => return Ok(vec![format!("The run failed: {failure}")]),
            Ok(response) => response,
        };
        let citations = response["fx"]["citations"].as_array().into_iter().flatten();
        let supporting =
            citations.filter(|found| found["support"] == "supported").filter_map(|found| found["url"].as_str());
        let is_cited = supporting.into_iter().any(|url| case.pages.is_empty() || case.wants_page(url));
        let answer = without_links(response["output_text"].as_str().unwrap_or_default());
        let missing = case.missing_words(&answer);
        let is_right = if case.words.is_empty() { is_cited } else { missing.is_empty() };
        self.tally.right += usize::from(is_right);
        self.tally.cited += usize::from(is_cited);
        self.tally.right_and_cited += usize::from(is_right && is_cited);
        self.tally.tokens += response["usage"]["total_tokens"].as_u64().unwrap_or(0);
        let source = if case.pages.is_empty() { "No source" } else { "None of its pages" };
        let faults = [
            (!missing.is_empty()).then(|| format!("The answer lacks: {}", missing.join(", "))),
            (!is_cited).then(|| format!("{source} is cited as supporting the answer.")),
            (!is_right || !is_cited).then(|| format!("It was: {answer}")),
        ];
        Ok(faults.into_iter().flatten().collect())
    }

    async fn response_to(&self, question: &str) -> Result<Value, Failure> {
        let mut request = responses::parse(&json!({"input": question, "model": self.model}), self.base_choice.clone())?;
        request.run.allows_overtime = true;
        let arrival = Arrival::by_command(&self.services);
        match run::answer::<ResponseWriter>(&self.services, &self.caller, request, arrival).await? {
            Answer::Json(json) => serde_json::from_slice(&json).map_err(|error| Failure::internal(error.to_string())),
            _ => Err(Failure::internal("The answer was streamed.")),
        }
    }
}

/// A word in a citation's address is no part of the answer.
fn without_links(answer: &str) -> String {
    static CITATION: std::sync::LazyLock<regex::Regex> =
        std::sync::LazyLock::new(|| text::pattern(r" ?\(\[[^\]]*\]\([^()]*\)\)"));
    CITATION.replace_all(answer, "").into_owned()
}

/// `asked` is the number of questions that went to the model, if any did.
fn report(tally: &Tally, asked: Option<usize>, seconds: f64, threshold: f64) -> CommandResult {
    let line = |label: &str, part: usize, all: usize| {
        say(&format!("{label:<17}{part} of {all} ({:.0}%)\n", 100.0 * part as f64 / all as f64))
    };
    if tally.with_pages > 0 {
        line("Hit rate", tally.hits, tally.with_pages)?;
    }
    if let Some(all) = asked {
        line("Right", tally.right, all)?;
        line("Cited", tally.cited, all)?;
        line("Right and cited", tally.right_and_cited, all)?;
        say(&format!("{:<17}{} ({} a question)\n", "Tokens", tally.tokens, tally.tokens / all as u64))?;
    }
    let (passed, all) = asked.map_or((tally.hits, tally.with_pages), |all| (tally.right_and_cited, all));
    if all == 0 {
        return Err("no question has pages, so there is no search to check".into());
    }
    say(&format!("{:<17}{seconds:.1} s ({:.2} s a question)\n", "Time", seconds / all as f64))?;
    if (passed as f64 / all as f64) < threshold {
        return Err(
            format!("{passed} of {all} passed, which is below the threshold of {:.0}%", threshold * 100.0).into()
        );
    }
    Ok(())
}
