apiVersion: 1
providers:
  - name: bayesfleet
    type: file
    options: {path: /etc/dashboards}
