apiVersion: v1
kind: Service
metadata:
  {{- include "partywall.metadata" (list . "aggregator") | nindent 2 }}
spec:
  # Headless, since agents stream to every replica.
  clusterIP: None
  selector:
    {{- include "partywall.selector" (list . "aggregator") | nindent 4 }}
  ports:
    - {name: http, port: 9741}
    - {name: grpc, port: 9742}
