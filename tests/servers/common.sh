# shellcheck shell=bash
# Installing programs, and starting and stopping servers. Sourced by tests/run.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/imagebump-tests
server_pids=()

say() {
  echo "tests/run: $*" >&2
}

fail() {
  say "$@"
  exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

# find_in_conda PACKAGE[=VERSION] [PROGRAM]: prints the program's path, installing it if need be.
find_in_conda() {
  local name=${2:-${1%%=*}} prefix=$cache/${1/=/-}
  command -v "$name" && return
  if [[ ! -x $prefix/bin/$name ]]; then
    command -v micromamba >/dev/null || return
    say "installing $name from conda-forge"
    rm -rf "$prefix"
    # These are Go programs: they need nothing but the system's git.
    quietly micromamba create --yes --no-deps --root-prefix "$cache/mamba" --prefix "$prefix" \
      --override-channels --channel conda-forge "$1" || return
  fi
  echo "$prefix/bin/$name"
}

# find_in_debian NAME PACKAGE: likewise, from a package of Debian's.
find_in_debian() {
  local prefix=$cache/$2
  command -v "$1" && return
  if [[ ! -x $prefix/usr/bin/$1 ]]; then
    command -v apt-get >/dev/null || return
    say "installing Debian's $2"
    # Debian 13 has moved some programs to a package of their own name.
    unpack_debian_package "$1" "$prefix" >/dev/null 2>&1 ||
      quietly unpack_debian_package "$2" "$prefix" || return
  fi
  echo "$prefix/usr/bin/$1"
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

# Whether /dev/shm has 2 GiB free and lets programs run. In a container it often does neither.
has_memory_disk() {
  local free
  free=$(findmnt --bytes --noheadings --first-only --options rw,nonoexec --output AVAIL /dev/shm 2>/dev/null) &&
    ((free > 2 << 30))
}

# Sets `scratch` to a folder that goes away at exit, together with the servers. It is made in
# `scratch_parent`, if that is set.
make_scratch() {
  local parent=${TMPDIR:-/tmp}
  # Root's own TMPDIR may be closed to the user that Gitea runs as.
  ((EUID != 0)) || parent=/tmp
  scratch=$(mktemp -d "${scratch_parent:-$parent}/imagebump-tests.XXXXXX")
  chmod 711 "$scratch"
  trap clean_up EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM
}

# The servers' data is thrown away, so there is no orderly shutdown to wait for.
clean_up() {
  if ((${#server_pids[@]})); then
    { kill -KILL "${server_pids[@]}"; wait "${server_pids[@]}"; } 2>/dev/null || true
  fi
  rm -rf "$scratch"
}

free_port() {
  perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1)->sockport'
}

accepts_connections() {
  (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# start_server PORT LOG COMMAND...: returns once the server listens.
start_server() {
  local port=$1 log=$2 deadline=$((SECONDS + 60))
  shift 2
  "$@" </dev/null >>"$log" 2>&1 &
  server_pids+=($!)
  until accepts_connections "$port"; do
    if ! kill -0 $! 2>/dev/null || ((SECONDS > deadline)); then
      tail -n 30 "$log" >&2
      fail "this server did not start: $*"
    fi
    sleep 0.1
  done
}
