#!/bin/bash
# Gitea's pre-receive and post-receive hook. Its own hook only hands a push to the server, which
# decides, but starting the program for that costs as much as the server's work. This makes the same
# call. If the server refuses, the program asks again, so that the refusal has Gitea's own words.
[[ $GITEA_INTERNAL_PUSH == true ]] && exit
hook=${0##*/} folder=${0%/*}
{ read -r program && read -r port && read -r token; } <"$folder/server"

refs='' old_ids='' new_ids='' names=''
while read -r old new name; do
  refs+="$old $new $name"$'\n'
  old_ids+=",\"$old\"" new_ids+=",\"$new\"" names+=",\"$name\""
done
body=$(
  printf '{"OldCommitIDs": [%s], "NewCommitIDs": [%s], "RefFullNames": [%s],' "${old_ids#,}" "${new_ids#,}" "${names#,}"
  printf '"UserID": %s, "UserName": "%s",' "${GITEA_PUSHER_ID:-0}" "$GITEA_PUSHER_NAME"
  printf '"DeployKeyID": %s, "PullRequestID": %s,' "${GITEA_DEPLOY_KEY_ID:-0}" "${GITEA_PR_ID:-0}"
  printf '"PushTrigger": "%s", "GitQuarantinePath": "%s",' "$GITEA_PUSH_TRIGGER" "$GIT_QUARANTINE_PATH"
  printf '"GitObjectDirectory": "%s",' "$GIT_OBJECT_DIRECTORY"
  printf '"GitAlternativeObjectDirectories": "%s"}' "$GIT_ALTERNATE_OBJECT_DIRECTORIES"
)

exec 3<>"/dev/tcp/127.0.0.1/$port"
printf '%s\r\n' "POST /api/internal/hook/$hook/$GITEA_REPO_USER_NAME/$GITEA_REPO_NAME HTTP/1.0" \
  "X-Gitea-Internal-Auth: Bearer $token" 'Content-Type: application/json' "Content-Length: ${#body}" '' >&3
printf %s "$body" >&3
read -r _ status _ <&3
[[ $status == 200 ]] || printf %s "$refs" | "$program" hook --config="$folder/../app.ini" "$hook"
