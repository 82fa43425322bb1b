#!/usr/bin/env bash
# Validates examples/ and the chart: the manifests on a real kube-apiserver under Pod Security
# `restricted`, the Compose file and the systemd unit. Needs micromamba, openssl, jq and systemd-analyze.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tests/servers/common.sh
source "$root/tests/servers/common.sh"

need() {
  find_in_conda "$@" || fail "put ${2:-$1} on PATH, or micromamba, which installs it from conda-forge"
}

ask() {
  "$kubectl" --kubeconfig /dev/null --cache-dir "$scratch/kubectl" --server "https://127.0.0.1:$port" \
    --certificate-authority "$scratch/certificates/apiserver.crt" --token admin --warnings-as-errors "$@"
}

start_cluster() {
  local store peer deadline=$((SECONDS + 120))
  store=$(free_port) peer=http://127.0.0.1:$(free_port) port=$(free_port)
  start_server "$store" "$scratch/etcd.log" "$etcd" --data-dir "$scratch/etcd" --unsafe-no-fsync \
    --listen-client-urls "http://127.0.0.1:$store" --advertise-client-urls "http://127.0.0.1:$store" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
  quietly openssl genrsa -out "$scratch/accounts.key" 2048
  echo admin,admin,1,system:masters >"$scratch/tokens"
  start_server "$port" "$scratch/apiserver.log" "$apiserver" --etcd-servers "http://127.0.0.1:$store" \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
    --secure-port "$port" --cert-dir "$scratch/certificates" --token-auth-file "$scratch/tokens" \
    --service-cluster-ip-range 10.96.0.0/24 --service-account-issuer https://127.0.0.1 \
    --service-account-key-file "$scratch/accounts.key" \
    --service-account-signing-key-file "$scratch/accounts.key"
  until ask get --raw /readyz >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "kube-apiserver did not become ready: $(tail -n 5 "$scratch/apiserver.log")"
    sleep 0.5
  done
}

# No controller runs, so this makes the pods that the workloads would get.
pods() {
  ask --namespace bot get cronjobs,deployments,statefulsets --output json | jq '.items[]
    | {apiVersion: "v1", kind: "Pod", metadata: {generateName: "bot-"},
       spec: (.spec.jobTemplate // .).spec.template.spec}'
}

check_manifests() {
  start_cluster
  ask create namespace bot
  ask label namespace bot pod-security.kubernetes.io/{enforce,warn}=restricted
  ask --namespace bot create serviceaccount default
  ask --namespace bot apply --validate=strict --filename "$root/examples/kubernetes"
  local mode
  for mode in bot job; do
    "$helm" template "$mode" "$root/charts/imagebump" --set "mode=$mode,shards=3,image=registry.test/imagebump:1" \
      --set 'settings.repositories[0].url=https://git.test/acme/fleet' | ask --namespace bot apply --validate=strict --filename -
  done
  pods | ask --namespace bot create --filename -
  # The same pods must be refused without their precautions, or nothing was enforced.
  local refusal
  refusal=$(pods | jq 'del(.spec.securityContext)' | ask --namespace bot create --filename - 2>&1) || true
  [[ $refusal == *'forbidden: violates PodSecurity'* ]] || fail "Pod Security was not enforced: $refusal"
}

check_unit() {
  local said
  # It wants the program to exist, and exits with 0 after most complaints.
  sed 's|/usr/local/bin/imagebump|/bin/true|' "$root/examples/systemd/imagebump.service" >"$scratch/imagebump.service"
  said=$(systemd-analyze verify "$scratch/imagebump.service" 2>&1) || fail "$said"
  [[ $said != *imagebump.service* ]] || fail "$said"
}

etcd=$(need etcd)
apiserver=$(need kubernetes-server=1.34 kube-apiserver)
kubectl=$(need kubernetes-client=1.34 kubectl)
compose=$(need docker-compose)
helm=$(need kubernetes-helm helm)
make_scratch
check_manifests
IMAGEBUMP_TOKEN=token "$compose" --file "$root/examples/compose/compose.yaml" config --quiet
check_unit
say "the manifests, the chart, the Compose file and the unit are valid"
