//! From the commit to the cluster, against recorded replies. `argo_cd::delivery` has the real Argo CD.

pub mod argo;
mod arrivals;
mod removals;
mod stale_verdicts;
pub mod tracking;
mod trouble;
mod webhooks;

const BATCH: &str = "clusters/cluster-0/batch-0-values.yaml";
const NETWORKING: &str = "clusters/cluster-0/networking-values.yaml";
