# shellcheck shell=bash
# Gitea, offline, with the accounts `bot` and `person`. Sourced by tests/run.

# With this, a hook proves itself to the server.
internal_token=$RANDOM$RANDOM$RANDOM$RANDOM

start_gitea() {
  local program=$1 home=${scratch:?}/gitea port user ssh_port=''
  local as_user=()
  port=$(free_port)
  user=$(id -un)
  mkdir -m 700 "$home"
  if ((EUID == 0)); then
    # Gitea refuses root, and the other user may have no way to the installed program.
    user=nobody
    install -m 755 "$program" "$home/gitea"
    program=$home/gitea
    as_user=(setpriv --reuid "$user" --regid "$(id -g "$user")" --clear-groups)
  fi
  if command -v ssh-keygen >/dev/null && ssh-keygen -q -t ed25519 -N '' -f "$home/host-key"; then
    ssh_port=$(free_port)
    IMAGEBUMP_TEST_GITEA_KNOWN_HOST="[127.0.0.1]:$ssh_port $(<"$home/host-key.pub")"
    export IMAGEBUMP_TEST_GITEA_KNOWN_HOST
  fi
  gitea_settings "$home" "$port" "$user" "$ssh_port" >"$home/app.ini"
  write_gitea_hooks "$home" "$program" "$port"
  ((EUID != 0)) || chown -R "$user" "$home"

  local gitea=(
    ${as_user[@]+"${as_user[@]}"} env -i HOME="$home" USER="$user" PATH="$PATH" GOGC=400
    "$program" --work-path "$home" --config "$home/app.ini"
  )
  pushd "$home" >/dev/null || return
  quietly "${gitea[@]}" migrate
  IMAGEBUMP_TEST_GITEA_BOT_TOKEN=$(add_gitea_account bot write:repository,write:issue,read:user,read:organization "${gitea[@]}")
  # It has the most that Forgejo allows a token for chosen repositories, and no pull request yet.
  IMAGEBUMP_TEST_GITEA_NARROW_TOKEN=$(add_gitea_account narrow write:repository,write:issue "${gitea[@]}")
  export IMAGEBUMP_TEST_GITEA_NARROW_TOKEN
  IMAGEBUMP_TEST_GITEA_PERSON_TOKEN=$(add_gitea_account person all "${gitea[@]}")
  start_server "$port" "$home/server.log" "${gitea[@]}" web
  export IMAGEBUMP_TEST_GITEA_PID=$!
  popd >/dev/null || return
  export IMAGEBUMP_TEST_GITEA_URL=http://127.0.0.1:$port IMAGEBUMP_TEST_GITEA_REPOSITORIES=$home/repositories
  export IMAGEBUMP_TEST_GITEA_BOT_TOKEN IMAGEBUMP_TEST_GITEA_PERSON_TOKEN
}

# write_gitea_hooks HOME PROGRAM PORT
write_gitea_hooks() {
  mkdir "$1/hooks"
  install -m 755 "${root:?}/tests/servers/gitea-hook.sh" "$1/hooks/pre-receive"
  ln -s pre-receive "$1/hooks/post-receive"
  printf '%s\n' "$2" "$3" "$internal_token" >"$1/hooks/server"
}

# add_gitea_account NAME SCOPES GITEA...: prints the account's token.
add_gitea_account() {
  local name=$1 scopes=$2
  shift 2
  quietly "$@" admin user create --username "$name" --email "$name@example.com" \
    --random-password --must-change-password=false &&
    "$@" admin user generate-access-token --username "$name" --token-name tests --scopes "$scopes" --raw
}

# gitea_settings HOME PORT USER SSH-PORT: an empty SSH-PORT turns SSH off.
gitea_settings() {
  local no_ssh=false
  [[ -n $4 ]] || no_ssh=true
  cat <<END
WORK_PATH = $1
RUN_USER = $3
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $2
ROOT_URL = http://127.0.0.1:$2/
LOCAL_ROOT_URL = http://127.0.0.1:$2/
DISABLE_SSH = $no_ssh
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_DOMAIN = 127.0.0.1
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = $4
SSH_LISTEN_PORT = $4
SSH_SERVER_HOST_KEYS = $1/host-key
OFFLINE_MODE = true
[repository]
ROOT = $1/repositories
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[git.config]
core.hooksPath = $1/hooks
core.fsync = none
core.alternateRefsCommand = /bin/true
init.defaultRefFormat = files
fetch.writeCommitGraph = false
maintenance.auto = false
receive.autogc = false
[security]
INSTALL_LOCK = true
INTERNAL_TOKEN = $internal_token
PASSWORD_HASH_ALGO = pbkdf2\$1\$32
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
[i18n]
LANGS = en-US
NAMES = English
[service]
DEFAULT_ALLOW_CREATE_ORGANIZATION = true
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
END
}
