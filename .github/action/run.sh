#!/usr/bin/env bash
# Turns the Action's inputs into flags and variables. No input is printed here: the program does
# that, and knows how to keep it from becoming a workflow command.
set -euo pipefail
# shellcheck source=.github/action/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

args=("$INPUT_COMMAND" --output=github)

# switch NAME VALUE. A misspelt `dry-run` must not write.
switch() {
  case $2 in
    true | True | TRUE) args+=("--$1") ;;
    false | False | FALSE | '') ;;
    *) fail "the input $1 must be true or false" ;;
  esac
}

# option NAME VALUE
option() {
  [[ -z $2 ]] || args+=("--$1=$2")
}

add_settings() {
  [[ -n $INPUT_SETTINGS ]] || return 0
  [[ -z $INPUT_CONFIG ]] || fail "both the inputs settings and config are given: keep one"
  INPUT_CONFIG=$(mktemp -d "$RUNNER_TEMP/imagebump.XXXXXX")/settings.yaml
  printf '%s\n' "$INPUT_SETTINGS" >"$INPUT_CONFIG"
}

add_repository() {
  local repository=${INPUT_REPOSITORY:-$GITHUB_REPOSITORY} api=${INPUT_API_URL:-$GITHUB_API_URL}
  local form='^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$'
  if [[ -n $INPUT_CONFIG ]]; then
    [[ $repository == "$GITHUB_REPOSITORY" && $api == "$GITHUB_API_URL" && -z $INPUT_BRANCH ]] ||
      fail "with settings or config, the inputs repository, api-url and branch do not apply: list the repository in the settings"
  elif [[ $repository =~ $form ]]; then
    args+=("--repo=$GITHUB_SERVER_URL/$repository" --forge=github "--api-url=$api")
    option branch "$INPUT_BRANCH"
  else
    fail "the input repository must be OWNER/NAME. List a repository of another server in the settings"
  fi
}

add_login() {
  if [[ $INPUT_TOKEN == "$WORKFLOW_TOKEN" ]]; then
    # Under this name it goes to no other kind of forge, and a token in the step's `env` wins.
    export GITHUB_TOKEN=${GITHUB_TOKEN:-$INPUT_TOKEN}
    [[ $GITHUB_TOKEN != "$WORKFLOW_TOKEN" ]] || export IMAGEBUMP_GITHUB_TOKEN_FOR=$GITHUB_SERVER_URL
  elif [[ -n $INPUT_TOKEN ]]; then
    export IMAGEBUMP_TOKEN=$INPUT_TOKEN
  elif [[ -z $INPUT_APP_ID$INPUT_CONFIG${IMAGEBUMP_TOKEN-} ]]; then
    fail "the input token is empty: check that the secret exists"
  fi
  if [[ -n $INPUT_APP_ID$INPUT_APP_KEY ]]; then
    [[ -n $INPUT_APP_ID && -n $INPUT_APP_KEY ]] ||
      fail "one of the inputs app-id and app-key is empty: give both, and check that the secret exists"
    export IMAGEBUMP_APP_ID=$INPUT_APP_ID IMAGEBUMP_APP_KEY=$INPUT_APP_KEY
  fi
}

add_settings
option config "$INPUT_CONFIG"
option follow "$INPUT_FOLLOW"
while read -r line; do
  [[ -z $line ]] || args+=("$line")
done <<<"${INPUT_ARGS//$'\r'/}"

case $INPUT_COMMAND in
  run)
    switch dry-run "$INPUT_DRY_RUN"
    option shard "$INPUT_SHARD"
    add_repository
    add_login
    ;;
  check)
    switch strict "$INPUT_STRICT"
    # An empty folder has no faults, so the step would pass for ever.
    [[ -n $(ls -A -- "${INPUT_PATH:-.}" 2>/dev/null) ]] ||
      fail "there is nothing to check: put actions/checkout before this step, and give its folder as the input path"
    args+=(-- "${INPUT_PATH:-.}")
    ;;
  *) fail "the input command must be run or check" ;;
esac

unset INPUT_TOKEN INPUT_APP_KEY WORKFLOW_TOKEN
exec "$FOLDER/imagebump" "${args[@]}"
