# shellcheck shell=bash
# Sets up a script that starts jobs. Files in $scratch go when it ends.

# Each test has its own, so that parallel jobs never meet in Open MPI's session directory.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export TMPDIR=$scratch

# hwloc's look at the devices is half the cost of a short job, and would start CUDA in MPI_Init.
export HWLOC_COMPONENTS=-pci,-linuxio,-opencl,-cuda,-nvml,-gl
