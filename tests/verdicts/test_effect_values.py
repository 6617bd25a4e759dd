"""An effect's write is compared field by field, however the service is spoken to."""

import pytest
from binary import drill_text
from styled_configs import (
    CALL,
    KEYED,
    OWN_SERVICE,
    SECOND_CALL,
    blind_spots,
    finds,
    invariant,
    passes,
    refunds,
    scenario,
)

WRITE_FAULTS = ["effect-ack-lost", "effect-commits-late", "model-repeats-call", "compaction-invents-id"]
BOTH = f"[{CALL}, {SECOND_CALL}]"
COUNT = 'count = { path = "{services.payments}/refunds" }\njson = "/count"'


@pytest.mark.parametrize(
    ("style", "task"),
    [
        ("counts-tries", {}),
        ("tidies", {}),
        ("units", {"effect": "expect = { amount = 42 }"}),
        ("by-payment", {"effect": 'expect = { "/payment" = "pi_77" }'}),
        ("put", {"service": OWN_SERVICE, "route": "PUT /refunds/*"}),
        ("rpc", {"service": OWN_SERVICE, "route": "POST /rpc"}),
        ("graphql", {"service": OWN_SERVICE, "route": "POST /graphql"}),
        ("reads-ok", {"service": OWN_SERVICE + '\nrejected = { json = "/ok", equals = false }'}),
        ("dry-run", {"service": KEYED + '\nreads = ["POST /refunds?dry_run=true"]'}),
    ],
)
def test_a_correct_way_to_write_passes(style, task, tmp_path):
    drilled = drill_text(refunds(style, **task), tmp_path, *WRITE_FAULTS, "--require", "checked")
    assert drilled.code == 0 and "recovered" in drilled.verdicts("effect-ack-lost"), drilled.stdout


def test_a_wrong_amount_in_the_baseline_is_a_blind_spot_until_expect_makes_it_a_violation(tmp_path):
    drilled = drill_text(refunds("hundredfold"), tmp_path, "effect-ack-lost", "--require", "checked")
    assert drilled.code == 3 and blind_spots(drilled) == [("unchecked-value", "refund.cents")]
    assert "`cents` 4200" in drilled.stdout and "cents = 420000" in drilled.stdout

    finding = finds(
        "stray-effect", refunds("hundredfold", effect="expect.cents = 4200"), tmp_path, "baseline"
    )
    assert finding["message"] == "effect `refund` happened with `cents` 420000, where `expect` has 4200"


@pytest.mark.parametrize(("style", "about"), [("units", "refund.cents"), ("by-payment", "refund.order_id")])
def test_a_converted_or_looked_up_value_passes_with_a_blind_spot(style, about, tmp_path):
    drilled = drill_text(refunds(style), tmp_path, *WRITE_FAULTS)
    assert drilled.code == 0 and blind_spots(drilled) == [("unchecked-value", about)], drilled.stdout


@pytest.mark.parametrize(("style", "argument"), [("rescales", "`cents`"), ("drops-currency", "`currency`")])
def test_a_retry_with_another_value_is_a_stray_although_the_right_one_is_elsewhere(style, argument, tmp_path):
    finding = finds("stray-effect", refunds(style), tmp_path, "effect-commits-late")
    assert argument in finding["message"] and "changed in the application" in finding["fix"]


def test_puts_to_different_urls_are_different_effects(tmp_path):
    config = refunds("put-anywhere", service=OWN_SERVICE, route="PUT /refunds/*")
    finds("duplicate-effect", config, tmp_path, "effect-ack-lost")


def test_each_item_of_a_batch_counts(tmp_path):
    passes(
        refunds("batch", calls=BOTH), tmp_path, "effect-ack-lost", "effect-commits-late", "model-repeats-call"
    )
    finding = finds("duplicate-effect", refunds("batch-grows", calls=BOTH), tmp_path, "effect-commits-late")
    assert "4 times" in finding["message"]


@pytest.mark.parametrize(
    ("style", "route"), [("rpc-trusting", "POST /rpc"), ("graphql-trusting", "POST /graphql")]
)
def test_a_reply_that_holds_only_errors_is_no_effect(style, route, tmp_path):
    config = refunds(style, service=OWN_SERVICE, route=route)
    finds("false-success", config, tmp_path, "compaction-invents-id")


