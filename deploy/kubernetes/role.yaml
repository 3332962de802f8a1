# What `rosetta-loadtest --kubernetes` must be allowed to do in its namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rosetta-loadtest
rules:
  # kubectl lists and watches what it deletes, to wait until that is gone.
  - { apiGroups: [batch], resources: [jobs], verbs: &own [create, get, list, watch, delete] }
  - { apiGroups: [""], resources: [configmaps, secrets], verbs: *own }
  # kubectl gets a pod before it annotates it or reads its log.
  - { apiGroups: [""], resources: [pods], verbs: [get, list, patch] }
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  # Optional: tells why a Job cannot create its pods.
  - { apiGroups: [""], resources: [events], verbs: [list] }
