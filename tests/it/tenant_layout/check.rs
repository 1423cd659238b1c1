//! `check`, for a chart that deploys one tenant, and for one that deploys nobody.

use std::fs;
use std::path::PathBuf;

use super::init::URL;
use super::{create_chart, insert, update, world};
use crate::support::{Output, World, assert_contains, require_program, write_file};

const DEPLOYMENT: &str = "charts/wiki/templates/deployment.yaml";
const OWN_SET: &str = "apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: tenants}
spec:
  goTemplate: true
  generators: [{git: {files: [{path: argo-production/clusters/*/tenants/*.yaml}]}}]
  template:
    metadata: {name: '{{ trimSuffix \".yaml\" .path.filename }}-{{ index .path.segments 2 }}'}
    spec:
      source: {path: charts/wiki, helm: {valueFiles: ['/{{ .path.path }}/{{ .path.filename }}']}}
      destination: {name: '{{ index .path.segments 2 }}', namespace: '{{ trimSuffix \".yaml\" .path.filename }}'}
";

/// `helm create` and `init --chart`, in the folder `new`.
struct Site {
    world: World,
    helm: PathBuf,
}

impl Site {
    fn init(flags: &[&str]) -> Option<Self> {
        let (helm, world) = (require_program("helm")?, world(&[]));
        create_chart(&helm, &world.home.join("new/charts/wiki"));
        let init = ["init", "new", "--repo-url", URL, "--chart", "charts/wiki"];
        world.run(&[&init, flags].concat()).success();
        Some(Self { world, helm })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.world.home.join("new").join(name)
    }

    fn render(&self) {
        self.world.run(&["render", "--out", "new/argo-production"]).success();
    }

    fn check(&self, flags: &[&str]) -> Output {
        let call = self.world.fleetrender(&[&["check", "new", "--json"], flags].concat());
        call.path(self.helm.parent().unwrap()).run()
    }

    /// Each as `code: message`.
    fn findings(&self) -> Vec<String> {
        let report = self.check(&[]).json();
        let findings = report["findings"].as_array().unwrap().iter();
        Vec::from_iter(
            findings.map(|it| format!("{}: {}", it["code"].as_str().unwrap(), it["message"].as_str().unwrap())),
        )
    }

    #[track_caller]
    fn finds_only(&self, words: &str) {
        let findings = self.findings();
        assert_eq!(findings.len(), 1, "{findings:#?}");
        assert_contains(&findings[0], words);
    }

    #[track_caller]
    fn replace(&self, name: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert_contains(&text, old);
        write_file(&self.path(name), text.replace(old, new));
    }

    fn replace_templates(&self, template: &str) {
        fs::remove_dir_all(self.path("charts/wiki/templates")).unwrap();
        write_file(&self.path("charts/wiki/templates/all.yaml"), template);
    }
}

#[test]
fn the_output_of_helm_create_passes_with_a_sample_and_with_real_tenants() {
    let Some(site) = Site::init(&["--staging", "--layers", "--hierarchy"]) else {
        return;
    };
    let report = site.check(&[]).success().json();
    assert_eq!(report["used_sample"], true);
    assert_eq!(report["applications"], 2 * (1 + 2 * 2 + 4));

    insert(&site.world, "a b");
    update(&site.world, "b", "state = 'stopped'");
    write_file(
        &site.path("argo-production/clusters/eu/tenants/theirs.yaml"),
        "not: [ours",
    );
    let render = site
        .world
        .fleetrender(&["render", "--out", "new/argo-production", "--checkout", "new"]);
    render
        .env("FLEETRENDER_CONFIG", "new/argo-production/fleetrender.yaml")
        .run()
        .success();
    let report = site.check(&[]).success().json();
    assert_eq!(report["applications"], 2 * (1 + 2 + 2));
    assert_eq!(report["not_checked"], serde_json::json!([]));
    assert_eq!(
        site.check(&["--autopilot"]).exits(3).json()["findings"][0]["code"],
        "autopilot-requests"
    );
}

#[test]
fn a_chart_that_renders_nothing_or_ignores_the_values_is_found() {
    let Some(site) = Site::init(&[]) else { return };
    let object = "kind: ConfigMap\napiVersion: v1\nmetadata: {name: wiki}\n";
    site.replace_templates(object);
    site.finds_only("ignores-values: it renders the same whatever its values are");

    insert(&site.world, "a off");
    update(&site.world, "off", "tag = 'off', cluster = 'us'");
    site.render();
    site.finds_only("whatever `image.tag` is, for argo-production/clusters/eu/tenants/tenant-a.yaml");
    site.replace_templates(&format!(
        "{{{{ if ne .Values.image.tag \"off\" }}}}{object}{{{{ end }}}}"
    ));
    let crd = "kind: CustomResourceDefinition\napiVersion: apiextensions.k8s.io/v1\nmetadata: {name: a.b.c}\n";
    write_file(&site.path("charts/wiki/crds/a.yaml"), crd);
    site.finds_only("renders-nothing: it renders nothing of off");

    update(&site.world, "off", "tag = 'on', cluster = 'eu'");
    site.render();
    site.finds_only("two-owners");
    site.replace(
        "argo-production/values/applications.yaml",
        "prefix:",
        "helm: {skipCrds: true}\nprefix:",
    );
    assert_eq!(site.findings(), [""; 0]);
}

#[test]
fn a_misspelt_key_and_a_pinned_image_are_found_and_a_key_that_waits_for_a_switch_is_not() {
    let Some(site) = Site::init(&[]) else { return };
    fs::remove_file(site.path("charts/wiki/values.schema.json")).unwrap();
    site.replace("argo-production/fleetrender.yaml", "schema:", "# schema:");
    create_chart(&site.helm, &site.path("charts/wiki/charts/db"));
    insert(&site.world, "a b");
    let waiting = r#"{"ingress": {"className": "x", "annotations": {"a": "b"}}, "db": {"ingress": {"className": "x"}},
                      "autoscaling": {"targetMemoryUtilizationPercentage": 70}}"#;
    fs::remove_file(site.path("charts/wiki/charts/db/values.schema.json")).unwrap();
    update(&site.world, "a", &format!("tag = null, extra = '{waiting}'"));
    update(
        &site.world,
        "b",
        r#"extra = '{"replicaCount": 2, "service": {"prot": 8080}}'"#,
    );
    site.render();
    site.finds_only("ignores-values: it renders the same whatever `service.prot` is");

    fs::remove_dir_all(site.path("charts/wiki/charts/db")).unwrap();
    site.world
        .db
        .sql(r#"update accounts set extra = '{"replicaCount": 2}'"#);
    site.render();
    site.replace(DEPLOYMENT, ".Values.image.tag | default", "");
    site.finds_only("ignores-values: it renders the same whatever `image.tag` is");
}

#[test]
fn a_stop_that_stops_nothing_is_found_with_no_stopped_tenant() {
    let Some(site) = Site::init(&[]) else { return };
    insert(&site.world, "a");
    update(&site.world, "a", r#"extra = '{"replicaCount": 3}'"#);
    site.render();
    site.replace(DEPLOYMENT, ".Values.replicaCount", ".Values.replicaCount | default 1");
    site.finds_only("never-stops: files.stopped scales no workload to zero");
    site.replace(
        DEPLOYMENT,
        ".Values.replicaCount | default 1",
        r#"or .Values.replicaCount (fail "too few")"#,
    );
    site.finds_only("never-stops: Helm fails with files.stopped");
}

#[test]
fn a_chart_is_found_under_the_name_of_an_environments_folder_and_at_the_root_of_a_checkout() {
    let Some(site) = Site::init(&[]) else { return };
    fs::rename(site.path("charts/wiki"), site.path("app")).unwrap();
    site.replace("argo-production/fleetrender.yaml", "charts/wiki", "app");
    for (old, new) in [("charts/wiki", "app"), ("\"app\"", "\".\"")] {
        site.replace("argo-production/values/applications.yaml", old, new);
        let report = site.check(&[]).success().json();
        assert_eq!(
            (&report["applications"], &report["not_checked"]),
            (&9.into(), &serde_json::json!([]))
        );
    }
}

#[test]
fn a_revision_that_argo_cd_would_refuse_and_a_chart_that_needs_values_are_named() {
    let Some(site) = Site::init(&[]) else { return };
    write_file(
        &site.path("charts/wiki/templates/needs.yaml"),
        r#"{{ $_ := required "a tag" .Values.image.tag }}"#,
    );
    let report = site.check(&[]).success().json();
    assert_contains(
        report["not_checked"][0].as_str().unwrap(),
        "needs values that a sample tenant lacks",
    );

    insert(&site.world, "a");
    update(&site.world, "a", r#"routing = '{"chartVersion": "v2"}'"#);
    site.render();
    site.finds_only("render: its chart is at v2 and its values at main");
}

#[test]
fn a_set_of_ones_own_over_the_tenants_files_is_checked_too() {
    let Some(site) = Site::init(&[]) else { return };
    let set = site.path("argo-production/app/Applicationset.yaml");
    write_file(&set, OWN_SET);
    assert_eq!(site.check(&[]).success().json()["applications"], 1 + 4);
    insert(&site.world, "a");
    site.render();
    assert_eq!(site.check(&[]).success().json()["applications"], 1 + 1);

    write_file(&set, OWN_SET.replace("valueFiles", "ignored"));
    site.finds_only(
        "ignores-values: its Application gives argo-production/clusters/eu/tenants/tenant-a.yaml to no chart",
    );
    write_file(&set, OWN_SET.replace("clusters/*/tenants", "clusters/us/tenants"));
    site.finds_only("unused-values: no generator makes an Application from");

    // With no chart to find, Helm is not run for each.
    write_file(&set, OWN_SET.replace("charts/wiki", "none"));
    site.world
        .db
        .sql("insert into accounts (id) select generate_series(1, 3999)");
    site.render();
    let findings = site.findings().join("\n");
    assert_contains(&findings, "set-size: one ApplicationSet makes 4000 Applications");
    assert_contains(&findings, "folder-size: eu has 4000 tenants");
}

#[test]
fn with_batches_a_chart_for_one_tenant_and_a_chart_that_only_loops_are_found() {
    let Some(mut site) = Site::init(&[]) else { return };
    fs::remove_file(site.path("charts/wiki/values.schema.json")).unwrap();
    fs::remove_file(site.path("argo-production/fleetrender.yaml")).unwrap();
    let set = OWN_SET.replace("tenants/*.yaml", "batch-*-values.yaml");
    write_file(&site.path("argo-production/app/Applicationset.yaml"), set);
    assert_contains(
        &site.findings().join("\n"),
        "renders-nothing: it renders nothing of acme",
    );

    site.world.set("files.layout", "batch");
    insert(&site.world, "a b");
    site.render();
    let looping = "{{ range .Values.tenants }}\n---\nkind: ConfigMap\napiVersion: v1
metadata: {name: wiki, namespace: {{ .namespace }}, annotations: {argocd.argoproj.io/sync-wave: '0'}}\nDATA\n{{ end }}";
    let about_values = || {
        Vec::from_iter(
            site.findings()
                .into_iter()
                .filter(|it| !it.starts_with("unused-values")),
        )
    };
    site.replace_templates(&looping.replace("DATA", ""));
    assert_contains(
        &about_values().join("\n"),
        "ignores-values: it renders the same whatever values the tenants have",
    );
    site.replace_templates(&looping.replace("DATA", "data: {tag: {{ .image.tag }} }"));
    assert_eq!(about_values(), [""; 0]);

    // In a namespace of the chart's choosing, and but for a tenant whose id is a part of another's.
    insert(&site.world, "a-b");
    site.render();
    let elsewhere = looping.replace(
        "name: wiki, namespace: {{ .namespace }}",
        "name: {{ .namespace }}, namespace: all",
    );
    let skipping = elsewhere.replace("\n---", "{{ if ne .namespace \"tenant-a\" }}\n---");
    site.replace_templates(&skipping.replace("DATA", "data: {tag: {{ .image.tag }} }{{ end }}"));
    assert_eq!(about_values().len(), 1);
    assert_contains(&about_values()[0], "renders-nothing: it renders nothing of a,");
}
