#!/bin/sh
# Cross-compiles the tuned kernels with their tests for 64-bit Arm, and runs them under qemu-user.
# This checks results only: an emulator's timings mean nothing.
# Needs the Debian packages g++-aarch64-linux-gnu, qemu-user and googletest.
set -eu
cd "$(dirname "$0")/.."

for tool in aarch64-linux-gnu-g++ qemu-aarch64; do
  if ! command -v "$tool" >/dev/null; then
    echo "error: $tool is missing. Install it with: apt-get install g++-aarch64-linux-gnu qemu-user googletest" >&2
    exit 2
  fi
done

cmake -S tests/kernels/fast/cross -B build/arm -G Ninja --log-level=WARNING -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
cmake --build build/arm --parallel "$(nproc)"
qemu-aarch64 -L /usr/aarch64-linux-gnu build/arm/bin/fast_tests --gtest_brief=1 "$@"
