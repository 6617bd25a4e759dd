//! JSON-RPC and GraphQL, whose requests say in their body what they do, and whose errors come with status 200.

use graphql_parser::query::{Definition, OperationDefinition, Selection, parse_query};
use scenarios::history::RemoteCall;
use scenarios::script::items;
use serde_json::Value;

use super::mcp;

/// The calls in a request's body. Empty unless every message in it is one.
pub(super) fn calls(body: &Value) -> Vec<RemoteCall> {
    if mcp::is_operation(body) {
        return mcp::calls(body);
    }
    let call = |message| json_rpc_call(message).or_else(|| graphql_call(message));
    items(body).iter().map(call).collect::<Option<_>>().unwrap_or_default()
}

fn json_rpc_call(message: &Value) -> Option<RemoteCall> {
    message.get("jsonrpc")?;
    Some(RemoteCall { name: message["method"].as_str()?.to_owned(), ..RemoteCall::default() })
}

fn graphql_call(message: &Value) -> Option<RemoteCall> {
    let chosen = message["operationName"].as_str().filter(|name| !name.is_empty());
    let Some(source) = message["query"].as_str() else {
        // A persisted query is sent by its name and its hash alone.
        message.pointer("/extensions/persistedQuery")?;
        return Some(RemoteCall { name: chosen?.to_owned(), ..RemoteCall::default() });
    };
    parse_query::<&str>(source).ok()?.definitions.iter().find_map(|definition| {
        let Definition::Operation(operation) = definition else { return None };
        let (label, selected, reads) = match operation {
            OperationDefinition::SelectionSet(selected) => (None, selected, true),
            OperationDefinition::Query(query) => (query.name, &query.selection_set, true),
            OperationDefinition::Subscription(query) => (query.name, &query.selection_set, true),
            OperationDefinition::Mutation(mutation) => (mutation.name, &mutation.selection_set, false),
        };
        let field = selected.items.iter().find_map(|item| match item {
            Selection::Field(field) if field.name != "__typename" => Some(field.name),
            _ => None,
        });
        let name = field.or(label).unwrap_or("anonymous").to_owned();
        (chosen.is_none() || chosen == label).then(|| RemoteCall {
            name,
            label: label.map(str::to_owned),
            reads,
            tool: false,
        })
    })
}

/// The positions of the calls in `request` whose answer in `reply` holds only errors.
pub(super) fn rejected_calls(request: &Value, reply: &Value) -> Vec<usize> {
    let answers = items(reply);
    let answer_to = |position: usize, call: &Value| match call.get("jsonrpc") {
        // The answers to a batch come in any order, and one error may stand for them all.
        Some(_) if reply.is_array() => answers.iter().find(|answer| answer["id"] == call["id"]),
        _ => answers.get(if reply.is_array() { position } else { 0 }),
    };
    let calls = items(request).iter().enumerate();
    calls
        .filter(|(position, call)| {
            answer_to(*position, call).is_some_and(|answer| {
                holds_only_errors(answer) || (mcp::is_operation(call) && mcp::is_rejection(answer))
            })
        })
        .map(|(at, _)| at)
        .collect()
}

fn holds_only_errors(answer: &Value) -> bool {
    let has_errors =
        !answer["error"].is_null() || answer["errors"].as_array().is_some_and(|list| !list.is_empty());
    let has_data =
        answer["data"].as_object().is_some_and(|fields| fields.values().any(|field| !field.is_null()));
    has_errors && !has_data && answer["result"].is_null()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn summary(body: &Value) -> Vec<(String, bool)> {
        calls(body).into_iter().map(|call| (call.name, call.reads)).collect()
    }

    #[test]
    fn a_graphql_query_is_a_read_and_a_mutation_is_not() {
        let document =
            "# two\nquery Find { orders { id } } mutation Pay($id: ID!) { paid: refund(id: $id) { id } }";
        assert_eq!(
            summary(&json!({"query": document, "operationName": "Find"})),
            [("orders".to_owned(), true)]
        );
        assert_eq!(
            summary(&json!({"query": document, "operationName": "Pay"})),
            [("refund".to_owned(), false)]
        );
        assert_eq!(summary(&json!({"query": "{ orders { id } }"})), [("orders".to_owned(), true)]);
    }

    #[test]
    fn a_search_or_a_payment_method_is_no_call() {
        assert_eq!(summary(&json!({"query": "refund policy"})), []);
        assert_eq!(summary(&json!({"method": "card"})), []);
        assert_eq!(summary(&json!([])), []);
    }

    #[test]
    fn only_an_answer_with_no_data_is_a_rejection() {
        let (query, errors) = (json!({"query": "mutation { a b }"}), json!([{"message": "no"}]));
        assert_eq!(rejected_calls(&query, &json!({"errors": errors, "data": {"a": null}})), [0]);
        assert!(rejected_calls(&query, &json!({"errors": errors, "data": {"a": 1, "b": null}})).is_empty());

        let batch =
            json!([{"jsonrpc": "2.0", "id": 1, "method": "a"}, {"jsonrpc": "2.0", "id": 2, "method": "a"}]);
        assert_eq!(rejected_calls(&batch, &json!([{"id": 2, "error": {}}, {"id": 1, "result": null}])), [1]);
        assert_eq!(rejected_calls(&batch, &json!({"id": null, "error": {}})), [0, 1]);
    }
}
