{{- define "partywall.hook" -}}
annotations:
  helm.sh/hook: {{ index . 0 | join "," }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  helm.sh/hook-weight: {{ index . 1 | quote }}
{{- end }}
{{- $observes := eq .Values.config.mode "observe" }}
{{- $hooks := ternary (list "post-delete") list (not (not .Values.cleanupOnUninstall)) }}
{{- if and $observes (ne (toString .Values.cleanupOnObserve) "false") }}
{{- $hooks = append $hooks "post-rollback" }}
{{- $live := lookup "v1" "ConfigMap" .Release.Namespace (include "partywall.name" .) | dig "data" "config.yaml" "" | fromYaml }}
{{- if ne (toString $live.mode) "observe" }}{{ $hooks = append $hooks "post-upgrade" }}{{ end }}
{{- end }}
{{- /* kubectl would run a hook's Job at once. Helm, Flux and Argo CD know hooks, and tell the chart the cluster's kinds. A plain `helm template` does not. */}}
{{- if and $hooks (.Capabilities.APIVersions.Has "batch/v1/Job") }}
# All of this exists only while the hook runs: after an uninstall, or after a change to mode observe.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "partywall.metadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" (list $hooks 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "partywall.clusterMetadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" (list $hooks 0) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [agones.dev], resources: [gameservers], verbs: [list, patch]}
  {{- if .Values.config.podMarks }}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  {{- end }}
  {{- if include "partywall.hasRemedy" (list . "replaceNode") }}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, list, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "partywall.clusterMetadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" (list $hooks 0) | nindent 2 }}
{{ include "partywall.binding" (list . "cleanup" "ClusterRole" "cleanup") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" (list $hooks 0) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [partywall-ledger, partywall-history, partywall-exposures, partywall-notices, partywall-freeze], verbs: [delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [partywall-aggregator], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "partywall.metadata" (list . "cleanup") | nindent 2 }}
  {{- include "partywall.hook" (list $hooks 0) | nindent 2 }}
{{ include "partywall.binding" (list . "cleanup" "Role" "cleanup") }}
{{- $jobs := dict "cleanup" (ternary (list "post-delete") list (has "post-delete" $hooks)) "unmark" (without $hooks "post-delete") }}
{{- range $job, $when := $jobs }}
{{- with and $when $ }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "partywall.metadata" (list . $job) | nindent 2 }}
  {{- include "partywall.hook" (list $when 1) | nindent 2 }}
spec:
  backoffLimit: 3
  # A Job that cannot start must not run days later, over a new install.
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- include "partywall.podLabels" (list . "cleanup") | nindent 8 }}
    spec:
      serviceAccountName: {{ include "partywall.name" . }}-cleanup
      restartPolicy: Never
      {{- with .Values.aggregator.podSecurityContext }}
      securityContext: {{ toJson . }}
      {{- end }}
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
          {{- /* In mode observe the other pods have no right to write the marks again. */}}
          args: [cleanup, {{ ternary "--force" "--wait=3m" (eq $job "unmark") }}]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          # AKS Automatic refuses a container without probes.
          {{- range list "livenessProbe" "readinessProbe" }}
          {{ . }}: {exec: {command: [/partywall, --version]}, periodSeconds: 300, timeoutSeconds: 30}
          {{- end }}
          securityContext:
            {{- include "partywall.securityContext" (list . "aggregator") | nindent 12 }}
{{- end }}
{{- end }}
{{- end }}
