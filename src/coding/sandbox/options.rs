use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// No network. The model is out of reach too
    #[arg(long, conflicts_with_all = ["network", "host_gateway"])]
    pub offline: bool,
    /// Join a network of the engine's, in place of the bridge
    #[arg(long, value_name = "NAME", value_parser = network)]
    pub network: Option<String>,
    /// Let host.docker.internal lead to this machine
    #[arg(long)]
    pub host_gateway: bool,
    /// A memory limit, such as 8g
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory: Option<String>,
    /// A limit on CPUs, such as 1.5
    #[arg(long, value_name = "NUMBER", value_parser = cpus)]
    pub cpus: Option<f64>,
    /// A limit on processes
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u32).range(1..))]
    pub pids: Option<u32>,
    /// Mount the project read-only
    #[arg(long)]
    pub read_only_workspace: bool,
    /// Keep no home folder, and so no sessions
    #[arg(long)]
    pub ephemeral: bool,
    /// Ask before every change. Without this or --auto, a mode that you have set holds, and else nothing asks
    #[arg(long, conflicts_with = "auto")]
    pub ask: bool,
    /// Ask as outside the sandbox
    #[arg(long)]
    pub auto: bool,
    /// The model
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// Model requests a turn. 0 is no limit
    #[arg(long, value_name = "NUMBER")]
    pub steps: Option<u32>,
    /// The image, which has fx-agent on its PATH
    #[arg(long, value_name = "NAME", default_value = concat!("fx-agent:", env!("CARGO_PKG_VERSION")), value_parser = image)]
    pub image: String,
    /// Build the image, and stop
    #[arg(long)]
    pub build_image: bool,
    /// The Linux build of fx-agent to put in the image, if this program is not one
    #[arg(long, value_name = "FILE", requires = "build_image")]
    pub binary: Option<PathBuf>,
    /// Without this, docker if it is installed, and else podman
    #[arg(long, value_parser = ["docker", "podman"])]
    pub engine: Option<String>,
    /// Print the engine's command, and do nothing
    #[arg(long)]
    pub dry_run: bool,
    /// For the fx-agent in the sandbox
    #[arg(trailing_var_arg = true)]
    pub arguments: Vec<String>,
}

fn is_name(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn network(text: &str) -> Result<String, &'static str> {
    match is_name(text, "._-") && !text.eq_ignore_ascii_case("host") {
        true => Ok(text.into()),
        false => Err("expected a network's name. The host's or another container's would open the sandbox"),
    }
}

fn image(text: &str) -> Result<String, &'static str> {
    is_name(text, "._-/:@").then(|| text.into()).ok_or("expected an image's name")
}

fn size(text: &str) -> Result<String, &'static str> {
    let size = text.trim().to_ascii_lowercase();
    let number = size.trim_end_matches("ib").trim_end_matches('b');
    let number = number.strip_suffix(['k', 'm', 'g']).unwrap_or(number);
    cpus(number).map(|_| size.clone()).map_err(|_| "expected a size, such as 512m or 8g")
}

fn cpus(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("expected a number above 0")
}
