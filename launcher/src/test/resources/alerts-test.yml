# For `promtool test rules`. Each case lists every alert that fires, so a false alarm fails it too.
rule_files: [../../../../config/prometheus/alerts.yml]
tests:
  - name: a healthy server and scheduler, beside another job that is down
    interval: 1m
    input_series:
      - {series: 'up{job="ps", instance="a"}', values: 1x20}
      - {series: 'up{job="other", instance="z"}', values: 0x20}
      - {series: 'psnode_ready{job="ps", instance="a"}', values: 1x20}
      - {series: 'psnode_cluster_ready{job="ps", instance="a"}', values: 1x9 0 1x9}
      - {series: 'psnode_cluster_tolerated_failures{job="ps", instance="a"}', values: 1x9 0 1x9}
      - {series: 'psnode_cluster_lost_shards{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_cluster_checkpoint_age_seconds{job="ps", instance="a"}', values: 0+60x20}
      - {series: 'psnode_memory_used_bytes{job="ps", instance="a"}', values: 89x20}
      - {series: 'psnode_memory_budget_bytes{job="ps", instance="a"}', values: 100x20}
      - {series: 'psnode_memory_used_bytes{job="ps", instance="scheduler"}', values: 1x20}
      - {series: 'psnode_memory_budget_bytes{job="ps", instance="scheduler"}', values: 0x20}
      - {series: 'psnode_refusals_total{job="ps", instance="a", reason="retry"}', values: 0+9x20}
      - {series: 'psnode_cluster_quorum{job="ps", instance="a"}', values: 1x20}
      - {series: 'psnode_cluster_quorum{job="ps", instance="cut-off"}', values: 0x20}
      - {series: 'psnode_cluster_unreadable_shards{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_cluster_last_loss_timestamp_seconds{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_disk_fault{job="ps", instance="a"}', values: 0x9 1 0x9}
      - {series: 'psnode_disk_wait_seconds_total{job="ps", instance="a"}', values: 0+6x20}
      - {series: 'psnode_disk_damaged_copies{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_cluster_checkpoint_failing{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_cluster_checkpoint_store_fault{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_certificate_expiry_timestamp_seconds{job="ps", instance="a"}', values: 1300000x20}
      - {series: 'psnode_credentials_stale{job="ps", instance="a"}', values: 0x9 1 0x9}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}

  - name: everything wrong at once
    interval: 1m
    input_series:
      - {series: 'up{job="ps", instance="b"}', values: 1 0x19}
      - {series: 'psnode_ready{job="ps", instance="b"}', values: 1 stale}
      - {series: 'psnode_cluster_ready{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_cluster_tolerated_failures{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_cluster_lost_shards{job="ps", instance="a"}', values: 3x20}
      - {series: 'psnode_cluster_checkpoint_age_seconds{job="ps", instance="a"}', values: 7200+60x20}
      - {series: 'psnode_memory_used_bytes{job="ps", instance="a"}', values: 95x20}
      - {series: 'psnode_memory_budget_bytes{job="ps", instance="a"}', values: 100x20}
      - {series: 'psnode_refusals_total{job="ps", instance="a", reason="full"}', values: 0+1x20}
      - {series: 'psnode_cluster_quorum{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_cluster_unreadable_shards{job="ps", instance="a"}', values: 2x20}
      - {series: 'psnode_cluster_last_loss_timestamp_seconds{job="ps", instance="a"}', values: 0x9 590x10}
      - {series: 'psnode_disk_fault{job="ps", instance="a"}', values: 1x20}
      - {series: 'psnode_disk_wait_seconds_total{job="ps", instance="a"}', values: 0+60x20}
      - {series: 'up{job="ps", instance="a"}', values: 1x20}
      - {series: 'psnode_ready{job="ps", instance="a"}', values: 0x20}
      - {series: 'psnode_disk_damaged_copies{job="ps", instance="a"}', values: 2x20}
      - {series: 'psnode_cluster_checkpoint_failing{job="ps", instance="a"}', values: 1x20}
      - {series: 'psnode_cluster_checkpoint_store_fault{job="ps", instance="a"}', values: 1x20}
      - {series: 'psnode_certificate_expiry_timestamp_seconds{job="ps", instance="a"}', values: 604800x20}
      - {series: 'psnode_credentials_stale{job="ps", instance="a"}', values: 1x20}
      - {series: 'psnode_disk_fault{job="ps", instance="c"}', values: 0x20}
      - {series: 'psnode_disk_wait_seconds_total{job="ps", instance="c"}', values: 0+30x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="PsNodeShardsLost"}', value: 1}
          - {labels: '{alertname="PsNodeNotServing"}', value: 1}
          - {labels: '{alertname="PsNodeSilent"}', value: 1}
          - {labels: '{alertname="PsNodeNoFailureTolerated"}', value: 1}
          - {labels: '{alertname="PsNodeMemoryNearlyFull"}', value: 1}
          - {labels: '{alertname="PsNodeRefusingNewRows"}', value: 1}
          - {labels: '{alertname="PsNodeCheckpointOld"}', value: 1}
          - {labels: '{alertname="PsNodeNoQuorum"}', value: 1}
          - {labels: '{alertname="PsNodeShardsUnreadable"}', value: 1}
          - {labels: '{alertname="PsNodeWritesLost"}', value: 1}
          - {labels: '{alertname="PsNodeDiskFault"}', value: 1}
          - {labels: '{alertname="PsNodeDiskSlow"}', value: 1}
          - {labels: '{alertname="PsNodeDiskDamaged"}', value: 1}
          - {labels: '{alertname="PsNodeCheckpointFailing"}', value: 1}
          - {labels: '{alertname="PsNodeCheckpointStoreFault"}', value: 1}
          - {labels: '{alertname="PsNodeCertificateEnding"}', value: 1}
          - {labels: '{alertname="PsNodeCredentialsStale"}', value: 1}

  - name: a loss is reported for an hour after a long power cut, and catching up is no outage
    interval: 1m
    input_series:
      - {series: 'psnode_cluster_last_loss_timestamp_seconds{job="ps", instance="a"}', values: 0x9 _x170 10790x100}
      - {series: 'up{job="ps", instance="a"}', values: 1x9 0x169 1x100}
      - {series: 'psnode_ready{job="ps", instance="a"}', values: 1x9 _x170 0x100}
      - {series: 'psnode_cluster_ready{job="ps", instance="a"}', values: 1x9 _x170 1x100}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 190m
        exp_samples:
          - {labels: '{alertname="PsNodeWritesLost"}', value: 1}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 250m, exp_samples: []}

  - name: nodes that have formed no cluster
    interval: 1m
    input_series:
      - {series: 'psnode_ready{job="ps", instance="a"}', values: 0x9}
      - {series: 'up{job="ps", instance="a"}', values: 1x9}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="PsNodeNotServing"}', value: 1}

  - name: every node is down, for hours; one job never answered, and one has lost its targets
    interval: 1m
    input_series:
      - {series: 'up{job="ps", instance="a"}', values: 1x4 0x200}
      - {series: 'psnode_ready{job="ps", instance="a"}', values: 1x4 stale}
      - {series: 'up{job="ps-node", instance="a"}', values: 0x200}
      - {series: 'up{job="pods", instance="a"}', values: 1x4 stale}
      - {series: 'psnode_ready{job="pods", instance="a"}', values: 1x4 stale}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 180m
        exp_samples:
          - {labels: '{alertname="PsNodeClusterDown", job="ps"}', value: 1}
          - {labels: '{alertname="PsNodeClusterDown", job="ps-node"}', value: 1}
          - {labels: '{alertname="PsNodeClusterDown", job="pods"}', value: 1}

  - name: the default namespace was never saved, another was, and a third is empty
    interval: 1m
    input_series:
      - {series: 'psnode_cluster_tables{job="ps", instance="a"}', values: 2x130}
      - {series: 'psnode_cluster_tables{job="ps", instance="a", namespace="saved"}', values: 2x130}
      - {series: 'psnode_cluster_checkpoint_age_seconds{job="ps", instance="a", namespace="saved"}', values: 60x130}
      - {series: 'psnode_cluster_tables{job="ps", instance="a", namespace="empty"}', values: 0x130}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 110m, exp_samples: []}
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 125m
        exp_samples:
          - {labels: '{alertname="PsNodeNoCheckpoint"}', value: 1}

  - name: replicas that are fresh, lagging, loading and dead
    interval: 1m
    input_series:
      - {series: 'psnode_replica_lag_seconds{job="serving", instance="fresh"}', values: 0.1x9 45 0.1x9}
      - {series: 'psnode_replica_ready{job="serving", instance="fresh"}', values: 0x4 1x15}
      - {series: 'psnode_replica_lag_seconds{job="serving", instance="lagging"}', values: 0+60x20}
      - {series: 'psnode_replica_ready{job="serving", instance="loading"}', values: 0x20}
      - {series: 'up{job="serving", instance="dead"}', values: 0x20}
    promql_expr_test:
      - expr: group by (alertname, instance) (count_over_time(ALERTS{alertstate="firing"}[20m]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PsNodeReplicaLagging", instance="lagging"}', value: 1}
          - {labels: '{alertname="PsNodeReplicaDown", instance="loading"}', value: 1}
          - {labels: '{alertname="PsNodeReplicaDown", instance="dead"}', value: 1}
