apiVersion: batch/v1
kind: CronJob
metadata:
  name: invoices
spec:
  schedule: 0 4 * * *
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: invoices
              image: shop/invoices:1.0.0
