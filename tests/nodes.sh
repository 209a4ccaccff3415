#!/usr/bin/env bash
# Two nodes of two ranks, made of this machine with a host name each. All traffic is on loopback.
# shellcheck source=tests/common.sh
. "$(dirname "$0")/common.sh"

unshare --uts true || skip "a host name of its own (unshare --uts) is refused"

transport=(--mca pml ob1 --mca btl "self,vader,tcp" --mca btl_tcp_if_include lo
    --mca plm rsh --mca plm_rsh_agent "$tests/node-agent" --mca plm_rsh_no_tree_spawn 1
    --mca if_base_do_not_resolve 1 --host "nodea:2,nodeb:2")
launch 4 --mca coll_gpu_report 1 tests/mpi/directed fast-path-barred
expect_row 0 allreduce "$n" "$n" stock staged - - "several nodes"
expect_row 3 ibcast "$n" "$n" stock staged - - "several nodes"
property 4 70000 150 -- --may-stage
