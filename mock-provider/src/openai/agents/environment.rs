//! A session's environment: its live files and its published artifacts.

use base64::prelude::{BASE64_STANDARD, Engine};
use boundary::HttpRequest;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::body::{EMPTY_LIST, or_empty, with_defaults};
use super::compute::{ComputeStatus, SelfHosted};
use super::errors::{AgentsError, Result, only_known};
use crate::context::Context;
use crate::json::{Echoed, Field, JsonType};
use crate::openai::paging::{self, Limits, PageError};
use crate::store::{OUTPUTS, Sandbox};

const PREFIX: &str = "environment.";
const INLINE_FILE_BYTES: usize = 5 * 1024 * 1024;
const SELF_HOSTED_MEMBERS: [&str; 3] = ["type", "workspace_directory", "capability_directories"];
const HOSTED_MEMBERS: [&str; 13] = [
    "type",
    "files",
    "packages",
    "setup_commands",
    "env",
    "network",
    "skills",
    "plugins",
    "capability_directories",
    "container_size",
    "desktop",
    "environment_template_id",
    "environment_id",
];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct EnvironmentRequest {
    #[serde(rename = "type")]
    kind: Field<String>,
    workspace_directory: Field<String>,
    files: Field<Vec<Field<FileRequest>>>,
    network: Value,
    packages: Value,
    capability_directories: Option<Value>,
    container_size: Option<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct FileRequest {
    #[serde(rename = "type")]
    kind: Field<String>,
    path: Field<String>,
    data: Field<String>,
    file_id: Echoed<String>,
}

impl JsonType for EnvironmentRequest {}
impl JsonType for FileRequest {}

impl EnvironmentRequest {
    pub fn is_hosted(&self) -> bool {
        self.kind.is("openai_hosted")
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum EnvironmentType {
    None,
    OpenaiHosted,
    SelfHosted,
}

/// It serializes as its session shows it.
#[derive(Serialize)]
pub(super) struct Environment {
    pub id: String,
    capability_directories: Value,
    #[serde(flatten)]
    host: Host,
    #[serde(skip)]
    pub sandbox: Sandbox,
    #[serde(skip)]
    artifacts: Vec<Artifact>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Host {
    OpenaiHosted {
        files: Vec<InitialFile>,
        plugins: [(); 0],
        skills: [(); 0],
        network: Value,
        packages: Value,
        #[serde(skip_serializing_if = "Option::is_none")]
        container_size: Option<Value>,
    },
    SelfHosted {
        remote_url: String,
        workspace_directory: String,
        #[serde(skip)]
        compute: SelfHosted,
    },
}

#[derive(Serialize)]
struct InitialFile {
    id: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    path: String,
    size_bytes: usize,
    #[serde(skip_serializing_if = "Value::is_null")]
    file_id: Value,
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "agent.environment")]
pub(super) struct EnvironmentObject<'a> {
    id: &'a str,
    #[serde(rename = "type")]
    kind: EnvironmentType,
    status: ComputeStatus,
    files: &'a [InitialFile],
    plugins: [(); 0],
    skills: [(); 0],
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "agent.environment.file")]
pub(super) struct FileObject<'a> {
    environment_id: &'a str,
    path: &'a str,
    size_bytes: usize,
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "page")]
pub(super) struct FilePage<'a> {
    data: Vec<FileObject<'a>>,
    has_more: bool,
    next: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "object", rename = "agent.session.artifact")]
pub(super) struct Artifact {
    pub id: String,
    session_id: String,
    environment_id: String,
    turn_id: String,
    path: String,
    size_bytes: usize,
    created_at: u64,
    #[serde(skip)]
    pub content: Bytes,
}

impl FileRequest {
    fn inline_content(&self) -> Result<Vec<u8>> {
        match BASE64_STANDARD.decode(self.data.required("data")?) {
            Ok(content) if content.len() <= INLINE_FILE_BYTES => Ok(content),
            Ok(_) => Err(AgentsError::invalid("environment.files[0].data exceeds the 5 MiB decoded limit")),
            Err(_) => Err(AgentsError::wrong_type("data", "base64 text")),
        }
    }

