//! Lists: `{data, next_page}`, whose cursor names the last object that was given.

use boundary::{HttpReply, HttpRequest};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::wire::{Result, text};
use crate::anthropic::error::ApiError;

const CURSOR: &str = "page_";

pub(super) struct Listing {
    default_limit: usize,
    most: usize,
    newest_first: bool,
    /// The member that the `created_at` filters compare.
    time: &'static str,
}

pub(super) const RESOURCES: Listing =
    Listing { default_limit: 20, most: 1000, newest_first: true, time: "created_at" };
pub(super) const THREADS: Listing = Listing { default_limit: 1000, newest_first: false, ..RESOURCES };
pub(super) const EVENTS: Listing = Listing { time: "processed_at", ..THREADS };

pub(super) struct Page<'a> {
    pub data: Vec<&'a Value>,
    next_page: Option<String>,
}

/// The values of a parameter that is a list.
pub(super) fn listed(request: &HttpRequest, name: &str) -> Vec<String> {
    let named = request.query().filter(|(key, _)| key.trim_end_matches("[]") == name);
    named.map(|(_, value)| value).collect()
}

impl Listing {
    /// The page that `request` asks for. `all` is oldest first, and `wanted` applies the route's own filters.
    pub fn page<'a>(
        &self,
        all: impl Iterator<Item = &'a Value>,
        wanted: impl Fn(&Value) -> bool,
        request: &HttpRequest,
    ) -> Result<Page<'a>> {
        let limit = request.param("limit").map_or(Some(self.default_limit), |limit| limit.parse().ok());
        let limit = limit.filter(|limit| (1..=self.most).contains(limit));
        let limit =
            limit.ok_or_else(|| ApiError::invalid(format!("limit: must be from 1 to {}", self.most)))?;
        let newest_first = request.param("order").map_or(self.newest_first, |order| order == "desc");
        let mut all = Vec::from_iter(all);
        if newest_first {
            all.reverse();
        }
        if let Some(cursor) = request.param("page") {
            let last =
                cursor.strip_prefix(CURSOR).ok_or_else(|| ApiError::invalid("page: invalid cursor"))?;
            match all.iter().position(|each| each["id"] == last) {
                Some(place) => _ = all.drain(..=place),
                // It has been deleted, and ids ascend.
                None => all.retain(|each| (text(&each["id"]) < last) == newest_first),
            }
        }
        let has_archived = request.param("include_archived").is_some_and(|flag| flag == "true");
        all.retain(|each| wanted(each) && (has_archived || each["archived_at"].is_null()));
        self.filter_by_time(&mut all, request)?;
        let next_page = (all.len() > limit).then(|| format!("{CURSOR}{}", text(&all[limit - 1]["id"])));
        all.truncate(limit);
        Ok(Page { data: all, next_page })
    }

    fn filter_by_time(&self, all: &mut Vec<&Value>, request: &HttpRequest) -> Result<()> {
        for (name, bound) in request.query() {
            let holds = match name.as_str() {
                "created_at[gt]" => Timestamp::gt,
                "created_at[gte]" => Timestamp::ge,
                "created_at[lt]" => Timestamp::lt,
                "created_at[lte]" => Timestamp::le,
                _ => continue,
            };
            let bound =
                bound.parse().map_err(|_| ApiError::invalid(format!("{name}: not an RFC 3339 time")))?;
            all.retain(|each| text(&each[self.time]).parse().is_ok_and(|time| holds(&time, &bound)));
        }
        Ok(())
    }
}

impl Page<'_> {
    pub fn reply(&self) -> HttpReply {
        HttpReply::json(200, &json!({"data": self.data, "next_page": self.next_page}))
    }
}
