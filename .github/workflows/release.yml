name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the arm64 tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
          rustup target add aarch64-unknown-linux-gnu
      - run: make release
      - name: Check that both programs run, and have the tag's version
        run: |
          test "$(dist/evm-decode-amd64 --version)" = "evm-decode ${GITHUB_REF_NAME#v}"
          test "$(qemu-aarch64 dist/evm-decode-arm64 --version)" = "evm-decode ${GITHUB_REF_NAME#v}"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/release/*
