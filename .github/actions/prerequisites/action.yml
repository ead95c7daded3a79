name: prerequisites
description: Installs what the tests need beyond the runner's Python, Java, Maven, npm, Chromium, Docker and kustomize.

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
    - shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -qq --no-install-recommends prometheus rpm
