# Alerts for Prometheus's rule_files, with one job for each cluster. Every node reports the
# psnode_cluster_ figures, so the rules take one value a job. docs/tasks/runbook.md says what to do
# about each alert.
groups:
  - name: ps-node
    rules:
      - alert: PsNodeClusterDown
        # With no node to report, a job is known to be ours by its name, or for a day by its past.
        # The latter also holds when service discovery has dropped every target.
        expr: >-
          (
            group by (job) (up{job=~".*ps-?node.*"})
            or group by (job) (present_over_time(psnode_ready[1d]))
          ) unless on (job) up == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} answers."
      - alert: PsNodeShardsLost
        expr: max by (job) (psnode_cluster_lost_shards) > 0
        labels: {severity: critical}
        annotations:
          summary: Every copy of {{ $value }} shards is gone. Calls fail until a restore.
      - alert: PsNodeNotServing
        # Nodes that are not ready may serve while they catch up, so psnode_ready counts only
        # before there is a cluster.
        expr: >-
          max by (job) (psnode_cluster_ready) == 0
          or (max by (job) (psnode_ready) == 0 unless max by (job) (psnode_cluster_ready))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Some shards are not served. The status command says what the cluster awaits.
      - alert: PsNodeNoQuorum
        expr: max by (job) (psnode_cluster_quorum) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Too few voters are in touch. Start the members that the status command awaits.
      - alert: PsNodeShardsUnreadable
        expr: max by (job) (psnode_cluster_unreadable_shards) > 0
        labels: {severity: critical}
        annotations:
          summary: The files of {{ $value }} shards are damaged. Repair them, or run recover.
      - alert: PsNodeWritesLost
        # By its time and not by the count's rise, which nobody scrapes across a long power cut.
        expr: time() - (max by (job) (psnode_cluster_last_loss_timestamp_seconds) > 0) < 3600
        labels: {severity: critical}
        annotations:
          summary: Acknowledged writes may have been lost. The status command names the shards.
      - alert: PsNodeDiskFault
        expr: psnode_disk_fault == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is full or failing, and takes no writes."
      - alert: PsNodeDiskSlow
        expr: rate(psnode_disk_wait_seconds_total[5m]) > 0.3 unless psnode_disk_fault == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Writes wait for the disk of {{ $labels.instance }} {{ $value | humanizePercentage }} of the time."
      - alert: PsNodeDiskDamaged
        expr: psnode_disk_damaged_copies > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has found damage in the files of {{ $value }} copies."
      - alert: PsNodeSilent
        expr: up == 0 and on (job) psnode_ready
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
        expr: min by (job, namespace) (psnode_cluster_checkpoint_age_seconds) > 2 * 3600
        labels: {severity: warning}
        annotations:
          summary: The latest checkpoint is {{ $value | humanizeDuration }} old.
      - alert: PsNodeNoCheckpoint
        expr: >-
          max by (job, namespace) (psnode_cluster_tables) > 0
          unless on (job, namespace) psnode_cluster_checkpoint_age_seconds
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Tables have gone two hours without any checkpoint.
      - alert: PsNodeCheckpointFailing
        expr: max by (job) (psnode_cluster_checkpoint_failing) == 1
        labels: {severity: critical}
        annotations:
          summary: A save has failed, and none has worked since. The status command says why.
      - alert: PsNodeCheckpointStoreFault
        expr: max by (job) (psnode_cluster_checkpoint_store_fault) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The servers do not share one writable --checkpoint-dir. The status command names them.
      - alert: PsNodeCertificateEnding
        expr: psnode_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }}, or its authority, has {{ $value | humanizeDuration }} left."
      - alert: PsNodeCredentialsStale
        expr: psnode_credentials_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its changed TLS or token files."
      # Replicas are a job of their own, or one that is up would hide that the cluster is down.
      - alert: PsNodeReplicaLagging
        expr: psnode_replica_lag_seconds > 30
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} serves a model that is {{ $value | humanizeDuration }} old."
      - alert: PsNodeReplicaDown
        expr: >-
          psnode_replica_ready == 0
          or (up == 0 and on (job) present_over_time(psnode_replica_ready[1d]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The replica {{ $labels.instance }} does not answer, or is not ready."
