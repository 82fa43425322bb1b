name: imagebump
description: Flux's image automation as pull requests, with no cluster
branding: {icon: git-pull-request, color: blue}

inputs:
  command:
    description: "`run` opens and updates pull requests; `check` finds faults in a checkout, offline"
    default: run
  repository:
    description: The repository to serve, as OWNER/NAME on the workflow's server
    default: ${{ github.repository }}
  api-url:
    description: The address of that server's API
    default: ${{ github.api_url }}
  branch:
    description: The branch that holds the Flux objects, if not the default one
  follow:
    description: Update every image and chart that has no marker (`all`), or only `images` or `charts`
  token:
    description: A token that may push branches and open pull requests
    default: ${{ github.token }}
  app-id:
    description: A GitHub App's App ID or Client ID, to use in place of the token
  app-key:
    description: That App's private key
  settings:
    description: The operator's settings, as YAML
  config:
    description: A file in the checkout that holds the operator's settings
  dry-run:
    description: "`true` reports the decisions and writes nothing"
    default: "false"
  shard:
    description: Serve only part I of N of the repositories, as I/N, counting from 0
  path:
    description: For `check`, the folder of the checkout
    default: .
  strict:
    description: For `check`, `true` makes warnings fail
    default: "false"
  args:
    description: More flags, one on each line, as `--flag=VALUE`

outputs:
  pull-requests:
    description: A JSON list with repository, automation, number, url, branch, base, action and changes
    value: ${{ steps.run.outputs.pull-requests }}
  changes:
    description: The number of values that the bot's branches change, or in a dry run would change
    value: ${{ steps.run.outputs.changes }}
  errors:
    description: The number of errors
    value: ${{ steps.run.outputs.errors }}
  warnings:
    description: The number of warnings
    value: ${{ steps.run.outputs.warnings }}

# Values reach the scripts only through `env`, so that none can become shell code.
runs:
  using: composite
  steps:
    - id: fetch
      name: Fetch the release of this source
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/fetch.sh"

    - id: restore
      name: Look for an earlier build
      if: steps.fetch.outputs.found != 'true'
      uses: actions/cache/restore@caa296126883cff596d87d8935842f9db880ef25 # v5.1.0
      with:
        path: ${{ steps.fetch.outputs.folder }}
        key: ${{ steps.fetch.outputs.key }}

    - id: build
      name: Build from source
      if: steps.fetch.outputs.found != 'true'
      shell: bash
      env:
        FOLDER: ${{ steps.fetch.outputs.folder }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/build.sh"

    # Saved now: the end of the job would be too late if the pass fails.
    - name: Keep the build
      if: steps.build.outputs.built == 'true' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@caa296126883cff596d87d8935842f9db880ef25 # v5.1.0
      with:
        path: ${{ steps.fetch.outputs.folder }}
        key: ${{ steps.fetch.outputs.key }}

    - id: run
      name: Run imagebump
      shell: bash
      env:
        FOLDER: ${{ steps.fetch.outputs.folder }}
        WORKFLOW_TOKEN: ${{ github.token }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_REPOSITORY: ${{ inputs.repository }}
        INPUT_API_URL: ${{ inputs.api-url }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_FOLLOW: ${{ inputs.follow }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_APP_ID: ${{ inputs.app-id }}
        INPUT_APP_KEY: ${{ inputs.app-key }}
        INPUT_SETTINGS: ${{ inputs.settings }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_DRY_RUN: ${{ inputs.dry-run }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ARGS: ${{ inputs.args }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/run.sh"
