//! The services that the application's variables name, in our environment or in its `.env` file.

use std::path::Path;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use scenarios::config::{OtherVendor, Provider};
use scenarios::placeholders::Placeholders;
use scenarios::secrets::is_credential;
use scenarios::{limits, text_file};
use url::Url;

use crate::app::vendors;

/// The last word of a variable that holds an address.
const ENDINGS: [&str; 7] = ["URL", "URI", "ENDPOINT", "BASE", "HOST", "SERVER", "API"];
/// A variable with one of these words names a page for people, or where packages come from.
const NO_SERVICE: &str = "CALLBACK CORS FRONTEND INDEX MIRROR ORIGIN PROXY PUBLIC REDIRECT REGISTRY SITE";
/// The first words of the inherited variables that belong to CI and to developers' tools.
const TOOLS: &str = "ACTIONS BUILD BUILDKITE CARGO CI CIRCLE CONDA DOCKER FAULTDRILL GH GIT GITHUB HF HOMEBREW \
                     JENKINS JOB NPM NVM PIP PLAYWRIGHT POETRY RUNNER RUSTUP SYSTEM UV VSCODE YARN";
const MAIL_WORDS: &str = "EMAIL MAIL SMTP";
/// The stores that are known by their scheme or by a word of their variable, with their usual ports.
const STORES: [(&str, u16); 14] = [
    ("amqp", 5672),
    ("amqps", 5671),
    ("mariadb", 3306),
    ("mongo", 27017),
    ("mongodb", 27017),
    ("mssql", 1433),
    ("mysql", 3306),
    ("nats", 4222),
    ("pg", 5432),
    ("postgres", 5432),
    ("postgresql", 5432),
    ("redis", 6379),
    ("rediss", 6379),
    ("valkey", 6379),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    Mail,
    Http,
    /// Any other store.
    Tcp,
    /// The model's provider, under a variable of the application's own.
    Provider(Option<OtherVendor>),
}

#[derive(Clone)]
pub struct Address {
    pub variable: String,
    pub kind: Kind,
    /// With the driver's name, as in `postgresql+asyncpg`.
    pub scheme: String,
    /// Absent if it names no host, as for a Unix socket.
    pub url: Option<Url>,
    /// Set where `variable` holds only the host.
    pub port_variable: Option<String>,
}

impl Address {
    /// None unless `value` is the URL of a service.
    pub fn of_url(variable: &str, value: &str) -> Option<Self> {
        let (scheme, _) = value.split_once("://")?;
        let url = Url::parse(value).ok().filter(Url::has_host);
        let kind = match scheme.split('+').next()? {
            "postgres" | "postgresql" => Kind::Postgres,
            "smtp" | "smtps" => Kind::Mail,
            "http" | "https" => Kind::Http,
            "tcp" => Kind::Tcp,
            store if usual_port(store).is_some() || store.starts_with("jdbc:") => Kind::Tcp,
            _ => return None,
        };
        Some(Self {
            variable: variable.to_owned(),
            kind,
            scheme: scheme.to_owned(),
            url,
            port_variable: None,
        })
    }

    fn of_host(variable: &str, host: &str, all: &IndexMap<String, String>) -> Option<Self> {
        let stem = ["HOST", "SERVER"].iter().find_map(|ending| variable.strip_suffix(ending))?;
        let usual = words(stem).find_map(|word| usual_port(&word.to_lowercase()));
        let kind = match has_word(stem, MAIL_WORDS) {
            true => Kind::Mail,
            false if usual.is_some() || has_word(stem, "DATABASE DB") => Kind::Tcp,
            false => return None,
        };
        let port_variable = format!("{stem}PORT");
        let port = all.get(&port_variable).and_then(|port| port.parse::<u16>().ok()).or(usual);
        let url = port.and_then(|port| Url::parse(&format!("tcp://{host}:{port}")).ok());
        let (variable, scheme) = (variable.to_owned(), "tcp".to_owned());
        Some(Self { variable, kind, scheme, url, port_variable: Some(port_variable) })
    }

    pub fn port(&self) -> Option<u16> {
        let scheme = self.scheme.split('+').next()?;
        self.url.as_ref()?.port_or_known_default().or(usual_port(scheme))
    }

    /// Whether both lead to one server, and in PostgreSQL to one database.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let place = |address: &Self| {
            let url = address.url.as_ref()?;
            let database = if address.kind == Kind::Postgres { url.path() } else { "" };
            Some((url.host_str()?.replace("localhost", "127.0.0.1"), address.port(), database.to_owned()))
        };
        self.kind == other.kind
            && (self.kind == Kind::Mail || place(self).is_some_and(|own| Some(own) == place(other)))
    }

    /// Its path, unless that could hold a secret, as a webhook's does.
    pub fn plain_path(&self) -> &str {
        let is_plain =
            |part: &str| part.len() <= 3 || part.chars().all(|c| c.is_ascii_lowercase() || "_-".contains(c));
        let path = self.url.as_ref().map_or("", Url::path);
        if path != "/" && path.split('/').all(is_plain) { path } else { "" }
    }

    /// A name for its service: `payments` for PAYMENTS_API_URL.
    pub fn service_name(&self) -> String {
        let own: Vec<String> =
            words(&self.variable).filter(|word| !ENDINGS.contains(&word.as_str())).collect();
        match own.join("_").to_lowercase().as_str() {
            _ if self.kind == Kind::Mail => "mail",
            "" => "api",
            "database" => "db",
            name => name,
        }
        .replace('.', "_")
    }
}

