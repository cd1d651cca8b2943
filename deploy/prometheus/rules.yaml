# The label `cluster` keeps apart several clusters in one Prometheus, and need not exist.
# `keep_firing_for` carries an alert over a rollout, and takes Prometheus 2.42.
groups:
  - name: partywall
    rules:
      # Once for all replicas. A scrape that adds a label `node` of its own renames ours.
      - record: partywall:node_trouble
        expr: max by (cluster, pool, node, trouble) (label_replace(partywall_node_trouble, "node", "$1", "exported_node", "(.+)"))

      # One for each agent, with its pool once it knows that.
      - record: partywall:agent
        expr: |
          topk by (cluster, job, instance) (1, last_over_time(partywall_node_pool[3m]))
          or on (cluster, job, instance) last_over_time(partywall_node_info[3m])

      # The wait lets the aggregator's view of a wide event be scraped first. An agent that has gone
      # counts for three minutes more, so that its successor's alert fires before its own resolves.
      - alert: PartywallNodeBreached
        expr: |
          last_over_time(partywall_episode_relapses{cause!="failing-ssd"}[3m]) * on (cluster, job, instance) group_left (pool) partywall:agent
          and on (cluster, job, instance) last_over_time(partywall_isolation_state{state="breached"}[3m]) == 1
          unless on (cluster, job, instance) (last_over_time(partywall_node_info[3m]) and on (cluster, node) partywall:node_trouble{trouble="wide-event"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Node {{ or $labels.node $labels.instance }} is breached by {{ $labels.cause }}.
          description: Run `partywall explain {{ or $labels.node "NODE" }}` for the evidence, what was done, and what is left.
          runbook_url: docs/runbook.md#partywallnodebreached

      - alert: PartywallWideEvent
        expr: max by (cluster) (partywall_wide_event) == 1
        keep_firing_for: 3m
        labels: {severity: critical}
        annotations:
          summary: Many hosts are breached at once, so partywall quarantines and moves nothing more there.
          description: Check the provider's status. `partywall status` lists the nodes.
          runbook_url: docs/runbook.md#partywallwideevent

      - alert: PartywallSsdFailing
        expr: |
          partywall_finding{cause="failing-ssd"} * on (cluster, job, instance) group_left (pool) partywall:agent
          unless on (cluster, job, instance) (partywall_node_info and on (cluster, node) partywall:node_trouble{trouble="wide-event"})
        for: 2m
        keep_firing_for: 3m
        labels: {severity: critical}
        annotations:
          summary: Local SSD {{ $labels.subject }} of node {{ or $labels.node $labels.instance }} is failing.
          description: Save what is only on that disk, and replace the node.
          runbook_url: docs/runbook.md#partywallssdfailing

      # Neither need mark the node, and both come and go with the load.
      - alert: PartywallNetworkLoss
        expr: count_over_time(partywall_finding{cause=~"network-saturated|lossy-network"}[15m:1m]) * on (cluster, job, instance) group_left (pool) partywall:agent >= 10
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: Node {{ or $labels.node $labels.instance }} loses packets, by {{ $labels.cause }}.
          description: Run `partywall explain {{ or $labels.node "NODE" }}`, for the evidence and the advice.
          runbook_url: docs/runbook.md#partywallnetworkloss

      - alert: PartywallSlowHost
        expr: partywall_finding{cause="slow-host"} * on (cluster, job, instance) group_left (pool) partywall:agent
        for: 30m
        keep_firing_for: 3m
        labels: {severity: info}
        annotations:
          summary: Node {{ or $labels.node $labels.instance }} runs the same instructions more slowly than it should.
          description: Replace it if its work needs the speed.
          runbook_url: docs/runbook.md#partywallslowhost

      - alert: PartywallLongQuarantine
        expr: partywall:node_trouble{trouble="quarantined"} == 1
        for: 2h
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} has been quarantined for two hours.
          description: It is paid for and takes no pods. Replace it.
          runbook_url: docs/runbook.md#partywalllongquarantine

      - alert: PartywallNowhereToGo
        expr: max by (cluster, pool) (partywall_plan_refusals{action="move", code="no-room"}) > 0
        for: 15m
        keep_firing_for: 3m
        labels: {severity: critical}
        annotations:
          summary: Pods on breached nodes of pool {{ $labels.pool }} fit on no healthy node.
          description: Run `partywall plan`, which says what is short and how many nodes to add.
          runbook_url: docs/runbook.md#partywallnowheretogo

      # A lack of room has the alert above, and silent agents have theirs.
      - alert: PartywallBlocked
        expr: |
          max by (cluster, pool, node, code) (
            label_replace(partywall_blocked{pool!="", code!~"no-room|pool-unknown"}, "node", "$1", "exported_node", "(.+)")
          ) == 1
        for: 15m
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: The relief of {{ with $labels.node }}node {{ . }}{{ else }}pool {{ $labels.pool }}{{ end }} is blocked by {{ $labels.code }}.
          description: Run `partywall {{ with $labels.node }}explain {{ . }}{{ else }}status{{ end }}`, which says what to do.
          runbook_url: docs/runbook.md#partywallblocked

      - alert: PartywallCannotAct
        expr: max by (cluster, code) (partywall_blocked{pool="", code!="receiver-failing"}) == 1
        for: 5m
        keep_firing_for: 3m
        labels: {severity: critical}
        annotations:
          summary: The aggregator is held up by {{ $labels.code }}.
          description: Run `partywall status`, which says what to do.
          runbook_url: docs/runbook.md#partywallcannotact

      - alert: PartywallReceiverFailing
        expr: max by (cluster) (partywall_blocked{code="receiver-failing"}) == 1
        for: 5m
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: Notices do not reach a receiver, so it may not know which nodes are quarantined.
          description: Run `partywall status`, which names it and says why.
          runbook_url: docs/runbook.md#partywallreceiverfailing

      # The offset keeps a pool whose nodes come and go from seeming silent for good. With the wait it is
      # well below deadAgentAfter, at which a host without Kubernetes is forgotten.
      - alert: PartywallAgentSilent
        expr: count by (cluster, pool) (partywall:node_trouble{trouble="silent"} and partywall:node_trouble{trouble="silent"} offset 3m)
        for: 3m
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: No agent reports on {{ $value }} of the Ready nodes of pool {{ $labels.pool }}.
          description: Run `partywall doctor`, which names them.
          runbook_url: docs/runbook.md#partywallagentsilent

      - alert: PartywallBlindSpot
        expr: |
          count by (cluster, signal) (
            partywall_signal_available{signal=~"disks|network|pod-pressure"} == 0
            or (partywall_signal_available{signal="steal"} == 0 unless ignoring (signal) partywall_signal_available{signal="probe"} == 1)
          )
        for: 30m
        keep_firing_for: 3m
        labels: {severity: info}
        annotations:
          summary: The signal {{ $labels.signal }} is missing on {{ $value }} of the nodes, so a breach there can go unseen.
          description: Run `partywall doctor`, which says how to get it.
          runbook_url: docs/runbook.md#partywallblindspot

      # In its last quarter, and at most 30 days ahead. cert-manager renews before that.
      - alert: PartywallCertificateExpiring
        expr: |
          min by (cluster) (
            partywall_certificate_expiry_timestamp_seconds - time()
            < clamp_max((partywall_certificate_expiry_timestamp_seconds - partywall_certificate_start_timestamp_seconds) / 4, 30 * 86400)
          )
        for: 5m
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: A certificate of partywall, or its CA, has {{ $value | humanizeDuration }} left.
          description: Renew it. The metric partywall_certificate_expiry_timestamp_seconds says whose it is.
          runbook_url: docs/runbook.md#partywallcertificateexpiring

      # The second half is for when no aggregator answers a scrape at all.
      - alert: PartywallNoLeader
        expr: |
          max by (cluster) (partywall_leader) == 0
          or (group by (cluster) (partywall_isolation_state) unless on (cluster) partywall_plans_total)
        for: 5m
        keep_firing_for: 3m
        labels: {severity: critical}
        annotations:
          summary: No aggregator leads, so no node is quarantined and no pod is moved.
          description: Agents still mark their nodes. Look at the aggregator's pods.
          runbook_url: docs/runbook.md#partywallnoleader

      - alert: PartywallConfigRefused
        expr: count by (cluster) (partywall_config_refused == 1)
        for: 5m
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: A new config is refused by {{ $value }} of the agents and aggregators, which would not start with it.
          description: Run `partywall status`, which has the error.
          runbook_url: docs/runbook.md#partywallconfigrefused

      - alert: PartywallPoolMatchesNoNode
        expr: max by (cluster, pool) (partywall_pool_unmatched)
        for: 1h
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: The config's pool {{ $labels.pool }} matches no node, so its policy holds nowhere.
          description: Run `partywall doctor`, which lists the pools that there are.
          runbook_url: docs/runbook.md#partywallpoolmatchesnonode

      - alert: PartywallForgottenFreeze
        expr: max by (cluster, pool) (partywall_pool_stuck_in_freeze)
        for: 1h
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: A freeze with no end has held up the relief of pool {{ $labels.pool }} for an hour.
          description: Run `partywall status`, which says who ordered it and why.
          runbook_url: docs/runbook.md#partywallforgottenfreeze

      - alert: PartywallVersionSkew
        expr: max by (cluster) (partywall_mismatched_agents) > 0
        for: 1h
        keep_firing_for: 3m
        labels: {severity: warning}
        annotations:
          summary: The release of {{ $value }} of the agents does not go with that of the aggregator.
          description: Run `partywall doctor`, which names them.
          runbook_url: docs/runbook.md#partywallversionskew
