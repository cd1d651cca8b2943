# Runs the agent on every Linux client, in place of its systemd unit. Each needs the binary, the config and
# its own certificate where that unit would have them. From Nomad 1.11, prefer the unit: an update of this
# job stops the agent on each quarantined host.
#
#   nomad job run -var aggregator=partywall.example.com:9742 agent.nomad.hcl

variable "aggregator" {
  type        = string
  description = "The aggregator, as HOST:PORT."
}

variable "user" {
  type        = string
  description = "It must be able to read /etc/partywall, and to write /var/lib/partywall-agent."
  default     = "partywall"
}

job "partywall-agent" {
  type        = "system"
  datacenters = ["*"]
  node_pool   = "all"

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  group "agent" {
    network {
      port "metrics" {
        static = 9740
      }
    }

    restart {
      mode = "delay"
    }

    task "agent" {
      # The other drivers would hide the host's /proc and cgroups.
      driver = "raw_exec"
      user   = var.user

      config {
        command = "/usr/local/bin/partywall"
        args = [
          "agent", "--standalone",
          "--node-name", "${node.unique.name}",
          "--pool", "${node.pool}",
          "--zone", "${node.datacenter}",
          "--aggregator", var.aggregator,
          "--config", "/etc/partywall/config.yaml",
          "--tls-dir", "/etc/partywall/agent",
          "--state-dir", "/var/lib/partywall-agent",
          "--listen", "${NOMAD_ADDR_metrics}",
        ]
      }

      resources {
        cpu    = 50
        memory = 128
      }
    }
  }
}
