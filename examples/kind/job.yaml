# A Job whose registry was never started. Without a deadline it stays Pending for ever.
apiVersion: batch/v1
kind: Job
metadata:
  name: tests
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: tests
        image: localhost:5001/tests:1
