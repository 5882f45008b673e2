global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: swarmkit
    authorization: {credentials_file: secrets/token}
    static_configs:
      - targets: [swarmkit:4319]
