global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# A certificate names its holder's role, not its host.
scrape_configs:
  - job_name: bayesfleet-coordinator
    scheme: https
    tls_config: {ca_file: /etc/bayesfleet/authority/ca.crt, server_name: coordinator.bayesfleet}
    static_configs:
      - targets: ["coordinator:7480"]

  - job_name: bayesfleet-worker
    scheme: https
    tls_config: {ca_file: /etc/bayesfleet/authority/ca.crt, server_name: worker.bayesfleet}
    static_configs:
      - targets: ["worker-0:7480", "worker-1:7480"]
