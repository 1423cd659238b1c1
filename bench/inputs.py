"""The files in git that the optional features read."""

LAYER = """\
  - id: {id}
    path: {{directory: {directory}}}
    values: {{configMap: {{name: values.yaml}}}}
    templates: {{configMap: {{name: entry.yaml, values: {{merge: {{strategy: ConfigMapsInLayerOrder}}}}}}}}
"""

LAYERS = {
    "layers/schema.yaml": "variables: [{name: stage}, {name: cluster}]\nlayers:\n"
    + LAYER.format(id="base", directory="base")
    + LAYER.format(id="stage", directory="stages/<< stage >>")
    + LAYER.format(id="cluster", directory="clusters/<< cluster >>"),
    "layers/base/values.yaml": "replicas: 1\ncpu: 250m\n",
    "layers/base/entry.yaml": "api: {replicas: {{ .replicas }}, resources: {requests: {cpu: {{ .cpu }}}}}\n",
    "layers/stages/production/values.yaml": "replicas: 2\n",
    "layers/stages/production/entry.yaml": "env: {LOG_LEVEL: INFO, STAGE: production}\n",
    **{f"layers/clusters/cluster-{n}/entry.yaml": f"env: {{REGION: region-{n % 4}}}\n" for n in range(46)},
}

LAYERS_SETTINGS = {"LAYERS__DIR": "layers", "LAYERS__VARIABLES": "stage=production"}

OBJECT = "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{a: b, c: d}}\n"

HIERARCHY = {
    "hierarchy/system/repo.yaml": "apiVersion: configmanagement.gke.io/v1\nkind: Repo\n"
    "metadata: {name: repo}\nspec: {version: 1.0.0}\n",
    **{f"hierarchy/namespaces/object-{n}.yaml": OBJECT.format(name=f"object-{n}") for n in range(5)},
}

HIERARCHY_SETTINGS = {"HIERARCHY__DIR": "hierarchy"}


def with_namespaces(count: int) -> dict[str, str]:
    namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {{name: n{0}}}\n"
    return HIERARCHY | {
        f"hierarchy/namespaces/g{n % 10}/n{n}/namespace.yaml": namespace.format(n) for n in range(count)
    }
