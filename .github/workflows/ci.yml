name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component rustfmt,clippy && rustup default 1.95
      - run: .ci/run

  archive:
    if: startsWith(github.ref, 'refs/tags/')
    needs: test
    strategy:
      matrix:
        include:
          - {runner: ubuntu-22.04, name: linux-x86_64}
          - {runner: ubuntu-22.04-arm, name: linux-aarch64}
          - {runner: macos-14, name: macos-aarch64}
          - {runner: macos-15-intel, name: macos-x86_64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --release --locked
      - name: Pack
        env:
          ARCHIVE: kdrift-${{ github.ref_name }}-${{ matrix.name }}
        run: |
          mkdir "$ARCHIVE"
          cp target/release/kdrift target/release/kubectl-drift README.md LICENSE "$ARCHIVE"
          target/release/kdrift man > "$ARCHIVE/kdrift.1"
          tar -czf "$ARCHIVE.tar.gz" "$ARCHIVE"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: "*.tar.gz"

  release:
    needs: archive
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS && gh release create "$GITHUB_REF_NAME" --generate-notes ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
