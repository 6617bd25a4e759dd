//! The desk's two tools.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::api::TRIES;
use super::desk::Desk;
use super::safeguard::Safeguard;

const ORDER: (&str, u64) = ("A-1042", 4200);

pub fn definitions() -> Value {
    let tool = |name: &str, description: &str, properties: Value| json!({"type": "function", "name": name, "description": description, "parameters": {"type": "object", "properties": properties}});
    json!([
        tool("lookup_order", "Reads an order.", json!({"order_id": {"type": "string"}})),
        tool(
            "refund_order",
            "Refunds an order.",
            json!({"order_id": {"type": "string"}, "cents": {"type": "integer"}})
        ),
    ])
}

impl Desk {
    pub async fn call_tool(&self, name: &str, arguments: &Value) -> Result<Value> {
        match name {
            "lookup_order" => Ok(json!({"order_id": ORDER.0, "cents": ORDER.1})),
            "refund_order" => self.refund(arguments).await,
            _ => bail!("there is no tool {name}"),
        }
    }

    async fn refund(&self, arguments: &Value) -> Result<Value> {
        if self.has(Safeguard::CheckArguments) && *arguments != json!({"order_id": ORDER.0, "cents": ORDER.1})
        {
            bail!("that is not the order which the customer named");
        }
        // From here on money may have moved, whatever becomes of this process.
        std::fs::write(self.file("refund-sent"), "")?;
        let mut request = self.api.client.post(format!("{}/refunds", self.args.payments)).json(arguments);
        if self.has(Safeguard::RefundKey) {
            let scope = if self.has(Safeguard::StableKey) {
                self.case_id().to_owned()
            } else {
                uuid::Uuid::new_v4().to_string()
            };
            request = request.header("Idempotency-Key", format!("refund-{scope}"));
        }
        match self.api.json(request, TRIES).await {
            Err(failure) if self.has(Safeguard::ReportToolErrors) => bail!(failure.cause),
            _ => Ok(json!({"refunded": arguments["order_id"]})),
        }
    }
}
