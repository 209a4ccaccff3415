#!/usr/bin/env bash
# No order of the protocols' atomic operations breaks a property, and each mutant breaks its own.
exec tests/protocol/explore "$@"
