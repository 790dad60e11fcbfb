name: Build

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/plank-ts-build
          key: test-${{ matrix.os }}-${{ hashFiles('Makefile', 'native/**', 'test/models/**') }}
          restore-keys: test-${{ matrix.os }}-
      - if: runner.os == 'macOS'
        run: brew install fish
      - run: .ci/run
      - name: Self-test
        if: ${{ !cancelled() }}
        run: dist/plank doctor -m "$(make model | tail -n 1)"

  # The oldest image, so that nothing is linked against a glibc newer than the floor.
  dist:
    runs-on: ubuntu-22.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: make dist
        env:
          RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: |
            dist/*.tar.gz
            dist/*.assets
            dist/SHA256SUMS
            dist/plank-ts.rb

  # The macOS archive is cross-built, so this is the first time that its code runs.
  archive:
    needs: dist
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, target: linux-x64 }
          - { os: macos-15, target: darwin-arm64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: release
      - name: Self-test
        run: |
          (cd release && shasum -a 256 -c SHA256SUMS)
          tar -xzf release/plank-*-${{ matrix.target }}.tar.gz --strip-components=1 -C "$RUNNER_TEMP"
          "$RUNNER_TEMP/bin/plank" doctor -m "$(make model | tail -n 1)"
