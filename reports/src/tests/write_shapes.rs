//! What a baseline teaches about the writes of an effect.

use scenarios::history::{Commit, EntryKind, WriteShape};

use super::builder::{HistoryBuilder, refunding};
use crate::baseline_facts;

const ORDER: &str = "order_id = 'A-1'";
const OTHER_ORDER: &str = "order_id = 'B-2'";
const AMOUNT: &str = "order_id = 'A-1', cents = 4200";
const BY_ORDER: &str = "key = 'order_id'";

fn shape_of(run: HistoryBuilder) -> WriteShape {
    baseline_facts(&run.into_baseline().history).writes.remove("refund").expect("a shape")
}

/// A body that begins with `POST` is a route, and has no body.
fn learned(calls: &[&str], effect: &str, bodies: &[&str]) -> WriteShape {
    let mut run = refunding(calls, effect);
    for body in bodies {
        _ = if body.starts_with("POST") { run.write(body, "") } else { run.write("POST /refunds", body) };
    }
    shape_of(run)
}

fn bindings(calls: &[&str], effect: &str, bodies: &[&str]) -> Vec<String> {
    let bindings = learned(calls, effect, bodies).bindings.into_iter();
    let mut found =
        Vec::from_iter(bindings.map(|each| format!("{} {} {:?}", each.argument, each.field, each.form)));
    found.sort();
    found
}

