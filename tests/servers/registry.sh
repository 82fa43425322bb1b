# shellcheck shell=bash
# The CNCF registry, once open to all and once behind a password. Sourced by tests/run.

# Prints the program's path, installing it if need be.
find_registry() {
  local prefix=${cache:?}/docker-registry
  command -v docker-registry && return
  if [[ ! -x $prefix/usr/bin/docker-registry ]]; then
    command -v apt-get >/dev/null || return
    say "installing Debian's docker-registry"
    quietly unpack_debian_package docker-registry "$prefix" || return
  fi
  echo "$prefix/usr/bin/docker-registry"
}

# unpack_debian_package NAME PREFIX. Unlike `apt-get install`, this needs no root and starts no service.
unpack_debian_package() (
  local work=${scratch:?}/apt
  local apt=(apt-get -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")
  mkdir -p "$work/lists/partial" "$work/cache" "$2" &&
    cd "$work" &&
    "${apt[@]}" update &&
    "${apt[@]}" download "$1" &&
    dpkg-deb --extract "$1"_*.deb "$2"
)

start_registries() {
  local port
  port=$(free_port)
  start_registry "$1" "$port" ""
  export IMAGEBUMP_TEST_REGISTRY=127.0.0.1:$port

  port=$(free_port)
  start_registry "$1" "$port" "auth: {htpasswd: {realm: tests, path: '${root:?}/tests/servers/htpasswd'}}"
  export IMAGEBUMP_TEST_PASSWORD_REGISTRY=127.0.0.1:$port
}

# start_registry PROGRAM PORT MORE-SETTINGS
start_registry() {
  local folder=$scratch/registry-$2
  mkdir "$folder"
  cat >"$folder/config.yml" <<END
version: 0.1
log: {level: warn, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: '$folder/data'}}
http: {addr: '127.0.0.1:$2'}
$3
END
  # Version 3 exports traces unless told otherwise.
  start_server "$2" "$folder/log" env -i OTEL_TRACES_EXPORTER=none "$1" serve "$folder/config.yml"
}
