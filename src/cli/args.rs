//! The command line.

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

use crate::config::ForgeName;
use crate::sync::Shard;

/// Flux's image automation as pull requests, with no cluster.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done, 1 something failed and the rest was done, 2 bad usage or settings."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show what would change in a folder; writes nothing
    Plan(Folder),
    /// Edit the files in a folder
    Apply(Folder),
    /// Find mistakes in markers, policies and automations, offline
    Check(Check),
    /// Say why a policy chooses its tag, or why a marked value stays
    Explain(Explain),
    /// Write markers and policies for the images that have none
    Init(Adopt),
    /// Turn Flux v1 annotations into markers and policies
    Migrate(Adopt),
    /// Open or update one pull request per automation, once
    #[command(
        after_help = "The token comes from IMAGEBUMP_TOKEN, else GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN. A GitHub App: IMAGEBUMP_APP_ID and IMAGEBUMP_APP_KEY. docs/tokens.md has the rest."
    )]
    Run(Run),
    /// Stay up: passes on a schedule and on webhooks, with a status page and metrics
    #[command(
        after_help = "SIGHUP reloads the settings. SIGTERM finishes the writes in hand and exits. docs/serve.md has the rest."
    )]
    Serve(Serve),
    /// Do the whole job on a bundled example, with no network and no token
    Demo,
    /// Print the completion script for a shell
    Completions { shell: Shell },
    /// Print the JSON Schema of a settings file
    Schema { file: SettingsFile },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SettingsFile {
    /// The file for --config
    Operator,
    /// A repository's .imagebump.yaml
    Repository,
}

#[derive(Args)]
pub struct Folder {
    /// The repository's root; it need not be a git checkout
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    /// The operator's settings file, for what it says about registries
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub supplies: Supplies,
}

/// What Git does not hold.
#[derive(Args)]
pub struct Supplies {
    /// A postBuild variable to which Git gives no value (repeatable)
    #[arg(long, value_name = "NAME=VALUE")]
    pub var: Vec<String>,
    /// A checkout of another repository that holds policies and automations (repeatable)
    #[arg(long, value_name = "DIR")]
    pub policies_from: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Run {
    /// The repository to serve
    #[arg(long, value_name = "URL", required_unless_present = "config")]
    pub repo: Option<String>,
    /// The kind of forge, unless its host is well known
    #[arg(long)]
    pub forge: Option<ForgeName>,
    /// The forge's API, unless it is at the usual address
    #[arg(long, value_name = "URL")]
    pub api_url: Option<String>,
    /// The branch that holds the Flux objects, if not the default one
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// A settings file that lists repositories
    #[arg(long, value_name = "FILE", conflicts_with_all = ["repo", "forge", "api_url", "branch"])]
    pub config: Option<PathBuf>,
    /// Print the decisions and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Serve only part I of N of the repositories, counting from 0
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub supplies: Supplies,
}

#[derive(Args)]
pub struct Serve {
    /// A settings file that lists repositories
    #[arg(long, value_name = "FILE")]
    pub config: PathBuf,
    /// Show the decisions and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Serve only part I of N of the repositories, counting from 0
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub folder: Folder,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// Also list every image as managed or not
    #[arg(long)]
    pub coverage: bool,
}

#[derive(Args)]
pub struct Adopt {
    #[command(flatten)]
    pub folder: Folder,
    /// Save the changes; without this they are only shown
    #[arg(long)]
    pub write: bool,
    /// The file that gets the policies, from the repository's root
    #[arg(long, value_name = "PATH", default_value = "imagebump/policies.yaml")]
    pub file: String,
}

#[derive(Args)]
pub struct Explain {
    /// A policy as NAMESPACE:NAME, or a marked value as FILE:LINE
    pub what: String,
    #[command(flatten)]
    pub folder: Folder,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// The form of the results; sarif is for `check` only, github for `run` and `check`
    #[arg(long, global = true, default_value = "text")]
    pub output: Format,
    /// Where to keep fetched repositories and image metadata [default: imagebump in the user's cache folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// Send the requests for the registry HOST to URL; * is every host (repeatable)
    // Parsed later, because clap would repeat a bad value, password and all.
    #[arg(long, global = true, value_name = "HOST=URL")]
    pub mirror: Vec<String>,
    /// Allow plain HTTP to this registry (repeatable)
    #[arg(long, global = true, value_name = "HOST")]
    pub insecure_registry: Vec<String>,
    /// The form of the logs [default: text; for `serve`, that of --output]
    #[arg(long, global = true, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// Log each write; twice, also each request
    #[arg(long, short, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}
