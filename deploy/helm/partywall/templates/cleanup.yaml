{{- define "partywall.hook" -}}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  helm.sh/hook-weight: {{ quote . }}
{{- end }}
{{- if .Values.cleanupOnUninstall }}
# All of this exists only during an uninstall, after the rest of the release has been deleted.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "partywall.metadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" 0 | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "partywall.clusterMetadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" 0 | nindent 2 }}
{{ include "partywall.binding" (list . "cleanup" "ClusterRole" "cleanup") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" 0 | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-ledger], verbs: [delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [partywall-aggregator], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "partywall.metadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" 0 | nindent 2 }}
{{ include "partywall.binding" (list . "cleanup" "Role" "cleanup") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "partywall.metadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" 1 | nindent 2 }}
spec:
  backoffLimit: 3
  # A Job that cannot start must not run days later, over a new install.
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- include "partywall.selector" (list . "cleanup") | nindent 8 }}
    spec:
      serviceAccountName: {{ include "partywall.name" . }}-cleanup
      restartPolicy: Never
      {{- include "partywall.pullSecrets" . | nindent 6 }}
      nodeSelector: {{ toJson .Values.aggregator.nodeSelector }}
      tolerations:
        - {key: status-taint.cluster-autoscaler.kubernetes.io/partywall, operator: Exists}
        {{- with (.Values.aggregator.systemPool | default dict).key }}
        - {key: {{ quote . }}, operator: Exists}
        {{- end }}
        {{- with .Values.aggregator.tolerations }}{{ toYaml . | nindent 8 }}{{ end }}
      containers:
        - name: cleanup
          {{- include "partywall.image" . | nindent 10 }}
          args: [cleanup, --wait=3m]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            {{- include "partywall.securityContext" 65532 | nindent 12 }}
{{- end }}
