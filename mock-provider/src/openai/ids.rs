//! The shapes of the ids in a generation's output.

use crate::store::Ids;
use crate::turn::generation::IdKind;

pub(crate) fn item_id(kind: IdKind, ids: &mut Ids) -> String {
    let prefix = match kind {
        IdKind::Call => return ids.generate("call_", 24),
        IdKind::Message => "msg_",
        IdKind::CallItem => "fc_",
        IdKind::Reasoning => "rs_",
        IdKind::Compaction => "cmp_",
        IdKind::McpList => "mcpl_",
        IdKind::McpApproval => "mcpr_",
        IdKind::McpCall => "mcp_",
    };
    ids.generate(prefix, 50)
}
