//! The `provision.*` settings. Names are checked here, so that none can be taken for a flag or a path.

use std::time::Duration;

use super::parse;
use super::values::{Values, missing};
use crate::core::clusters::Rules;
use crate::support::error::Result;
use crate::support::names::is_dns_label;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    CloudBuild,
    Local,
}

#[derive(Clone, Debug)]
pub struct ProvisionSettings {
    pub project: String,
    pub rules: Rules,
    pub network: String,
    pub domain: Option<String>,
    pub dns_zone: Option<String>,
    pub state_bucket: Option<String>,
    /// Project, location and name.
    pub argo_cluster: Option<[String; 3]>,
    pub argo_namespace: String,
    pub argo_prefix: String,
    /// Namespace and name.
    pub workload_account: [String; 2],
    pub workload_identity: Option<String>,
    pub runner: Runner,
    pub build_image: Option<String>,
    pub build_account: Option<String>,
    pub build_timeout: Duration,
    pub timeout: Duration,
    pub interval: Duration,
}

impl ProvisionSettings {
    /// Names all that decides which clusters are made.
    pub fn target(&self) -> String {
        format!("{} {:?}", self.project, self.rules)
    }

    /// A plan needs none of these, so they are not required at start.
    pub fn check_can_build(&self) -> Result<()> {
        let needs = [
            ("provision.domain", self.domain.is_some()),
            ("provision.dns_zone", self.dns_zone.is_some()),
            ("provision.argo_cluster", self.argo_cluster.is_some()),
            (
                "provision.build_image",
                self.build_image.is_some() || self.runner == Runner::Local,
            ),
        ];
        needs
            .into_iter()
            .find(|(_, is_met)| !is_met)
            .map_or(Ok(()), |(key, _)| Err(missing(key)))
    }
}

type Parsed<T> = Result<T, &'static str>;

pub fn read(values: &Values) -> Result<Option<ProvisionSettings>> {
    let reserved = values
        .list("provision.reserved_octets")
        .iter()
        .map(|text| octet(text))
        .collect::<Parsed<_>>();
    let project = values.optional("provision.project", name)?;
    let settings = ProvisionSettings {
        rules: Rules {
            spare: values.get("provision.spare_clusters", parse::whole)?,
            fixed: values.optional("provision.override_clusters", parse::whole)?,
            max_jump: values.get("provision.max_jump", parse::whole)?,
            base_octet: values.get("provision.base_octet", octet)?,
            reserved_octets: reserved.map_err(|problem| values.wrong("provision.reserved_octets", problem))?,
            region: values.get("provision.region", label)?,
        },
        network: values.get("provision.network", name)?,
        domain: values.optional("provision.domain", domain)?,
        dns_zone: values.optional("provision.dns_zone", label)?,
        state_bucket: values.optional("provision.state_bucket", name)?,
        argo_cluster: values.optional("provision.argo_cluster", |text| {
            parts(text, name).ok_or("expected PROJECT/LOCATION/NAME, such as acme-ops/us-central1/argo")
        })?,
        argo_namespace: values.get("provision.argo_namespace", label)?,
        argo_prefix: values.optional("provision.argo_prefix", prefix)?.unwrap_or_default(),
        workload_account: values.get("provision.workload_account", |text| {
            parts(text, label).ok_or("expected NAMESPACE/NAME, such as fleet-system/workload")
        })?,
        workload_identity: values.optional("provision.workload_identity", email)?,
        runner: values.get("provision.runner", runner)?,
        build_image: values.optional("provision.build_image", name)?,
        build_account: values.optional("provision.build_account", email)?,
        build_timeout: values.get("provision.build_timeout", parse::duration)?,
        timeout: values.get("provision.timeout", parse::duration)?,
        interval: values.get("provision.interval", parse::duration)?,
        project: project.clone().unwrap_or_default(),
    };
    Ok(project.map(|_| settings))
}

fn octet(text: &str) -> Parsed<u8> {
    text.parse().map_err(|_| "expected a whole number from 0 to 255")
}

fn name(text: &str) -> Parsed<String> {
    let is_name = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c));
    is_name
        .then(|| text.to_owned())
        .ok_or("expected a name of letters, digits and -_.:/@")
}

fn label(text: &str) -> Parsed<String> {
    is_dns_label(text)
        .then(|| text.to_owned())
        .ok_or("expected a name of lowercase letters, digits and dashes")
}

fn prefix(text: &str) -> Parsed<String> {
    label(&format!("{text}cluster-255")).map(|_| text.to_owned())
}

fn domain(text: &str) -> Parsed<String> {
    let text = text.strip_suffix('.').unwrap_or(text);
    text.split('.')
        .all(is_dns_label)
        .then(|| text.to_owned())
        .ok_or("expected a domain, such as example.com")
}

fn email(text: &str) -> Parsed<String> {
    name(text)
        .ok()
        .filter(|text| text.contains('@'))
        .ok_or("expected the email of a service account")
}

fn parts<const N: usize>(text: &str, part: fn(&str) -> Parsed<String>) -> Option<[String; N]> {
    text.split('/')
        .map(part)
        .collect::<Parsed<Vec<_>>>()
        .ok()?
        .try_into()
        .ok()
}

fn runner(text: &str) -> Parsed<Runner> {
    match text {
        "cloud_build" => Ok(Runner::CloudBuild),
        "local" => Ok(Runner::Local),
        _ => Err("expected cloud_build or local"),
    }
}
