# Written by fleetrender. Everything is keyed by the cluster's name, so adding a cluster changes no other.

terraform {
  required_version = ">= 1.6"
  required_providers {
    google = {
      source  = "hashicorp/google"
      version = ">= 6.0, < 8.0"
    }
  }
}

variable "project" { type = string }
variable "region" { type = string }
variable "network" { type = string }
variable "domain" { type = string }
variable "dns_zone" { type = string }

variable "clusters" {
  description = "Each cluster's name, with the second octet of its addresses."
  type        = map(number)
}

provider "google" {
  project = var.project
  region  = var.region
}

resource "google_compute_subnetwork" "cluster" {
  for_each                 = var.clusters
  name                     = each.key
  region                   = var.region
  network                  = var.network
  ip_cidr_range            = "10.${each.value}.0.0/21"
  private_ip_google_access = true

  # Left to choose these, GKE could take the octet of a later cluster.
  secondary_ip_range {
    range_name    = "pods"
    ip_cidr_range = "10.${each.value}.128.0/17"
  }
  secondary_ip_range {
    range_name    = "services"
    ip_cidr_range = "10.${each.value}.16.0/20"
  }

  # GKE and operators add ranges later, and a build for another cluster must not take them away.
  lifecycle {
    ignore_changes = [secondary_ip_range]
  }
}

resource "google_container_cluster" "cluster" {
  for_each            = var.clusters
  name                = each.key
  location            = var.region
  enable_autopilot    = true
  deletion_protection = true
  network             = var.network
  subnetwork          = google_compute_subnetwork.cluster[each.key].id

  # A listing of clusters shows no subnet's range, and fleetrender needs it to refuse a renumbering.
  resource_labels = { fleetrender-octet = tostring(each.value) }

  ip_allocation_policy {
    cluster_secondary_range_name  = "pods"
    services_secondary_range_name = "services"
  }
}

# The Gateway of the chart base_networking asks for its address by this name.
resource "google_compute_global_address" "gateway" {
  for_each = var.clusters
  name     = "${each.key}-edge"
}

resource "google_dns_record_set" "control_plane" {
  for_each     = var.clusters
  managed_zone = var.dns_zone
  name         = "${each.key}.${var.domain}."
  type         = "A"
  ttl          = 300
  rrdatas      = [google_container_cluster.cluster[each.key].endpoint]
}

resource "google_dns_record_set" "gateway" {
  for_each     = var.clusters
  managed_zone = var.dns_zone
  name         = "*.${each.key}.api.${var.domain}."
  type         = "A"
  ttl          = 300
  rrdatas      = [google_compute_global_address.gateway[each.key].address]
}
