//! The command line.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use scenarios::values::Span;

use crate::demo::DeskArgs;

const AFTER_HELP: &str = "\
Examples:
  faultdrill demo                                       # see what it finds
  faultdrill init -- python app.py 'Refund order 1042'  # describe your application
  faultdrill run                                        # drill it

Exit codes:
  0  the gate passed
  1  the gate failed
  2  bad usage or input
  3  no violation, but no proof either";

macro_rules! examples {
    ($($line:literal),+) => { concat!("Examples:", $("\n  faultdrill ", $line),+) };
}

/// Drills an unmodified agent application through provider failures and judges how it recovers.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// List the skips and log each run (-v), or each history entry too (-vv); RUST_LOG overrides the log
    #[arg(short, long, action = ArgAction::Count, global = true)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the catalogue on a built-in careful and a built-in naive application
    #[command(after_help = examples!("demo", "demo --task naive"))]
    Demo(DrillArgs),
    /// Watch an application once, and write a commented faultdrill.toml
    #[command(after_help = examples!(
        "init -- python app.py 'Refund order 1042'",
        "init --call refund --env 'PAYMENTS_URL={services.payments}' -- node app.js 'Refund order 1042'",
        r#"init --ready /health --send 'POST /chat {"text": "Refund order 1042"}' -- node server.js"#,
        r#"init --service DATABASE_URL --ready / --send '/login {"user": "ann"}' --send '/chat {"text": "Hello there"}' -- ./serve"#,
        "init --from conversation.json -- python app.py '{message}'"
    ))]
    Init(InitArgs),
    /// Run the baseline, then scenarios
    #[command(after_help = examples!("run", "run baseline", "run stream-reset effect-ack-lost --task refund", "run @service @crash", "run --shard 1/4 --out shard-1"))]
    Run(RunArgs),
    /// Break each point of the baseline in each way, one at a time
    #[command(after_help = examples!("sweep", "sweep --task refund --jobs 2"))]
    Sweep(SweepArgs),
    /// Try seeded schedules of several faults, and shrink each that fails
    #[command(after_help = examples!("explore --runs 50", "explore --for 10m --seed 7"))]
    Explore(ExploreArgs),
    /// Make one saved run again with the current application, showing its timeline
    #[command(after_help = examples!("replay faultdrill-out/runs/refund/effect-ack-lost"))]
    Replay(ReplayArgs),
    /// Merge saved runs, judge them again and write their reports
    #[command(after_help = examples!("report shard-1 shard-2 --out merged", "report faultdrill-out --against last-release"))]
    Report(ReportArgs),
    /// Run the mock alone, for a test suite of your own
    #[command(after_help = examples!("serve --port 8089", "serve stream-reset"))]
    Serve(ServeArgs),
    /// List the scenarios, faults and checks
    #[command(after_help = examples!("list"))]
    List(ConfigArg),
    /// Replay VCR cassettes against the mock, and list where it differs from the recorded service
    #[command(after_help = examples!("cassettes tests/cassettes"))]
    Cassettes {
        /// A folder with the YAML files of vcrpy or Ruby's VCR, at any depth, or one such file
        folder: PathBuf,
    },
    /// Print a completion script for a shell
    #[command(after_help = examples!(
        "completions bash > ~/.local/share/bash-completion/completions/faultdrill",
        "completions fish > ~/.config/fish/completions/faultdrill.fish"
    ))]
    Completions { shell: clap_complete::Shell },
    /// The demo's refund desk
    #[command(name = "__desk", hide = true)]
    Desk(DeskArgs),
    /// Writes the JSON Schemas into a folder
    #[command(name = "__schemas", hide = true)]
    Schemas { folder: PathBuf },
    /// Ends our children if we are killed
    #[command(name = "__guardian", hide = true)]
    Guardian { mark: u64 },
}

