# shellcheck shell=bash
# The CNCF registry, open to all, behind a password, and both over TLS. Sourced by tests/run.

start_registries() {
  local password="auth: {htpasswd: {realm: tests, path: '${root:?}/tests/servers/htpasswd'}}"
  export IMAGEBUMP_TEST_REGISTRY_PROGRAM=$1
  start_registry "$1" IMAGEBUMP_TEST_REGISTRY "" ""
  start_registry "$1" IMAGEBUMP_TEST_PASSWORD_REGISTRY "" "$password"

  local pki=${scratch:?}/certificates
  if ! command -v openssl >/dev/null; then
    leave_out real_registry_over_tls "put openssl on PATH"
    leave_out real_openssl "put openssl on PATH"
    return
  fi
  quietly make_certificates "$pki" || fail "openssl could not make the certificates"
  export IMAGEBUMP_TEST_CERTIFICATES=$pki
  local tls="certificate: '$pki/server.pem', key: '$pki/server.key'"
  start_registry "$1" IMAGEBUMP_TEST_TLS_REGISTRY "tls: {$tls}" "$password"
  start_registry "$1" IMAGEBUMP_TEST_MUTUAL_TLS_REGISTRY "tls: {$tls, clientcas: ['$pki/ca.pem']}" ""
}

# make_certificates FOLDER: NAME.pem and NAME.key for ca, and for server and client, which it signs.
make_certificates() (
  local name new=(openssl req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes)
  mkdir "$1" && cd "$1" || exit
  "${new[@]}" -x509 -days 2 -subj /CN=ca -keyout ca.key -out ca.pem || exit
  for name in server client; do
    printf 'subjectAltName=IP:127.0.0.1\nextendedKeyUsage=%sAuth\n' "$name" >"$name.ext"
    "${new[@]}" -subj "/CN=$name" -keyout "$name.key" -out "$name.csr" &&
      openssl x509 -req -days 2 -in "$name.csr" -extfile "$name.ext" \
        -CA ca.pem -CAkey ca.key -CAcreateserial -out "$name.pem" || exit
  done
)

# start_registry PROGRAM VARIABLE MORE-HTTP-SETTINGS MORE-SETTINGS: exports its host as VARIABLE.
# All share one storage, so what is pushed to the open one is in each.
start_registry() {
  local port folder
  port=$(free_port)
  folder=$scratch/registry-$port
  mkdir "$folder"
  cat >"$folder/config.yml" <<END
version: 0.1
log: {level: warn, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: '$scratch/registry-data'}}
http: {addr: '127.0.0.1:$port'${3:+, $3}}
$4
END
  # Version 3 exports traces unless told otherwise.
  start_server "$port" "$folder/log" env -i OTEL_TRACES_EXPORTER=none "$1" serve "$folder/config.yml"
  export "$2=127.0.0.1:$port"
}
