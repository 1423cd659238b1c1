#!/usr/bin/env bash
# Stands in for gcloud. The files beside it are its state; it reaches no network.
set -euo pipefail
cloud=$(dirname "$0")
echo "$*" >>"$cloud/calls"

show_build() { # ID
    jq --null-input --arg id "$1" --arg status "$(cat "$cloud/builds/$1/status")" \
        '{$id, $status, logUrl: "https://console.example.com/builds/\($id)"}'
}

hang_if() { # FILE
    [ ! -e "$cloud/$1" ] || exec sleep 600
}

case "$*" in
'container clusters list '*)
    hang_if hang-list
    if [ -e "$cloud/partial" ]; then
        echo 'WARNING: The following zones did not respond: us-central1-b. List results may be incomplete.' >&2
    fi
    jq --raw-input --null-input '[inputs | {name: ., location: "us-central1", status: "RUNNING"}]' "$cloud/clusters"
    ;;
'container clusters describe '*) cat "$cloud/description.json" ;;
'container clusters get-credentials '*) cp "$cloud/kubeconfig" "$KUBECONFIG" ;;
'iam service-accounts add-iam-policy-binding '*) ;;
'builds submit . '*)
    if [ -e "$cloud/deny-submit" ]; then
        echo 'ERROR: (gcloud.builds.submit) PERMISSION_DENIED: The caller does not have permission' >&2
        exit 1
    fi
    id=$(($(find "$cloud/builds" -name status | wc -l) + 1))
    cp -r . "$cloud/draft"
    echo QUEUED >"$cloud/draft/status"
    hang_if delay-submit
    mv "$cloud/draft" "$cloud/builds/$id"
    hang_if hang-submit
    show_build "$id"
    ;;
'builds describe '*) show_build "$3" ;;
'builds list --filter=tags='*)
    for build in "$cloud"/builds/*; do
        if [ -d "$build" ] && [ "$3" = "--filter=tags='$(jq --raw-output '.tags[0]' "$build/cloudbuild.json")'" ]; then
            show_build "${build##*/}"
        fi
    done | jq --slurp .
    ;;
*)
    echo "ERROR: (gcloud) Invalid choice: $*" >&2
    exit 2
    ;;
esac
