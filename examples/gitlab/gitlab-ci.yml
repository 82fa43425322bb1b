# Add this job to .gitlab-ci.yml, and a schedule under Build > Pipeline schedules.
# GITLAB_TOKEN is a masked CI/CD variable: an access token with the scope `api` and the Developer role.
# A schedule starts your other jobs too, unless their rules leave it out.
imagebump:
  stage: test # one of your stages
  image:
    name: registry.example.com/imagebump:0.2.0 # your build of the Dockerfile
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: imagebump
  needs: []
  inherit: {default: false}
  variables:
    # The bot fetches what it needs.
    GIT_STRATEGY: none
  script:
    - imagebump run --repo "$CI_PROJECT_URL" --forge gitlab --api-url "$CI_API_V4_URL"
