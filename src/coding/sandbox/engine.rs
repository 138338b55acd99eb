//! Docker or Podman.

use std::error::Error;
use std::io::ErrorKind;
use std::process::{Command, Output, Stdio};

use super::Options;
use crate::util::{console, text};

pub struct Engine {
    pub name: String,
    /// What `--version` printed, if it is installed.
    version: Option<String>,
}

impl Engine {
    pub fn find(wanted: Option<&str>) -> Self {
        let probe = |name: &str| {
            let engine = Self { name: name.to_owned(), version: None };
            let version =
                engine.ask(&["--version"]).ok().map(|output| String::from_utf8_lossy(&output.stdout).to_lowercase());
            Self { version, ..engine }
        };
        let first = probe(wanted.unwrap_or("docker"));
        let other = (wanted.is_none() && first.version.is_none()).then(|| probe("podman"));
        other.filter(|other| other.version.is_some()).unwrap_or(first)
    }

    /// `docker` may be Podman under another name.
    pub fn is_podman(&self) -> bool {
        self.name == "podman" || self.version.as_ref().is_some_and(|version| version.starts_with("podman"))
    }

    pub fn command(&self) -> Command {
        Command::new(&self.name)
    }

    fn ask(&self, arguments: &[&str]) -> std::io::Result<Output> {
        self.command().args(arguments).stdin(Stdio::null()).output()
    }

    pub fn shown(&self, arguments: &[String]) -> Result<String, shlex::QuoteError> {
        let is_plain =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=,:./@".contains(c));
        let words = [&self.name].into_iter().chain(arguments);
        let quoted = words.map(|word| if is_plain(word) { Ok(word.into()) } else { shlex::try_quote(word) });
        Ok(quoted.collect::<Result<Vec<_>, _>>()?.join(" ") + "\n")
    }

    fn check_running(&self) -> Result<(), String> {
        let name = &self.name;
        match self.ask(&["info"]) {
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) => {
                let said = text::one_line(&String::from_utf8_lossy(&output.stderr), 300);
                Err(format!("{name} is not running, or this user may not use it: {said}"))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(format!("{name} was not found. The sandbox needs Docker or Podman, and nothing was run without it"))
            }
            Err(error) => Err(format!("{name} cannot be started: {error}")),
        }
    }

    /// An image that is missing would be pulled from whoever has that name.
    pub fn check(&self, image: &str) -> Result<(), String> {
        self.check_running()?;
        match self.ask(&["image", "inspect", image]) {
            Ok(output) if output.status.success() => Ok(()),
            _ => Err(format!("the image {image} is missing. Pull it, or run `fx-agent sandbox --build-image`")),
        }
    }

    /// The program itself is copied in, so no cached layer can hold an older one.
    pub fn build(&self, options: &Options) -> Result<(), Box<dyn Error>> {
        let program = match &options.binary {
            Some(program) => program.clone(),
            None if cfg!(target_os = "linux") => std::env::current_exe()?,
            None => return Err("the image needs a Linux build of fx-agent. Name one with --binary".into()),
        };
        let arguments = ["build", "--tag", &options.image, "."].map(str::to_owned);
        if options.dry_run {
            console::note("This would run in a temporary folder that has only a Dockerfile and the program:");
            return Ok(console::say(&self.shown(&arguments)?)?);
        }
        self.check_running()?;
        let context = tempfile::tempdir()?;
        std::fs::write(context.path().join("Dockerfile"), include_str!("Dockerfile"))?;
        std::fs::copy(&program, context.path().join("fx-agent"))
            .map_err(|error| format!("{}: {error}", program.display()))?;
        match self.command().args(arguments).current_dir(&context).status()? {
            status if status.success() => Ok(()),
            status => Err(format!("{} could not build the image ({status})", self.name).into()),
        }
    }
}
