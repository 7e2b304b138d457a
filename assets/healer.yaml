# Heals the Helm releases of one namespace. Apply roles.yaml first, and build an image that holds kdrift.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drift-healer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drift-healer-looks
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kdrift-viewer}
subjects: [{kind: ServiceAccount, name: drift-healer}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drift-healer-heals
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kdrift-healer}
subjects: [{kind: ServiceAccount, name: drift-healer}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: drift-healer
spec:
  replicas: 2
  selector:
    matchLabels: {app: drift-healer}
  template:
    metadata:
      labels: {app: drift-healer}
    spec:
      serviceAccountName: drift-healer
      containers:
        - name: kdrift
          image: your-registry.example/kdrift:0.1.0
          command: [kdrift, watch, --releases, --heal, --yes, --leader-elect, --output, json]
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
