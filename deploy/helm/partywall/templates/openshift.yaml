{{- if and (include "partywall.onOpenShift" .) .Values.agent.hostMounts }}
{{- $privileged := .Values.agent.nvmeLogs }}
# Of the built-in SCCs only `privileged` allows both host mounts and a seccomp profile.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  {{- include "partywall.clusterMetadata" (list . "agent") | nindent 2 }}
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegeEscalation: {{ $privileged }}
allowPrivilegedContainer: {{ $privileged }}
readOnlyRootFilesystem: true
requiredDropCapabilities: {{ ternary "[]" "[ALL]" $privileged }}
runAsUser: {type: {{ ternary "RunAsAny" "MustRunAsNonRoot" $privileged }}}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [configMap, downwardAPI, emptyDir, hostPath, projected, secret]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "partywall.metadata" (list . "scc") | nindent 2 }}
rules:
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [{{ include "partywall.name" . }}-agent]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "partywall.metadata" (list . "scc") | nindent 2 }}
{{ include "partywall.binding" (list . "scc" "Role" "agent") }}
{{- end }}
