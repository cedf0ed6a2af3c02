# Alerts for Prometheus's rule_files, with one job for each cluster. Every node reports the
# psnode_cluster_ figures, so the rules take one value a job.
groups:
  - name: ps-node
    rules:
      - alert: PsNodeShardsLost
        expr: max by (job) (psnode_cluster_lost_shards) > 0
        labels: {severity: critical}
        annotations:
          summary: Every copy of {{ $value }} shards is gone. Calls fail until a restore.
      - alert: PsNodeNotServing
        expr: max by (job) (psnode_cluster_ready) == 0 or max by (job) (psnode_ready) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Some shards are not served. The status command says what the cluster awaits.
      - alert: PsNodeSilent
        expr: up == 0 and on (job, instance) present_over_time(psnode_ready[1h])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: PsNodeNoFailureTolerated
        expr: max by (job) (psnode_cluster_tolerated_failures) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The next failure may stop training. A member or some copies are missing.
      - alert: PsNodeMemoryNearlyFull
        expr: psnode_memory_used_bytes / (psnode_memory_budget_bytes > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used {{ $value | humanizePercentage }} of its --memory."
      - alert: PsNodeRefusingNewRows
        expr: increase(psnode_refusals_total{reason="full"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new rows. Add a server."
      - alert: PsNodeCheckpointOld
        expr: min by (job) (psnode_cluster_checkpoint_age_seconds) > 2 * 3600
        labels: {severity: warning}
        annotations:
          summary: The latest checkpoint is {{ $value | humanizeDuration }} old.
