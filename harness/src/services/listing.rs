//! The query of a request that lists records: filters on their fields, and the usual paging parameters.

use scenarios::script::{items, plain};
use serde_json::Value;

pub(super) struct Listing<'a> {
    pub records: Vec<&'a Value>,
    pub has_more: bool,
    /// The parameters that neither page nor name a field of any record.
    pub ignored: Vec<String>,
}

/// For a `page` that comes with no size.
const PAGE_SIZE: usize = 100;

/// `metadata[order]` and `metadata.order` also name a nested field.
fn field<'a>(record: &'a Value, name: &str) -> Option<&'a Value> {
    record
        .get(name)
        .or_else(|| record.pointer(&format!("/{}", name.replace(['[', '.'], "/").replace(']', ""))))
}

/// A list has each of its items.
fn has(field: &Value, wanted: &str) -> bool {
    plain(field) == wanted || items(field).iter().any(|item| plain(item) == wanted)
}

pub(super) fn list<'a>(all: Vec<&'a Value>, query: impl Iterator<Item = (String, String)>) -> Listing<'a> {
    let (mut records, mut ignored) = (all.clone(), Vec::new());
    let (mut limit, mut offset, mut page, mut after, mut is_reversed) = (None, 0, None, None, false);
    for (name, value) in query {
        let number = value.parse::<usize>().ok();
        match (
            name.trim_start_matches(['$', '_']).replace(['_', '-'], "").to_lowercase().as_str(),
            value.as_str(),
        ) {
            ("order" | "sort" | "direction", "asc" | "desc") => is_reversed = value == "desc",
            _ if all.iter().any(|record| field(record, &name).is_some()) => {
                records.retain(|record| field(record, &name).is_some_and(|own| has(own, &value)));
            }
            ("limit" | "perpage" | "pagesize" | "size" | "maxresults" | "top" | "page[size]", _) => {
                limit = number
            }
            ("offset" | "skip", _) => offset = number.unwrap_or(0),
            ("page" | "page[number]", _) => page = number,
            ("startingafter" | "after" | "cursor", _) => after = Some(value).filter(|id| !id.is_empty()),
            _ if all.is_empty() => {}
            _ => ignored.push(name),
        }
    }
    if is_reversed {
        records.reverse();
    }
    let limit = limit.or(page.map(|_| PAGE_SIZE)).unwrap_or(usize::MAX);
    let past_cursor = after
        .and_then(|id| records.iter().position(|record| plain(&record["id"]) == id))
        .map_or(0, |at| at + 1);
    let before_page = page.unwrap_or(1).saturating_sub(1).saturating_mul(limit);
    records.drain(..records.len().min(past_cursor.saturating_add(offset).saturating_add(before_page)));
    let has_more = records.len() > limit;
    records.truncate(limit);
    Listing { records, has_more, ignored }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ids(query: &str) -> (String, bool, Vec<String>) {
        let all: Vec<_> = (1..=5).map(|id| json!({"id": id, "order": id % 2, "meta": {"by": id}})).collect();
        let listing = list(all.iter().collect(), url::form_urlencoded::parse(query.as_bytes()).into_owned());
        (
            listing.records.iter().map(|record| plain(&record["id"])).collect(),
            listing.has_more,
            listing.ignored,
        )
    }

    #[test]
    fn paging_follows_filtering() {
        for (query, wanted, has_more) in [
            ("order=1&limit=2", "13", true),
            ("order=1&per_page=2&page=2", "5", false),
            ("page=2", "", false),
            ("offset=3", "45", false),
            ("starting_after=2&limit=2", "34", true),
            ("order=desc&limit=1", "5", true),
            ("meta[by]=4", "4", false),
        ] {
            assert_eq!(ids(query), (wanted.to_owned(), has_more, Vec::new()), "{query}");
        }
    }

    #[test]
    fn a_parameter_that_no_record_has_is_ignored() {
        assert_eq!(ids("order=0&expand=payment"), ("24".to_owned(), false, vec!["expand".to_owned()]));
    }
}
