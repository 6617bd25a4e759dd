//! Finds out which vendors besides OpenAI and Azure an application needs.
//!
//! Many applications choose a vendor by which key they find, so the others' keys come only on a second try.

use anyhow::Result;
use scenarios::config::OtherVendor;
use scenarios::history::{EntryKind, History};

use super::Invocation;
use super::addresses::has_key;
use super::observation::succeeded;
use crate::output::print;

/// Makes the first trials, and returns the last that counts. `given` are the vendors to name in any case.
pub async fn choose(
    invocation: &mut Invocation,
    given: &[OtherVendor],
    trial: impl AsyncFn(Invocation) -> Result<History>,
) -> Result<History> {
    let base = invocation.clone();
    let try_with = async |vendors: &[OtherVendor]| {
        let mut invocation = base.clone();
        invocation.provider.vendors = vendors.to_vec();
        trial(invocation).await
    };
    let vendors = &mut invocation.provider.vendors;
    let mut history = try_with(vendors).await?;
    if vendors.len() < OtherVendor::ALL.len() {
        let with_all = try_with(&OtherVendor::ALL).await?;
        if progress(&with_all) > progress(&history) {
            (*vendors, history) = (OtherVendor::ALL.to_vec(), with_all);
        } else if works(&history) {
            // It works without them, and would rather use them. Only the user's own keys can say which is usual.
            let is_preferred =
                |vendor: &OtherVendor| is_called(*vendor, &with_all) && !is_called(*vendor, &history);
            let preferred = Vec::from_iter(OtherVendor::ALL.into_iter().filter(is_preferred));
            if works(&with_all)
                && preferred.iter().any(|vendor| has_key(*vendor, |name| std::env::var(name).ok()))
            {
                *vendors = [given, &preferred].concat();
                return Ok(with_all);
            }
            for name in preferred.iter().map(|vendor| vendor.name()) {
                print(&format!(
                    "Given a key for {name}, the application asks that vendor. If it has one in production, add \"{name}\" to [provider] `vendors`.\n"
                ))?;
            }
        }
    }
    // A client for a fall-back may need its key to be made, though it sends nothing on a good day.
    let mut added = Vec::from_iter(vendors.iter().copied().filter(|vendor| !given.contains(vendor)));
    added.sort_by_key(|vendor| is_called(*vendor, &history));
    for vendor in added {
        let fewer = Vec::from_iter(vendors.iter().copied().filter(|other| *other != vendor));
        // With no more than those, it is known to do worse.
        if fewer.len() > given.len() {
            let without = try_with(&fewer).await?;
            if progress(&without) >= progress(&history) {
                (*vendors, history) = (fewer, without);
            }
        }
    }
    // It has brought a key of its own to these.
    let called = OtherVendor::ALL.into_iter().filter(|vendor| is_called(*vendor, &history));
    vendors.extend(Vec::from_iter(called.filter(|vendor| !vendors.contains(vendor))));
    Ok(history)
}

fn progress(history: &History) -> (bool, bool) {
    (!history.model_requests().is_empty(), succeeded(history))
}

fn works(history: &History) -> bool {
    progress(history) == (true, true)
}

fn is_called(vendor: OtherVendor, history: &History) -> bool {
    history.entries.iter().any(|entry| {
        matches!(&entry.what, EntryKind::Request(request)
            if request.point.service.is_none() && OtherVendor::of_target(&request.target) == Some(vendor))
    })
}