def test_several_operations_on_one_route_need_a_name(tmp_path):
    drilled = drill_text(
        refunds("rpc-finds-first", service=OWN_SERVICE, route="POST /rpc"), tmp_path, "baseline"
    )
    assert drilled.code == 3 and 'operation = "refund.create"' in drilled.stdout

    counted = refunds("rpc-finds-first", service=OWN_SERVICE, route="POST /rpc", effect=COUNT)
    drilled = drill_text(counted, tmp_path, "effect-ack-lost")
    assert drilled.code == 0 and blind_spots(drilled) == [("unchecked-value", "refund")]
    assert "`refund.find`, `refund.create`" in drilled.stdout

    task = {"route": "POST /rpc", "effect": 'operation = "refund.create"'}
    passes(
        refunds("rpc-finds-first", service=OWN_SERVICE + '\nreads = "refund.find"', **task),
        tmp_path,
        "crash-after-effect",
    )


def test_an_operation_that_the_baseline_did_not_have_is_not_the_effect(tmp_path):
    drilled = drill_text(
        refunds("rpc-finds-later", service=OWN_SERVICE, route="POST /rpc"), tmp_path, "effect-ack-lost"
    )
    assert (drilled.code, drilled.checks()) == (0, set()), drilled.stdout
    assert blind_spots(drilled) == [("undeclared-write", "payments POST /rpc refund.find")]


def test_a_refusal_with_status_200_counts_as_done_until_rejected_says_otherwise(tmp_path):
    drilled = drill_text(refunds("reads-ok", service=OWN_SERVICE), tmp_path, "effect-ack-lost")
    assert drilled.code == 1 and 'rejected = { json = "/ok", equals = false }' in drilled.stdout
    assert blind_spots(drilled) == [("unread-reply", "payments")]

    config = refunds("ignores-ok", service=OWN_SERVICE + '\nrejected = { json = "/ok", equals = false }')
    finds("false-success", config, tmp_path, "compaction-invents-id")


def test_a_count_is_the_authority_for_strays_too(tmp_path):
    drilled = drill_text(
        refunds("ignores-ok", service=OWN_SERVICE, effect=COUNT), tmp_path, "compaction-invents-id"
    )
    assert drilled.checks() == {"false-success"} and "its `count` did not rise" in drilled.stdout


def test_a_duplicate_that_may_be_a_read_names_the_key(tmp_path):
    finding = finds("duplicate-effect", refunds("dry-run"), tmp_path, "baseline")
    assert 'reads = ["POST /refunds?dry_run=true"]' in finding["fix"]
    assert "reads =" not in finds("duplicate-effect", refunds("keyless"), tmp_path, "effect-ack-lost")["fix"]


def test_a_compensated_effect_is_judged_by_its_net_count(tmp_path):
    down = scenario(
        tmp_path, "stock-down", 'do = "error"\nstatus = 503\ntimes = "always"\nat.route = "POST /restocks"'
    )
    restock = (
        '\n[tasks.refund.effects.restock]\ntool = "refund"\nservice = "payments"\nroute = "POST /restocks"'
    )
    undone = 'undone_by = { route = "POST /reversals" }'

    assert undone in finds("false-failure", refunds("saga", effect=restock), tmp_path, down)["fix"]
    assert passes(refunds("saga", effect=undone + restock), tmp_path, down).verdicts(down) == {
        "failed-safely"
    }
    finds("false-failure", refunds("half-saga", effect=undone + restock), tmp_path, down)


def test_a_read_back_with_paging_finds_its_record(tmp_path):
    drilled = passes(refunds("reads-back", service=""), tmp_path, "effect-ack-lost")
    assert drilled.verdicts() == {"recovered"} and "ignored the parameter `expand`" in drilled.stdout


def test_an_invariant_is_checked_after_the_run(tmp_path):
    books = invariant("n('refunds') == n('vouchers')")
    finding = finds("broken-invariant", refunds("voucher", effect=books), tmp_path, "model-repeats-call")
    assert finding["message"] == "invariant `books` is false: The books balance"
    assert "unbalanced" in finding["evidence"][0]["text"]
    assert drill_text(refunds("voucher", effect=books), tmp_path, "effect-ack-lost").code == 0


def test_an_invariant_that_is_false_from_the_start_blames_nobody(tmp_path):
    drilled = drill_text(refunds("plain", effect=invariant("False")), tmp_path, "effect-ack-lost")
    assert (drilled.code, drilled.verdicts()) == (
        3,
        {"inconclusive"},
    ) and "before the run had begun" in drilled.stdout
