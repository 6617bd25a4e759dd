//! The services of a new config, and the variables that lead the application to them and to no others.

use std::path::Path;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use scenarios::config::{BuiltIn, Service, ServiceProtocol, is_loopback};
use scenarios::placeholders;
use scenarios::secrets::is_credential;
use scenarios::source::suggest;
use url::Url;

use super::addresses::{self, Address, Kind};
use crate::app::vendors;
use crate::cli::InitArgs;

/// A reserved name that never resolves.
pub const NOWHERE: &str = "not-given.invalid";
/// What may follow a service's name in a placeholder.
const PARTS: [&str; 3] = [".host", ".port", ".messages"];
const PASSWORD_VARIABLE: &str = "PGPASSWORD";
const FORMS: &str = "write NAME=URL (http, https, postgresql, tcp, redis and the like), NAME=smtp, \
                     NAME=stdio:PROGRAM, NAME=host:HOST, or a variable that holds the address";

#[derive(Clone, Default)]
pub struct Wiring {
    pub services: IndexMap<String, Service>,
    pub env: IndexMap<String, String>,
    pub pass_env: Vec<String>,
    /// The databases' URLs with their passwords, which only the trial runs get.
    pub logins: IndexMap<String, String>,
    /// What the user should know before the application starts.
    pub notes: Vec<String>,
}

impl Wiring {
    pub fn of(args: &InitArgs, folder: &Path) -> Result<Self> {
        let mut wiring = Self::default();
        let mut seen = addresses::find(folder, &mut wiring.notes)?;
        for setting in &args.env {
            match setting.split_once('=') {
                Some((name, value)) => drop(wiring.env.insert(name.to_owned(), value.to_owned())),
                None if std::env::var_os(setting).is_some() => {
                    wiring.pass_env.extend(is_credential(setting).then(|| setting.clone()));
                }
                None if seen.iter().any(|address| address.variable == *setting) => {}
                None => bail!("--env names a variable that is not set; write --env NAME=VALUE"),
            }
        }
        let is_settled =
            |address: &Address| args.env.iter().any(|set| set.split('=').next() == Some(&address.variable));
        seen.retain(|address| !is_settled(address));
        let all = seen.clone();
        let texts = || {
            args.command.iter().chain(&args.env).chain(&args.send).chain(&args.header).chain(&args.approve)
        };
        let named = texts()
            .flat_map(|text| placeholders::names(text))
            .filter_map(|name| name.strip_prefix("services."));
        let mut named: Vec<&str> =
            named.map(|name| PARTS.iter().find_map(|part| name.strip_suffix(part)).unwrap_or(name)).collect();
        named.sort_unstable();
        for option in &args.service {
            wiring.give(option, &all, &mut seen, &named, args.allow_remote)?;
        }
        for name in named {
            wiring.services.entry(name.to_owned()).or_default();
        }
        while let Some(first) = seen.first().cloned() {
            let others =
                seen.extract_if(.., |other| other.variable == first.variable || other.is_same_as(&first));
            wiring.replace(&others.collect::<Vec<_>>());
        }
        args.reply.iter().try_for_each(|option| wiring.set_reply(option))?;
        // The trial shows whether the application sends it.
        for service in
            wiring.services.values_mut().filter(|service| service.protocol() == ServiceProtocol::Http)
        {
            service.idempotency = Some("Idempotency-Key".to_owned());
        }
        Ok(wiring)
    }

