name: Build

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/cache@v5
        with:
          path: ~/.cache/plank-ts-build
          key: test-${{ matrix.os }}-${{ hashFiles('Makefile', 'native/**', 'test/models/**') }}
          restore-keys: test-${{ matrix.os }}-
      - if: runner.os == 'macOS'
        run: brew install fish
      - run: .ci/run

  # The oldest supported Linux, so that nothing is linked against a glibc above the floor.
  # It has neither npm nor Bun, so Bun comes from its release.
  dist:
    runs-on: ubuntu-24.04
    container: ubuntu:22.04
    timeout-minutes: 30
    steps:
      - run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates curl g++ git make python3-pip unzip
        env:
          DEBIAN_FRONTEND: noninteractive
      - uses: actions/checkout@v6
      - run: make dist
        env:
          REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
          RELEASE_TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}
      - uses: actions/upload-artifact@v7
        with:
          name: release
          if-no-files-found: error
          path: |
            dist/*.tar.gz
            dist/*.assets
            dist/SHA256SUMS
            dist/plank-ts.rb

  # The macOS files are cross-built, so this is the first time that their code runs.
  install:
    needs: dist
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: linux-x64 }
          - { os: macos-15, target: darwin-arm64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: release
          path: release
      - name: Unpack the archive
        run: |
          (cd release && shasum -a 256 -c SHA256SUMS)
          tar -xzf release/plank-*-"$TARGET".tar.gz --strip-components=1 -C "$RUNNER_TEMP"
          model=$(make model | tail -n 1)
          echo "MODEL=$model" >>"$GITHUB_ENV"
        env:
          TARGET: ${{ matrix.target }}
      - name: Self-test
        run: '"$RUNNER_TEMP/bin/plank" doctor --backend cpu -m "$MODEL"'
      - name: Make a tap that points at these files
        if: runner.os == 'macOS'
        run: |
          tap=$RUNNER_TEMP/tap
          mkdir -p "$tap/Formula"
          sed -E "s|\"https://[^\"]*/releases/download/[^/\"]*|\"file://$PWD/release|" release/plank-ts.rb >"$tap/Formula/plank-ts.rb"
          git -C "$tap" init -q
          git -C "$tap" add .
          git -C "$tap" -c user.name=test -c user.email=test@localhost commit -qm Formula
      - if: runner.os == 'macOS'
        run: .github/brew-install.sh local/plank "file://$RUNNER_TEMP/tap"
      # A runner's GPU is virtual, and lacks what most of llama.cpp's kernels need. So this informs, and does not decide.
      - name: Self-test on Metal
        if: runner.os == 'macOS'
        continue-on-error: true
        run: plank doctor -m "$MODEL"
