#!/usr/bin/env bash
# Each driver call of one rank's later collective fails in turn, and the next works again.
# shellcheck source=tests/faults/routes.sh
. "$(dirname "$0")/routes.sh"

use_simulator
sweep_every_route once warm
