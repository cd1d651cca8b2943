# Synthetic series, one value a minute. Run: promtool test rules rules.test.yaml
rule_files: [rules.yaml]
tests:
  - name: a breach names its node, pool and cause, and ends with it
    interval: 1m
    input_series:
      - {series: 'partywall_node_pool{pool="p", instance="i1", node="a"}', values: 1x40}
      - {series: 'partywall_isolation_state{state="breached", instance="i1", node="a"}', values: 0 1x4 0x4}
      - {series: 'partywall_episode_relapses{cause="cpu-steal", instance="i1", node="a"}', values: _ 0x9}
    alert_rule_test:
      - {eval_time: 1m, alertname: PartywallNodeBreached}
      - eval_time: 2m
        alertname: PartywallNodeBreached
        exp_alerts:
          - exp_labels: {severity: warning, pool: p, cause: cpu-steal, instance: i1, node: a}
            exp_annotations:
              summary: Node a is breached by cpu-steal.
              description: Run `partywall explain a` for the evidence, what was done, and what is left.
              runbook_url: docs/runbook.md#partywallnodebreached
      - {eval_time: 6m, alertname: PartywallNodeBreached}

  - name: a rollout of the agent leaves no gap in the alert
    interval: 1m
    input_series:
      - {series: 'partywall_node_pool{pool="p", instance="old", node="a"}', values: 1x4 stale}
      - {series: 'partywall_episode_relapses{cause="cpu-steal", instance="old", node="a"}', values: 1x4 stale}
      - {series: 'partywall_node_pool{pool="p", instance="new", node="a"}', values: _x5 1x6}
      - {series: 'partywall_episode_relapses{cause="cpu-steal", instance="new", node="a"}', values: _x5 1x6}
      - {series: 'partywall_isolation_state{state="breached", instance="old", node="a"}', values: 1x4 stale}
      - {series: 'partywall_isolation_state{state="breached", instance="new", node="a"}', values: _x5 1x6}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing", node="a"})
        eval_time: 5m
        exp_samples: [{labels: '{instance="old"}', value: 1}]
      - expr: count by (instance) (ALERTS{alertstate="firing", node="a"})
        eval_time: 8m
        exp_samples: [{labels: '{instance="new"}', value: 1}]

  - name: a wide event pages once for all its scopes, replicas and nodes, and hides no breach outside it
    interval: 1m
    input_series:
      - {series: 'partywall_episode_relapses{cause="cpu-steal", instance="i1"}', values: 1x5}
      - {series: 'partywall_episode_relapses{cause="cpu-steal", instance="i2"}', values: 1x5}
      - {series: 'partywall_episode_relapses{cause="cpu-steal", instance="i3"}', values: 1x5}
      - {series: 'partywall_wide_event{scope="pool", name="p", instance="r1"}', values: 1x5}
      - {series: 'partywall_wide_event{scope="zone", name="z", instance="r1"}', values: 1x5}
      - {series: 'partywall_wide_event{scope="pool", name="p", instance="r2"}', values: 1x5}
      - {series: 'partywall_node_trouble{trouble="wide-event", pool="p", node="a", instance="r1"}', values: 1x5}
      - {series: 'partywall_node_trouble{trouble="wide-event", pool="p", exported_node="b", node="own", instance="r2"}', values: 1x5}
      - {series: 'partywall_node_info{node="a", instance="i1"}', values: 1x5}
      - {series: 'partywall_node_info{node="b", instance="i2"}', values: 1x5}
      - {series: 'partywall_node_info{node="c", instance="i3"}', values: 1x5}
      - {series: 'partywall_isolation_state{state="breached", instance="i1"}', values: 1x5}
      - {series: 'partywall_isolation_state{state="breached", instance="i2"}', values: 1x5}
      - {series: 'partywall_isolation_state{state="breached", instance="i3"}', values: 1x5}
      - {series: 'partywall_finding{cause="failing-ssd", subject="nvme1n1", instance="i2"}', values: 1x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="PartywallWideEvent"}', value: 1}
          - {labels: '{alertname="PartywallNodeBreached", instance="i3"}', value: 1}

  - name: a failing SSD is one alert and not two
    interval: 1m
    input_series:
      - {series: 'partywall_node_pool{pool="p", instance="i1"}', values: 1x40}
      - {series: 'partywall_finding{cause="failing-ssd", subject="nvme1n1", instance="i1"}', values: 1x5}
      - {series: 'partywall_isolation_state{state="breached", instance="i1"}', values: 1x5}
      - {series: 'partywall_episode_relapses{cause="failing-ssd", instance="i1"}', values: 0x5}
    promql_expr_test:
      - expr: count by (alertname, subject) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{alertname="PartywallSsdFailing", subject="nvme1n1"}', value: 1}]

  - name: a quarantine is long after two hours, whichever replica tells of it
    interval: 1m
    input_series:
      - {series: 'partywall_node_trouble{trouble="quarantined", pool="p", node="a", instance="r1"}', values: 1x70 stale}
      - {series: 'partywall_node_trouble{trouble="quarantined", pool="p", node="a", instance="r2"}', values: _x60 1x70}
      - {series: 'partywall_node_trouble{trouble="quarantined", pool="p", node="b", instance="r2"}', values: _x60 1x70}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 121m
        exp_samples: [{labels: '{alertname="PartywallLongQuarantine", node="a"}', value: 1}]

  - name: only a lasting lack of room is nowhere to go
    interval: 1m
    input_series:
      - {series: 'partywall_plan_refusals{action="move", code="no-room", pool="full", instance="r1"}', values: 3x20}
      - {series: 'partywall_plan_refusals{action="move", code="no-room", pool="full", instance="r2"}', values: 3x20}
      - {series: 'partywall_plan_refusals{action="move", code="no-room", pool="grown"}', values: 3x10 stale}
      - {series: 'partywall_plan_refusals{action="move", code="job", pool="ci"}', values: 3x20}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: '{alertname="PartywallNowhereToGo", pool="full"}', value: 1}]

  - name: what stays blocked alerts once for all replicas, and the aggregator's own trouble sooner
    interval: 1m
    input_series:
      - {series: 'partywall_blocked{pool="p", node="a", code="blocking-budget", instance="r1"}', values: 1x20}
      - {series: 'partywall_blocked{pool="p", node="a", code="blocking-budget", instance="r2"}', values: 1x20}
      - {series: 'partywall_blocked{pool="p", node="b", code="last-ready-pod"}', values: 1x10 stale}
      - {series: 'partywall_blocked{pool="p", node="c", code="no-room"}', values: 1x20}
      - {series: 'partywall_blocked{code="ledger-unreadable"}', values: 1x8 stale}
    promql_expr_test:
      - expr: count by (alertname, node, code) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="PartywallCannotAct", code="ledger-unreadable"}', value: 1}]
      - expr: count by (alertname, node, code) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples: [{labels: '{alertname="PartywallBlocked", node="a", code="blocking-budget"}', value: 1}]

  - name: a node that stays silent alerts, and new nodes that take turns do not
    interval: 1m
    input_series:
      - {series: 'partywall_node_trouble{trouble="silent", pool="p", node="a"}', values: 1x15}
      - {series: 'partywall_node_trouble{trouble="silent", pool="ci", node="b"}', values: 1x4 stale}
      - {series: 'partywall_node_trouble{trouble="silent", pool="ci", node="c"}', values: _x4 1x4 stale}
      - {series: 'partywall_node_trouble{trouble="silent", pool="ci", node="d"}', values: _x8 1x4 stale}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{alertname="PartywallAgentSilent", pool="p"}', value: 1}]

  - name: a silent host alerts before a standalone aggregator forgets it
    interval: 30s
    input_series:
      - {series: 'partywall_node_trouble{trouble="silent", pool="p", node="a"}', values: 1x18 stale}
    promql_expr_test:
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{alertname="PartywallAgentSilent", pool="p"}', value: 1}]

  - name: a failing receiver has its own alert, since it keeps nothing from being done
    interval: 1m
    input_series:
      - {series: 'partywall_blocked{code="receiver-failing"}', values: 1x9}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="PartywallReceiverFailing"}', value: 1}]

  - name: missing steal is a blind spot only where the probe does not stand in
    interval: 1m
    input_series:
      - {series: 'partywall_signal_available{signal="steal", instance="i1", cluster="probed"}', values: 0x40}
      - {series: 'partywall_signal_available{signal="probe", instance="i1", cluster="probed"}', values: 1x40}
      - {series: 'partywall_signal_available{signal="ssd-smart", instance="i1", cluster="probed"}', values: 0x40}
      - {series: 'partywall_signal_available{signal="steal", instance="i2", cluster="blind"}', values: 0x40}
      - {series: 'partywall_signal_available{signal="probe", instance="i2", cluster="blind"}', values: 0x40}
      - {series: 'partywall_signal_available{signal="disks", instance="i2", cluster="blind"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname, cluster, signal) (ALERTS{alertstate="firing"})
        eval_time: 31m
        exp_samples:
          - {labels: '{alertname="PartywallBlindSpot", cluster="blind", signal="steal"}', value: 1}
          - {labels: '{alertname="PartywallBlindSpot", cluster="blind", signal="disks"}', value: 1}

  - name: no leader is no Lease or no aggregator, and mode observe needs none
    interval: 1m
    input_series:
      - {series: 'partywall_leader{cluster="led", instance="r1"}', values: 0x9}
      - {series: 'partywall_leader{cluster="led", instance="r2"}', values: 1x9}
      - {series: 'partywall_leader{cluster="unled", instance="r1"}', values: 0x9}
      - {series: 'partywall_isolation_state{cluster="absent", state="ok"}', values: 1x9}
      - {series: 'partywall_isolation_state{cluster="observed", state="ok"}', values: 1x9}
      - {series: 'partywall_plans_total{cluster="observed"}', values: 0+12x9}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PartywallNoLeader", cluster="unled"}', value: 1}
          - {labels: '{alertname="PartywallNoLeader", cluster="absent"}', value: 1}

  - name: a certificate is about to expire in its last quarter, and at most 30 days ahead
    interval: 1m
    input_series:
      # 20 of 90 days are left, 29 of 90, and 40 of 365.
      - {series: 'partywall_certificate_expiry_timestamp_seconds{cluster="late"}', values: 1728000x9}
      - {series: 'partywall_certificate_start_timestamp_seconds{cluster="late"}', values: -6048000x9}
      - {series: 'partywall_certificate_expiry_timestamp_seconds{cluster="renewing"}', values: 2505600x9}
      - {series: 'partywall_certificate_start_timestamp_seconds{cluster="renewing"}', values: -5270400x9}
      - {series: 'partywall_certificate_expiry_timestamp_seconds{cluster="yearly"}', values: 3456000x9}
      - {series: 'partywall_certificate_start_timestamp_seconds{cluster="yearly"}', values: -28080000x9}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="PartywallCertificateExpiring", cluster="late"}', value: 1}]

  - name: packets that are lost for most of a quarter of an hour are told of, and a slow host later
    interval: 1m
    input_series:
      - {series: 'partywall_node_pool{pool="p", node="a"}', values: 1x40}
      - {series: 'partywall_node_pool{pool="p", node="b"}', values: 1x40}
      - {series: 'partywall_node_pool{pool="p", node="c"}', values: 1x40}
      - {series: 'partywall_finding{cause="network-saturated", subject="network", node="a"}', values: 1x5 stale _ 1x9}
      - {series: 'partywall_finding{cause="lossy-network", subject="network", node="b"}', values: 1x3 stale}
      - {series: 'partywall_finding{cause="slow-host", subject="cpu", node="c"}', values: 1x40}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertstate="firing", alertname="PartywallNetworkLoss"})
        eval_time: 14m
        exp_samples: [{labels: '{node="a"}', value: 1}]
      - expr: count by (node) (ALERTS{alertstate="firing", alertname="PartywallSlowHost"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (node) (ALERTS{alertstate="firing", alertname="PartywallSlowHost"})
        eval_time: 31m
        exp_samples: [{labels: '{node="c"}', value: 1}]

  - name: trouble with partywall itself is told once for all replicas, and lasts through their rollout
    interval: 1m
    input_series:
      - {series: 'partywall_config_refused{instance="a"}', values: 1x70}
      - {series: 'partywall_config_refused{instance="b"}', values: 0x70}
      - {series: 'partywall_pool_unmatched{pool="gmaes", instance="r1"}', values: 1x62 stale}
      - {series: 'partywall_pool_unmatched{pool="gmaes", instance="r2"}', values: _x65 1x5}
      - {series: 'partywall_pool_stuck_in_freeze{pool="p", instance="r1"}', values: 1x70}
      - {series: 'partywall_mismatched_agents{instance="r1"}', values: 3x70}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 64m
        exp_samples:
          - {labels: 'ALERTS{alertname="PartywallConfigRefused", alertstate="firing", severity="warning"}', value: 1}
          - {labels: 'ALERTS{alertname="PartywallPoolMatchesNoNode", alertstate="firing", severity="warning", pool="gmaes"}', value: 1}
          - {labels: 'ALERTS{alertname="PartywallForgottenFreeze", alertstate="firing", severity="warning", pool="p"}', value: 1}
          - {labels: 'ALERTS{alertname="PartywallVersionSkew", alertstate="firing", severity="warning"}', value: 1}
