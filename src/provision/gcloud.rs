//! The one door to Google Cloud.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::root::BUILD_CONFIG;
use crate::core::clusters::{Listed, index_of};
use crate::support::error::{Context, Error, Result};
use crate::support::process::Program;

pub struct Gcloud<'a> {
    pub project: &'a str,
    pub region: &'a str,
    pub timeout: Duration,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloudBuild {
    pub id: String,
    /// Absent when it is STATUS_UNKNOWN.
    pub status: Option<String>,
    pub log_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cluster {
    name: String,
    location: Option<String>,
    #[serde(default)]
    resource_labels: BTreeMap<String, String>,
}

impl Gcloud<'_> {
    pub async fn clusters(&self) -> Result<Vec<Listed>> {
        let clusters: Vec<Cluster> = self.call("container clusters list", &[], None).await?;
        let ours = |cluster: Cluster| {
            Some(Listed {
                index: index_of(&cluster.name)?,
                location: cluster.location.unwrap_or_else(|| self.region.to_owned()),
                octet: cluster
                    .resource_labels
                    .get("fleetrender-octet")
                    .and_then(|octet| octet.parse().ok()),
            })
        };
        Ok(clusters.into_iter().filter_map(ours).collect())
    }

    /// Returns once the build exists.
    pub async fn submit(&self, folder: &Path) -> Result<CloudBuild> {
        let arguments = [
            ".".into(),
            format!("--config={BUILD_CONFIG}"),
            "--async".into(),
            self.region_flag(),
        ];
        self.call("builds submit", &arguments, Some(folder)).await
    }

    pub async fn describe(&self, id: &str) -> Result<CloudBuild> {
        self.call("builds describe", &[id.into(), self.region_flag()], None)
            .await
    }

    pub async fn find(&self, tag: &str) -> Result<Option<CloudBuild>> {
        let arguments = [format!("--filter=tags='{tag}'"), self.region_flag()];
        Ok(self
            .call::<Vec<CloudBuild>>("builds list", &arguments, None)
            .await?
            .pop())
    }

    fn region_flag(&self) -> String {
        format!("--region={}", self.region)
    }

    async fn call<T: DeserializeOwned>(&self, command: &str, arguments: &[String], folder: Option<&Path>) -> Result<T> {
        // The verbosity is named because the user's own could hide the warning below.
        let mut gcloud = Program::new("gcloud", self.timeout)
            .args(command.split(' '))
            .args(arguments)
            .args([
                &format!("--project={}", self.project),
                "--format=json",
                "--verbosity=warning",
                "--quiet",
            ]);
        if let Some(folder) = folder {
            gcloud = gcloud.with(|command| command.current_dir(folder));
        }
        let activity = format!("`gcloud {command}`");
        let output = gcloud.output().await.map_err(|error| error.during(&activity))?;
        if !output.is_success {
            return Err(Error::failed(format!("{activity} failed: {}", output.complaint())));
        }
        // When zones are silent it exits with 0, and its JSON shows no sign of them.
        if ["did not respond", "may be incomplete"]
            .iter()
            .any(|words| output.stderr.contains(words))
        {
            return Err(
                Error::failed(format!("{activity} gave a partial listing: {}", output.complaint()))
                    .hint("nothing is built until every zone answers"),
            );
        }
        serde_json::from_str(&output.stdout).context(format!("cannot read what {activity} printed"))
    }
}
