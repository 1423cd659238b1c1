# Every tenant inherits what is in this folder. One whose `group` is paid/enterprise also inherits what is in
# paid/ and in paid/enterprise/. Check an edit with: fleetrender hierarchy vet --tenants --path hierarchy
apiVersion: v1
kind: LimitRange
metadata:
  name: limits
spec:
  limits:
    - type: Container
      max: {memory: 16Gi}
