# Keys go in the Secret `borneout-keys`, and the policy in the ConfigMap `borneout-policy`: see docs/deploying.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: borneout-settings
  namespace: borneout
data:
  TEMPORAL_ADDRESS: temporal.example.com:7233
  TEMPORAL_NAMESPACE: default
  TEMPORAL_TLS: "true"
  BORNEOUT_UI_URL: https://temporal-ui.example.com
  BORNEOUT_STORE: s3://borneout/artifacts
  BORNEOUT_HEALTH_PORT: "8081"
  BORNEOUT_DRAIN_SECONDS: "600"
  AWS_REGION: us-east-1