    /// Stores the file, and returns its path and size.
    fn store(&self, sandbox: &mut Sandbox, context: &Context<'_>) -> Result<(&str, usize)> {
        let path = self.path.required("path")?;
        let content = match self.kind.required("type")?.as_str() {
            "inline" => self.inline_content()?.into(),
            // A file that the mock does not know may be older than the mock, so it is there but empty.
            "file_id" => (context.files.get(self.file_id.parsed.required("file_id")?, context.unix_time))
                .map_or_else(Bytes::new, |file| file.content.clone()),
            kind => return Err(AgentsError::wrong_value("type", kind)),
        };
        let size = content.len();
        sandbox.files.insert(path.clone(), content);
        Ok((path, size))
    }
}

impl Environment {
    /// The environment that a new session asks for. A conversation-only session has none.
    pub fn new(wanted: Value, request: &HttpRequest, context: &mut Context<'_>) -> Result<Option<Self>> {
        let Echoed::<EnvironmentRequest> { given, parsed } = wanted.into();
        if parsed.is_absent() {
            return Err(AgentsError::missing("environment"));
        }
        let (wanted, mut sandbox) = (or_empty(&parsed), Sandbox::default());
        let (id, host) = match wanted.kind.required("environment.type")?.as_str() {
            "none" => return only_known(&given, PREFIX, &["type"]).map(|()| None),
            "openai_hosted" => {
                only_known(&given, PREFIX, &HOSTED_MEMBERS)?;
                (context.ids.generate("ccarenv_", 32), Host::openai(&wanted, &mut sandbox, context)?)
            }
            "self_hosted" => {
                only_known(&given, PREFIX, &SELF_HOSTED_MEMBERS)?;
                let workspace = wanted.workspace_directory.required("environment.workspace_directory")?;
                if !workspace.starts_with('/') {
                    return Err(AgentsError::wrong_type(
                        "environment.workspace_directory",
                        "an absolute path",
                    ));
                }
                (context.ids.generate("ccarenv_", 32), Host::application(workspace, request, context))
            }
            kind => return Err(AgentsError::wrong_value("environment.type", kind)),
        };
        let capability_directories = wanted.capability_directories.unwrap_or(EMPTY_LIST);
        Ok(Some(Self { id, capability_directories, host, sandbox, artifacts: Vec::new() }))
    }

    pub fn kind(&self) -> EnvironmentType {
        if self.is_hosted() { EnvironmentType::OpenaiHosted } else { EnvironmentType::SelfHosted }
    }

    pub fn is_hosted(&self) -> bool {
        self.compute().is_none()
    }

    pub fn compute(&self) -> Option<&SelfHosted> {
        match &self.host {
            Host::SelfHosted { compute, .. } => Some(compute),
            Host::OpenaiHosted { .. } => None,
        }
    }

    pub fn compute_mut(&mut self) -> Option<&mut SelfHosted> {
        match &mut self.host {
            Host::SelfHosted { compute, .. } => Some(compute),
            Host::OpenaiHosted { .. } => None,
        }
    }

    /// Where a self-hosted executor connects.
    pub fn remote_url(&self) -> Option<&str> {
        match &self.host {
            Host::SelfHosted { remote_url, .. } => Some(remote_url),
            Host::OpenaiHosted { .. } => None,
        }
    }

