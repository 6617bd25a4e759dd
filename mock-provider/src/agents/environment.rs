//! A session's environment: its live files and its published artifacts.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use scenarios::history::{EntryKind, FileChange};
use serde_json::{Value, json};

use super::agent::overlay;
use super::errors;
use super::self_hosted::SelfHosted;
use crate::http_message::{Incoming, Refusal};
use crate::paging::{self, Limits, PageError};
use crate::sandbox::Sandbox;
use crate::stage::Stage;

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

pub(super) struct Artifact {
    pub json: Value,
    pub content: Bytes,
}

pub(super) struct Environment {
    pub id: String,
    /// As the session echoes it.
    pub json: Value,
    pub sandbox: Sandbox,
    pub artifacts: Vec<Artifact>,
    /// The running turn is to complete without publishing.
    pub withholding: bool,
    pub self_hosted: Option<SelfHosted>,
}

impl Environment {
    /// The environment that a new session asks for; none for a conversation-only session.
    pub fn new(wanted: &Value, request: &Incoming, stage: &mut Stage) -> Result<Option<Self>, Refusal> {
        if wanted.is_null() {
            return Err(errors::missing("environment"));
        }
        match errors::required(wanted, "environment.", "type")? {
            "none" => errors::only_known(wanted, "environment.", &["type"]).map(|()| None),
            "openai_hosted" => Self::hosted(wanted, stage).map(Some),
            "self_hosted" => Self::self_hosted(wanted, request, stage).map(Some),
            kind => Err(errors::wrong_value("environment.type", kind)),
        }
    }

    fn self_hosted(wanted: &Value, request: &Incoming, stage: &mut Stage) -> Result<Self, Refusal> {
        errors::only_known(
            wanted,
            "environment.",
            &["type", "workspace_directory", "capability_directories"],
        )?;
        let workspace = errors::required(wanted, "environment.", "workspace_directory")?;
        if !workspace.starts_with('/') {
            return Err(errors::wrong_type("environment.workspace_directory", "an absolute path"));
        }
        let (id, host) = (stage.ids.mint("ccarenv_", 32), request.header("host").unwrap_or("127.0.0.1"));
        let remote_url = format!("http://{host}/v1/agents/api/connect/{}", stage.ids.mint("rt_", 32));
        let mut json = json!({
            "type": "self_hosted", "id": id, "remote_url": remote_url, "workspace_directory": workspace,
            "capability_directories": [],
        });
        overlay(&mut json, &json!({"capability_directories": wanted["capability_directories"]}));
        let self_hosted = Some(SelfHosted::new(workspace));
        Ok(Self {
            id,
            json,
            sandbox: Sandbox::default(),
            artifacts: Vec::new(),
            withholding: false,
            self_hosted,
        })
    }

    pub fn is_hosted(&self) -> bool {
        self.self_hosted.is_none()
    }

    fn hosted(wanted: &Value, stage: &mut Stage) -> Result<Self, Refusal> {
        errors::only_known(wanted, "environment.", &HOSTED_MEMBERS)?;
        let id = stage.ids.mint("ccarenv_", 32);
        let mut json = json!({
            "type": "openai_hosted", "id": id, "capability_directories": [], "files": [], "plugins": [], "skills": [],
            "network": {"access": "enabled", "allowed_domains": []},
            "packages": {"npm": [], "python": [], "system": []},
        });
        overlay(&mut json["network"], &wanted["network"]);
        overlay(&mut json["packages"], &wanted["packages"]);
        overlay(
            &mut json,
            &json!({"capability_directories": wanted["capability_directories"], "container_size": wanted["container_size"]}),
        );
        let mut environment = Self {
            id,
            json,
            sandbox: Sandbox::default(),
            artifacts: Vec::new(),
            withholding: false,
            self_hosted: None,
        };
        let mut files = Vec::new();
        for file in wanted["files"].as_array().into_iter().flatten() {
            let stored = environment.upload(file)?;
            let mut echoed =
                json!({"id": stage.ids.mint("file_", 24), "type": file["type"], "path": file["path"]});
            overlay(&mut echoed, &json!({"size_bytes": stored["size_bytes"], "file_id": file["file_id"]}));
            files.push(echoed);
        }
        environment.json["files"] = files.into();
        Ok(environment)
    }

    pub fn info(&self) -> Value {
        json!({
            "id": self.id, "object": "agent.environment", "type": self.json["type"],
            "status": self.self_hosted.as_ref().map_or("connected", |compute| compute.status),
            "files": self.json.get("files").unwrap_or(&json!([])), "plugins": [], "skills": [],
        })
    }

    pub fn upload(&mut self, file: &Value) -> Result<Value, Refusal> {
        let path = errors::required(file, "", "path")?;
        let content = match errors::required(file, "", "type")? {
            "inline" => BASE64_STANDARD
                .decode(errors::required(file, "", "data")?)
                .map_err(|_| errors::wrong_type("data", "base64 text"))?,
            // The Files API is absent, so a file given by id is there but empty.
            "file_id" => errors::required(file, "", "file_id").map(|_| Vec::new())?,
            kind => return Err(errors::wrong_value("type", kind)),
        };
        let stored = self.file_json(path, content.len());
        self.sandbox.files.insert(path.to_owned(), content.into());
        Ok(stored)
    }

    fn file_json(&self, path: &str, size: usize) -> Value {
        json!({"object": "agent.environment.file", "environment_id": self.id, "path": path, "size_bytes": size})
    }

    /// Unlike the other lists, this one pages by a token.
    pub fn list_files(&self, request: &Incoming) -> Result<Value, Refusal> {
        let folder = request.param("path").unwrap_or_default();
        let mut files: Vec<_> =
            self.sandbox.files.iter().filter(|(path, _)| path.starts_with(&folder)).collect();
        files.sort();
        paging::order(request, &mut files).map_err(errors::bad_page)?;
        let limit = paging::limit(request, Limits::Strict).map_err(errors::bad_page)?;
        let start = request
            .param("page")
            .map_or(Ok(0), |token| token.parse::<usize>().or(Err(PageError::Cursor(token))));
        let start = start.map_err(errors::bad_page)?.min(files.len());
        let data: Vec<Value> = files[start..]
            .iter()
            .take(limit)
            .map(|(path, content)| self.file_json(path, content.len()))
            .collect();
        let next = (start + limit < files.len()).then(|| (start + limit).to_string());
        Ok(json!({"object": "page", "data": data, "has_more": next.is_some(), "next": next}))
    }

    /// Copies new and changed outputs, as a turn completes.
    pub fn publish(&mut self, session: &str, turn: &str, stage: &mut Stage) {
        let change =
            if std::mem::take(&mut self.withholding) { FileChange::Withheld } else { FileChange::Published };
        for (path, content) in self.sandbox.unpublished() {
            stage.record(EntryKind::File { conversation: session.to_owned(), path: path.clone(), change });
            if change == FileChange::Published {
                let json = json!({
                    "id": stage.ids.mint("artifact_", 32), "object": "agent.session.artifact", "session_id": session,
                    "environment_id": self.id, "turn_id": turn, "path": path, "size_bytes": content.len(),
                    "created_at": stage.unix_time(),
                });
                self.sandbox.mark_published(path, content.clone());
                self.artifacts.push(Artifact { json, content });
            }
        }
    }
}
