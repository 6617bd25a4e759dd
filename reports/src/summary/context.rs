//! What a report needs beyond its verdicts, gathered from each history as it passes.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use scenarios::config::{Config, Require};
use scenarios::group::Group;
use scenarios::history::{EntryKind, History, Origin, Provenance};
use serde::{Deserialize, Serialize};

use super::blind_spots::BlindSpots;
use crate::text::clipped;

/// An application could send a new user agent with every request.
const MOST_CLIENTS: usize = 20;

/// Which part of a plan a set of runs covers.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub origin: Origin,
    pub seed: u64,
    /// From the command line. The config's own are added.
    pub require: Vec<Require>,
    /// How many planned runs were never made, because the command was interrupted.
    pub unfinished: usize,
    pub selection: Selection,
}

/// What a command could have run and what it was asked for, which its runs alone do not show.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub asked: BTreeSet<String>,
    /// The description and the group of each of the user's own scenarios.
    pub own: IndexMap<String, (String, Option<Group>)>,
}

/// It does not grow with the number of runs.
#[derive(Debug, Clone, Default)]
pub struct ReportContext {
    pub(crate) provenance: Vec<Provenance>,
    pub(crate) clients: BTreeSet<String>,
    /// The config of each task.
    pub(crate) configs: IndexMap<String, Config>,
    /// Why the record is incomplete or cannot be trusted.
    pub(crate) gaps: Vec<String>,
    pub(crate) blind_spots: BlindSpots,
}

impl ReportContext {
    pub fn note(&mut self, history: &History) {
        let header = &history.header;
        if !self.provenance.contains(&header.provenance) {
            self.provenance.push(header.provenance.clone());
        }
        if !self.configs.contains_key(&header.task) {
            self.configs.insert(header.task.clone(), header.config.clone());
        }
        self.blind_spots.note(history);
        let mut last = None;
        for entry in &history.entries {
            let EntryKind::Request(request) = &entry.what else { continue };
            if request.point.service.is_none() && request.client != last && self.clients.len() < MOST_CLIENTS
            {
                last = request.client.clone();
                self.clients.extend(last.iter().map(|client| clipped(client, 200)));
            }
        }
    }

    /// With a gap in its record, a report cannot pass.
    pub fn add_gap(&mut self, gap: String) {
        self.gaps.push(gap);
    }
}
