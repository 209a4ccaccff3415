#!/usr/bin/env bash
# The process of rank 0, the executor, dies in a call. The launcher lets the others live.
# shellcheck source=tests/stops/scheduled.sh
. "$(dirname "$0")/scheduled.sh"

if [ "$major" -ge 5 ]; then
    survive=(--with-ft ulfm)
else
    survive=(--enable-recovery)
fi

# die FORM STEP ROUTE
die() {
    launch 3 "${survive[@]}" "${stops[@]}" die "$@" || true
    expect_line "^rank 1 has (an error|its result)"
    expect_line "^rank 2 has (an error|its result)"
    reject_line FAILED
}

die blocking 2 small
expect_line "^rank 1 has an error"
[ "$major" -ge 5 ] || expect_line "allreduce: the process of rank 0 has died"
die blocking 5 small
die nonblocking 9 device-banks
die blocking 6 pulled-rounds
die persistent 5 pushed

echo "== It dies before the concurrent kernels are launched, and among them"
die blocking 6 concurrent
die blocking 10 concurrent-rounds

echo "== A dead rank's buffer cannot be mapped, which is no reason to go to the stock component"
for form in blocking nonblocking persistent; do
    OMPI_MCA_coll_gpu_ipc_cache=0 die $form 0 small
    expect_line "^rank 1 has an error"
    expect_line "^rank 2 has an error"
done

echo "== Nor can the control segment that it made for a persistent request"
for route in small pushed; do
    die persistent -1 $route
    expect_line "^rank 1 has an error"
    expect_line "^rank 2 has an error"
done

echo "== A rank that dies before the first device call has joined no control segment"
for form in blocking nonblocking persistent; do
    die $form -2 small
    expect_line "^rank 1 has an error"
    expect_line "^rank 2 has an error"
    [ "$major" -ge 5 ] || expect_line "allreduce: the process of rank 0 has died"
done

echo "== A rank dies after its part in the agreement, and before its leader maps its buffers"
# Without fault tolerance, only the timeout tells the other node.
launch 3 "${survive[@]}" --mca coll_gpu_topology 0,1,1 --mca coll_gpu_ipc_cache 0 \
    --mca coll_gpu_timeout 2 "${stops[@]}" die blocking -3 network-sum || true
expect_line "^rank 0 has an error"
expect_line "^rank 1 has an error"
reject_line FAILED