fn usual_port(store: &str) -> Option<u16> {
    STORES.iter().find(|(name, _)| *name == store).map(|(_, port)| *port)
}

fn words(variable: &str) -> impl DoubleEndedIterator<Item = String> {
    variable.split('_').filter(|word| !word.is_empty()).map(str::to_uppercase)
}

fn has_word(variable: &str, list: &str) -> bool {
    words(variable).any(|word| list.split_whitespace().any(|listed| listed == word))
}

/// The addresses that an application in `folder` would read. `notes` gets what could not be read.
pub fn find(folder: &Path, notes: &mut Vec<String>) -> Result<Vec<Address>> {
    let mut all = dotenv(&folder.join(".env"), notes)?;
    let inherited = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mut inherited: Vec<_> =
        inherited.filter(|(name, _)| !has_word(name.split('_').next().unwrap_or_default(), TOOLS)).collect();
    inherited.sort();
    all.extend(inherited);
    let every = vendors::choice(&Provider { vendors: OtherVendor::ALL.to_vec(), ..Provider::default() });
    let ours = vendors::variables(&every, None).into_iter().map(|variable| variable.name);
    for name in ours.chain(vendors::withheld(&every)) {
        all.shift_remove(name);
    }
    let address = |(variable, value): (&String, &String)| {
        let Some(address) = Address::of_url(variable, value) else {
            return Address::of_host(variable, value, &all).filter(|_| !value.is_empty());
        };
        let is_named_so = words(variable).next_back().is_some_and(|last| ENDINGS.contains(&last.as_str()));
        match address.kind {
            Kind::Http if !is_named_so || has_word(variable, NO_SERVICE) => None,
            Kind::Http => Some(Address { kind: provider_at(&address).unwrap_or(Kind::Http), ..address }),
            _ => Some(address),
        }
    };
    Ok(all.iter().filter_map(address).collect())
}

/// The host says more than the variable's name.
fn provider_at(address: &Address) -> Option<Kind> {
    let url = address.url.as_ref();
    let host = url.and_then(Url::host_str).unwrap_or_default().replace('.', "_");
    let named_by = |name: &str| {
        let is_named = |vendor: &OtherVendor| has_word(name, &vendor.words().join(" ").to_uppercase());
        if has_word(name, "OPENAI") {
            Some(None)
        } else {
            OtherVendor::ALL.into_iter().find(is_named).map(Some)
        }
    };
    let is_for_a_model = has_word(&address.variable, "LLM").then_some(None);
    let vendor = named_by(&host).or_else(|| named_by(&address.variable)).or(is_for_a_model)?;
    // Gemini serves OpenAI's protocol at such a path.
    Some(Kind::Provider(vendor.filter(|_| !url.is_some_and(|url| url.path().contains("/openai")))))
}

/// The vendors for which the `.env` file has a key. Unless the config names them, the application could call them.
pub fn vendors_with_keys(folder: &Path) -> Result<Vec<OtherVendor>> {
    let set = dotenv(&folder.join(".env"), &mut Vec::new())?;
    Ok(OtherVendor::ALL
        .into_iter()
        .filter(|vendor| has_key(*vendor, |name| set.get(name).cloned()))
        .collect())
}

/// Whether `value_of` gives a value for one of the variables that hold the vendor's key.
pub fn has_key(vendor: OtherVendor, value_of: impl Fn(&str) -> Option<String>) -> bool {
    let mut names =
        vendors::added_by(&[vendor], &Placeholders::default()).into_iter().map(|variable| variable.name);
    names.any(|name| is_credential(name) && value_of(name).is_some_and(|key| !key.is_empty()))
}

fn dotenv(path: &Path, notes: &mut Vec<String>) -> Result<IndexMap<String, String>> {
    // A virtual environment may have this name.
    if !path.is_file() {
        return Ok(IndexMap::new());
    }
    let text = text_file::read(path, limits::SOURCE_FILE)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let mut readable = String::new();
    // Other loaders accept more than this one, in which a stray quote would hide all the lines after it.
    for (line, number) in text.lines().zip(1..) {
        if dotenvy::from_read_iter(line.as_bytes()).all(|entry| entry.is_ok()) {
            readable.extend([line, "\n"]);
        } else if line.contains("://") {
            notes.push(format!(
                "Line {number} of .env has a URL and could not be read, so the application can reach that; put the value in quotes."
            ));
        }
    }
    Ok(dotenvy::from_read_iter(readable.as_bytes()).flatten().collect())
}
