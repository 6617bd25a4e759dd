//! Storage that any protocol can use.

mod containers;
mod files;
mod ids;
mod recent;
mod sandbox;
mod vector_stores;
mod words;
mod workspaces;

pub(crate) use containers::{Container, ContainerError, ContainerFile, Containers};
pub(crate) use files::{FILE_PREFIX, FileSettings, StoredFile, StoredFiles, Upload, UploadStatus};
pub(crate) use ids::Ids;
pub(crate) use recent::{KEPT, Recent};
pub(crate) use sandbox::{OUTPUTS, Sandbox};
pub(crate) use vector_stores::{
    Attachment, FileBatch, SECONDS_PER_DAY, SearchHit, VectorStore, VectorStores, chunks,
};
pub(crate) use words::words;
pub(crate) use workspaces::{File, Files, Workspaces, relative_path};
