# A tag such as v0.1.0 makes a draft release with the archives, packages, chart and checksums. The
# image is pushed too if the variable IMAGE names a repository, with the secrets IMAGE_USER and IMAGE_TOKEN.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: The tag is the version in the source
        run: test "$GITHUB_REF_NAME" = "v$(make --silent version)"

  packages:
    needs: version
    strategy:
      matrix:
        flavour: [full, core]
        machine: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.machine }}
    env:
      WANTED: ${{ matrix.flavour }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod, cache: false}
      - run: make packages FLAVOUR="$WANTED"
      - name: The archive runs, and its probes load
        run: |
          tar -xf bin/dist/*.tar.gz -C "$RUNNER_TEMP"
          "$RUNNER_TEMP/underspan" validate --config "$RUNNER_TEMP/config.yaml"
          sudo "$RUNNER_TEMP/underspan" doctor --metrics=
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.flavour }}-${{ matrix.machine }}
          path: bin/dist/underspan*

  image:
    needs: packages
    if: vars.IMAGE != ''
    runs-on: ubuntu-24.04
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v5
      - uses: docker/setup-buildx-action@v3
      - env:
          IMAGE_USER: ${{ secrets.IMAGE_USER }}
          IMAGE_TOKEN: ${{ secrets.IMAGE_TOKEN }}
        run: docker login --username "$IMAGE_USER" --password-stdin "${IMAGE%%/*}" <<<"$IMAGE_TOKEN"
      - run: docker buildx build --platform linux/amd64,linux/arm64 --tag "$IMAGE:${GITHUB_REF_NAME#v}" --push .

  release:
    needs: packages
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: {path: bin/dist, pattern: "*-ubuntu-*", merge-multiple: true}
      - run: helm package distro/helm/underspan --destination bin/dist
      - run: sha256sum underspan* >checksums.txt
        working-directory: bin/dist
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes bin/dist/*
