# shellcheck shell=bash
# The check of the GitHub stand-in against GitHub's OpenAPI description and GraphQL schema.
# Sourced by tests/run.

openapi_version=24.0.0
ajv_version=8.20.0
ajv_formats_version=3.0.1
graphql_schema_version=16.0.0
graphql_version=16.16.0
openapi_home=${cache:?}/openapi-$openapi_version-$ajv_version-$ajv_formats_version
openapi_home+=-$graphql_schema_version-$graphql_version

install_openapi() {
  command -v node >/dev/null || return
  [[ -f $openapi_home/api.github.com.json ]] && return
  command -v npm >/dev/null || return
  say "installing GitHub's OpenAPI description, its GraphQL schema and validators from npm"
  quietly fetch_openapi
}

# The package unpacks to 400 MB, so only one file is taken. It comes last and marks a whole install.
fetch_openapi() (
  local file=package/generated/api.github.com.json
  cd "${scratch:?}" &&
    npm install --prefix "$openapi_home" --ignore-scripts --no-audit --no-fund \
      "ajv@$ajv_version" "ajv-formats@$ajv_formats_version" \
      "@octokit/graphql-schema@$graphql_schema_version" "graphql@$graphql_version" &&
    npm pack "@octokit/openapi@$openapi_version" &&
    tar -xzf "octokit-openapi-$openapi_version.tgz" "$file" &&
    mv "$file" "$openapi_home/"
)

# check_openapi LOG-FOLDER
check_openapi() {
  NODE_PATH=$openapi_home/node_modules \
    node "${root:?}/tests/conformance/openapi.cjs" "$openapi_home/api.github.com.json" \
    "$openapi_home/node_modules/@octokit/graphql-schema/schema.graphql" "$1"
}
