# For `promtool test rules`. Series have one sample a minute.
rule_files: [../../manifests/monitoring/alerts.yaml]
tests:
  - name: a healthy install with a standby and a full quota raises nothing
    interval: 1m
    input_series:
      - {series: 'podgate_leader{pod="a"}', values: 1+0x60}
      - {series: 'podgate_leader{pod="b"}', values: 0+0x60}
      - {series: 'podgate_degraded{reason="WebhookUnreachable"}', values: 0 1 0+0x58}
      - {series: 'podgate_webhook_reviews_total{outcome="ok"}', values: 0+100x60}
      - {series: 'podgate_webhook_reviews_total{outcome="error"}', values: 3+0x60}
      - {series: 'podgate_webhook_review_seconds_bucket{le="0.25"}', values: 0+999x60}
      - {series: 'podgate_webhook_review_seconds_bucket{le="1"}', values: 0+1000x60}
      - {series: 'podgate_webhook_review_seconds_bucket{le="+Inf"}', values: 0+1000x60}
      - {series: 'podgate_certificate_expiry_timestamp_seconds{pod="a"}', values: 691200+0x60}
      - {series: 'podgate_certificate_expiry_timestamp_seconds{pod="b"}', values: NaN}
      - {series: 'podgate_cluster_ready{target_cluster="eu"}', values: 1+0x60}
      - {series: 'podgate_waiting_pods{tenant="a",reason="WaitingForQuota"}', values: 9+0x60}
      - {series: 'podgate_oldest_wait_seconds{tenant="a",reason="WaitingForQuota"}', values: 0+60x60}
      - {series: 'podgate_quota_used{tenant="a",quota="q",resource="pods"}', values: 4+0x60}
      - {series: 'podgate_quota_hard{tenant="a",quota="q",resource="pods"}', values: 4+0x60}
      - {series: 'podgate_quota_used{tenant="b",quota="only-a-guarantee",resource="pods"}', values: 9+0x60}
      - {series: 'podgate_guarantee_overdue_seconds{tenant="a",quota="q",cause="Other"}', values: 0+0x50 30 90 stale}
      - {series: podgate_ungated_pods, values: 0+0x60}
      - {series: 'podgate_oldest_unstarted_seconds{tenant="a",reason="Initializing"}', values: 0+60x50}
      - {series: 'podgate_oldest_unstarted_seconds{tenant="a",reason="Creating"}', values: _x50 3060 3120 stale}
      - {series: 'podgate_oldest_unstarted_seconds{tenant="b",reason="Creating"}', values: 30+0x60}
      - {series: podgate_start_timeout_evictions_total, values: 4+0x60}
      - {series: podgate_ledger_drifts_total, values: 0+0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: with nothing to scrape, the two alerts of absence fire
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="PodgateWebhookDown"}', value: 1}
          - {labels: '{alertname="PodgateNoLeader"}', value: 1}

  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: 'podgate_leader{pod="b"}', values: 0+0x60}
      - {series: 'podgate_degraded{reason="WebhookUnreachable"}', values: 1+0x60}
      - {series: 'podgate_degraded{reason="ClusterNotConnected"}', values: 1+0x60}
      - {series: 'podgate_webhook_reviews_total{outcome="error"}', values: 0+1x60}
      - {series: 'podgate_webhook_review_seconds_bucket{le="0.25"}', values: 0+900x60}
      - {series: 'podgate_webhook_review_seconds_bucket{le="1"}', values: 0+1000x60}
      - {series: 'podgate_webhook_review_seconds_bucket{le="+Inf"}', values: 0+1000x60}
      - {series: 'podgate_certificate_expiry_timestamp_seconds{pod="a"}', values: 518400+0x60}
      - {series: 'podgate_certificate_expiry_timestamp_seconds{pod="b"}', values: 31536000+0x60}
      - {series: 'podgate_cluster_ready{target_cluster="eu"}', values: 0+0x60}
      - {series: 'podgate_waiting_pods{tenant="a",reason="ReleaseRefused"}', values: 1+0x60}
      - {series: 'podgate_oldest_wait_seconds{tenant="a",reason="ReleaseRefused"}', values: 60+60x60}
      - {series: 'podgate_quota_used{tenant="a",quota="q",resource="pods"}', values: 5+0x60}
      - {series: 'podgate_quota_hard{tenant="a",quota="q",resource="pods"}', values: 4+0x60}
      - {series: 'podgate_guarantee_overdue_seconds{tenant="a",quota="q",cause="DisruptionBudget"}', values: 0+60x60}
      - {series: podgate_ungated_pods, values: 2+0x60}
      - {series: 'podgate_oldest_unstarted_seconds{tenant="a",reason="ImagePull"}', values: 0+60x60}
      - {series: podgate_start_timeout_evictions_total, values: 0+0x30 1+0x29}
      - {series: podgate_ledger_drifts_total, values: 0+0x30 1+0x29}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="PodgateNoLeader"}', value: 1}
          - {labels: '{alertname="PodgateDegraded"}', value: 1}
          - {labels: '{alertname="PodgateCertificateExpiring"}', value: 1}
          - {labels: '{alertname="PodgateWebhookSlow"}', value: 1}
          - {labels: '{alertname="PodgateWebhookErrors"}', value: 1}
          - {labels: '{alertname="PodgateClusterNotReady"}', value: 1}
          - {labels: '{alertname="PodgateReleasesRefused"}', value: 1}
          - {labels: '{alertname="PodgateUngatedPods"}', value: 1}
          - {labels: '{alertname="PodgateLedgerDrift"}', value: 1}
          - {labels: '{alertname="PodgatePodsNotStarting"}', value: 1}
          - {labels: '{alertname="PodgateGuaranteeUnmet"}', value: 1}
          - {labels: '{alertname="PodgateStartTimeouts"}', value: 1}
          - {labels: '{alertname="PodgateQuotaExceeded"}', value: 1}
          - {labels: '{alertname="PodgateLongWait"}', value: 1}
    alert_rule_test:
      - {alertname: PodgateGuaranteeUnmet, eval_time: 5m, exp_alerts: []}
      - alertname: PodgateGuaranteeUnmet
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: a, quota: q, cause: DisruptionBudget}
            exp_annotations: {summary: A pod within the guarantee of quota a/q is over 5 minutes late (DisruptionBudget).}
      - alertname: PodgateClusterNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, target_cluster: eu}
            exp_annotations: {summary: TargetCluster eu is not Ready.}