    /// Adds the service of one `--service`, and takes its variables out of `left`. The user has placed the `named` ones.
    fn give(
        &mut self,
        option: &str,
        all: &[Address],
        left: &mut Vec<Address>,
        named: &[&str],
        allow_remote: bool,
    ) -> Result<()> {
        let (name, source) =
            option.split_once('=').map_or((option, None), |(name, source)| (name, Some(source)));
        // Never quote the option, which may hold a password.
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            bail!("a --service has no name; {FORMS}");
        }
        let unusable = || format!("--service {name} names no service; {FORMS}");
        let own = all.iter().find(|address| address.variable == name);
        let (mut service, mut host) = (Service::default(), None);
        let given = match source.map(|source| (source, source.split_once(':'))) {
            None => own.cloned(),
            Some((_, Some(("stdio", program)))) if !program.is_empty() => {
                service.stdio = Some(program.to_owned());
                return self.add(name, service);
            }
            Some((_, Some(("host", fixed)))) => {
                host = Some(fixed.to_owned());
                Address::of_url(name, &format!("https://{fixed}"))
            }
            Some(("smtp", None)) => Address::of_url(name, "smtp://"),
            Some((url, _)) => Address::of_url(name, url),
        };
        let given = given.with_context(unusable)?;
        let is_variable = own.is_some() || !name.contains(char::is_lowercase);
        let service_name = if is_variable { given.service_name() } else { name.to_owned() };
        let is_placed = named.contains(&service_name.as_str()) || host.is_some();
        let mut variables: Vec<Address> =
            left.extract_if(.., |each| each.variable == name || each.is_same_as(&given)).collect();
        if is_variable && variables.iter().all(|each| each.variable != name) {
            variables.push(usual_variable(name, &given));
        }
        if variables.is_empty() && !is_placed {
            let of_kind = || left.iter().filter(|each| each.kind == given.kind);
            let only = of_kind().next().filter(|first| {
                given.kind == Kind::Postgres && of_kind().skip(1).all(|each| each.is_same_as(first))
            });
            match of_kind().find(|each| each.service_name() == name).or(only).cloned() {
                Some(found) => variables.extend(
                    left.extract_if(.., |each| each.variable == found.variable || each.is_same_as(&found)),
                ),
                None => variables.push(match given.kind {
                    Kind::Postgres if !self.env.contains_key("DATABASE_URL") => {
                        usual_variable("DATABASE_URL", &given)
                    }
                    Kind::Mail => usual_variable("SMTP_HOST", &given),
                    _ => usual_variable(&format!("{}_URL", name.to_uppercase().replace('-', "_")), &given),
                }),
            }
        }
        match given.kind {
            Kind::Provider(_) => bail!(
                "{name} is the provider's address, and faultdrill plays the provider; leave out --service {name}"
            ),
            Kind::Mail => service.kind = Some(BuiltIn::Smtp),
            Kind::Http if host.is_some() => service.hosts.extend(host),
            Kind::Http | Kind::Postgres | Kind::Tcp => {
                let url = self.upstream(&service_name, &given, &variables).with_context(|| {
                    format!("--service {name} needs a host and a port; write {name}=SCHEME://127.0.0.1:PORT")
                })?;
                service.allow_remote = !is_loopback(&url);
                if service.allow_remote && !allow_remote {
                    bail!(
                        "--service {name} is not on this machine, and drills repeat writes on purpose; if it is a test system, add --allow-remote"
                    );
                }
                service.isolate = given.kind == Kind::Postgres;
                service.upstream = Some(url.as_str().trim_end_matches('/').to_owned());
            }
        }
        let has_path = given.kind == Kind::Http && given.url.as_ref().is_some_and(|url| url.path() != "/");
        variables.iter().for_each(|address| self.point(address, &service_name, !has_path));
        left.retain(|address| !self.env.contains_key(&address.variable));
        self.add(&service_name, service)
    }

    fn add(&mut self, name: &str, service: Service) -> Result<()> {
        match self.services.insert(name.to_owned(), service) {
            Some(_) => bail!("two of the --service options make a service `{name}`; give one another name"),
            None => Ok(()),
        }
    }

    /// The URL for the config, which holds no password.
    fn upstream(&mut self, name: &str, given: &Address, variables: &[Address]) -> Option<Url> {
        let mut url = given.url.clone()?;
        if given.kind == Kind::Postgres {
            // The application may need its driver's name in the scheme.
            url.set_scheme(
                variables
                    .iter()
                    .map(|each| &each.scheme)
                    .find(|own| own.contains('+'))
                    .unwrap_or(&given.scheme),
            )
            .ok();
        }
        let whole = url.clone();
        url.set_password(None).ok();
        let parameters = whole
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| !is_credential(pair.split('=').next().unwrap_or_default()));
        url.set_query(
            Some(parameters.collect::<Vec<_>>().join("&").as_str()).filter(|query| !query.is_empty()),
        );
        let is_postgres = given.kind == Kind::Postgres;
        if url != whole {
            self.notes.push(match is_postgres {
                true => format!("The password of `{name}` is not written; export {PASSWORD_VARIABLE} before `faultdrill run`."),
                false => format!("The credentials in the URL of `{name}` are left out, also in the trial; if it needs them, set its variable with --env."),
            });
            self.logins.extend(is_postgres.then(|| (name.to_owned(), whole.to_string())));
        }
        let needs_password = is_postgres && (url != whole || std::env::var_os(PASSWORD_VARIABLE).is_some());
        if needs_password && !self.pass_env.iter().any(|passed| passed == PASSWORD_VARIABLE) {
            self.pass_env.push(PASSWORD_VARIABLE.to_owned());
        }
        match given.kind {
            Kind::Tcp => Url::parse(&format!("tcp://{}:{}", url.host_str()?, given.port()?)).ok(),
            _ => Some(url),
        }
    }

    /// Sets the variables of `address` to the service `name`, in the form that they had.
    fn point(&mut self, address: &Address, name: &str, keeps_path: bool) {
        let (whole, host, port) = (
            format!("{{services.{name}}}"),
            format!("{{services.{name}.host}}"),
            format!("{{services.{name}.port}}"),
        );
        let value = match address.kind {
            _ if address.port_variable.is_some() => host,
            Kind::Http if keeps_path => whole + address.plain_path(),
            Kind::Tcp => {
                let (user, path) = address.url.as_ref().map_or(("", ""), |url| (url.username(), url.path()));
                format!(
                    "{}://{user}{}{host}:{port}{path}",
                    address.scheme,
                    if user.is_empty() { "" } else { "@" }
                )
            }
            _ => whole,
        };
        self.env.entry(address.variable.clone()).or_insert(value);
        if let Some(variable) = &address.port_variable {
            self.env.entry(variable.clone()).or_insert(port);
        }
    }

    /// Keeps the application from a service that `init` was not given. `variables` all name that one.
    fn replace(&mut self, variables: &[Address]) {
        let (first, variable) = (&variables[0], &variables[0].variable);
        let note = match first.kind {
            Kind::Provider(vendor) => {
                let mock = format!("{{{}}}", vendor.map_or("provider".to_owned(), vendors::placeholder));
                self.env.extend(variables.iter().map(|each| (each.variable.clone(), mock.clone())));
                format!("{variable} seems to name the provider, so it gets the mock's address.")
            }
            Kind::Postgres | Kind::Tcp => {
                for each in variables {
                    let value = match each.port_variable {
                        Some(_) => NOWHERE.to_owned(),
                        None => format!("{}://{NOWHERE}{}", each.scheme, each.plain_path()),
                    };
                    self.env.insert(each.variable.clone(), value);
                }
                format!(
                    "{variable} names a database or a store that init was not given, so it gets the host {NOWHERE}. To drill with \
                     it, add --service {variable}; with another, --service {variable}=URL."
                )
            }
            Kind::Mail | Kind::Http => {
                let numbered = (2..).map(|number| format!("{}-{number}", first.service_name()));
                let mut names = std::iter::once(first.service_name()).chain(numbered);
                let name = names.find(|name| !self.services.contains_key(name)).unwrap_or_default();
                let kind = (first.kind == Kind::Mail).then_some(BuiltIn::Smtp);
                self.services.insert(name.clone(), Service { kind, ..Service::default() });
                variables.iter().for_each(|each| self.point(each, &name, true));
                match kind {
                    Some(_) => {
                        format!("{variable} names a mail server, so the built-in one takes its place.")
                    }
                    None => format!(
                        "{variable} names a service that init was not given, so the record store takes its place. To drill with \
                         it, add --service {variable}; to leave it as it is, --env {variable}."
                    ),
                }
            }
        };
        self.notes.push(note);
    }

    fn set_reply(&mut self, option: &str) -> Result<()> {
        let help = r#"write --reply 'NAME={"status": "succeeded"}'"#;
        let (name, fields) = option.split_once('=').context(help)?;
        let Some(service) = self.services.get_mut(name) else {
            bail!(
                "--reply names no service `{name}`; {}",
                suggest(name, self.services.keys().map(String::as_str))
            );
        };
        service.reply = serde_json::from_str(fields)
            .with_context(|| format!("the fields of --reply {name} are no JSON object; {help}"))?;
        Ok(())
    }
}

/// A variable that nothing sets yet, for the service `given`.
fn usual_variable(variable: &str, given: &Address) -> Address {
    let port_variable =
        variable.strip_suffix("HOST").filter(|_| given.kind != Kind::Http).map(|stem| format!("{stem}PORT"));
    Address { variable: variable.to_owned(), port_variable, ..given.clone() }
}