#[test]
fn a_field_is_bound_to_the_argument_that_it_holds_in_any_unit() {
    let bound = |call, body| bindings(&[call], BY_ORDER, &[body]);
    assert_eq!(
        bound(AMOUNT, r#"{"order": "A-1", "amount": "42.00"}"#),
        ["/cents /amount Scaled(-2)", "/order_id /order Same"]
    );
    assert_eq!(bound("order_id = 'A-1', cents = 4200, days = 42", r#"{"sum": 4200}"#), ["/cents /sum Same"]);
    assert_eq!(bound("order_id = 'A-1', tag = 'vip'", r#"{"tags": ["vip", "vip"]}"#), ["/tag /tags/* Same"]);
    assert_eq!(bound(ORDER, r#"{"order_id": "A-1", "ref": "A-1"}"#).len(), 2);
}

#[test]
fn a_longer_text_is_bound_only_to_a_telling_key_that_has_no_field_of_its_own() {
    let bound = |call, body| bindings(&[call], BY_ORDER, &[body]);
    assert_eq!(bound(ORDER, r#"{"note": "For A-1 only"}"#), ["/order_id /note Within"]);
    assert_eq!(bound(ORDER, r#"{"note": "For A-1 only", "order": "A-1"}"#), ["/order_id /order Same"]);
    assert!(bound("order_id = 'A1'", r#"{"note": "For A1 only"}"#).is_empty());
    assert!(bound("order_id = 'A-1', reason = 'broken'", r#"{"note": "It was broken"}"#).is_empty());
}

#[test]
fn a_value_that_a_field_may_have_by_chance_needs_a_like_name_or_the_path() {
    let bound = |call, body| bindings(&[call], "", &[body]);
    assert!(bound("quantity = 1", r#"{"attempt": 1}"#).is_empty());
    assert_eq!(bound("quantity = 1", r#"{"itemQuantity": 1}"#), ["/quantity /itemQuantity Same"]);
    assert_eq!(bound("item_quantity = 1", r#"{"quantity": 1}"#), ["/item_quantity /quantity Same"]);
    assert_eq!(bound("quantity = 1", "POST /refunds/1"), ["/quantity path/1 Same"]);
    assert_eq!(bound("count = 7", r#"{"count": 7, "page": 7}"#), ["/count /count Same"]);
    assert_eq!(bound("count = 7", r#"{"page": 7}"#), ["/count /page Same"]);
    let varying =
        bindings(&["urgent = true", "urgent = false"], "", &[r#"{"rush": true}"#, r#"{"rush": false}"#]);
    assert_eq!(varying, ["/urgent /rush Same"]);
}

#[test]
fn a_field_must_hold_the_argument_in_the_write_of_each_call() {
    let bodies = [r#"{"order": "A-1", "first": "A-1"}"#, r#"{"order": "B-2", "first": "A-1"}"#];
    assert_eq!(bindings(&[ORDER, OTHER_ORDER], BY_ORDER, &bodies), ["/order_id /order Same"]);
    let reversed = [r#"{"sum": 42}"#, r#"{"sum": 4200}"#];
    assert_eq!(bindings(&["cents = 4200", "cents = 42"], "key = 'cents'", &reversed), ["/cents /sum Same"]);
}

/// Each `key` that is not checked, with the field that stands for it.
fn unchecked(call: &str, effect: &str, body: &str) -> Vec<String> {
    let keys = learned(&[call], effect, &[body]).unchecked.into_iter();
    keys.map(|each| match each.written {
        Some((field, values)) => format!("{} as {field} {}", each.key, values.concat()),
        None => each.key,
    })
    .collect()
}

#[test]
fn a_key_that_is_missing_or_changed_is_unchecked_until_expect_accounts_for_it() {
    for (expect, body, wanted) in [
        ("", r#"{"order_id": "A-1", "cents": 4200}"#, None),
        ("", r#"{"order": "A-1", "amount": 4200}"#, None),
        ("", r#"{"order": "A-1"}"#, Some("cents")),
        ("", r#"{"order": "A-1", "amount": 42}"#, Some("cents as /amount 42")),
        ("", r#"{"order": "A-1", "Cents": 99, "amount": 4200}"#, Some("cents as /Cents 99")),
        ("amount = 42", r#"{"order": "A-1", "amount": 42}"#, None),
        ("order = 'A-1'", r#"{"order": "A-1", "amount": 42}"#, Some("cents as /amount 42")),
        ("order = 'A-1'", r#"{"order": "A-1"}"#, Some("cents")),
        ("tier = 'gold'", r#"{"order": "A-1", "tier": "gold"}"#, None),
        ("tier = 'gold', by = 'card'", r#"{"order": "A-1", "tier": "gold", "by": "card"}"#, None),
    ] {
        let effect = format!("key = ['order_id', 'cents']\nexpect = {{ {expect} }}");
        assert_eq!(unchecked(AMOUNT, &effect, body), Vec::from_iter(wanted), "{expect} {body}");
    }
    let effect = "key = ['order_id', 'cents']\nexpect = { cents = 99 }";
    assert_eq!(unchecked(AMOUNT, effect, r#"{"cents": 99}"#), ["order_id"]);
}

#[test]
fn only_a_flag_inside_a_larger_key_need_not_be_sent_on() {
    let body = r#"{"sku": "X-9"}"#;
    assert!(unchecked("item = { sku = 'X-9', gift = true }", "key = 'item'", body).is_empty());
    assert_eq!(unchecked("item = { sku = 'X-9', size = 'large' }", "key = 'item'", body), ["item"]);
    assert_eq!(unchecked("sku = 'X-9', gift = true", "key = ['sku', 'gift']", body), ["gift"]);
}

#[test]
fn a_list_is_a_batch_if_its_items_are_effects_and_not_parts_of_one() {
    let (one, two, tagged) =
        (&[ORDER][..], &[ORDER, OTHER_ORDER][..], &["order_id = 'A-1', tag = 'vip'"][..]);
    for (calls, effect, items, other_items) in [
        (two, BY_ORDER, r#"{"order": "A-1"}, {"order": "B-2"}"#, Some(0)),
        (two, BY_ORDER, r#"{"order": "A-1"}, {"order": "B-2"}, {"fee": 5}"#, Some(1)),
        (one, BY_ORDER, r#"{"order": "A-1"}"#, Some(0)),
        (one, BY_ORDER, r#"{"order": "A-1"}, {"fee": 5}"#, None),
        (one, BY_ORDER, r#"{"order": "A-1", "side": "debit"}, {"order": "A-1", "side": "credit"}"#, None),
        (tagged, BY_ORDER, r#""vip""#, None),
        (tagged, "", r#""vip""#, Some(0)),
        (&["item = { sku = 'X-9' }"], "key = 'item'", r#""X-9""#, None),
        (&["page = 1"], "key = 'page'", "1", None),
    ] {
        let shape = learned(calls, effect, &[&format!(r#"{{"list": [{items}]}}"#)]);
        let batch = shape.batch.as_deref().map(|pointer| (pointer, shape.other_items));
        assert_eq!(batch, other_items.map(|others| ("/list", others)), "{effect} {items}");
    }
}

#[test]
fn the_effect_is_the_named_call_or_else_the_tools_namesake_or_else_each_that_wrote() {
    let (methods, tools) =
        (["read lookup", "refund", "log"], ["read lookup", "tool refund_order", "tool log"]);
    for (effect, calls, rejected, operations) in [
        ("", methods, None, &["refund", "log"][..]),
        ("", methods, Some(2), &["refund"]),
        ("operation = 'refund'", methods, None, &["refund"]),
        ("", tools, None, &["refund_order"]),
        ("operation = 'log'", tools, None, &["log"]),
    ] {
        let mut run = refunding(&[ORDER], effect);
        let request = run.send_write("POST /refunds", "[1, 2, 3]");
        run.set_calls(request, &calls);
        let (effect, rejected_calls) = ("refund".to_owned(), Vec::from_iter(rejected));
        run.push(EntryKind::Commit(Commit { request, effect, rejected_calls, ..Commit::default() }));
        assert_eq!(shape_of(run).operations, operations);
    }
}

#[test]
fn a_key_is_visible_if_a_field_is_bound_to_it() {
    let mut run = refunding(&[AMOUNT], "key = ['order_id', 'cents']");
    run.write("POST /refunds", r#"{"order": "A-1"}"#);
    assert_eq!(baseline_facts(&run.into_baseline().history).visible_keys["refund"], ["order_id"]);
}
