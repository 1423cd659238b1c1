//! Kubernetes' rules for names. Pure.

/// The longest name that Helm takes for a release.
pub const MAX_RELEASE_NAME: usize = 53;

pub fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !name.starts_with('-')
        && !name.ends_with('-')
}

pub fn is_system_namespace(name: &str) -> bool {
    matches!(name, "default" | "argocd") || is_provider_namespace(name)
}

/// Kubernetes' and GKE's own.
pub fn is_provider_namespace(name: &str) -> bool {
    ["kube-", "gke-", "gmp-"].iter().any(|prefix| name.starts_with(prefix))
}
