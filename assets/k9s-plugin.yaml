# Add this to k9s's plugins.yaml, and start k9s in your manifests' repository.
plugins:
  kdrift:
    shortCut: Shift-G
    description: Drift
    scopes: [deployments, statefulsets, daemonsets, services, configmaps, secrets, ingresses, cronjobs]
    command: kdrift
    background: false
    args: [--context, $CONTEXT, --namespace, $NAMESPACE, --select, $RESOURCE_NAME/$NAME]
