use async_openai::Client;
use async_openai::types::responses::{CreateResponse, OutputItem, ResponseStreamEvent};
use futures::StreamExt;
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let refunds = std::env::var("PAYMENTS_URL")? + "/refunds";
    let parameters = json!({"type": "object", "properties": {"order_id": {"type": "string"}}});
    let tools = json!([{"type": "function", "name": "refund_order", "parameters": parameters}]);
    let client = Client::new();
    let (mut input, mut previous) = (json!(arguments[2]), None);
    loop {
        let request: CreateResponse = serde_json::from_value(
            json!({"model": "gpt-5", "tools": tools, "input": input, "previous_response_id": previous}),
        )?;
        let mut reply = None;
        if arguments[1] == "streamed" {
            let mut events = client.responses().create_stream(request).await?;
            while let Some(event) = events.next().await {
                match event? {
                    ResponseStreamEvent::ResponseOutputTextDelta(event) => print!("{}", event.delta),
                    ResponseStreamEvent::ResponseCompleted(event) => reply = Some(event.response),
                    _ => {}
                }
            }
        } else {
            let response = reply.insert(client.responses().create(request).await?);
            print!("{}", response.output_text().unwrap_or_default());
        }
        let mut results = Vec::new();
        for item in reply.iter().flat_map(|response| &response.output) {
            if let OutputItem::FunctionCall(call) = item {
                let refund = reqwest::Client::new().post(&refunds).body(call.arguments.clone());
                let output = refund.send().await?.error_for_status()?.text().await?;
                results
                    .push(json!({"type": "function_call_output", "call_id": call.call_id, "output": output}));
            }
        }
        if results.is_empty() {
            return Ok(());
        }
        (input, previous) = (results.into(), reply.map(|response| response.id));
    }
}
