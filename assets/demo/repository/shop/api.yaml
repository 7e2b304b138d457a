apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 3  # enough for a weekday
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: shop/api:3.2.1
          env:
            - name: DB_POOL
              value: "10"
          envFrom:
            - secretRef: {name: api}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: api}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Secret
metadata:
  name: api
stringData:
  DB_PASSWORD: only-a-demo
