//! The command line.

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

use crate::config::ForgeName;
use crate::domain::settings::Follow;
use crate::sync::Shard;

/// Flux's image automation as pull requests, with no cluster.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done; 1 something failed and the rest was done; 2 bad usage or settings.\n\
                  The manual starts at README.md. If something does not work, see docs/troubleshooting.md."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the updates that are due in a folder, and write nothing
    Plan(Folder),
    /// Write the updates into the files of a folder.
    ///
    /// Each file is replaced in one step and keeps its mode. Nothing is committed.
    Apply(Apply),
    /// Find mistakes in markers, policies and settings, without the network.
    ///
    /// See docs/guides/check-in-ci.md.
    Check(Check),
    /// Say why a policy chooses its tag, or why a marked value stays
    Explain(Explain),
    /// List every image and chart with its version, its age, the newest version and why it stays.
    ///
    /// See docs/guides/fleet.md#answer-an-auditor.
    Report(Auditing),
    /// Write markers and policies for the images that have none.
    ///
    /// See docs/guides/compose.md.
    Init(Adopt),
    /// Turn Flux v1 annotations into markers and policies.
    ///
    /// See docs/guides/from-flux-v1.md#moving-to-markers.
    Migrate(Adopt),
    /// Make one pass: open, update, merge and close pull requests
    #[command(
        after_help = "The token comes from IMAGEBUMP_TOKEN, else from GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN. For a GitHub App, set IMAGEBUMP_APP_ID and IMAGEBUMP_APP_KEY. See docs/guides/tokens.md."
    )]
    Run(Run),
    /// Stay up, and make passes on a schedule and on webhooks
    #[command(
        after_help = "SIGHUP reloads the settings. SIGTERM finishes the writes under way and exits. See docs/guides/bot.md."
    )]
    Serve(Serve),
    /// Make a pass over a bundled example, with no network and no token.
    ///
    /// It uses its own registry and cache, whatever the options say.
    Demo,
    /// Print the completion script for a shell.
    ///
    /// In bash, load it with `source <(imagebump completions bash)`.
    Completions {
        /// The shell that will load the script
        shell: Shell,
    },
    /// Print the JSON Schema of a settings file
    Schema {
        /// The settings file to describe
        file: SettingsFile,
    },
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
    /// The repository's root folder. It need not be a git checkout
    #[arg(default_value = ".")]
    pub dir: PathBuf,
    /// The operator's settings file. What it says about registries is used, and its `defaults`,
    /// `enforce` and `freeze`
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub supplies: Supplies,
}

#[derive(Args)]
pub struct Apply {
    #[command(flatten)]
    pub folder: Folder,
    /// Write the major update of a followed value in place of its routine one
    #[arg(long)]
    pub major: bool,
}

#[derive(Args)]
pub struct Auditing {
    /// The repository's root folder. Default: the repositories of --config, else this folder
    pub dir: Option<PathBuf>,
    /// The operator's settings file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub supplies: Supplies,
}

/// What Git does not hold.
#[derive(Args)]
pub struct Supplies {
    /// Update every image or chart that has no marker: all, images or charts. It wins over `follow`
    /// in the repository's settings
    #[arg(long, value_name = "WHAT")]
    pub follow: Option<Follow>,
    /// The value of a Flux postBuild variable that is not in Git (repeatable)
    #[arg(long, value_name = "NAME=VALUE")]
    pub var: Vec<String>,
    /// A checkout of another repository that holds policies and automations (repeatable)
    #[arg(long, value_name = "DIR")]
    pub policies_from: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Run {
    /// The repository to serve: an HTTP or SSH URL, or a local path
    #[arg(long, value_name = "URL", required_unless_present = "config")]
    pub repo: Option<String>,
    /// The kind of forge. Not needed for a well-known host such as github.com
    #[arg(long)]
    pub forge: Option<ForgeName>,
    /// The URL of the forge's API, if it is not at the usual address
    #[arg(long, value_name = "URL")]
    pub api_url: Option<String>,
    /// The branch that holds the policies, if it is not the default branch
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// The operator's settings file, which lists the repositories. It replaces --repo, --forge,
    /// --api-url and --branch
    #[arg(long, value_name = "FILE", conflicts_with_all = ["repo", "forge", "api_url", "branch"])]
    pub config: Option<PathBuf>,
    /// Show the decisions, and write nothing but the cache
    #[arg(long)]
    pub dry_run: bool,
    /// Serve only part I of N of the repositories, counting from 0. A hash of its host and path
    /// puts each repository in one part
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub supplies: Supplies,
}

#[derive(Args)]
pub struct Serve {
    /// The operator's settings file, which lists the repositories
    #[arg(long, value_name = "FILE")]
    pub config: PathBuf,
    /// Show the decisions, and write nothing but the cache
    #[arg(long)]
    pub dry_run: bool,
    /// Serve only part I of N of the repositories, counting from 0. A hash of its host and path
    /// puts each repository in one part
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
    /// Also list every image, and say whether a policy manages it
    #[arg(long)]
    pub coverage: bool,
}

#[derive(Args)]
pub struct Adopt {
    #[command(flatten)]
    pub folder: Folder,
    /// Save the changes. Without this they are only shown
    #[arg(long)]
    pub write: bool,
    /// The file that gets the new policies, from the repository's root
    #[arg(long, value_name = "PATH", default_value = "imagebump/policies.yaml")]
    pub file: String,
}

#[derive(Args)]
pub struct Explain {
    /// A policy as NAMESPACE:NAME, a value as FILE:LINE, or an image's name
    pub what: String,
    #[command(flatten)]
    pub folder: Folder,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// The form of the results. Only `check` has sarif, only `report` has csv, and only `run` and `check` have github
    #[arg(long, global = true, default_value = "text")]
    pub output: Format,
    /// Where to keep copies of repositories and facts about images. You may delete it at any time.
    /// Default: `imagebump` in `$XDG_CACHE_HOME` or `~/.cache`
    #[arg(long, global = true, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// Send the requests for the registry HOST to URL. The HOST `*` stands for every registry that
    /// has no mirror of its own (repeatable)
    // Parsed later, because clap would repeat a bad value, password and all.
    #[arg(long, global = true, value_name = "HOST=URL")]
    pub mirror: Vec<String>,
    /// Allow plain HTTP to this registry if HTTPS fails (repeatable)
    #[arg(long, global = true, value_name = "HOST")]
    pub insecure_registry: Vec<String>,
    /// Check keyless signatures against the Sigstore trusted roots in FILE, and not the built-in ones
    #[arg(long, global = true, value_name = "FILE")]
    pub trusted_root: Option<PathBuf>,
    /// The form of the logs. Default: text, but `serve` follows --output
    #[arg(long, global = true, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// Log each write. Given twice, also log each request, as `RUST_LOG=debug` does
    #[arg(long, short, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    Sarif,
    Github,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}