#[derive(Args)]
pub struct ConfigArg {
    /// The config [default: faultdrill.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Args)]
pub struct InitArgs {
    /// The application's command with a real message in it, or the command that starts its server
    #[arg(value_name = "COMMAND", last = true, required_unless_present = "from")]
    pub command: Vec<String>,
    /// Let the model call this tool, which then really runs, or on GPT-Live `delegate`; may be given more than once
    #[arg(long, value_name = "NAME[=JSON]")]
    pub call: Vec<String>,
    /// Give the application a variable; {services.NAME} in it makes a service whose writes are watched; NAME alone
    /// leaves it as it is
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// A service that the application uses: NAME=URL, NAME=smtp, NAME=stdio:PROGRAM, NAME=host:HOST, or a variable
    /// that holds its address; may be given more than once
    #[arg(long, value_name = "NAME[=URL]", requires = "command")]
    pub service: Vec<String>,
    /// Fields that the record store of this service adds to each record
    #[arg(long, value_name = "NAME=JSON", requires = "command")]
    pub reply: Vec<String>,
    /// Allow a --service that is not on this machine
    #[arg(long, requires = "service")]
    pub allow_remote: bool,
    /// What the user says aloud, if the application opens a voice session
    #[arg(long, value_name = "TEXT")]
    pub say: Option<String>,
    /// A host that the provider answers through a proxy, for a client that ignores the base URL; may be given more than once
    #[arg(long, value_name = "HOST")]
    pub intercept: Vec<String>,
    /// Take the task from a saved conversation, a Codex rollout, OpenTelemetry spans, or a VCR or HAR recording
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// COMMAND starts a server, which is up once this path answers
    #[arg(long, value_name = "PATH", requires_all = ["send", "command"])]
    pub ready: Option<String>,
    /// A request to the server, as '[METHOD] PATH [JSON]'; give several in order, such as a login and the message
    #[arg(long, value_name = "REQUEST", requires = "ready")]
    pub send: Vec<String>,
    /// A header of each request; may be given more than once
    #[arg(long, value_name = "NAME: VALUE", requires = "send")]
    pub header: Vec<String>,
    /// The request, or the command, that approves a call, with {approval} for its id; the approver's login may
    /// come first
    #[arg(long, value_name = "REQUEST", requires = "command")]
    pub approve: Vec<String>,
    /// The one that declines it [default: the last --approve, with its "approve": true made false]
    #[arg(long, value_name = "REQUEST", requires = "approve")]
    pub decline: Option<String>,
    /// The server's fixed port [default: a free one, as {port} in COMMAND or --env, or else in PORT]
    #[arg(long, value_name = "N", requires = "ready")]
    pub port: Option<u16>,
    /// The file to write; COMMAND runs in its folder
    #[arg(long, value_name = "FILE", default_value = "faultdrill.toml")]
    pub config: PathBuf,
}

#[derive(Args)]
pub struct RunArgs {
    /// Scenario names, groups or files [default: the catalogue, and scenarios/*.toml beside the config]
    #[arg(value_name = "NAME, @GROUP or FILE")]
    pub scenarios: Vec<String>,
    #[command(flatten)]
    pub config: ConfigArg,
    #[command(flatten)]
    pub edit_loop: EditLoopArgs,
    #[command(flatten)]
    pub drill: DrillArgs,
}

#[derive(Args)]
pub struct SweepArgs {
    #[command(flatten)]
    pub config: ConfigArg,
    #[command(flatten)]
    pub edit_loop: EditLoopArgs,
    #[command(flatten)]
    pub drill: DrillArgs,
}

#[derive(Args)]
pub struct ExploreArgs {
    /// The most schedules to try [default: 200, or no limit with --for]
    #[arg(long, value_name = "N")]
    pub runs: Option<NonZeroUsize>,
    /// Begin no schedule after this long, such as 90s or 10m
    #[arg(long = "for", value_name = "DURATION")]
    pub time: Option<Span>,
    #[command(flatten)]
    pub config: ConfigArg,
    #[command(flatten)]
    pub drill: DrillArgs,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// A run's folder, such as faultdrill-out/runs/TASK/SCENARIO
    #[arg(value_name = "RUN_DIR")]
    pub run: PathBuf,
    /// Hold at each fault until Enter is pressed, with no deadline, to attach a debugger
    #[arg(long)]
    pub pause: bool,
    /// The config [default: the run's own if it is still there, or faultdrill.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where the reports and the evidence go; `replay` inside it, if it holds RUN_DIR
    #[arg(long, value_name = "DIR", default_value = "faultdrill-out/replay")]
    pub out: PathBuf,
    /// Fail the gate if the run only failed safely
    #[arg(long, value_name = "BAR", value_delimiter = ',')]
    pub require: Vec<Required>,
}

#[derive(Args)]
pub struct ServeArgs {
    /// A scenario's name or file [default: a good day]
    #[arg(value_name = "NAME or FILE")]
    pub scenario: Option<String>,
    /// The provider's port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    #[command(flatten)]
    pub config: ConfigArg,
    /// Know only this task; may be given more than once
    #[arg(long, value_name = "NAME")]
    pub task: Vec<String>,
    /// Fixes the provider's choices, such as its ids [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Args)]
pub struct EditLoopArgs {
    /// Make only the runs that failed last time in the output folder
    #[arg(long, conflicts_with = "shard")]
    pub failed: bool,
    /// Stop at the first violation that is not allowed
    #[arg(long)]
    pub fail_fast: bool,
}

/// What every command that makes runs takes.
#[derive(Args)]
pub struct DrillArgs {
    /// Where the reports and the evidence go
    #[arg(long, value_name = "DIR", default_value = "faultdrill-out")]
    pub out: PathBuf,
    /// Drill only this task; may be given more than once
    #[arg(long, value_name = "NAME")]
    pub task: Vec<String>,
    /// The most runs at once [default: as many as keep the cores busy]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Fixes the provider's choices, such as its ids [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Make each run N times, and report those whose verdict varies
    #[arg(long, value_name = "N")]
    pub repeat: Option<NonZeroU32>,
    /// Make only the Ith of N parts of the plan; `faultdrill report` merges the parts
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(u32, u32)>,
    /// Raise the gate's bar, besides what [gate] requires
    #[arg(long, value_name = "BAR", value_delimiter = ',')]
    pub require: Vec<Required>,
}

#[derive(Args)]
pub struct ReportArgs {
    /// Output folders of earlier commands, such as the shards of one plan
    #[arg(value_name = "DIR", required = true)]
    pub folders: Vec<PathBuf>,
    /// Where the reports and a copy of the runs go; with one DIR, it may be that DIR
    #[arg(long, value_name = "DIR", default_value = "faultdrill-out")]
    pub out: PathBuf,
    /// Show what is new, fixed and unchanged since the report in this folder
    #[arg(long, value_name = "DIR")]
    pub against: Option<PathBuf>,
    /// Raise the gate's bar, besides what the runs were made with
    #[arg(long, value_name = "BAR", value_delimiter = ',')]
    pub require: Vec<Required>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Required {
    /// No run may only fail safely
    Recovered,
    /// No row of the responsibility worksheet may be unresolved
    Worksheet,
    /// No run may meet a blind spot that is not accepted
    Checked,
}

impl From<Required> for reports::Require {
    fn from(bar: Required) -> Self {
        match bar {
            Required::Recovered => Self::Recovered,
            Required::Worksheet => Self::Worksheet,
            Required::Checked => Self::Checked,
        }
    }
}

fn shard(text: &str) -> Result<(u32, u32), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or("write I/N with I from 1 to N, such as 2/4")
}
