#!/usr/bin/env bash
# Runs mpi4py's own collective tests, from its source package. Not part of make check.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

usage() {
    cat <<END
usage: $0 [OPTION]... [FILE]...
Runs the FILEs of mpi4py's tests (such as test_cco_buf; default: test_cco_*) under coll/gpu.
  --arrays numpy|cupy  default: cupy on a real GPU, numpy otherwise
  --ranks N            default: 2
  --typecodes LETTERS  only these array types, such as bifD; default: all
  --packages FOLDER    holds mpi4py-VERSION.tar.gz; default: fetch it with pip
PYTHON names the interpreter, and COLL_GPU_TEST_TIMEOUT the limit in seconds (default 600).
END
    exit "$1"
}

python=${PYTHON:-python3}
seconds=${COLL_GPU_TEST_TIMEOUT:-600}
arrays=cupy ranks=2 typecodes='' packages=''
if simulated; then
    arrays=numpy
fi
parsed=$(getopt -n "$0" -o hn: -l help,arrays:,ranks:,typecodes:,packages: -- "$@") || usage 2
eval set -- "$parsed"
while [ "$1" != -- ]; do
    case $1 in
    --arrays) arrays=${2,,} ;;
    -n | --ranks) ranks=$2 ;;
    --typecodes) typecodes=$2 ;;
    --packages) packages=$2 ;;
    *) usage 0 ;;
    esac
    shift 2
done
shift

version=$("$python" -c 'import mpi4py; print(mpi4py.__version__)')
if [ -z "$packages" ]; then
    packages=$scratch
    "$python" -m pip download --quiet --no-deps --no-binary mpi4py --dest "$packages" \
        "mpi4py==$version"
fi
archive=$packages/mpi4py-$version.tar.gz
[ -f "$archive" ] || fail "mpi4py $version is installed, but there is no $archive"
tar -xzf "$archive" -C "$scratch" --no-same-owner "mpi4py-$version/test"

launch "$ranks" --mca coll_gpu_report 1 "$python" -m mpi4py "$tests/python/run_suite.py" \
    --arrays "$arrays" --typecodes "$typecodes" "$scratch/mpi4py-$version/test" "$@"

# mpi4py skips the persistent form before Open MPI 5.0.
if [ "$major" -ge 5 ] && [ $# -eq 0 ]; then
    expect_line '^\[coll/gpu 0\] allreduce_init '
fi
if [ "$arrays" = numpy ]; then
    expect_line '^\[coll/gpu 0\] no device buffer was seen'
else
    # Only intercommunicators may fall back, and they have files of their own.
    if grep -E '^\[coll/gpu .*( staged | stock +stock )' "$log" | grep -v ' intercommunicator'; then
        fail "these calls left the fast path"
    fi
    if [ $# -eq 0 ] || printf '%s\n' "$@" | grep -Eqv 'inter|obj'; then
        expect_line '^\[coll/gpu 0\] .* zero-copy '
    fi
    calls=()
    ! grep -q '^test_cco_ngh_buf: ' "$log" || calls+=({,i}neighbor_{allgather{,v},alltoall{,v,w}})
    ! grep -q '^test_cco_pr_ngh_buf: [1-9]' "$log" || calls+=(neighbor_{allgather{,v},alltoall{,v,w}}_init)
    for call in "${calls[@]}"; do
        expect_line "^\[coll/gpu 0\] $call .* zero-copy "
    done
fi
