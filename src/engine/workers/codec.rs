//! Our own plan nodes on the wire.

use std::fmt;
use std::sync::Arc;

use datafusion::common::{internal_datafusion_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use prost::Message;

use super::remote_error;
use crate::engine::adapter::{Adapter, Plan};
use crate::engine::forgetting::Forget;
use crate::engine::{pauses, windows};
use crate::storage::{ScanMessage, SegmentScanExec, Segments, Store};

/// The first byte of each node.
const SCAN: u8 = 0;
const FORGET: u8 = 1;
/// Its name follows.
const ADAPTER: u8 = 2;

type Adapt = fn(Plan) -> Plan;

const ADAPTERS: [(&str, Adapt); 3] = [
    (windows::COUNT, windows::counting),
    (pauses::PAUSE, pauses::pausing),
    (remote_error::REPORT, remote_error::reporting),
];

#[derive(Clone)]
pub(super) struct Codec {
    pub store: Arc<Store>,
    /// Those of the statement's tables.
    pub segments: Arc<Segments>,
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Codec")
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(&self, node: Plan, bytes: &mut Vec<u8>, _: &dyn PhysicalProtoConverterExtension) -> Result<()> {
        match node.downcast_ref::<SegmentScanExec>() {
            Some(scan) => bytes.extend([SCAN].into_iter().chain(ScanMessage::of(scan)?.encode_to_vec())),
            None if node.is::<Forget>() => bytes.push(FORGET),
            None if node.is::<Adapter>() => bytes.extend([ADAPTER].into_iter().chain(node.name().bytes())),
            None => return not_impl_err!("{} cannot travel", node.name()),
        }
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        match (bytes, inputs) {
            ([SCAN, message @ ..], []) => {
                let message = ScanMessage::decode(message).map_err(|cause| internal_datafusion_err!("{cause}"))?;
                Ok(Arc::new(message.into_scan(&self.store, &self.segments, context)?))
            }
            ([FORGET], [input]) => Ok(Forget::above(Arc::clone(input))),
            ([ADAPTER, name @ ..], [input])
                if let Some((_, adapt)) = ADAPTERS.iter().find(|(own, _)| own.as_bytes() == name) =>
            {
                Ok(adapt(Arc::clone(input)))
            }
            _ => not_impl_err!("an unknown plan node"),
        }
    }
}
