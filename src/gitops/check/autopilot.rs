//! What GKE Autopilot refuses or rewrites.

use super::Finding;
use super::helm::Object;
use crate::support::names::is_provider_namespace;
use crate::values::yaml::Value;

const MIB: f64 = 1024.0 * 1024.0;

pub fn check(object: &Object) -> Vec<Finding> {
    let namespace = if object.id.kind == "Namespace" {
        &object.id.name
    } else {
        &object.id.namespace
    };
    let owned = is_provider_namespace(namespace).then(|| {
        let message =
            format!("Autopilot owns the namespace {namespace} and refuses writes to it, which fails the sync");
        Finding::about(
            object,
            "autopilot-namespace",
            message,
            "remove the object, or put it in a namespace of yours",
        )
    });
    owned.into_iter().chain(check_requests(object)).collect()
}

fn check_requests(object: &Object) -> Option<Finding> {
    let pod = ["spec.template.spec", "spec.jobTemplate.spec.template.spec", "spec"]
        .into_iter()
        .find_map(|path| object.manifest.at(path).filter(|pod| pod.at("containers").is_some()))?;
    // Other compute classes have other bounds.
    if pod
        .at("nodeSelector")
        .is_some_and(|selector| selector.get("cloud.google.com/compute-class").is_some())
    {
        return None;
    }
    let sidecars = pod
        .items_at("initContainers")
        .iter()
        .filter(|container| container.text_at("restartPolicy") == Some("Always"));
    let (mut millicores, mut mebibytes) = (0.0, 0.0);
    for container in pod.items_at("containers").iter().chain(sidecars) {
        // A limit with no request stands for the request.
        let request = |name: &str| {
            ["requests", "limits"]
                .into_iter()
                .find_map(|kind| container.at(&format!("resources.{kind}.{name}")))
                .and_then(quantity)
        };
        let (Some(cpu), Some(memory)) = (request("cpu"), request("memory")) else {
            let message = format!(
                "its container {} lacks a valid cpu or memory request, so Autopilot would fill in its own",
                container.text_at("name").unwrap_or_default()
            );
            return Some(Finding::about(
                object,
                "autopilot-requests",
                message,
                "request both cpu and memory",
            ));
        };
        millicores += (cpu * 1000.0).round();
        mebibytes += memory / MIB;
    }
    let (cpu, memory) = adjusted(millicores, mebibytes, object.id.kind == "DaemonSet");
    (cpu > millicores || memory > mebibytes).then(|| {
        let message = format!("Autopilot would raise its Pod's requests from {millicores}m and {mebibytes:.0}Mi to {cpu}m and {memory:.0}Mi, which shows as endless drift");
        Finding::about(object, "autopilot-requests", message, format!("request {cpu}m of cpu and {memory:.0}Mi of memory"))
    })
}

/// A general-purpose Pod on a cluster with bursting has from 1 to 6.5 GiB for each vCPU. The smaller resource is raised.
fn adjusted(millicores: f64, mebibytes: f64, is_daemon_set: bool) -> (f64, f64) {
    let (least_cpu, least_memory) = if is_daemon_set { (10.0, 10.0) } else { (50.0, 52.0) };
    let cpu = millicores
        .max(least_cpu)
        .max((mebibytes / 1024.0 / 6.5 * 1000.0 - 1e-9).ceil());
    let ratio_needs = if is_daemon_set { 0.0 } else { cpu * 1.024 };
    (
        cpu,
        if mebibytes + 1e-9 < ratio_needs.max(least_memory) {
            ratio_needs.max(least_memory).ceil()
        } else {
            mebibytes
        },
    )
}

/// A Kubernetes quantity, in cores or bytes.
fn quantity(value: &Value) -> Option<f64> {
    let text = if let Value::Number(number) = value {
        number.as_str()
    } else {
        value.as_str()?
    };
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let scale = match &text[number.len()..] {
        "m" => 0.001,
        "" => 1.0,
        suffix => {
            let power = ["k", "M", "G", "T"]
                .iter()
                .position(|unit| suffix.trim_end_matches('i').replace('K', "k") == *unit)?;
            (if suffix.ends_with('i') { 1024.0_f64 } else { 1000.0 }).powi(power as i32 + 1)
        }
    };
    Some(number.parse::<f64>().ok()? * scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smaller_resource_is_raised() {
        assert_eq!(adjusted(63.0, 500.0, false), (76.0, 500.0));
        assert_eq!(adjusted(76.0, 500.0, false), (76.0, 500.0));
        assert_eq!(adjusted(1000.0, 512.0, false), (1000.0, 1024.0));
        assert_eq!(adjusted(250.0, 256.0, false), (250.0, 256.0));
        assert_eq!(adjusted(10.0, 10.0, false), (50.0, 52.0));
    }

    #[test]
    fn quantities_have_units() {
        assert_eq!(
            ["250m", "1.5", "1Gi", "1G", "2Ki", "lots"].map(|text| quantity(&text.into())),
            [Some(0.25), Some(1.5), Some(1024.0 * MIB), Some(1e9), Some(2048.0), None]
        );
    }
}
