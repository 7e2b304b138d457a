# The built-in ignore rules. They have the form of `ignore` in kdrift.yaml.
- reason: a deployer's or controller's mark
  undeclaredOnly: true
  paths:
    - "**.annotations.kubectl.kubernetes.io/last-applied-configuration"
    - "**.annotations.kubectl.kubernetes.io/restartedAt"
    - "**.labels.kubernetes.io/metadata.name"
    - "**.annotations.kubernetes.io/change-cause"
    - "**.annotations.deployment.kubernetes.io/revision"
    - "**.annotations.deprecated.daemonset.template.generation"
    - "**.annotations.autoscaling.alpha.kubernetes.io/conditions"
    - "**.annotations.autoscaling.alpha.kubernetes.io/current-metrics"
    - "**.metadata.*.app.kubernetes.io/instance"
    - "**.metadata.*.app.kubernetes.io/managed-by"
    - "**.metadata.*.argocd.argoproj.io/tracking-id"
    - "**.metadata.*.argocd.argoproj.io/installation-id"
    - "**.metadata.*.kustomize.toolkit.fluxcd.io/name"
    - "**.metadata.*.kustomize.toolkit.fluxcd.io/namespace"
    - "**.metadata.*.helm.toolkit.fluxcd.io/name"
    - "**.metadata.*.helm.toolkit.fluxcd.io/namespace"
    - "**.metadata.*.meta.helm.sh/*"
    - "**.metadata.*.pipecd.dev/*"
    - "**.metadata.*.kdrift.dev/*"