    pub fn object(&self) -> EnvironmentObject<'_> {
        let (status, files) = match &self.host {
            Host::OpenaiHosted { files, .. } => (ComputeStatus::Connected, files.as_slice()),
            Host::SelfHosted { compute, .. } => (compute.status(), &[][..]),
        };
        EnvironmentObject { id: &self.id, kind: self.kind(), status, files, plugins: [], skills: [] }
    }

    fn require_hosted(&self) -> Result<()> {
        let refusal =
            || AgentsError::invalid("environment files are only available for openai_hosted environments");
        self.is_hosted().then_some(()).ok_or_else(refusal)
    }

    /// It never overwrites, so an upload that is sent again after a lost reply is refused.
    pub fn upload<'a>(&'a mut self, file: &'a FileRequest, context: &Context<'_>) -> Result<FileObject<'a>> {
        self.require_hosted()?;
        if self.sandbox.files.contains_key(file.path.required("path")?) {
            return Err(AgentsError::invalid("file path conflicts with an existing environment file"));
        }
        let (path, size_bytes) = file.store(&mut self.sandbox, context)?;
        Ok(FileObject { environment_id: &self.id, path, size_bytes })
    }

    /// Unlike the other lists, this one pages by a token.
    pub fn list_files(&self, request: &HttpRequest) -> Result<FilePage<'_>> {
        self.require_hosted()?;
        let folder = request.param("path").unwrap_or_default();
        let mut files: Vec<_> =
            self.sandbox.files.iter().filter(|(path, _)| path.starts_with(&folder)).collect();
        files.sort();
        paging::order(request, &mut files)?;
        let limit = paging::limit(request, Limits::Strict)?;
        let start = request
            .param("page")
            .map_or(Ok(0), |token| token.parse::<usize>().or(Err(PageError::Cursor(token))))?;
        let start = start.min(files.len());
        let next = (start + limit < files.len()).then(|| (start + limit).to_string());
        let data = files.into_iter().skip(start).take(limit);
        let data = data.map(|(path, content)| FileObject {
            environment_id: &self.id,
            path,
            size_bytes: content.len(),
        });
        Ok(FilePage { data: data.collect(), has_more: next.is_some(), next })
    }

    pub fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    /// False if it has no such artifact.
    pub fn delete_artifact(&mut self, id: &str) -> bool {
        self.artifacts.extract_if(.., |artifact| artifact.id == id).next().is_some()
    }

    /// Copies new and changed outputs, as a turn completes.
    pub fn publish(&mut self, session_id: &str, turn_id: &str, context: &mut Context<'_>) {
        for (path, content) in self.sandbox.publish(&[OUTPUTS], session_id, context.recorder) {
            self.artifacts.push(Artifact {
                id: context.ids.generate("artifact_", 32),
                session_id: session_id.to_owned(),
                environment_id: self.id.clone(),
                turn_id: turn_id.to_owned(),
                path,
                size_bytes: content.len(),
                created_at: context.unix_time,
                content,
            });
        }
    }
}

impl Host {
    fn openai(wanted: &EnvironmentRequest, sandbox: &mut Sandbox, context: &mut Context<'_>) -> Result<Self> {
        let mut files = Vec::new();
        for file in wanted.files.list().iter().map(or_empty) {
            let (path, size_bytes) = file.store(sandbox, context)?;
            files.push(InitialFile {
                id: context.ids.generate("file_", 24),
                kind: file.kind.get().cloned(),
                path: path.to_owned(),
                size_bytes,
                file_id: file.file_id.given.clone(),
            });
        }
        Ok(Self::OpenaiHosted {
            files,
            plugins: [],
            skills: [],
            network: with_defaults(
                &wanted.network,
                [("access", "enabled".into()), ("allowed_domains", EMPTY_LIST)],
            ),
            packages: with_defaults(
                &wanted.packages,
                ["npm", "python", "system"].map(|name| (name, EMPTY_LIST)),
            ),
            container_size: wanted.container_size.clone(),
        })
    }

    fn application(workspace: &str, request: &HttpRequest, context: &mut Context<'_>) -> Self {
        let (host, token) = (request.header("host").unwrap_or("127.0.0.1"), context.ids.generate("rt_", 32));
        Self::SelfHosted {
            remote_url: format!("http://{host}/v1/agents/api/connect/{token}"),
            workspace_directory: workspace.to_owned(),
            compute: SelfHosted::new(workspace),
        }
    }
}
