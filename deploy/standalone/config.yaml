# /etc/partywall/config.yaml, the same for the agents and the aggregator.
mode: observe
tenants:
  - preset: nomad
  - preset: docker
  - preset: libvirt
  - preset: e2b
# notify:
#   - urlFile: /run/credentials/partywall-aggregator.service/scheduler-url
# nomad:
#   address: http://127.0.0.1:4646
#   tokenFile: /run/credentials/partywall-aggregator.service/nomad-token
