current-context: c
contexts: [{name: c, context: {cluster: k, user: u, namespace: n}}]
clusters:
- name: k
  cluster:
    server: https://[::1]:6443/prefix/
    tls-server-name: kubernetes
    certificate-authority-data: QUJD
    extensions: [{name: client.authentication.k8s.io/exec, extension: {a: [1, true]}}]
users:
- name: u
  user:
    client-certificate: cert.pem
    as: operator
    as-groups: [ops]
    exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, args: [a], env: [{name: A, value: b}], provideClusterInfo: true}
