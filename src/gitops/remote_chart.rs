//! A chart in a Helm or OCI repository, fetched with Helm.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::support::error::Result;
use crate::support::process::Program;

pub const OCI: &str = "oci://";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RemoteChart {
    /// As an Application names it. That of an OCI registry has no scheme.
    pub repository: String,
    pub name: String,
    /// None for the newest.
    pub version: Option<String>,
}

impl RemoteChart {
    /// From the repository's URL with the chart's name as its last step.
    pub fn at(address: &str, version: Option<&str>) -> Option<Self> {
        let (repository, name) = address.trim_end_matches('/').rsplit_once('/')?;
        (!repository.ends_with('/')).then(|| Self {
            repository: repository.trim_start_matches(OCI).into(),
            name: name.into(),
            version: version.map(Into::into),
        })
    }

    /// Unpacks it in an empty folder. Returns the chart's own folder there, or why Helm could not.
    pub async fn pull(&self, folder: &Path) -> Result<Result<PathBuf, String>> {
        let mut arguments = vec!["pull".to_owned(), "--untar".into()];
        arguments.push(format!("--untardir={}", folder.display()));
        arguments.extend(self.version.iter().map(|version| format!("--version={version}")));
        if self.is_oci() {
            arguments.push(self.to_string());
        } else {
            arguments.extend([format!("--repo={}", self.repository), "--".into(), self.name.clone()]);
        }
        let helm = Program::new("helm", Duration::from_secs(120)).args(arguments);
        let output = helm.output().await?;
        if !output.is_success {
            return Ok(Err(output.complaint()));
        }
        let mut unpacked = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let chart = unpacked.find(|entry| entry.path().join("Chart.yaml").is_file());
        Ok(chart.map(|it| it.path()).ok_or_else(|| "it has no Chart.yaml".into()))
    }

    fn is_oci(&self) -> bool {
        !self.repository.contains("://")
    }
}

impl fmt::Display for RemoteChart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_oci() { OCI } else { "" };
        write!(f, "{scheme}{}/{}", self.repository.trim_end_matches('/'), self.name)
    }
}
