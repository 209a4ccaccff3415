#!/usr/bin/env bash
# The times of calls: in the report, as JSON, through MPI_T and as NVTX ranges.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

use_banks
file="$scratch/a report.json"
launch 2 --mca coll_gpu_report 1 --mca coll_gpu_report_file "$file" tests/mpi/directed timed-calls
ms='[0-9]+\.[0-9]{3}'
expect_line '^\[coll/gpu 0\] time in +bin +calls +total ms +mean us +waiting ms'
expect_row 0 iallreduce small "$n" "$ms" "$ms" "[1-9][0-9]{2,}\.[0-9]{3}"
expect_row 1 allgather large 1 "$ms" "$ms" "$ms"
expect_row 1 scan large 1 "$ms" "$ms" -
"${PYTHON:-python3}" "$tests/python/check_report.py" "$file" "${file%.json}.1.json"

# The counters need no report, and neither do the ranges.
launch 2 -x "NVTX_INJECTION64_PATH=$PWD/tests/.libs/profiler.so" tests/mpi/directed timed-calls
reject_line '^\[coll/gpu'
expect_line '^push allgather 720008'
expect_line '^start iallreduce as [0-9]+'
[ "$(grep -c ^push "$log")" = "$(grep -c ^pop "$log")" ] || fail "a range is left open"
[ "$(sed -n 's/^start .* as //p' "$log" | sort)" = "$(sed -n 's/^end //p' "$log" | sort)" ] ||
    fail "a request's range is left open"

# A file that cannot be written is refused at once. If the disk fills, the report is printed.
launch_failing 1 --mca coll_gpu_report_file "$scratch/none/r.json" tests/mpi/host-only
expect_line 'coll_gpu_report_file is ".*/none/r.json": No such file'
ln -s /dev/full "$scratch/full.json"
launch 2 --mca coll_gpu_report_file "$scratch/full.json" tests/mpi/directed timed-calls
expect_line 'full.json \(coll_gpu_report_file\): No space left'
expect_row 0 iallreduce 1 400 small zero-copy direct strip_mine -
